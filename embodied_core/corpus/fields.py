"""A document's other fields: safe names, and one type for each across the corpus."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from embodied_core.corpus.record import Record
from embodied_core.errors import EmbodiedError
from embodied_core.store.schemas import DOCUMENTS, MENTIONS, PREDICTIONS

MAX_FIELDS = 1000

_OUR_COLUMNS = {*DOCUMENTS.names, *MENTIONS.names, *PREDICTIONS.names}


def column_name(field: str) -> str:
    """Names with a leading underscore are kept for working columns."""
    return f"input_{field}" if field in _OUR_COLUMNS or field.startswith("_") or not field else field


def field_columns(records: Sequence[Record], *, from_text: bool) -> dict[str, pa.Array]:
    """Each field as integers, floats, booleans or text. `from_text` says that the format had no types."""
    names = dict.fromkeys(chain.from_iterable(dict.fromkeys(map(tuple, records))))
    check_field_count(len(names))
    columns = {name: _column([record.get(name) for record in records]) for name in names}
    return {name: _as_numbers(column) if from_text else column for name, column in columns.items()}


def check_field_count(count: int) -> None:
    if count > MAX_FIELDS:
        raise EmbodiedError(
            f"The corpus has over {MAX_FIELDS:,} different fields. Keep only those that you need."
        )


def common_type(types: Iterable[str]) -> str:
    """A type that loses nothing of any of these."""
    distinct = set(types) - {"null"}
    if distinct == {"int64", "double"}:
        return "double"
    return distinct.pop() if len(distinct) == 1 else "string"


def _column(values: list[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str} or kinds <= {int, float} or kinds == {bool}:
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.array(values)
    return pa.array([None if value is None else _as_text(value) for value in values], pa.string())


def _as_text(value: Any) -> str:
    nested = isinstance(value, list | dict | bool)
    text = json.dumps(value, ensure_ascii=False, default=str) if nested else str(value)
    return text.encode(errors="replace").decode()


def _as_numbers(column: pa.Array) -> pa.Array:
    """Only if every value reads back as it was written: "007" and "1e3" stay text."""
    if pa.types.is_string(column.type):
        for kind in (pa.int64(), pa.float64()):
            with suppress(pa.ArrowInvalid):
                if pc.all(pc.equal((numbers := column.cast(kind)).cast(pa.string()), column)).as_py():
                    return numbers
    return column
