"""The labelled mentions that a study learns from, chooses on and reports on."""

from embodied_core.evaluation.labelled import read_labelled
from embodied_core.model.data import TrainingData
from embodied_core.model.settings import PAPER
from embodied_core.store.files import PathLike


def read_gold_splits(gold: PathLike, dev: PathLike, test: PathLike) -> TrainingData:
    """Splits that overlap are refused."""
    data = TrainingData(gold=read_labelled(gold), dev=read_labelled(dev), test=read_labelled(test))
    return data.checked(PAPER.validation_rows)
