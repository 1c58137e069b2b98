"""Which gold split each sentence belongs to. No label has a say in it."""

import math
import re
from collections.abc import Sequence

import numpy as np

from embodied_core.errors import EmbodiedError
from embodied_core.evaluation.labelled import sentence_key
from embodied_core.labeling.annotation.samples import RANDOM, SPLITS, Sample
from embodied_core.labeling.ranks import ranks


def parse_shares(split: str | Sequence[float]) -> tuple[float, ...]:
    try:
        shares = tuple(map(float, re.split(r"[:/,]", split) if isinstance(split, str) else split))
    except ValueError:
        shares = ()
    if len(shares) != len(SPLITS) or min(shares) < 0 or not 0 < sum(shares) < math.inf:
        raise EmbodiedError(f"--split is {split!r}. Give the shares of train, dev and test, as in 40:20:40.")
    return shares


def assign_splits(samples: Sequence[Sample]) -> dict[str, str]:
    """By sentence key. A sentence stays where its oldest sample put it, so no new sample leaks a test row."""
    assigned: dict[str, str] = {}
    for sample in samples:
        keys = sorted({sentence_key(row.sentence) for row in sample.rows.values()} - assigned.keys())
        shares = np.cumsum(sample.shares if sample.drawn_by == RANDOM else (1, 0, 0))
        ends = np.round(shares / shares[-1] * len(keys))
        for place, index in enumerate(np.argsort(ranks(keys, "split"))):
            assigned[keys[index]] = SPLITS[np.searchsorted(ends, place, side="right")]
    return assigned
