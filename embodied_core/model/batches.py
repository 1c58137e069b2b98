"""Which rows each step trains on, and with what weight. Every worker works out the same plan."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from embodied_core.model.settings import Schedule

MIN_ROWS_A_STEP = 4
_BATCHES_A_SORT = 50

Step = list[tuple[Any, float]]


@dataclass(frozen=True)
class Source:
    """Rows that add `weight` times their own mean loss to every step."""

    rows: Sequence[Any]
    lengths: Sequence[int]
    weight: float = 1.0


def steps_per_epoch(sources: Sequence[Source], schedule: Schedule) -> int:
    return math.ceil(sum(len(source.rows) for source in sources) / schedule.batch_size)


def plan_epoch(sources: Sequence[Source], schedule: Schedule, epoch: int) -> list[Step]:
    """Every row is seen at least once. A source too small to give each step a few rows is repeated."""
    random = np.random.default_rng([schedule.seed, epoch])
    count = steps_per_epoch(sources, schedule)
    steps: list[Step] = [[] for _ in range(count)]
    for source in sources:
        size = len(source.rows)
        needed = max(size, count * min(MIN_ROWS_A_STEP, size, schedule.batch_size // len(sources) or 1))
        order = np.concatenate([random.permutation(size) for _ in range(math.ceil(needed / size))])[:needed]
        batches = np.array_split(order, count)
        if schedule.group_by_length:
            batches = _grouped(batches, np.asarray(source.lengths))
        for step, batch in zip(steps, batches, strict=True):
            step += [(source.rows[index], source.weight / len(batch)) for index in batch]
    return [steps[index] for index in random.permutation(count)]


def _grouped(batches: list[np.ndarray], lengths: np.ndarray) -> list[np.ndarray]:
    """Sorting within a stretch of batches saves padding, yet keeps the batches random."""
    grouped = []
    for start in range(0, len(batches), _BATCHES_A_SORT):
        stretch = batches[start : start + _BATCHES_A_SORT]
        rows = np.concatenate(stretch)
        grouped += np.array_split(rows[np.argsort(lengths[rows], kind="stable")], len(stretch))
    return grouped
