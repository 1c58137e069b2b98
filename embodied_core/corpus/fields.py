"""A document's other fields: safe names, and one type for each across the corpus."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa

from embodied_core.corpus.numbers import DECIMAL_COMMA, DECIMAL_POINT, WHOLE, spellings, to_numbers
from embodied_core.corpus.record import Record
from embodied_core.errors import EmbodiedError
from embodied_core.store.schemas import DOCUMENTS, MENTIONS, PREDICTIONS

MAX_FIELDS = 1000

_TEXT, _BOOLEAN = "text", "boolean"
_OUR_COLUMNS = {*DOCUMENTS.names, *MENTIONS.names, *PREDICTIONS.names}


def column_name(field: str) -> str:
    """Names with a leading underscore are kept for working columns."""
    return f"input_{field}" if field in _OUR_COLUMNS or field.startswith("_") or not field else field


def field_columns(records: Sequence[Record], *, from_text: bool) -> dict[str, pa.Array]:
    """For records that are all at hand. A corpus takes the same steps a chunk at a time."""
    return {
        name: as_kind(column, common_kind([possible_kinds(column, from_text=from_text)]))
        for name, column in written_columns(records).items()
    }


def written_columns(records: Sequence[Record]) -> dict[str, pa.Array]:
    """Each field as the file has it: integers, floats, booleans or text."""
    names = dict.fromkeys(chain.from_iterable(dict.fromkeys(map(tuple, records))))
    check_field_count(len(names))
    return {name: _column([record.get(name) for record in records]) for name in names}


def check_field_count(count: int) -> None:
    if count > MAX_FIELDS:
        raise EmbodiedError(
            f"The corpus has over {MAX_FIELDS:,} different fields. Keep only those that you need."
        )


def possible_kinds(column: pa.Array, *, from_text: bool) -> list[str]:
    """The ways to read one chunk of a field. `from_text` says that the format had no types."""
    if pa.types.is_string(column.type):
        return spellings(column) if from_text else []
    decimals = [DECIMAL_POINT, DECIMAL_COMMA]
    by_type = {"null": [_BOOLEAN, WHOLE, *decimals], "bool": [_BOOLEAN], "int64": [WHOLE, *decimals]}
    return by_type.get(str(column.type), [DECIMAL_POINT])


def common_kind(chunks: Iterable[Iterable[str]]) -> str:
    """The kind that fits every chunk. Where 1.234 could be read in two ways, it stays text, as written."""
    kinds = set.intersection(*map(set, chunks))
    if len(kinds) == 1:
        return kinds.pop()
    return WHOLE if WHOLE in kinds and _BOOLEAN not in kinds else _TEXT


def as_kind(column: pa.Array, kind: str) -> pa.Array:
    if kind in (_TEXT, _BOOLEAN):
        return column.cast(pa.string() if kind == _TEXT else pa.bool_())
    if pa.types.is_string(column.type):
        return to_numbers(column, kind)
    return column.cast(pa.int64() if kind == WHOLE else pa.float64(), safe=False)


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
