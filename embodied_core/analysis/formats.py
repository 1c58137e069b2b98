"""A query's result as text for a terminal, or as CSV, JSON or Parquet."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from embodied_core.analysis.summary import printable
from embodied_core.errors import EmbodiedError

_WIDEST_COLUMN = 80


def encode(table: pa.Table, kind: str) -> Iterator[bytes]:
    if kind == "parquet":
        buffer = pa.BufferOutputStream()
        try:
            pq.write_table(table, buffer, compression="zstd")
        except pa.ArrowNotImplementedError as error:
            raise EmbodiedError(f"Parquet cannot hold a column ({error}). Cast it to VARCHAR.") from error
        yield buffer.getvalue().to_pybytes()
    elif kind == "json":
        names = _distinct(table.column_names)
        yield b"["
        for number, row in enumerate(_rows(table)):
            yield (b",\n" if number else b"\n") + _json(dict(zip(names, row, strict=True)))
        yield b"\n]\n"
    else:
        lines = csv_lines(table.column_names, _rows(table)) if kind == "csv" else _aligned(table)
        yield from map(str.encode, lines)


def csv_lines(names: Sequence[str], rows: Iterable[Iterable[Any]]) -> Iterator[str]:
    for row in chain([names], rows):
        yield (",".join(map(_csv_cell, row)) or '""') + "\n"


def _csv_cell(value: Any) -> str:
    text = _text(value)
    if isinstance(value, str) and re.match(r"[\t\r\n]|\s*[=+\-@＝＋－＠]", text):
        text = f"'{text}"  # or a spreadsheet would run it as a formula
    # Where the separator is a semicolon or a tab, a cell with one would be split, and its tail could run.
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def _rows(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    for batch in table.to_batches(10_000):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _distinct(names: Sequence[str]) -> list[str]:
    """A JSON object would drop all but one of the columns that share a name."""
    seen: list[str] = []
    for name in names:
        while name in seen:
            name += "_"
        seen.append(name)
    return seen


def _json(value: Any) -> bytes:
    # DuckDB's sums are decimals.
    return orjson.dumps(
        value, default=lambda odd: orjson.Fragment(str(odd)) if isinstance(odd, Decimal) else str(odd)
    )


def _text(value: Any) -> str:
    if value is None:
        return ""
    return _json(value).decode() if isinstance(value, bool | list | dict) else str(value)


def _aligned(table: pa.Table) -> Iterator[str]:
    columns = []
    for number, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True), 1):
        values = column.to_pylist()
        numeric = any(type(value) in (int, float, Decimal) for value in values)
        cells = [printable(text) for text in (name, *_rounded(values))]
        if number < table.num_columns:
            cells = [
                cell if len(cell) <= _WIDEST_COLUMN else cell[: _WIDEST_COLUMN - 1] + "…" for cell in cells
            ]
        width = min(max(map(len, cells)), _WIDEST_COLUMN)
        cells.insert(1, "-" * width)
        # A concordance's left side runs up to its word.
        columns.append(
            [cell.rjust(width) if numeric or name == "left" else cell.ljust(width) for cell in cells]
        )
    for row in zip(*columns, strict=True):
        yield "  ".join(row).rstrip() + "\n"


def _rounded(values: list[Any]) -> list[str]:
    """A column's floats share their decimals, with four figures in the largest."""
    sizes = [abs(value) for value in values if isinstance(value, float) and math.isfinite(value) and value]
    decimals = max(3 - math.floor(math.log10(max(sizes, default=1))), 1)
    return [f"{value:.{decimals}f}" if isinstance(value, float) else _text(value) for value in values]
