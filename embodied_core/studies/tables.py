"""A study's results: means over seeds, paired tests, and tables that hold the published figures too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from embodied_core.analysis.summary import printable
from embodied_core.evaluation.metrics import label_scores
from embodied_core.mentions.mention import Example

SIGNIFICANCE = 0.05
# The columns of the first paper's tables, and their names in `label_scores`.
LABEL_COLUMNS = {
    "Macro F1": "macro_f1",
    "EE P": "embodied_precision",
    "EE R": "embodied_recall",
    "EE F1": "embodied_f1",
    "Neutral P": "neutral_precision",
    "Neutral R": "neutral_recall",
    "Neutral F1": "neutral_f1",
}

Record = dict[str, Any]


class Figure(NamedTuple):
    measured: float | None
    published: float | None = None
    significant: bool = False

    def __str__(self) -> str:
        measured = "-" if self.measured is None else f"{self.measured:.1f}" + "†" * self.significant
        return measured if self.published is None else f"{measured} ({self.published:.1f})"


@dataclass(frozen=True)
class Table:
    """Prints as Markdown, without its empty columns."""

    title: str
    rows: Sequence[Record]

    def __str__(self) -> str:
        header = list(dict.fromkeys(name for row in self.rows for name in row if row[name] != ""))
        cells = [header, *([_cell(row.get(name, "")) for name in header] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells]
        return "\n".join([printable(self.title), "", *lines])


def _cell(value: Any) -> str:
    return printable(str(value)).replace("|", r"\|")


def where(records: Sequence[Record], **wanted: Any) -> list[Record]:
    return [record for record in records if wanted.items() <= record.items()]


def mean(records: Sequence[Record], measure: str) -> float | None:
    """None when there is nothing to average, as for a group of test rows that is empty."""
    values = [record[measure] for record in records if record[measure] is not None]
    return float(np.mean(values)) if values else None


def best(records: Sequence[Record], setting: str, measure: str) -> Any:
    """The value of `setting` whose records have the highest mean. The first wins a tie."""
    values = dict.fromkeys(record[setting] for record in records)
    return max(values, key=lambda value: mean(where(records, **{setting: value}), measure) or 0)


def paired_p(first: Sequence[Record], second: Sequence[Record], measure: str) -> float | None:
    """A two-sided paired t-test over seeds. A seed with several records counts once, by their mean."""
    seeds = sorted({record["seed"] for record in first})
    pairs = np.array(
        [[mean(where(arm, seed=seed), measure) for seed in seeds] for arm in (first, second)], float
    )
    gaps = pairs[0] - pairs[1] if seeds else np.zeros(0)
    if len(gaps) < 2 or not np.ptp(gaps) > 1e-9:  # with no spread, t is undefined
        return None
    return float(stats.ttest_1samp(gaps, 0).pvalue)


def show_p(p_value: float | None) -> str:
    return "-" if p_value is None else "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def label_figures(records: Sequence[Record], published: Sequence[float] | None) -> Mapping[str, Figure]:
    figures = published or [None] * len(LABEL_COLUMNS)  # type: ignore[list-item]
    return {
        column: Figure(mean(records, measure), figure)
        for (column, measure), figure in zip(LABEL_COLUMNS.items(), figures, strict=True)
    }


def always_neutral(test: Sequence[Example]) -> Record:
    """The row that a model must beat. It shifts with the share of embodied rows."""
    scores = label_scores([row.embodied for row in test], [False] * len(test))
    return {"Model": "Always neutral", **label_figures([scores], None)}


def spread(records: Sequence[Record]) -> str:
    """Macro F1's standard deviation over seeds. One seed has none."""
    return f"{np.std([record['macro_f1'] for record in records], ddof=1):.1f}" if records[1:] else ""
