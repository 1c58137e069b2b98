"""The weak set: embodied rows from patterns, an LLM or both, and the LLM's neutral rows at 20:80."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow.compute as pc

from embodied_core.errors import EmbodiedError
from embodied_core.evaluation.labelled import sentence_key
from embodied_core.labeling.gold import read_gold
from embodied_core.mentions.mention import NEUTRAL, Example
from embodied_core.store.files import PathLike, fingerprint
from embodied_core.store.run import Run, shard_key
from embodied_core.store.schemas import TABLES
from embodied_core.store.shards import read_shard

NEUTRALS_PER_POSITIVE = 4
POSITIVES = ("patterns", "llm", "both")

_log = logging.getLogger(__name__)


def mix(
    patterns: Sequence[Example],
    llm: Sequence[Example],
    *,
    positives: str = "both",
    llm_positives: int | None = None,
    seed: int = 0,
) -> list[Example]:
    """The chosen embodied rows, and four of the LLM's neutral rows for each, or as many as there are.

    Rows with one id are one mention. A pattern rests on the writer's own words, so a mention that it
    matched is never used as neutral. A larger `llm_positives` only adds rows.
    """
    _check(positives, llm_positives)
    matched = {row.id for row in patterns}
    embodied = [] if positives == "llm" else list(patterns)
    taken = {row.id for row in embodied}
    answers = sorted(llm, key=lambda row: fingerprint("weak", seed, row.id))
    if positives != "patterns":
        embodied += [row for row in answers if row.embodied and row.id not in taken][:llm_positives]
    neutral = [row for row in answers if row.label == NEUTRAL and row.id not in matched]
    return sorted([*embodied, *neutral[: NEUTRALS_PER_POSITIVE * len(embodied)]], key=lambda row: row.id)


def weak_examples(
    run: PathLike,
    *,
    positives: str = "both",
    llm_positives: int | None = None,
    exclude: Sequence[Example] = (),
    seed: int = 0,
) -> list[Example]:
    """A run's weak set, without the sentences of `exclude` and of the run's own gold dev and test labels."""
    _check(positives, llm_positives)
    run = Run.open(run)
    held_out = [row["sentence"] for row in read_gold(run) if row["split"] != "train"]
    banned = set(map(sentence_key, [*held_out, *(row.sentence for row in exclude)]))
    # A table that is unfinished or stale is refused, not passed over.
    use_patterns = positives == "patterns" or run.stored_shards("pattern_labels")
    use_llm = positives == "llm" or run.stored_shards("llm_labels")
    patterns = pattern_examples(run, banned=banned) if use_patterns else []
    llm = llm_examples(run, banned=banned) if use_llm else []
    rows = mix(patterns, llm, positives=positives, llm_positives=llm_positives, seed=seed)
    if not rows:
        raise EmbodiedError(
            f"{run.url} has no embodied weak labels that are apart from the gold rows. Make some with "
            f"`embodied label patterns {run.url}` or `embodied label llm {run.url} --model NAME`."
        )
    embodied = sum(row.embodied for row in rows)
    if len(rows) - embodied < NEUTRALS_PER_POSITIVE * embodied:
        _log.warning(
            f"The weak set has {embodied:,} embodied rows and only {len(rows) - embodied:,} neutral ones, "
            "short of 20:80. Neutral rows come from `embodied label llm`."
        )
    return rows


def pattern_examples(run: Run, *, banned: Iterable[str] = ()) -> list[Example]:
    """Each match, with its cue masked. `banned` holds sentence keys, tried with and without the cue."""
    banned, rows = set(banned), []
    for row, evidence in _labelled(run, "pattern_labels"):
        masked = replace(
            row,
            sentence=evidence["masked_sentence"],
            char_start=evidence["masked_start"],
            char_end=evidence["masked_end"],
        )
        if banned.isdisjoint(map(sentence_key, (row.sentence, masked.sentence))):
            rows.append(masked)
    return rows


def llm_examples(run: Run, *, banned: Iterable[str] = ()) -> list[Example]:
    banned = set(banned)
    return [row for row, _ in _labelled(run, "llm_labels") if sentence_key(row.sentence) not in banned]


def _check(positives: str, llm_positives: int | None) -> None:
    if positives not in POSITIVES:
        raise EmbodiedError(f"positives is {positives!r}. Use one of: {', '.join(POSITIVES)}.")
    if llm_positives is not None and llm_positives < 0:
        raise EmbodiedError(f"llm_positives is {llm_positives}. Give a count of rows, or None for all.")


def _labelled(run: Run, table: str) -> Iterator[tuple[Example, dict[str, Any]]]:
    """Each mention that has a label in the table, and its row there."""
    sources = {shard_key(name): name for name in run.require("extract").shards["mentions"]}
    for name in run.require(TABLES[table][0]).shards[table]:
        labels = read_shard(run.path(table, name))
        labels = labels.filter(pc.is_valid(labels["label"]))
        if not len(labels):
            continue
        mentions = read_shard(run.path("mentions", sources[shard_key(name)]))
        mentions = mentions.take(pc.index_in(labels["mention_id"], mentions["mention_id"]))
        for mention, row in zip(mentions.to_pylist(), labels.to_pylist(), strict=True):
            yield as_example(mention, label=row["label"]), row


def as_example(mention: dict[str, Any], *, label: str | None = None, emotion: str | None = None) -> Example:
    """From a row of `mentions`."""
    return Example(
        mention["sentence"],
        mention["char_start"],
        mention["char_end"],
        mention["body_part"],
        tuple(mention["context"]),
        id=mention["mention_id"],
        label=label,
        emotion=emotion,
        doc_id=mention["doc_id"],
    )
