"""Drawing sentences from a run, each with all its mentions. One shard is in memory at a time."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embodied_core.evaluation.labelled import sentence_key
from embodied_core.labeling.annotation.samples import RANDOM, Sample
from embodied_core.labeling.ranks import ranks
from embodied_core.labeling.weak import as_example
from embodied_core.mentions.mention import Example
from embodied_core.store.run import Run, shard_key
from embodied_core.store.shards import kept, read_shard


class _Sentence(NamedTuple):
    score: float  # the lowest are drawn
    place: str
    mentions: list[Example]


def draw_at_random(run: Run, count: int, *, seed: int, earlier: Sequence[Sample]) -> list[Example]:
    """Only earlier random samples are left out: without its uncertain sentences the corpus would be easier."""
    taken = {row.id for sample in earlier if sample.drawn_by == RANDOM for row in sample.rows.values()}
    shards = (kept(read_shard(url)) for url in run.shards("mentions"))
    scored = ((table, ranks(_places(table).to_pylist(), "annotate", seed)) for table in shards)
    return _shuffled(_lowest(scored, count, lambda row: row.id, taken), seed)


def draw_by_uncertainty(run: Run, count: int, *, seed: int, earlier: Sequence[Sample]) -> list[Example]:
    """The sentences with a mention nearest to the model's threshold, each wording once."""
    taken = {sentence_key(row.sentence) for sample in earlier for row in sample.rows.values()}
    return _shuffled(_lowest(_distances(run), count, lambda row: sentence_key(row.sentence), taken), seed)


def _distances(run: Run) -> Iterator[tuple[pa.Table, np.ndarray]]:
    predicted = run.require("predict")
    names = {shard_key(name): name for name in predicted.shards["predictions"]}
    for source in run.require("extract").shards["mentions"]:
        table = kept(read_shard(run.path("mentions", source)))
        predictions = read_shard(run.path("predictions", names[shard_key(source)]))
        p = predictions["p_embodied"].take(pc.index_in(table["mention_id"], predictions["mention_id"]))
        yield table, np.abs(p.to_numpy() - predicted.settings["threshold"])


def _lowest(
    scored: Iterator[tuple[pa.Table, np.ndarray]],
    count: int,
    identity: Callable[[Example], str],
    taken: set[str],
) -> list[_Sentence]:
    """A sentence scores as its lowest mention. Of the sentences with one identity, the lowest stands."""
    best: dict[str, _Sentence] = {}
    for table, scores in scored:
        cut = max(sentence.score for sentence in best.values()) if len(best) == count else np.inf
        seen = set(taken)
        for sentence in _sentences(table, scores, below=cut):
            if (key := identity(sentence.mentions[0])) not in seen:
                seen.add(key)
                best[key] = min(best.get(key, sentence), sentence)
            if len(seen) - len(taken) == count:
                break
        best = dict(heapq.nsmallest(count, best.items(), key=lambda item: item[1]))
    return list(best.values())


def _sentences(table: pa.Table, scores: np.ndarray, *, below: float) -> Iterator[_Sentence]:
    """Lowest first."""
    order = np.argsort(scores, kind="stable")
    places, members = _places(table).to_pylist(), defaultdict(list)
    for index, place in enumerate(places):
        members[place].append(index)
    for index in order[scores[order] <= below]:
        if indices := members.pop(places[index], None):
            rows = [as_example(table.slice(member, 1).to_pylist()[0]) for member in indices]
            yield _Sentence(scores[index], places[index], rows)


def _places(table: pa.Table) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(table["doc_id"], table["sentence_index"].cast(pa.string()), ":")


def _shuffled(sentences: Sequence[_Sentence], seed: int) -> list[Example]:
    """So that the order hints at no prediction, and the top of an unfinished sheet is a fair sample too."""
    order = np.argsort(ranks((sentence.place for sentence in sentences), "sheet", seed))
    return [row for index in order for row in sentences[index].mentions]
