"""Rows under a header, from CSV, TSV and Excel files as people really save them."""

import csv
import io
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from embodied_core.corpus.record import (
    MAX_RECORD_CHARS,
    BadRecord,
    Numbered,
    distinct_names,
    field_name,
    missing_column,
)
from embodied_core.corpus.streams import UnreadableError

HEADER_SEARCH_ROWS = 50
SEPARATORS = ",\t;|"

_NO_NAME = re.compile(r"\s*(?:\d|(?:\S+\s+){3}\S)")  # a number, or a sentence

Row = tuple[int, Sequence[Any]]


def read_delimited(lines: Iterator[str], wanted: Collection[str]) -> Iterator[Numbered]:
    """The separator is the one that gives a header with a wanted column, so later rows cannot mislead."""
    csv.field_size_limit(MAX_RECORD_CHARS)
    top = list(islice(lines, HEADER_SEARCH_ROWS))
    separator = max(
        SEPARATORS, key=lambda separator: _header_rank(list(_split(iter(top), separator)), wanted)
    )
    return _records(_split(chain(top, lines), separator), wanted, separator)


def read_workbook(data: bytes, wanted: Collection[str]) -> Iterator[Numbered]:
    """Every sheet that has a wanted column. Row numbers run on from one sheet to the next."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        ]
    except CalamineError as error:
        raise UnreadableError(f"it is not a readable spreadsheet ({error}); save it again") from error
    usable = [rows for rows in sheets if _find_header(list(enumerate(rows[:HEADER_SEARCH_ROWS])), wanted)]
    first = 1
    for rows in usable or sheets[:1]:
        yield from _records(enumerate(([_cell(value) for value in row] for row in rows), first), wanted)
        first += len(rows)


def _cell(value: Any) -> str:
    """A cell as CSV would hold it, so that both give one result. Excel keeps every number as a float."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _split(lines: Iterator[str], separator: str) -> Iterator[Row]:
    """Rows by first line number. A row with broken quoting is one line, and its quotes are text."""
    replay: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := replay.popleft() if replay else next(lines, ""):
            taken.append(line)
            yield line

    number = 1
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=True):
                yield number, cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            yield number, taken[0].rstrip("\n").split(separator)
            number += 1
            replay.extendleft(reversed(taken[1:]))
            taken.clear()


def _find_header(top: Sequence[Row], wanted: Collection[str]) -> Row | None:
    """The first row that names a wanted column. A title of one cell yields to a real header below it."""
    rows = [
        row
        for index, row in enumerate(top)
        if any(field_name(cell) in wanted for cell in row[1]) and not _is_data(row, top[:index], wanted)
    ]
    if len(rows) > 1 and _width(rows[0]) == 1 < _width(rows[1]):
        return rows[1]
    return rows[0] if rows else None


def _is_data(row: Row, above: Sequence[Row], wanted: Collection[str]) -> bool:
    """A cell may hold "post" or "comment" as its value, under a header that names no wanted column."""
    has_values = any(_NO_NAME.match(cell) for cell in row[1] if field_name(cell) not in wanted)
    return has_values and any(_width(earlier) >= _width(row) for earlier in above)


def _width(row: Row) -> int:
    return sum(map(bool, row[1]))


def _header_rank(top: Sequence[Row], wanted: Collection[str]) -> tuple[bool, int]:
    header = _find_header(top, wanted)
    return (True, len(header[1])) if header else (False, len(top[0][1]) if top else 0)


def _records(rows: Iterable[Row], wanted: Collection[str], separator: str = "") -> Iterator[Numbered]:
    filled = (row for row in rows if any(map(str.strip, row[1])))
    top = list(islice(filled, HEADER_SEARCH_ROWS))
    if not top:
        return
    header = _find_header(top, wanted)
    if header is None:
        widest = max((cells for _, cells in top[:5]), key=len)
        raise missing_column(wanted, widest)
    names = distinct_names(map(field_name, header[1]))
    for number, cells in chain(top[top.index(header) + 1 :], filled):
        if len(names) == 1:
            cells = [separator.join(cells)]
        if cells == header[1]:  # files that were joined end to end repeat it
            continue
        if len(cells) > len(names) and any(cells[len(names) :]):
            detail = f"{len(cells)} cells under {len(names)} columns; quote text that holds {separator!r}"
            yield number, BadRecord("malformed", detail)
        else:
            yield number, {name: cell or None for name, cell in zip(names, cells, strict=False) if name}
