"""The colours and labels of the body maps. templates/drawing.svg holds the figure."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from embodied_core.analysis.report import charts
from embodied_core.analysis.report.facts import Facts
from embodied_core.mentions.mention import EMOTIONS

UNLIT = "#181a2f"
# Lightness rises along each, so that they read without colour vision and in grey.
_HOT = (UNLIT, "#68195e", "#bf2a45", "#f0681f", "#fdb32b", "#fff3a3")
_COLD_TO_HOT = ("#9be3ff", "#46aef0", "#2277d4", "#1d4ba0", "#1b2f66", *_HOT)
_LABELLED_PARTS = 16
_STRONG_LOG_ODDS = 3


@dataclass(frozen=True)
class Map:
    total: int
    colours: dict[str, str]
    labels: dict[str, str]  # the value of each of the strongest parts, strongest first
    legend: Markup


def maps(facts: Facts) -> dict[str, dict[str, Map]]:
    """For each measure, the map of all emotions and of each one."""
    counts = {"all": {row["body_part"]: row["embodied"] for row in facts.parts}}
    odds = {}
    for emotion in EMOTIONS if facts.cells else ():
        cells = [cell for cell in facts.cells if cell["emotion"] == emotion]
        counts[emotion] = {cell["body_part"]: cell["mentions"] for cell in cells}
        odds[emotion] = {cell["body_part"]: cell["log_odds"] for cell in cells if not cell["small"]}
    found = {"mentions": {view: _counts(view, values) for view, values in counts.items()}}
    if any(odds.values()):
        rates = {row["body_part"]: row["rate"] for row in facts.parts if not row["small"]}
        found["association"] = {"all": _rates(rates, found["mentions"]["all"].total)} | {
            view: _odds(view, values, found["mentions"][view].total) for view, values in odds.items()
        }
    return found


def _counts(view: str, counts: dict[str, int]) -> Map:
    counts = {part: count for part, count in counts.items() if count}
    most = max(counts.values(), default=1)
    title = "Embodied mentions" if view == "all" else f"Mentions of {view}"
    legend = _legend(
        f"{title}, on a square-root scale", _HOT, ("0", f"{most // 4:,}" if most > 19 else "", f"{most:,}")
    )
    colours = {part: charts.blend(_HOT, math.sqrt(count / most)) for part, count in counts.items()}
    return Map(sum(counts.values()), colours, _labels(counts, "{:,}".format), legend)


def _rates(rates: dict[str, float], total: int) -> Map:
    most = max(rates.values(), default=0) or 1
    legend = _legend(
        "Share of the part's mentions that are embodied", _HOT, ("0%", f"{most / 2:.0%}", f"{most:.0%}")
    )
    colours = {part: charts.blend(_HOT, rate / most) for part, rate in rates.items()}
    return Map(total, colours, _labels(rates, "{:.0%}".format), legend)


def _odds(view: str, odds: dict[str, float], total: int) -> Map:
    ticks = (f"−{_STRONG_LOG_ODDS} rarer", "0", f"+{_STRONG_LOG_ODDS} likelier")
    legend = _legend(f"Log odds of {view}, against other parts", _COLD_TO_HOT, ticks)
    colours = {
        part: charts.blend(_COLD_TO_HOT, (1 + value / _STRONG_LOG_ODDS) / 2) for part, value in odds.items()
    }
    return Map(total, colours, _labels(odds, charts.signed), legend)


def _labels(values: dict[str, Any], spell: Callable[[Any], str]) -> dict[str, str]:
    strongest = sorted(values, key=lambda part: (-abs(values[part]), part))[:_LABELLED_PARTS]
    return {part: spell(values[part]) for part in sorted(strongest, key=lambda part: -values[part])}


def _legend(title: str, stops: Sequence[str], ticks: Sequence[str]) -> Markup:
    heading = charts.text(title, 170, 14, "middle", charts.MUTED)
    return charts.canvas(56, heading, *charts.scale_bar(stops, ticks, 45, 24, 250), width=340)


def page_data(facts: Facts, maps: dict[str, dict[str, Map]]) -> dict[str, Any]:
    """What the page's script needs."""
    details: dict[str, dict[str, str]] = defaultdict(dict)
    for row in facts.parts:
        low, rate, high = (charts.percent(row[f"rate{end}"]) for end in ("_low", "", "_high"))
        details["all"][row["body_part"]] = (
            f"{row['embodied']:,} of {row['mentions']:,} mentions are embodied"
            + (". Too few to rank." if row["small"] else f": {rate} ({low} to {high}).")
        )
    for cell in facts.cells:
        details[cell["emotion"]][cell["body_part"]] = (
            f"{cell['mentions']:,} of {cell['part_mentions']:,} embodied mentions. {charts.association(cell)}"
        )
    return {
        "unlit": UNLIT,
        "maps": {
            measure: {
                view: {"colours": map.colours, "labels": list(map.labels.items())}
                for view, map in views.items()
            }
            for measure, views in maps.items()
        },
        "details": details,
        "sentences": facts.sentences if facts.quotes else None,
        "each": facts.sentences_each,
    }


def symmetric(right_half: str) -> str:
    """A closed path from its right half: a point on the axis, then the points of cubic curves back to it."""
    points = right_half.split()
    mirrored = [point[1:] if point[0] == "-" else f"-{point}" for point in reversed(points[:-1])]
    return f"M{points[0]}C{' '.join(points[1:] + mirrored)}Z"
