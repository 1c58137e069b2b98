"""Scores. F1, precision and recall are percentages, as in the papers; ECE is a fraction."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.metrics import precision_recall_fscore_support

from embodied_core.mentions.mention import EMBODIED, EMOTIONS, NEUTRAL, Example

CALIBRATION_BINS = 10
RESAMPLES = 2000


def macro_f1(truth: ArrayLike, predicted: ArrayLike, axis: int = -1) -> Any:
    return _classes_f1(np.asarray(truth, bool), np.asarray(predicted, bool), axis)


def _classes_f1(truth: np.ndarray, predicted: np.ndarray, axis: int = -1) -> Any:
    """scikit-learn's macro F1, but along an axis, so that thousands of resamples are one call."""
    classes = np.union1d(truth, predicted)
    hits = np.array([((truth == kind) & (predicted == kind)).sum(axis) for kind in classes])
    sizes = np.array([(truth == kind).sum(axis) + (predicted == kind).sum(axis) for kind in classes])
    return 100 * (2 * hits / np.maximum(sizes, 1)).sum(axis=0) / (sizes > 0).sum(axis=0)


def label_scores(truth: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """The columns of the paper's tables."""
    measures = precision_recall_fscore_support(truth, predicted, labels=[True, False], zero_division=0)
    return {"macro_f1": float(macro_f1(truth, predicted))} | {
        f"{label}_{name}": 100 * float(values[index])
        for index, label in enumerate((EMBODIED, NEUTRAL))
        for name, values in zip(("precision", "recall", "f1"), measures[:3], strict=True)
    }


def emotion_f1(examples: Sequence[Example], predicted: Sequence[str | None]) -> float:
    """Macro F1 over every row whose gold label is embodied, whatever label the model gave it."""
    return float(_classes_f1(*_emotion_columns(examples, predicted)))


def emotion_f1_interval(examples: Sequence[Example], predicted: Sequence[str | None]) -> list[float] | None:
    return interval(_classes_f1, *_emotion_columns(examples, predicted))


def emotion_scores(examples: Sequence[Example], predicted: Sequence[str | None]) -> list[dict[str, Any]]:
    columns = precision_recall_fscore_support(
        *_emotion_columns(examples, predicted), labels=range(len(EMOTIONS)), zero_division=0
    )
    return [
        {
            "emotion": emotion,
            "rows": int(rows),
            "precision": 100 * precision,
            "recall": 100 * recall,
            "f1": 100 * f1,
        }
        for emotion, precision, recall, f1, rows in zip(EMOTIONS, *columns, strict=True)
    ]


def _emotion_columns(examples: Sequence[Example], predicted: Sequence[str | None]) -> np.ndarray:
    pairs = [(example.emotion, emotion) for example, emotion in zip(examples, predicted, strict=True)]
    return np.array([list(map(EMOTIONS.index, pair)) for pair in pairs if pair[0]]).T  # type: ignore[arg-type]


def reliability(outcomes: ArrayLike, probabilities: ArrayLike) -> list[dict[str, float]]:
    """For each of ten equal bins that holds rows: how many, their mean probability, and the true share."""
    outcomes, probabilities = np.asarray(outcomes, float), np.asarray(probabilities, float)
    bins = np.minimum((probabilities * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return [
        {
            "rows": int(rows.sum()),
            "predicted": float(probabilities[rows].mean()),
            "observed": float(outcomes[rows].mean()),
        }
        for rows in (bins == index for index in np.unique(bins))
    ]


def calibration_error(outcomes: ArrayLike, probabilities: ArrayLike) -> float:
    bins = reliability(outcomes, probabilities)
    gaps = [abs(item["predicted"] - item["observed"]) for item in bins]
    return float(np.average(gaps, weights=[item["rows"] for item in bins]))


def interval(statistic: Any, *columns: ArrayLike) -> list[float] | None:
    """A seeded 95% percentile bootstrap over rows. `statistic` takes the columns and an `axis`."""
    if len(np.asarray(columns[0])) < 2:
        return None
    result = stats.bootstrap(
        columns,
        statistic,
        paired=True,
        vectorized=True,
        n_resamples=RESAMPLES,
        batch=100,
        method="percentile",
        rng=0,
    )
    return [float(bound) for bound in result.confidence_interval]


def paired_test(truth: ArrayLike, first: ArrayLike, second: ArrayLike) -> dict[str, Any]:
    """The gap in macro F1 between two models' predictions, by swapping them at random row by row."""

    def gap(truth: ArrayLike, first: ArrayLike, second: ArrayLike, axis: int = -1) -> Any:
        return macro_f1(truth, first, axis) - macro_f1(truth, second, axis)

    result = stats.permutation_test(
        (first, second),
        lambda first, second, axis: gap(truth, first, second, axis),
        permutation_type="samples",
        vectorized=True,
        n_resamples=RESAMPLES,
        batch=100,
        rng=0,
    )
    return {
        "difference": float(result.statistic),
        "interval": interval(gap, truth, first, second),
        "p_value": float(result.pvalue),
    }
