"""Charts as SVG. Each carries its own styles, so that it can be saved as it is."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from markupsafe import Markup, escape

from embodied_core.analysis.summary import printable

INK, MUTED, RULE, ACCENT, SLATE = "#1b1d2e", "#62667a", "#e2e0dc", "#c2362f", "#9a9eb0"
WIDTH = 440
LOG_ODDS_TICKS = ("−3 rarer", "0", "+3 likelier")
_ROW = 22


@dataclass(frozen=True)
class Estimate:
    label: str
    value: float
    low: float
    high: float
    counts: str
    small: bool
    x: float = 0  # its place in a series
    weight: int = 0


def element(tag: str, /, *children: Any, **attributes: Any) -> Markup:
    """Children and values are escaped, unless they are elements themselves."""
    listed = "".join(
        f' {name.replace("_", "-")}="{round(value, 1) if isinstance(value, float) else escape(value)}"'
        for name, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{tag}{listed}>{''.join(map(escape, children))}</{tag}>")


def text(words: str, x: float, y: float, anchor: str | None = None, fill: str = INK, **more: Any) -> Markup:
    return element("text", words, x=x, y=y, text_anchor=anchor, fill=fill, **more)


def canvas(height: float, *children: Markup, width: int = WIDTH, **more: Any) -> Markup:
    font = {"font_family": "Helvetica, Arial, sans-serif", "font_size": 13}
    return element("svg", *children, viewBox=f"0 0 {width} {height}", **font, **more)


def blend(stops: Sequence[str], share: float) -> str:
    """The colour at a place from 0 to 1 along the stops."""
    place = min(max(share, 0), 1) * (len(stops) - 1)
    index = min(int(place), len(stops) - 2)
    pairs = zip(*(bytes.fromhex(stop[1:]) for stop in stops[index : index + 2]), strict=True)
    return "#" + bytes(round(a + (b - a) * (place - index)) for a, b in pairs).hex()


def scale_bar(
    name: str, stops: Sequence[str], ticks: Sequence[str], x: float, y: float, width: int
) -> list[Markup]:
    shades = (
        element("stop", offset=f"{i / (len(stops) - 1):.2f}", stop_color=stop) for i, stop in enumerate(stops)
    )
    bar = [
        element("linearGradient", *shades, id=name),
        element("rect", x=x, y=y, width=width, height=9, rx=2, fill=f"url(#{name})"),
    ]
    places = [x + width * i / (len(ticks) - 1) for i in range(len(ticks))]
    return bar + [
        text(tick, place, y + 24, "middle", MUTED, font_size=12)
        for tick, place in zip(ticks, places, strict=True)
    ]


def log_odds_share(log_odds: float) -> float:
    return 0.5 + log_odds / 6


def percent(share: float) -> str:
    return f"{share:.1%}"


def signed(number: float) -> str:
    return f"{number:+z.1f}".replace("-", "−")


def shorten(label: Any, most: int) -> str:
    words = printable(str(label))
    return words if len(words) <= most else f"{words[: most - 7]}…{words[-6:]}"


def intervals(rows: Sequence[Estimate], reference: float, *, differences: bool = False) -> Markup:
    """One row for each estimate: its name, its interval on a shared axis, its value and its counts."""
    labels = [shorten(row.label, 20) for row in rows]
    left = 22 + 6.8 * max(map(len, labels))
    counts_width = 6.2 * max(len(row.counts) for row in rows)
    right, bottom = WIDTH - counts_width - 66, len(rows) * _ROW + 4
    ticks = _ticks(rows, reference, 3 if right - left < 170 else 4)
    x = _scale(ticks[0], ticks[-1], left, right)
    marks = [_line(x(tick), 0, x(tick), bottom, RULE) for tick in ticks]
    marks += [
        text(_tick(tick, differences), x(tick), bottom + 15, "middle", MUTED, font_size=12) for tick in ticks
    ]
    marks.append(_line(x(reference), 0, x(reference), bottom, MUTED, stroke_dasharray="3 3"))
    for number, (row, label) in enumerate(zip(rows, labels, strict=True)):
        y, ink = number * _ROW + 13, MUTED if row.small else INK
        shown = signed(100 * row.value) if differences else percent(row.value)
        marks += [
            text(label + ("†" if row.small else ""), 0, y + 4, fill=ink),
            _estimate(row, (x(row.low), y), (x(row.value), y), (x(row.high), y), ticks),
            text(
                shown, WIDTH - counts_width - 10, y + 4, "end", ink, font_weight=None if row.small else "bold"
            ),
            text(row.counts, WIDTH, y + 4, "end", MUTED, font_size=12),
        ]
    return canvas(bottom + 22, *marks)


def series(rows: Sequence[Estimate], reference: float) -> Markup:
    """Estimates along an axis, above bars for their numbers of mentions."""
    ticks = _ticks(rows, reference, 4)
    y = _scale(ticks[0], ticks[-1], 170, 10)
    x = _scale(rows[0].x, rows[-1].x, 62, WIDTH - 26)
    gap = min((x(b.x) - x(a.x) for a, b in pairwise(rows)), default=20)
    bar, most = min(max(gap * 0.7, 1.0), 18.0), max(row.weight for row in rows)
    marks = [_line(42, y(tick), WIDTH, y(tick), RULE) for tick in ticks]
    marks += [text(_tick(tick), 36, y(tick) + 4, "end", MUTED, font_size=12) for tick in ticks]
    marks.append(_line(42, y(reference), WIDTH, y(reference), MUTED, stroke_dasharray="3 3"))
    marks += [
        _line(x(a.x), y(a.value), x(b.x), y(b.value), ACCENT, stroke_opacity="0.45")
        for a, b in pairwise(rows)
        if not (a.small or b.small) and x(b.x) - x(a.x) < 1.5 * gap
    ]
    labelled = -math.inf
    for row in rows:
        at, height = x(row.x), max(26 * row.weight / most, 0.5)
        marks += [
            _estimate(
                row, (at, y(row.low)), (at, y(row.value)), (at, y(row.high)), ticks, min(max(gap / 3, 1.5), 4)
            ),
            element("rect", x=at - bar / 2, y=208 - height, width=bar, height=height, fill=SLATE),
        ]
        if at - labelled >= 7.5 * len(row.label) + 14:
            labelled = at
            marks += [_line(at, 208, at, 212, MUTED), text(row.label, at, 225, "middle", MUTED, font_size=12)]
    return canvas(230, *marks, text("n", 36, 204, "end", MUTED, font_size=12, font_style="italic"))


def bars(rows: Sequence[tuple[str, int, float, str, bool]]) -> Markup:
    """Each row is a label, a count, a length from 0 to 1, a colour and whether it starts a group."""
    marks, y = list[Markup](), -8
    for label, count, length, colour, starts in rows:
        y += _ROW + (10 if starts and marks else 0)
        weight = "bold" if starts else None
        marks += [
            text(shorten(label, 29), 0, y, font_weight=weight),
            element("rect", x=190, y=y - 10, width=max(170.0 * length, 1), height=12, rx=1, fill=colour),
            text(f"{count:,}", WIDTH, y, "end", font_weight=weight),
        ]
    return canvas(y + 8, *marks)


def heat_map(
    parts: Sequence[str], emotions: Sequence[str], cells: dict[tuple[str, str], dict[str, Any]]
) -> Markup:
    stops = ("#2b62ad", "#9cc0e3", "#f7f5f1", "#f5a66c", "#b8292f")
    left, step = 80, (WIDTH - 80) / len(emotions)
    marks = [text(name, left + (i + 0.5) * step, 13, "middle") for i, name in enumerate(emotions)]
    for row, part in enumerate(parts):
        y = 22 + row * _ROW
        marks.append(text(shorten(part, 12), 0, y + 15))
        for column, emotion in enumerate(emotions):
            cell, x = cells[part, emotion], left + column * step
            fill = "#ffffff" if cell["small"] else blend(stops, log_odds_share(cell["log_odds"]))
            ink = MUTED if cell["small"] else "#ffffff" if abs(cell["log_odds"]) > 2.4 else INK
            count = f"{cell['mentions']:,}" + ("†" if cell["small"] else "")
            box = element(
                "rect",
                x=x,
                y=y,
                width=step - 2,
                height=_ROW - 2,
                rx=2,
                fill=fill,
                stroke=(cell["small"] and RULE) or None,
            )
            number = text(count, x + step / 2 - 1, y + 14, "middle", ink, font_size=12)
            marks.append(
                element(
                    "g",
                    element("title", association(cell)),
                    box,
                    number,
                    data_cell=part,
                    data_emotion=emotion,
                )
            )
    y = 22 + len(parts) * _ROW + 12
    if all(cell["small"] for cell in cells.values()):
        return canvas(y, *marks)
    marks += [
        text("log odds", 0, y + 9, fill=MUTED, font_size=12),
        *scale_bar("heat-scale", stops, LOG_ODDS_TICKS, 110, y, 290),
    ]
    return canvas(y + 30, *marks)


def association(cell: dict[str, Any]) -> str:
    if cell["small"]:
        return "Too few to measure the association."
    low, value, high = (signed(cell[f"log_odds{end}"]) for end in ("_low", "", "_high"))
    return f"Log odds against other parts: {value} ({low} to {high})."


def _estimate(
    row: Estimate,
    low: tuple[float, float],
    middle: tuple[float, float],
    high: tuple[float, float],
    ticks: list[float],
    radius: float = 4,
) -> Markup:
    colour = SLATE if row.small else ACCENT
    dot = element(
        "circle", cx=middle[0], cy=middle[1], r=radius, fill="#ffffff" if row.small else colour, stroke=colour
    )
    return element(
        "g",
        element(
            "title",
            f"{printable(row.label)}: {percent(row.value)} ({percent(row.low)} to {percent(row.high)}), {row.counts}",
        ),
        _line(
            *low, *high, colour, stroke_width=1 if row.small else min(radius / 2, 2), stroke_linecap="round"
        ),
        dot if ticks[0] <= row.value <= ticks[-1] else "",
    )


def _line(x1: float, y1: float, x2: float, y2: float, colour: str, **more: Any) -> Markup:
    return element("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, **more)


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    """Values past the ends are drawn at the ends."""
    return lambda value: (
        start + (end - start) * (min(max((value - low) / (high - low), 0), 1) if high > low else 0.5)
    )


def _ticks(rows: Sequence[Estimate], reference: float, most: int) -> list[float]:
    """Round steps from zero. The wide intervals of small cells do not stretch the axis."""
    firm = [row for row in rows if not row.small] or rows
    low, high = min(0, *(row.low for row in firm)), max(reference, 0.001, *(row.high for row in firm))
    steps = (size * 10.0**power for power in range(-4, 1) for size in (1, 2, 2.5, 5))
    step = next(step for step in steps if (high - low) / step <= most + 1e-9)
    return [index * step for index in range(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)]


def _tick(share: float, points: bool = False) -> str:
    return f"{round(100 * share, 3):g}".replace("-", "−") + ("" if points else "%")
