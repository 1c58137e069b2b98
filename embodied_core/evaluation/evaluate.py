"""Scoring a model on labelled rows."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from embodied_core.errors import EmbodiedError
from embodied_core.evaluation import metrics, plots
from embodied_core.evaluation.labelled import read_labelled
from embodied_core.mentions.mention import Example
from embodied_core.model.classifier import Classifier, Predictions
from embodied_core.store import files

WORST_ERRORS = 10


def evaluate(
    file: files.PathLike,
    *,
    model: files.PathLike | None = None,
    against: files.PathLike | None = None,
    predictions: files.PathLike | None = None,
    plots_folder: files.PathLike | None = None,
    encoding: str | None = None,
) -> dict[str, Any]:
    """Scores the model, screen and all, as `predict` runs it. `against` is a second model for a paired test."""
    if predictions and files.absolute(predictions) == files.absolute(file):
        raise EmbodiedError(f"The predictions would replace {file}. Name another file for them.")
    examples = read_labelled(file, encoding=encoding)
    if against and len({example.label for example in examples}) < 2:
        raise EmbodiedError(
            f"The paired test is of macro F1, and {file} has only {examples[0].label} rows. "
            "Leave out --against, or give a file with both labels."
        )
    classifier = Classifier.load(model, threads=0)
    predicted = classifier.predict(examples, every_emotion=True)
    result = {**score(examples, predicted), "threshold": classifier.info.threshold}
    result["by_body_part"] = _by_body_part(examples, predicted, classifier.info.body_parts)
    result["worst_errors"] = _worst_errors(examples, predicted)
    if against:
        other = Classifier.load(against, threads=0).predict(examples)
        result["paired_test"] = metrics.paired_test(_truth(examples), predicted.embodied, other.embodied)
    if predictions:
        rows = ({"id": example.id, **row} for example, row in zip(examples, predicted.rows(), strict=True))
        files.write_bytes(predictions, "".join(json.dumps(row) + "\n" for row in rows).encode())
    if plots_folder:
        if "reliability" in result:
            files.write_bytes(f"{plots_folder}/reliability.svg", plots.reliability(result["reliability"]))
        files.write_bytes(f"{plots_folder}/body_parts.svg", plots.f1_by_frequency(result["by_body_part"]))
    return result


def score(examples: Sequence[Example], predicted: Predictions) -> dict[str, Any]:
    """A score that the rows cannot support is left out: a file of embodied rows has no macro F1."""
    truth = _truth(examples)
    result: dict[str, Any] = {"rows": len(examples), "embodied_rows": int(truth.sum())}
    label_scores = metrics.label_scores(truth, predicted.embodied)
    if truth.all() or not truth.any():
        recall = f"{examples[0].label}_recall"
        result[recall] = label_scores[recall]
    else:
        result |= label_scores
        result["macro_f1_interval"] = metrics.interval(metrics.macro_f1, truth, predicted.embodied)
        result["ece"] = metrics.calibration_error(truth, predicted.p_embodied)
        result["reliability"] = metrics.reliability(truth, predicted.p_embodied)
    if any(example.emotion for example in examples) and any(predicted.emotion):
        result["emotion_f1"] = metrics.emotion_f1(examples, predicted.emotion)
        result["emotion_f1_interval"] = metrics.emotion_f1_interval(examples, predicted.emotion)
        result["by_emotion"] = metrics.emotion_scores(examples, predicted.emotion)
    return result


def _truth(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.embodied for example in examples])


def _by_body_part(
    examples: Sequence[Example], predicted: Predictions, training_rows: dict[str, int]
) -> list[dict[str, Any]]:
    parts, truth = np.array([example.body_part for example in examples]), _truth(examples)
    table = []
    for part in np.unique(parts).tolist():
        rows = parts == part
        f1 = (
            metrics.label_scores(truth[rows], predicted.embodied[rows])["embodied_f1"]
            if truth[rows].any()
            else None
        )
        counts = {"rows": int(rows.sum()), "embodied_rows": int(truth[rows].sum())}
        table.append(
            {"body_part": part, "training_rows": training_rows.get(part, 0), **counts, "embodied_f1": f1}
        )
    return sorted(table, key=lambda row: -row["rows"])


def _worst_errors(examples: Sequence[Example], predicted: Predictions) -> list[dict[str, Any]]:
    truth = _truth(examples)
    wrong = sorted(
        np.flatnonzero(truth != predicted.embodied).tolist(),
        key=lambda i: -abs(truth[i] - predicted.p_embodied[i]),
    )
    return [
        {
            "id": examples[i].id,
            "label": examples[i].label,
            "p_embodied": float(predicted.p_embodied[i]),
            "sentence": examples[i].marked(),
        }
        for i in wrong[:WORST_ERRORS]
    ]
