"""Scores. F1, precision and recall are percentages, as in the papers; ECE is a fraction."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.metrics import f1_score, precision_recall_fscore_support

from embodied_core.mentions.mention import EMBODIED, NEUTRAL, Example

CALIBRATION_BINS = 10
RESAMPLES = 2000


def macro_f1(truth: ArrayLike, predicted: ArrayLike, axis: int = -1) -> Any:
    """Over the two labels, along an axis, so that thousands of resamples are one call."""
    truth, predicted = np.asarray(truth, bool), np.asarray(predicted, bool)
    wrong = (truth != predicted).sum(axis)
    right = [(truth & predicted).sum(axis), (~truth & ~predicted).sum(axis)]
    return 50 * sum(2 * hits / np.maximum(2 * hits + wrong, 1) for hits in right)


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
    pairs = [
        (example.emotion, emotion)
        for example, emotion in zip(examples, predicted, strict=True)
        if example.emotion
    ]
    return 100 * float(f1_score(*zip(*pairs, strict=True), average="macro", zero_division=0))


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
