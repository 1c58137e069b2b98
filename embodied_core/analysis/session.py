"""DuckDB over a run: the views of sql/setup.sql, named queries and the user's own SQL."""

import re
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import duckdb
import fsspec
import pyarrow as pa

from embodied_core.analysis.named import SETUP, find_named
from embodied_core.corpus.record import field_name
from embodied_core.errors import EmbodiedError
from embodied_core.labeling.annotation.cautions import gold_cautions
from embodied_core.mentions.mention import EMBODIED, EMOTIONS, NEUTRAL
from embodied_core.store import files
from embodied_core.store.run import Run

_CHOICES = {
    "emotion": EMOTIONS,
    "label": (EMBODIED, NEUTRAL, "all"),
    "split": ("train", "dev", "test", "all"),
}

# A labelled file knows nothing of mention ids, or of how it was drawn.
_GOLD_FROM_FILE = """
    CREATE OR REPLACE TEMP VIEW gold AS
    SELECT DISTINCT ON (mention_id) mention_id, label, emotion::VARCHAR AS emotion, 'file' AS sample,
           'file' AS drawn_by, 'file' AS split, true AS unseen
    FROM kept_mentions JOIN _gold_file USING (sentence, char_start);
    CREATE OR REPLACE TEMP VIEW labels WITH (defer_binding) AS
    FROM weak_labels UNION ALL SELECT 'gold', mention_id, label FROM gold
"""


def query(
    run: files.PathLike,
    sql_or_name: str,
    *,
    metadata: files.PathLike | None = None,
    gold: files.PathLike | None = None,
    **parameters: Any,
) -> pa.Table:
    """Runs a named query, or SQL, which reads its `parameters` with `getvariable('name')`.

    `metadata` is a table with a row for each file, document or author. `gold` is a labelled file, which takes
    the place of the run's gold labels.
    """
    with open_session(run, metadata=metadata, gold=gold) as session:
        table = session.query(sql_or_name, parameters)
    for note in session.notes:
        warnings.warn(note, stacklevel=2)
    return table


@contextmanager
def open_session(
    run: files.PathLike, *, metadata: files.PathLike | None = None, gold: files.PathLike | None = None
) -> Iterator["Session"]:
    """For several queries over one run."""
    run = Run.open(run)
    with tempfile.TemporaryDirectory() as scratch, _explained():
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": scratch,
            "enable_external_file_cache": not files.is_local(run.url),
        }
        with duckdb.connect(config=settings) as db:
            session = Session(run, db)
            session.start(metadata, gold)
            yield session


