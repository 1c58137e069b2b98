"""What dev data decides after training: the probabilities, the threshold, and how much the screen may dismiss."""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from embodied_core.evaluation.metrics import macro_f1

MAX_SCREEN_COST = 0.3  # in macro F1
MAX_SCREEN_MISSES = 0.02  # of the mentions that the network would call embodied


def fit_calibration(logits: np.ndarray, truth: np.ndarray) -> list[float]:
    """Platt's slope and intercept. The intercept corrects for training rows that were richer in positives."""
    model = LogisticRegression(C=10).fit(logits[:, None], truth)
    return [float(model.coef_[0, 0]), float(model.intercept_[0])]


def choose_threshold(p_embodied: np.ndarray, truth: np.ndarray) -> float:
    """The best macro F1, averaged over neighbouring thresholds, as the single best is mostly luck."""
    grid = np.arange(10, 91) / 100
    scores = macro_f1(truth, p_embodied >= grid[:, None])
    nearness = np.exp(-0.5 * ((grid[:, None] - grid) / 0.05) ** 2)
    smoothed = (nearness @ scores / nearness.sum(axis=1)).round(6)
    return float(max(grid[smoothed == smoothed.max()], key=lambda threshold: -abs(threshold - 0.5)))


def choose_cut(screen_logits: np.ndarray, embodied: np.ndarray, truth: np.ndarray, threshold: float) -> float:
    """The highest probability below which the screen may dismiss. `embodied` is the network's verdict alone."""
    best = 0.0
    for cut in np.arange(0.005, threshold / 2, 0.005):
        still_embodied = embodied & (expit(screen_logits) >= cut)
        cost = macro_f1(truth, embodied) - macro_f1(truth, still_embodied)
        if cost > MAX_SCREEN_COST or still_embodied.sum() < (1 - MAX_SCREEN_MISSES) * embodied.sum():
            break
        best = float(cut)
    return best
