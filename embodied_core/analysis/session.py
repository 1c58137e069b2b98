"""DuckDB over a run: the views of sql/setup.sql, named queries and the user's own SQL."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa

from embodied_core.analysis.named import SETUP, find_named
from embodied_core.errors import EmbodiedError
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
    SELECT DISTINCT ON (mention_id) mention_id, label, emotion, 'file' AS sample, 'file' AS drawn_by,
           NULL::VARCHAR AS split, true AS unseen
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

    `metadata` is a table with a row for each file or document. `gold` is a labelled file, which takes the
    place of the run's gold labels.
    """
    with open_session(run, metadata=metadata, gold=gold) as session:
        return session.query(sql_or_name, **parameters)


@contextmanager
def open_session(
    run: files.PathLike, *, metadata: files.PathLike | None = None, gold: files.PathLike | None = None
) -> Iterator["Session"]:
    """For several queries over one run."""
    run = Run.open(run)
    run.require("extract")
    settings: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with (
        tempfile.TemporaryDirectory() as scratch,
        duckdb.connect(config={**settings, "temp_directory": scratch}) as db,
    ):
        session = Session(run, db)
        with _explained():
            session.start(metadata, gold)
        yield session


@dataclass(frozen=True)
class Session:
    run: Run
    db: duckdb.DuckDBPyConnection

    def start(self, metadata: files.PathLike | None, gold: files.PathLike | None) -> None:
        self.db.execute("SET enable_progress_bar = false; SET python_enable_replacements = false")
        self._set("run", self._reach(self.run))
        if metadata is not None:
            from embodied_core.analysis.metadata import read_metadata

            self.db.execute(SETUP.read_text("utf-8"))
            self.db.from_arrow(read_metadata(metadata, self.db.sql("FROM documents"))).create("metadata")
        self.db.execute(SETUP.read_text("utf-8"))
        if gold is not None:
            from embodied_core.evaluation.labelled import read_labelled

            names = ("sentence", "char_start", "label", "emotion")
            rows = [{name: getattr(row, name) for name in names} for row in read_labelled(gold)]
            self.db.from_arrow(pa.Table.from_pylist(rows)).create("_gold_file")
            self.db.execute(_GOLD_FROM_FILE)
            if not self.rows("SELECT 1 FROM gold LIMIT 1"):
                raise EmbodiedError(f"No sentence of {gold} is in {self.run.url}. Was it drawn from this corpus?")

    def query(self, sql_or_name: str, **parameters: Any) -> pa.Table:
        parameters = {name: value for name, value in parameters.items() if value is not None}
        with _explained():
            if named := find_named(sql_or_name):
                named.check(parameters)
                parameters = {name: self._checked(name, value) for name, value in parameters.items()}
                if named.name == "rate_by":
                    self.field(parameters["field"], "kept_documents")
            try:
                for name, value in parameters.items():
                    self._set(name, value)
                result = self.db.sql(named.sql if named else sql_or_name)
                table = pa.table({}) if result is None else result.to_arrow_table()
            finally:
                for name in parameters:
                    self._set(name, None)
        if named and named.name == "compare_groups":
            _require_both_groups(table, parameters)
        return table

    def rows(self, sql_or_name: str, **parameters: Any) -> list[dict[str, Any]]:
        return self.query(sql_or_name, **parameters).to_pylist()

    def field(self, name: str, *views: str) -> str:
        """The column that the user means, however they spell it."""
        known = [column for view in views for column in self.db.view(view).columns]
        spelled = "_".join(str(name).lower().split())
        if spelled not in known:
            raise EmbodiedError(f"There is no field {name!r}. Choose from: {', '.join(dict.fromkeys(known))}.")
        return spelled

    def _checked(self, name: str, value: Any) -> Any:
        """A mistyped value must not pass for an empty result."""
        text = str(value).strip().lower()
        if name in _CHOICES:
            if text not in _CHOICES[name]:
                raise EmbodiedError(f"There is no {name} {value!r}. Choose from: {', '.join(_CHOICES[name])}.")
            return text
        if name == "limit" and not text.isdecimal():
            raise EmbodiedError(f"The limit must be a whole number, not {value!r}.")
        if name == "field" or (name == "cluster" and text != "passage"):
            return self.field(value, "kept_documents", "kept_mentions")
        if name == "body_part":
            return self._body_part(text)
        if name == "other_run":
            other = Run.open(value)
            other.require("extract")
            return self._reach(other)
        return value

    def _body_part(self, word: str) -> str:
        from embodied_core.mentions.lexicon import BodyParts

        if part := BodyParts.load().part_of(word):
            return part
        if self.db.execute("SELECT 1 FROM mentions WHERE body_part = ? LIMIT 1", [word]).fetchall():
            return word
        raise EmbodiedError(f"The run has no body part {word!r}. List them with: embodied sql RUN body_parts")

    def _set(self, name: str, value: Any) -> None:
        if not re.fullmatch(r"[A-Za-z]\w*", name):
            raise EmbodiedError(f"{name!r} cannot name a parameter. Use letters, digits and underscores.")
        self.db.execute(f'SET VARIABLE "{name}" = ?', [value])

    def _reach(self, run: Run) -> str:
        """DuckDB reads a remote run through fsspec, so it needs no extension and no second set of credentials."""
        if not files.is_local(run.url):
            fs = files.locate(run.url)[0]
            if not self.db.filesystem_is_registered(fs.protocol if isinstance(fs.protocol, str) else fs.protocol[0]):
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
        message = str(error)
        if ours := re.match(r"Invalid Input Error: ((The table|Extraction into|No gold label) .*)", message):
            message = ours[1]
        raise EmbodiedError(message) from error