@dataclass(frozen=True)
class Session:
    run: Run
    db: duckdb.DuckDBPyConnection
    notes: list[str] = field(default_factory=list)  # what a reader of any result must be told
    unmatched: list[str] = field(default_factory=list)  # rows of the metadata that name no document

    def start(self, metadata: files.PathLike | None, gold: files.PathLike | None) -> None:
        self.db.execute("SET enable_progress_bar = false; SET python_enable_replacements = false")
        self.db.execute("SET parquet_metadata_cache = true")
        self._set("run", self._reach(self.run))
        self.db.execute(SETUP.read_text("utf-8"))
        if metadata is not None:
            self._add_metadata(metadata)
        if gold is not None:
            self._add_gold(gold)

    def query(
        self, sql_or_name: str, parameters: Mapping[str, Any] | None = None, *, max_rows: int | None = None
    ) -> pa.Table:
        given = {name: value for name, value in (parameters or {}).items() if value is not None}
        with _explained():
            if named := find_named(sql_or_name):
                named.check(given)
                given = {name: self._checked(named.name, name, value) for name, value in given.items()}
            try:
                for name, value in given.items():
                    self._set(name, value)
                result = self.db.sql(named.sql if named else sql_or_name)
                if result is None:
                    return pa.table({})
                table = (result if max_rows is None else result.limit(max_rows)).to_arrow_table()
            finally:
                for name in given:
                    self._set(name, None)
        if named and named.name == "compare_groups":
            _require_both_groups(table, given)
        if named and named.name.startswith(("label_", "corrected_")):
            self.notes.extend(gold_cautions(self.run))
        return table

    def rows(self, sql_or_name: str, **parameters: Any) -> list[dict[str, Any]]:
        return self.query(sql_or_name, parameters).to_pylist()

    def column(self, name: str, *views: str) -> str:
        """The column that the user means, however they spell it."""
        known = [column for view in views for column in self.db.view(view).columns]
        found = [
            column for prefix in ("", "input_", "metadata_") if (column := prefix + field_name(name)) in known
        ]
        if not found:
            raise EmbodiedError(
                f"There is no field {name!r}. Choose from: {', '.join(dict.fromkeys(known))}."
            )
        if len(found) > 1:
            self.notes.append(f"This is the run's own {found[0]}. Your column of that name is {found[1]}.")
        return found[0]

    def _add_metadata(self, path: files.PathLike) -> None:
        from embodied_core.analysis.metadata import read_metadata

        table, unmatched = read_metadata(path, self.db)
        self.db.from_arrow(table).create("metadata")
        self.db.execute(SETUP.read_text("utf-8"))
        self.unmatched.extend(unmatched)
        if unmatched:
            self.notes.append(
                f"{len(unmatched):,} row(s) of {path} match no document, such as {unmatched[0]!r}."
            )

    def _add_gold(self, path: files.PathLike) -> None:
        from embodied_core.evaluation.labelled import read_labelled

        names = ("sentence", "char_start", "label", "emotion")
        rows = [{name: getattr(row, name) for name in names} for row in read_labelled(path)]
        self.db.from_arrow(pa.Table.from_pylist(rows)).create("_gold_file")
        self.db.execute(_GOLD_FROM_FILE)
        if not self.rows("SELECT 1 FROM gold LIMIT 1"):
            raise EmbodiedError(f"No sentence of {path} is in {self.run.url}. Was it drawn from this corpus?")

    def _checked(self, query: str, name: str, value: Any) -> Any:
        """A mistyped value must not pass for an empty result."""
        text = str(value).strip().lower()
        match name:
            case _ if name in _CHOICES:
                if text not in _CHOICES[name]:
                    raise EmbodiedError(
                        f"There is no {name} {value!r}. Choose from: {', '.join(_CHOICES[name])}."
                    )
                return text
            case "limit" | "width" if not re.fullmatch(r"[0-9]{1,9}", text):
                raise EmbodiedError(f"The {name} must be a whole number below a billion, not {value!r}.")
            case "cluster" if text in ("documents", "passages"):
                return text
            case "field" if query == "rate_by":
                fields = self.db.view("kept_documents").columns
                if text in ("body_part", "possessor", "position") and f"input_{text}" not in fields:
                    raise EmbodiedError(
                        f"{text} belongs to a mention, not a document. Use the query rate_by_{text}."
                    )
                return self.column(value, "kept_documents")
            case "field" | "cluster":
                return self.column(value, "kept_documents", "kept_mentions")
            case "doc_id" if not self._holds("kept_documents", "doc_id", str(value)):
                raise EmbodiedError(
                    f"The run has no document {value!r}. See their ids in the documents table."
                )
            case "body_part":
                return self._body_part(text)
            case "other_run":
                return self._reach(Run.open(value))
        return str(value)

    def _body_part(self, word: str) -> str:
        from embodied_core.mentions.lexicon import BodyParts

        if part := BodyParts.load().part_of(word):
            return part
        if self._holds("mentions", "body_part", word):
            return word
        raise EmbodiedError(f"The run has no body part {word!r}. List them with: embodied sql RUN body_parts")

    def _holds(self, view: str, column: str, value: str) -> bool:
        return bool(self.db.execute(f"SELECT 1 FROM {view} WHERE {column} = ? LIMIT 1", [value]).fetchall())

    def _set(self, name: str, value: Any) -> None:
        if not re.fullmatch(r"[A-Za-z]\w*", name):
            raise EmbodiedError(f"{name!r} cannot name a parameter. Use letters, digits and underscores.")
        self.db.execute(f'SET VARIABLE "{name}" = ?', [value])

    def _reach(self, run: Run) -> str:
        """DuckDB reads a remote run through fsspec, so it needs no extension and no second set of credentials."""
        if lost := run.require("extract").lost:
            self.notes.append(
                f"{run.url} is incomplete: {len(lost):,} input file(s) were lost, wholly or in part. "
                "The funnel query lists them."
            )
        if not files.is_local(run.url):
            # Its own file system, which remembers listings: DuckDB asks about each file a dozen times.
            fs = fsspec.core.url_to_fs(run.url, skip_instance_cache=True)[0]
            if not self.db.filesystem_is_registered(
                fs.protocol if isinstance(fs.protocol, str) else fs.protocol[0]
            ):
                self.db.register_filesystem(fs)
        return run.url


def _require_both_groups(table: pa.Table, parameters: dict[str, Any]) -> None:
    for side in "ab":
        if not any(table[f"mentions_{side}"].to_pylist()):
            raise EmbodiedError(
                f"No mention is left for {side}={parameters[side]!r}. Give two different values of the field; "
                f"see them with: embodied sql RUN rate_by field={parameters['field']}"
            )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.Error as error:
        raise EmbodiedError(str(error).removeprefix("Invalid Input Error: ")) from error
