"""The figures around the body map, each with the table behind it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from markupsafe import Markup

from embodied_core.analysis.formats import csv_lines
from embodied_core.analysis.report import charts
from embodied_core.analysis.report.charts import Estimate
from embodied_core.analysis.report.facts import MAX_GROUPS, Difference, Facts, Row
from embodied_core.analysis.report.methods import unit_name
from embodied_core.mentions.mention import EMOTIONS

_PARTS_SHOWN = 20
_GROUPS_SHOWN = 14

_REASONS = {
    "not_body_part": "another sense of the word",
    "rare_body_part": "rare body part",
    "other_possessor": "not my, his or her",
}


@dataclass(frozen=True)
class Figure:
    name: str  # of the files that it is saved as
    title: str
    caption: str
    svg: Markup
    rows: Sequence[Row]

    @property
    def csv(self) -> str:
        return csv_url(self.rows)


def csv_url(rows: Sequence[Row]) -> str:
    lines = csv_lines(list(rows[0]) if rows else [], (row.values() for row in rows))
    return "data:text/csv;charset=utf-8," + quote("\ufeff" + "".join(lines), safe=",")


def sections(facts: Facts) -> dict[str, list[Figure]]:
    found = {}
    if facts.overall:
        rate = facts.overall["rate"]
        found = {
            "Body parts": list(_parts(facts, rate)),
            "Groups": list(_groups(facts, rate)),
            "Trends": list(_trends(facts, rate)),
        }
    found["What was counted"] = [_funnel(facts.funnel), *_expressions(facts.expressions)]
    return {title: figures for title, figures in found.items() if figures}


def _estimate(row: Row, label: Any, x: float = 0) -> Estimate:
    counts = f"{row['embodied']:,} of {row['mentions']:,}"
    label = "(none given)" if label is None else str(label)
    return Estimate(
        label, row["rate"], row["rate_low"], row["rate_high"], counts, row["small"], x, row["mentions"]
    )


def _commonest(rows: Sequence[Row], count: int, by: str = "mentions") -> list[Row]:
    """They keep their order."""
    kept = sorted(range(len(rows)), key=lambda index: (-rows[index][by], -rows[index]["mentions"]))[:count]
    return [rows[index] for index in sorted(kept) if rows[index]["mentions"]]


def _notes(shown: Sequence[Row], rows: Sequence[Row], things: str) -> str:
    """What a figure leaves out, and what its intervals rest on."""
    units = {row["rests_on"] for row in shown if not row["small"]}
    limit = ", and take no account of who wrote them" if units & {"documents", "passages"} else ""
    notes = [f"The intervals rest on {' and '.join(map(unit_name, sorted(units)))}{limit}."] if units else []
    if len(shown) < sum(1 for row in rows if row.get("mentions", 1)):
        table = "the largest" if len(rows) == MAX_GROUPS else "all"
        notes.append(f"It shows {len(shown)} {things}; the CSV has {table} {len(rows)}.")
    if any(row["small"] for row in shown):
        notes.append("A hollow point (†) has too little behind it to rank, and may run off the axis.")
    return " ".join(notes)


def _rates(
    name: str, title: str, rows: list[Row], shown: list[Row], key: str, rate: float, lead: str
) -> Figure:
    chart = charts.intervals([_estimate(row, row[key]) for row in shown], rate)
    return Figure(name, title, f"{lead} {_notes(shown, rows, 'rows')}", chart, rows)


def _parts(facts: Facts, rate: float) -> Iterator[Figure]:
    shown = _commonest(facts.parts, _PARTS_SHOWN, "embodied")
    lead = "The share of each part's mentions that are embodied, with its 95% interval. The corpus's rate is dashed."
    yield _rates(
        "rate_by_body_part", "How often a part carries emotion", facts.parts, shown, "body_part", rate, lead
    )
    if facts.cells:
        cells = {(cell["body_part"], cell["emotion"]): cell for cell in facts.cells}
        parts = [row["body_part"] for row in shown if (row["body_part"], EMOTIONS[0]) in cells]
        caption = (
            "Numbers are embodied mentions. Colour is the log odds of the emotion for this part against all others, "
            "so a common part does not win every emotion. A cell marked † is too small to colour."
        )
        chart = charts.heat_map(parts, EMOTIONS, cells)
        yield Figure("emotion_by_body_part", "Which emotion it carries", caption, chart, facts.cells)


def _groups(facts: Facts, rate: float) -> Iterator[Figure]:
    for field, rows in facts.groups.items():
        name, title = f"rate_by_{field}", f"Rate by {field.replace('_', ' ')}"
        numbered = [row for row in rows if row["mentions"] and _is_number(row["value"])]
        if len(numbered) > 8:
            points = [(row, _estimate(row, f"{row['value']:g}", row["value"])) for row in numbered]
            yield _series(name, title, rows, points, rate, "")
        else:
            shown = _commonest(rows, _GROUPS_SHOWN)
            if numbered:
                shown.sort(key=lambda row: (row["value"] is None, row["value"]))
            yield _rates(name, title, rows, shown, "value", rate, "")
        if facts.difference and facts.difference.field == field:
            yield _difference(facts.difference)
    shown = _commonest(facts.possessors, _GROUPS_SHOWN)
    if len(shown) > 1:
        yield _rates(
            "rate_by_possessor", "Rate by whose body it is", facts.possessors, shown, "possessor", rate, ""
        )


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e18


def _difference(difference: Difference) -> Figure:
    shown = [row for row in difference.rows if row["difference"] is not None][:_GROUPS_SHOWN]
    estimates = [
        Estimate(
            row["body_part"],
            row["difference"],
            row["difference_low"],
            row["difference_high"],
            counts=f"{row['mentions_a']:,} and {row['mentions_b']:,}",
            small=row["small"],
        )
        for row in shown
    ]
    a, b = (charts.shorten(value, 24) for value in (difference.a, difference.b))
    caption = (
        "The difference of the rates in percentage points, and each group's mentions. Even where the groups do not "
        f"differ, one interval in twenty misses zero. {_notes(shown, difference.rows, 'rows')}"
    )
    chart = charts.intervals(estimates, 0, differences=True)
    return Figure("compare_groups", f"Rate for “{a}” minus rate for “{b}”", caption, chart, difference.rows)


def _series(
    name: str, title: str, rows: list[Row], points: list[tuple[Row, Estimate]], rate: float, lead: str
) -> Figure:
    """Small cells before the first firm one and after the last would squeeze it into a corner."""
    points = sorted(points, key=lambda point: point[1].x)
    firm = [index for index, (row, _) in enumerate(points) if not row["small"]]
    shown, estimates = zip(*(points[firm[0] : firm[-1] + 1] if len(firm) > 2 else points), strict=True)
    caption = f"{lead} Bars show the number of mentions. {_notes(shown, rows, 'points')}"
    return Figure(name, title, caption, charts.series(estimates, rate), rows)


def _trends(facts: Facts, rate: float) -> Iterator[Figure]:
    dated = [row for row in facts.months if row["month"] and row["mentions"]]
    if len(dated) > 1:
        points = [
            (row, _estimate(row, row["month"], int(row["month"][:-3]) * 12 + int(row["month"][-2:])))
            for row in dated
        ]
        yield _series("rate_by_month", "Rate by month", facts.months, points, rate, "")
    if not all(row["small"] for row in facts.positions):
        points = [(row, _estimate(row, row["tenth"], row["tenth"])) for row in facts.positions]
        lead = "From the first tenth of each document to the last."
        yield _series(
            "rate_by_position", "Rate by position in the document", facts.positions, points, rate, lead
        )


def _funnel(rows: list[Row]) -> Figure:
    totals = {
        "documents": "Documents read",
        "mentions": "Mentions found",
        "predictions": "Mentions classified",
    }
    colours = {"total": charts.INK, "kept": charts.INK, "embodied": charts.ACCENT}
    lines = []
    for row in rows:
        outcome, reason = row["outcome"], row["reason"]
        if outcome == "total":
            label = totals[row["step"]]
        else:
            label = "− " + _REASONS.get(reason, reason.replace("_", " ")) if reason else outcome
            label += " (failed)" if outcome == "failed" else ""
        lines.append(
            (label, row["count"], row["share"] or 0, colours.get(outcome, charts.SLATE), outcome == "total")
        )
    caption = "Every document and mention is kept, or left out for the reason shown."
    return Figure("funnel", "From documents to predictions", caption, charts.bars(lines), rows)


def _expressions(rows: list[Row]) -> Iterator[Figure]:
    if rows and rows[0]["documents"] > 1:
        most = rows[0]["documents"]
        lines = [
            (row["expression"], row["documents"], row["documents"] / most, charts.ACCENT, False)
            for row in rows
        ]
        caption = "The documents in which each stands as an embodied mention, with any possessor."
        yield Figure("expressions", "Typical expressions", caption, charts.bars(lines), rows)
