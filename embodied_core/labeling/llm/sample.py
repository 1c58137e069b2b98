"""A run's mentions in a seeded random order, fetched a slice at a time, and the table of their answers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from embodied_core.evaluation.labelled import sentence_key
from embodied_core.labeling.llm.answers import Answer
from embodied_core.labeling.ranks import ranks
from embodied_core.mentions.mention import Mention
from embodied_core.store.files import fingerprint
from embodied_core.store.run import Run, shard_key, shard_name
from embodied_core.store.schemas import LLM_LABELS
from embodied_core.store.shards import MENTION_COLUMNS, as_mentions, kept, read_shard, write_shard

TABLE = "llm_labels"
MIN_BATCH, MAX_BATCH = 500, 50_000


class Place(NamedTuple):
    rank: float
    mention_id: str
    shard: str


Drawn = list[tuple[Place, Mention]]
MapShards = Callable[[Callable[[str], Drawn], Sequence[str]], Iterable[Drawn]]


class Sample:
    """Batches of mentions, without those whose sentence is one of `skip`."""

    def __init__(
        self, run: Run, *, seed: int, skip: Iterable[str], first_batch: int, map_shards: MapShards = map
    ) -> None:
        self._shards = run.shards("mentions")
        self._seed, self._first_batch, self._map_shards = seed, first_batch, map_shards
        self.size = run.require("extract").balance.get("mentions", {}).get("kept", 0)
        self.skipped_keys = set(map(sentence_key, skip))
        self._skipped: list[Place] = []

    def __iter__(self) -> Iterator[Drawn]:
        low, rows, self._skipped = 0.0, max(self._first_batch, MIN_BATCH), []
        while self.size and low < 1:
            high = low + min(rows, MAX_BATCH) / self.size
            parts = self._map_shards(partial(draw, seed=self._seed, low=low, high=high), self._shards)
            batch = []
            for place, mention in sorted((item for part in parts for item in part), key=lambda item: item[0]):
                if self.skipped_keys and sentence_key(mention.sentence) in self.skipped_keys:
                    self._skipped.append(place)
                else:
                    batch.append((place, mention))
            yield batch
            low, rows = high, rows * 2

    def skipped(self, *, before: Place | None) -> int:
        return sum(before is None or place < before for place in self._skipped)


def draw(url: str, *, seed: int, low: float, high: float) -> Drawn:
    """A mention's rank follows from its text, so it stays when files are added, renamed or reordered."""
    table = kept(read_shard(url, ("mention_id", "excluded_by", *MENTION_COLUMNS)))
    columns = (table[name].to_pylist() for name in ("char_start", "sentence", "context"))
    texts = (
        f"{start} {sentence} {' '.join(context)}" for start, sentence, context in zip(*columns, strict=True)
    )
    order = ranks(texts, TABLE, seed)
    rows = np.flatnonzero((low <= order) & (order < high))
    table, shard = table.take(rows), url.rpartition("/")[2]
    ids = table["mention_id"].to_pylist()
    places = [
        Place(rank, mention_id, shard) for rank, mention_id in zip(order[rows].tolist(), ids, strict=True)
    ]
    return list(zip(places, as_mentions(table), strict=True))


def write_answers(run: Run, sources: Sequence[str], answers: Mapping[Place, Answer]) -> list[str]:
    """One shard for each shard of mentions, named by its rows, which depend on how far the caps reached."""
    places = defaultdict(list)
    for place in sorted(answers):
        places[place.shard].append(place)

    def write(source: str) -> str:
        rows = [{"mention_id": place.mention_id, **asdict(answers[place])} for place in places[source]]
        name = shard_name(shard_key(source), fingerprint(rows))
        write_shard(run.path(TABLE, name), pa.Table.from_pylist(rows, LLM_LABELS))
        return name

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(write, sources))
