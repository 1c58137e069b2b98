"""The evaluation and training plots, as SVG."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

_BLUE, _ORANGE = "#0072b2", "#d55e00"


def reliability(bins: Sequence[dict[str, float]]) -> bytes:
    axes = _axes("Predicted probability of embodied", "Share that is embodied")
    axes.plot([0, 1], [0, 1], color="0.7", linestyle="--")
    axes.plot([item["predicted"] for item in bins], [item["observed"] for item in bins], "o-", color=_BLUE)
    for item in bins:
        _label(axes, f"n={item['rows']}", item["predicted"], item["observed"])
    return _svg(axes)


def f1_by_frequency(parts: Sequence[dict[str, Any]]) -> bytes:
    """The embodied-emotion paper's Figure 4. A larger dot has more embodied rows behind it."""
    axes = _axes("Training rows for the body part", "F1 for embodied")
    axes.set_xscale("symlog")
    for part in parts:
        if part["embodied_f1"] is not None:
            axes.scatter(
                part["training_rows"],
                part["embodied_f1"],
                10 * part["embodied_rows"] ** 0.7,
                _BLUE,
                alpha=0.6,
            )
            _label(axes, part["body_part"], part["training_rows"], part["embodied_f1"])
    return _svg(axes)


def learning_curves(losses: Sequence[float], epochs: Sequence[dict[str, float]]) -> bytes:
    axes = _axes("Epoch", "Training loss")
    stretches = np.array_split(np.asarray(losses), min(len(losses), 100))
    axes.plot(
        np.linspace(0, len(epochs), len(stretches) + 1)[1:], [part.mean() for part in stretches], color=_BLUE
    )
    scores = axes.twinx()
    scores.set_ylabel("Dev macro F1", color=_ORANGE)
    scores.plot(
        [epoch["epoch"] for epoch in epochs], [epoch["macro_f1"] for epoch in epochs], "o-", color=_ORANGE
    )
    return _svg(axes)


def _axes(x_label: str, y_label: str) -> Any:
    from matplotlib.figure import Figure  # slow to import, and most commands draw nothing

    return Figure(figsize=(6.4, 4.4), layout="constrained").add_subplot(xlabel=x_label, ylabel=y_label)


def _label(axes: Any, text: str, x: float, y: float) -> None:
    axes.annotate(text, (x, y), (4, 4), textcoords="offset points", fontsize=7, parse_math=False)


def _svg(axes: Any) -> bytes:
    from matplotlib import rc_context

    buffer = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "embodied"}):
        axes.figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()
