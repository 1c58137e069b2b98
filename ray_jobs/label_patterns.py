"""The label patterns stage: `mentions` to `pattern_labels`."""

from collections import Counter
from functools import lru_cache, partial

import pyarrow as pa

from embodied_core.labeling.cues import Cues
from embodied_core.labeling.parser import BUNDLED_PARSER, STANFORD, Parser, parser_id
from embodied_core.labeling.patterns import RULES_VERSION, Match, label_mentions
from embodied_core.mentions.mention import EMBODIED
from embodied_core.store import files
from embodied_core.store.run import Run
from embodied_core.store.schemas import PATTERN_LABELS
from embodied_core.store.shards import Balance, as_mentions
from ray_jobs.session import check_visible, cluster_limit
from ray_jobs.shards import derive_table


def label_patterns(
    run: files.PathLike,
    *,
    parser: files.PathLike | None = None,
    nouns: files.PathLike | None = None,
    adverbs: files.PathLike | None = None,
) -> Run:
    """Labels as embodied the mentions that a manner expression ties to an emotion.

    `parser` is a Stanza folder or "stanford". `nouns` is a word list or the MPQA lexicon, and `adverbs` a
    word list or WordNet-Affect's table. By default all three are the bundled ones.
    """
    run = Run.open(run)
    run.require("extract")
    cues = Cues.load(nouns=nouns, adverbs=adverbs)
    # A worker finds the bundled parser in its own installation.
    source = None if parser is None else STANFORD if parser == STANFORD else files.absolute(parser)
    models = parser_id(source or BUNDLED_PARSER)
    if source and source != STANFORD:
        check_visible(source)
    derive_table(
        run,
        "pattern_labels",
        partial(_label_shard, source, cues),
        settings={
            "parser_id": models,
            "cues": files.fingerprint(sorted(cues.nouns), sorted(cues.adverbs)),
            "rules": RULES_VERSION,
        },
        notes={"parser": source or "bundled", "nouns": len(cues.nouns), "adverbs": len(cues.adverbs)},
        title="Patterns",
        actors=max(cluster_limit("CPU"), 1),
    )
    return run


@lru_cache(maxsize=1)
def _parser(source: str | None) -> Parser:
    """Loaded once an actor."""
    return Parser(source or BUNDLED_PARSER)


def _label_shard(source: str | None, cues: Cues, mentions: pa.Table) -> tuple[pa.Table, Balance]:
    found = as_mentions(mentions)
    outcomes = label_mentions(found, _parser(source), cues)
    rows = [
        {
            "mention_id": mention_id,
            "label": EMBODIED,
            "pattern": outcome.pattern,
            "cue": outcome.cue,
            "masked_sentence": outcome.masked.sentence,
            "masked_start": outcome.masked.start,
            "masked_end": outcome.masked.end,
            "sentence": mention.sentence,
        }
        for mention_id, mention, outcome in zip(
            mentions["mention_id"].to_pylist(), found, outcomes, strict=True
        )
        if isinstance(outcome, Match)
    ]
    return pa.Table.from_pylist(rows, PATTERN_LABELS), {
        "mentions": Counter(
            EMBODIED if isinstance(outcome, Match) else outcome.value for outcome in outcomes
        ),
        "patterns": Counter(str(row["pattern"]) for row in rows),
    }
