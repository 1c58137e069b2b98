"""The user's table of facts about their files or documents, matched to the run's documents."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

import duckdb
import pyarrow as pa

from embodied_core.corpus.fields import column_name, field_columns
from embodied_core.corpus.readers import read_table
from embodied_core.errors import EmbodiedError
from embodied_core.store.files import PathLike

FILE_KEYS = ("file", "source", "filename", "file_name", "path")
ID_KEYS = ("doc_id", "id")


def read_metadata(path: PathLike, documents: duckdb.DuckDBPyRelation) -> pa.Table:
    """A table that shares one column with `documents`: `source` or `doc_id`."""
    keys = (*FILE_KEYS, *ID_KEYS)
    rows = [row for _, row in read_table(path, wanted=keys)]
    key = next((name for name in keys if any(name in row for row in rows)), None)
    if key is None:
        raise EmbodiedError(f"{path} must have rows, and a column that names each one's file or doc_id.")
    rows = [row for row in rows if row.get(key) not in (None, "")]
    names = [str(row.pop(key)).strip() for row in rows]
    shared = "source" if key in FILE_KEYS else "doc_id"
    known = [value for (value,) in documents.select(shared).distinct().order(shared).fetchall()]
    matches = _match(names, known, path)
    if not matches:
        raise EmbodiedError(
            f"No {key!r} in {path} names a document of the run. They should look like {known[0]!r}."
        )
    values = [{name: value for name, value in rows[row].items() if value != ""} for row in matches.values()]
    columns = {
        f"metadata_{name}" if name in documents.columns else column_name(name): column
        for name, column in field_columns(values, from_text=True).items()
    }
    return pa.table({shared: list(matches), **columns})


def _match(names: Sequence[str], known: Sequence[str], path: PathLike) -> dict[str, int]:
    """Each known name's row. People leave out the folder or the ending, or add the folders above."""
    exact, loose = set(known), defaultdict(set)
    for name in known:
        for tail in _tails(name):
            for spelling in (tail, tail.removesuffix(PurePosixPath(tail).suffix)):
                loose[spelling].add(name)
    matches: dict[str, int] = {}
    for row, name in enumerate(names):
        found = {name} if name in exact else next((loose[tail] for tail in _tails(name) if tail in loose), set())
        if len(found) > 1:
            raise EmbodiedError(f"{path}: {name!r} could be {' or '.join(sorted(found)[:2])}. Give its whole path.")
        for match in found:
            if matches.setdefault(match, row) != row:
                raise EmbodiedError(f"{path} has two rows for {match!r}. Keep one.")
    return matches


def _tails(name: str) -> list[str]:
    parts = name.replace("\\", "/").casefold().split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
