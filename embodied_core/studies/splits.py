"""The labelled mentions that a study learns from, chooses on and reports on."""

from collections.abc import Iterable, Sequence

from embodied_core.evaluation.labelled import read_labelled, sentence_key
from embodied_core.mentions.mention import Example
from embodied_core.model.data import TrainingData
from embodied_core.model.settings import PAPER
from embodied_core.store.files import PathLike


def read_gold_splits(gold: PathLike, dev: PathLike, test: PathLike) -> TrainingData:
    """Splits that overlap are refused."""
    data = TrainingData(gold=read_labelled(gold), dev=read_labelled(dev), test=read_labelled(test))
    return data.checked(PAPER.validation_rows)


def apart(rows: Iterable[Example], others: Sequence[Example]) -> list[Example]:
    """The rows whose sentence is in none of the others."""
    known = {sentence_key(row.sentence) for row in others}
    return [row for row in rows if sentence_key(row.sentence) not in known]
