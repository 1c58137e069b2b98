"""The labelled rows behind the bundled classifier."""

from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.special import expit

from embodied_core.corpus.readers import read_table
from embodied_core.evaluation.labelled import read_labelled, sentence_key
from embodied_core.mentions.mention import EMBODIED, NEUTRAL, Example, Mention
from embodied_core.model.data import TrainingData, targets
from embodied_core.model.screen import Screen
from embodied_core.store.files import fingerprint
from embodied_core.store.run import Run
from embodied_core.store.shards import as_mentions, kept, read_shard

PLAIN_BELOW = 0.04
PLAIN_SHARE_KEPT = 0.2


def labelled(data: Path, name: str) -> list[Example]:
    return read_labelled(data / "labelled" / f"{name}.jsonl.gz")


def cheer_ekman(data: Path, split: str) -> list[Example]:
    return read_labelled(data / "cheer-ekman" / f"{split}.json.gz")


def emotions_only(data: Path, split: str) -> list[Example]:
    """CHEER-Ekman has no neutral rows, so its labels would teach that fan fiction is embodied."""
    return [replace(row, label=None) for row in cheer_ekman(data, split)]


def held_out_rows(data: Path) -> list[Example]:
    names = ("model-dev", "model-test", "cheer-first-person-dev")
    return [row for name in names for row in labelled(data, name)] + emotions_only(data, "dev")


def labelled_rows(data: Path) -> TrainingData:
    dev = labelled(data, "model-dev") + labelled(data, "cheer-first-person-dev")
    keys = {sentence_key(row.sentence) for row in held_out_rows(data)}
    gold = labelled(data, "cheer-first-person-train") + emotions_only(data, "train")
    weak = labelled(data, "model-train") + labelled(data, "model-train-enriched")
    gold, weak = ([row for row in rows if sentence_key(row.sentence) not in keys] for rows in (gold, weak))
    return TrainingData(gold=gold, weak=weak, dev=dev)


def without_most_plain(rows: list[Example]) -> list[Example]:
    """Plainly neutral rows cost as much as any and teach little. Each row is judged by a screen that never saw it."""
    p_embodied = targets(rows, 0.25)[:, 1]
    folds = np.arange(len(rows)) % 4
    plain = np.zeros(len(rows), bool)
    for fold in range(4):
        inside, outside = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        screen = Screen.fit([rows[index] for index in outside], p_embodied[outside])
        plain[inside] = expit(screen.logits([rows[index] for index in inside])) < PLAIN_BELOW
    return _thinned(rows, plain & (p_embodied < 0.1))


def worth_teaching(unlabelled: list[Example], known: TrainingData) -> list[Example]:
    screen = Screen.fit(known.weak, targets(known.weak, 0.25)[:, 1])
    return _thinned(unlabelled, expit(screen.logits(unlabelled)) < PLAIN_BELOW)


def _thinned(rows: list[Example], plain: np.ndarray) -> list[Example]:
    dropped = plain & (np.random.default_rng(0).random(len(rows)) > PLAIN_SHARE_KEPT)
    return [row for row, drop in zip(rows, dropped, strict=True) if not drop]


def mention_key(mention: Mention) -> str:
    """Names a mention without quoting it."""
    return fingerprint(sentence_key(mention.before), mention.word.lower(), sentence_key(mention.after))[:12]


def unlabelled_rows(data: Path, run: Run, known: TrainingData) -> list[Example]:
    """The run's mentions, without the dev and test authors, repeats of their text, or rows that have a label."""
    held_out = held_out_rows(data)
    authors = {_author(row.id.split(":")[1]) for row in held_out if row.id.startswith("blogs:")}
    barred = {sentence_key(text) for row in held_out for text in (row.sentence, *row.context)}
    table = pa.concat_tables(map(read_shard, run.shards("mentions"))).sort_by("mention_id")
    for doc_id, sentence in zip(table["doc_id"].to_pylist(), table["sentence"].to_pylist(), strict=True):
        if _author(doc_id) in authors:
            barred.add(sentence_key(sentence))
    seen = set(map(mention_key, known.training))
    rows = []
    for mention in as_mentions(kept(table)):
        key = mention_key(mention)
        quotes_barred = any(len(text) > 40 and sentence_key(text) in barred for text in mention.context)
        if key not in seen and sentence_key(mention.sentence) not in barred and not quotes_barred:
            seen.add(key)
            rows.append(Example(*astuple(mention), id=key, label=NEUTRAL))
    return rows


def _author(doc_id: str) -> str:
    return doc_id.partition("-")[0]


def with_our_labels(rows: list[Example]) -> tuple[list[Example], list[Example]]:
    """The rows that `model_labels.tsv` labels, and the others. A language model labelled them by the guide."""
    ours = {
        row["key"]: row for _, row in read_table(Path(__file__).with_name("model_labels.tsv"), wanted=["key"])
    }
    found = []
    for row in rows:
        if given := ours.get(row.id):
            emotion = None if given["label"] == NEUTRAL else given["label"]
            label = EMBODIED if emotion else NEUTRAL
            found.append(replace(row, label=label, emotion=emotion, close_call=given["close_call"] == "1"))
    return found, [row for row in rows if row.id not in ours]
