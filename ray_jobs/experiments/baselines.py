"""The baselines study: Table 10."""

import runpy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from embodied_core.errors import EmbodiedError
from embodied_core.evaluation.labelled import read_labelled
from embodied_core.labeling.parser import BUNDLED_PARSER, Parser, parser_id
from embodied_core.model.data import TrainingData, apart
from embodied_core.model.settings import PAPER
from embodied_core.store.files import PathLike
from embodied_core.studies.baselines import (
    NEUTRAL_LABELS,
    GeBert,
    Lesson,
    Task,
    baseline_tables,
    pretrained_trial,
    trained_trial,
)
from embodied_core.studies.emotion_sets import read_emotion_set
from embodied_core.studies.events import EVENTS_VERSION, event_phrases
from embodied_core.studies.pretrained import PretrainedSettings
from embodied_core.studies.tables import Record, Table
from embodied_core.studies.text_model import TextModel
from ray_jobs.experiments.runner import Planned, portable, run_trials

GE_BERT = "ge-bert"


@dataclass(frozen=True)
class _Parsing:
    parser: str | None  # a worker finds the bundled parser in its own installation
    parser_id: str
    version: int = EVENTS_VERSION


def baselines(
    output: PathLike,
    *,
    dev: PathLike,
    test: PathLike,
    train: Sequence[tuple[str, PathLike]] = (),
    classifiers: Sequence[str] = (),
    polarity: Sequence[str] = (),
    neutral: Sequence[str] = (),
    multi_label: bool = False,
    threshold: float = Task.threshold,
    parser: str | None = None,
    seeds: int = 1,
    encoding: str | None = None,
    encoder: str = PAPER.encoder,
    **settings: Any,
) -> list[Table]:
    """`train` pairs "ge-bert", or a Python file that defines `Model`, with an emotion set to learn from.

    `classifiers` and `polarity` are Hugging Face names or folders. `settings` replace each model's defaults.
    """
    if not (train or classifiers or polarity):
        raise EmbodiedError("There is no model to try. Give --train MODEL DATA, --classifier or --polarity.")
    test_rows = read_labelled(test)
    if not (dev_rows := apart(read_labelled(dev), test_rows)):
        raise EmbodiedError("The dev rows overlap the test rows entirely. Give --dev rows that are apart.")
    courses = [(*_model(name), read_emotion_set(path, encoding=encoding).whole()) for name, path in train]
    settings["encoder"] = portable(encoder)
    chosen = [replace(model.defaults, **settings) for model, _, _ in courses]
    names = [*(f"{model.title}, {texts.name}" for model, _, texts in courses), *classifiers, *polarity]
    if len(set(names)) < len(names):
        raise EmbodiedError(f"{max(names, key=names.count)} is given twice. Give each model once.")

    parsing = _Parsing(parser and portable(parser), parser_id(parser or BUNDLED_PARSER))
    events = run_trials(
        output, "baselines_events", _events, [Planned({}, TrainingData(test=test_rows), parsing)]
    )
    task = Task(
        dev=dev_rows,
        test=test_rows,
        events=[record["phrases"] for record in events],
        threshold=threshold,
        neutral=(*NEUTRAL_LABELS, *neutral),
    )
    ready = [
        Planned(
            {"model": name, "kind": kind, "seed": 0},
            its_task,
            PretrainedSettings(encoder=portable(name), multi_label=multi_label),
            name,
        )
        for group, kind, its_task in (
            (classifiers, "", task),
            (polarity, "Aff-BERT", replace(task, inputs=["Event"])),
        )
        for name in group
    ]
    # These go first: a checkpoint that will not load should not wait behind hours of training.
    records = run_trials(output, "baselines", pretrained_trial, ready)
    lessons = [Lesson(task, model, texts, code) for model, code, texts in courses]
    trials = [
        Planned(
            {"model": name, "kind": lesson.model.title, "seed": seed},
            lesson,
            replace(base, seed=seed),
            encoder,
        )
        for name, lesson, base in zip(names, lessons, chosen, strict=False)
        for seed in range(seeds)
    ]
    return baseline_tables(run_trials(output, "baselines", trained_trial, trials) + records, task)


def _model(name: str) -> tuple[type[TextModel], str]:
    """The class and its source. A class from a file travels to the workers by value."""
    if name.lower() == GE_BERT:
        return GeBert, ""
    if not (name.endswith(".py") and Path(name).is_file()):
        raise EmbodiedError(
            f"There is no model {name!r}. Give {GE_BERT}, or the path of a Python file, such as "
            "studies/spanemo.py or studies/seq2emo.py in your clone of embodied."
        )
    model = runpy.run_path(name).get("Model")
    if not (isinstance(model, type) and issubclass(model, TextModel)):
        raise EmbodiedError(
            f"{name} defines no subclass of TextModel named Model. Follow studies/spanemo.py."
        )
    return model, Path(name).read_text("utf-8")


def _events(data: TrainingData, parsing: _Parsing) -> list[Record]:
    parses = Parser(parsing.parser or BUNDLED_PARSER).parse([row.sentence for row in data.test])
    return [
        {"id": row.id, "mention": row.marked(), "phrases": event_phrases(row, parse)}
        for row, parse in zip(data.test, parses, strict=True)
    ]
