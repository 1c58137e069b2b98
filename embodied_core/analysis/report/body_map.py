"""The colours and labels of the body maps. templates/drawing.svg holds the figure."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from markupsafe import Markup

from embodied_core.analysis.report import charts
from embodied_core.analysis.report.charts import blend
from embodied_core.analysis.report.facts import Facts
from embodied_core.mentions.mention import EMOTIONS

# Lightness rises from the middle to each end, so that strength reads without colour vision and in grey.
_HOT = ("#1c1e45", "#6a2173", "#c42f52", "#f0681f", "#fdaa24", "#ffe55c")
_COLD_TO_HOT = ("#8fdcff", "#46aef0", "#2277d4", "#1f52ad", "#1e357a", *_HOT)
COLOUR_TABLES = {
    channel: " ".join(f"{bytes.fromhex(stop[1:])[index] / 255:.3f}" for stop in _COLD_TO_HOT)
    for index, channel in enumerate("RGB")
}
_LABELLED_PARTS = 16


@dataclass(frozen=True)
class Map:
    total: int
    levels: dict[str, float]  # from -1 to 1, the weakest first
    labels: dict[str, str]  # the values of the strongest parts, the highest first
    legend: Markup

    def colour(self, part: str) -> str:
        return _shades(self.levels.get(part, 0))["colour"]

    def grey(self, part: str) -> str:
        return _shades(self.levels.get(part, 0))["grey"]

    def weakest_first(self, parts: Sequence[str]) -> list[str]:
        return sorted(parts, key=lambda part: abs(self.levels.get(part, 0)))


@lru_cache(maxsize=1000)
def _shades(level: float) -> dict[str, str]:
    """A level's colour, and the grey that the drawing's filter turns into that colour."""
    share = (1 + level) / 2
    return {"colour": blend(_COLD_TO_HOT, share), "grey": blend(("#000000", "#ffffff"), share)}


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
    ticks = ("0", f"{most // 4:,}" if most > 19 else "", f"{most:,}")
    legend = _legend(f"{title}, on a square-root scale", _HOT, ticks)
    return _map(sum(counts.values()), counts, lambda count: math.sqrt(count / most), "{:,}".format, legend)


def _rates(rates: dict[str, float], total: int) -> Map:
    most = max(rates.values(), default=0) or 1
    ticks = ("0%", f"{most / 2:.0%}", f"{most:.0%}")
    legend = _legend("Share of the part's mentions that are embodied", _HOT, ticks)
    return _map(total, rates, lambda rate: rate / most, "{:.0%}".format, legend)


def _odds(view: str, odds: dict[str, float], total: int) -> Map:
    legend = _legend(f"Log odds of {view}, against other parts", _COLD_TO_HOT, charts.LOG_ODDS_TICKS)
    return _map(total, odds, lambda value: 2 * charts.log_odds_share(value) - 1, charts.signed, legend)


def _map(
    total: int,
    values: dict[str, Any],
    level: Callable[[Any], float],
    spell: Callable[[Any], str],
    legend: Markup,
) -> Map:
    by_strength = sorted(values, key=lambda part: (abs(values[part]), part))
    labelled = sorted(by_strength[-_LABELLED_PARTS:], key=lambda part: (-values[part], part))
    levels = {part: level(values[part]) for part in by_strength}
    return Map(total, levels, {part: spell(values[part]) for part in labelled}, legend)


def _legend(title: str, stops: Sequence[str], ticks: Sequence[str]) -> Markup:
    name = "-".join(re.findall(r"\w+", title))
    heading = charts.text(title, 170, 14, "middle", charts.MUTED)
    return charts.canvas(56, heading, *charts.scale_bar(name, stops, ticks, 45, 24, 250), width=340)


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
        "unlit": _shades(0),
        "maps": {
            measure: {
                view: {
                    "shades": [(part, _shades(level)) for part, level in map.levels.items()],
                    "labels": list(map.labels.items()),
                }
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
