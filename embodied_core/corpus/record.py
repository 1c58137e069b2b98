"""What every reader yields: a record's fields, or why it has none."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from embodied_core.corpus.streams import UnreadableError

MAX_RECORD_CHARS = 50_000_000
MAX_MENTIONS = 100_000  # in one document. Each stores four sentences, and one worker holds them all


@dataclass(frozen=True)
class BadRecord:
    reason: str
    detail: str


TOO_LONG = BadRecord(
    "document_too_long",
    f"over {MAX_RECORD_CHARS:,} characters; split it, or pass --lines if each line of the file is a document",
)
TOO_MANY_MENTIONS = BadRecord("document_too_long", f"over {MAX_MENTIONS:,} mentions; split it")

Record = dict[str, Any]
# The number is the line in a text format, and the row or item in others. It starts at 1.
Numbered = tuple[int, Record | BadRecord]


@lru_cache(maxsize=4096)
def field_name(header: Any) -> str:
    """ "Post Date" and "post_date" are one field."""
    name = re.sub(r"\s+", "_", str(header).strip(" \t\r\n\xa0\ufeff")).lower()
    return name.encode(errors="replace").decode()


def distinct_names(names: Iterable[str]) -> list[str]:
    """A name that is taken gets its position, so that no field replaces another."""
    distinct: list[str] = []
    for position, name in enumerate(names, 1):
        distinct.append(f"{name}_{position}" if name and name in distinct else name)
    return distinct


def missing_column(wanted: Collection[str], found: Iterable[Any]) -> UnreadableError:
    names = ", ".join(repr(str(name)[:40]) for name in list(found)[:20]) or "none"
    return UnreadableError(f"it has no {next(iter(wanted))!r} column (its columns: {names})")
