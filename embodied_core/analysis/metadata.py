"""The user's table of facts about their files, documents or authors, matched to the run's documents."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any
from unicodedata import normalize

import duckdb
import pyarrow as pa

from embodied_core.corpus.dates import read_date
from embodied_core.corpus.fields import column_name, field_columns
from embodied_core.corpus.readers import read_table
from embodied_core.errors import EmbodiedError
from embodied_core.store.files import PathLike
from embodied_core.store.schemas import DOCUMENTS

FILE_KEYS = ("file", "filename", "file_name", "path", "source")
ID_KEYS = ("doc_id", "id")


def read_metadata(path: PathLike, db: duckdb.DuckDBPyConnection) -> tuple[pa.Table, list[str]]:
    """A table that shares exactly one column with `documents`, and the names that matched no document."""
    columns = db.view("documents").columns
    fields = [name for name in columns if name not in DOCUMENTS.names]
    keys = [
        *((key, "source") for key in FILE_KEYS),
        *((key, shared) for key in ID_KEYS for shared in ("doc_id", "source")),
        *((field, field) for field in fields),
    ]
    rows = [_tidy(row) for _, row in read_table(path, wanted=[key for key, _ in keys])]
    present = [(key, shared) for key, shared in keys if any(key in row for row in rows)]
    if not present:
        raise EmbodiedError(f"{path} must have rows, and a column that names each one's file or doc_id.")
    for key, shared in present:
        named = [row for row in rows if key in row]
        names = [str(row[key]) for row in named]
        match = _match_files if shared == "source" else _match_exactly
        if found := list(match(names, shared, db, path)):
            break
    else:
        key, shared = present[0]
        (example,) = db.execute(f"SELECT min({_quoted(shared)})::VARCHAR FROM documents").fetchall()[0]
        raise EmbodiedError(
            f"No {key!r} in {path} names a document of the run. They should look like {example!r}."
        )
    matches: dict[Any, int] = {}
    for value, row in found:
        if matches.setdefault(value, row) != row:
            raise EmbodiedError(f"{path} has two rows for {value!r}. Keep one.")
    facts = field_columns([named[row] for row in matches.values()], from_text=True)
    del facts[key]
    if "date" in facts:
        facts["date"] = _dates(facts["date"], path)
    renamed = {f"metadata_{name}" if name in columns else column_name(name): facts[name] for name in facts}
    used = set(matches.values())
    return pa.table({shared: list(matches), **renamed}), [
        name for row, name in enumerate(names) if row not in used
    ]


def _tidy(row: dict[str, Any]) -> dict[str, Any]:
    values = {name: value.strip() if isinstance(value, str) else value for name, value in row.items()}
    return {name: value for name, value in values.items() if value not in (None, "")}


def _quoted(column: str) -> str:
    return '"' + column.replace('"', '""') + '"'


def _match_exactly(
    names: Sequence[str], column: str, db: duckdb.DuckDBPyConnection, path: PathLike
) -> Iterator[tuple[Any, int]]:
    yield from db.execute(
        f"""SELECT DISTINCT value, place - 1 FROM (SELECT {_quoted(column)} AS value FROM documents)
            JOIN unnest(?) WITH ORDINALITY given(name, place) ON value::VARCHAR = name ORDER BY ALL""",
        [list(names)],
    ).fetchall()


def _match_files(
    names: Sequence[str], column: str, db: duckdb.DuckDBPyConnection, path: PathLike
) -> Iterator[tuple[str, int]]:
    """People leave out the folder or the ending, or add the folders above."""
    known = {source for (source,) in db.execute(f"SELECT DISTINCT {column} FROM documents").fetchall()}
    by_tail, by_whole = defaultdict(set), defaultdict(set)
    for source in known:
        for depth, tail in enumerate(_tails(source)):
            for spelling in (tail, tail.removesuffix(PurePosixPath(tail).suffix)):
                by_tail[spelling].add(source)
                if depth == 0:
                    by_whole[spelling].add(source)
    for row, name in enumerate(names):
        whole, *shorter = _tails(name)
        choices = [known & {name}, by_tail[whole], *(by_whole[tail] for tail in shorter)]
        found = sorted(next(filter(None, choices), ()))
        if len(found) > 1:
            raise EmbodiedError(f"{path}: {name!r} could be {found[0]} or {found[1]}. Give its whole path.")
        yield from ((source, row) for source in found)


def _tails(name: str) -> list[str]:
    """macOS stores an accent apart from its letter, where a spreadsheet has one character."""
    parts = normalize("NFC", name).replace("\\", "/").casefold().removeprefix("./").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _dates(column: pa.Array, path: PathLike) -> pa.Array:
    """In the one order of day and month that reads them all."""
    texts = column.cast(pa.string()).to_pylist()
    readings = {text: read_date(text) for text in texts if text}
    orders = [order for order in ("dmy", "mdy") if all(getattr(pair, order) for pair in readings.values())]
    for text, pair in readings.items():
        if not any(pair) or (pair.dmy != pair.mdy and len(orders) != 1):
            fault = "could be day first or month first" if any(pair) else "is not a date"
            raise EmbodiedError(f"{path}: {text!r} {fault}. Write dates as 2004-02-01, or rename the column.")
    return pa.array([getattr(readings[text], orders[0]) if text else None for text in texts], pa.date32())
