"""The second step: what only the whole corpus can decide, from stored hashes and receipts, never from text."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from embodied_core.corpus.documents import LOST_FILE
from embodied_core.corpus.fields import check_field_count, common_kind
from embodied_core.errors import EmbodiedError
from embodied_core.extraction.staging import Staging
from embodied_core.mentions.settings import ExtractSettings
from embodied_core.store import files
from embodied_core.store.run import shard_name
from embodied_core.store.schemas import FAILURES
from embodied_core.store.shards import read_receipts, read_shard, write_shard

SHORT_TEXT_WORDS = 12  # two people may well both write a shorter text, so it is never a repeat
RARE_PART_SHARE = 0.001

# The winner is the first by file name and record, so it does not depend on the order of work.
_LOSERS = """
    SELECT shard, row FROM documents
    WHERE {column} IN (SELECT {column} FROM documents WHERE {eligible} GROUP BY ALL HAVING count(*) > 1)
        AND {eligible}
    QUALIFY row_number() OVER (PARTITION BY {column} ORDER BY source, record) > 1
"""


@dataclass(frozen=True)
class Verdict:
    """All that publishing one staged shard needs to know. Its rows to mark are in a file."""

    shard: str
    marks: str | None
    rare_parts: list[str]
    fields: dict[str, str]
    date_order: str

    @property
    def names(self) -> dict[str, str]:
        """Mentions do not depend on fields, so a new field elsewhere costs no predictions."""
        return {
            "mentions": shard_name(files.fingerprint(self.shard, self.marks, self.rare_parts)),
            "documents": shard_name(files.fingerprint(self.shard, self.marks, self.fields, self.date_order)),
        }


@dataclass(frozen=True)
class Settlement:
    verdicts: list[Verdict]
    failures_shard: str
    failures: dict[str, int]
    lost: list[str]


def settle(staging: Staging, settings: ExtractSettings, units: Sequence[Sequence[str]]) -> Settlement:
    """`units` holds each unit's staged shards."""
    shards = [shard for unit in units for shard in unit]
    receipts = dict(
        zip(shards, read_receipts(staging.url(shard, "documents") for shard in shards), strict=True)
    )
    fields = _common_fields(list(receipts.values()))
    orders = _date_orders(units, receipts, settings.date_order)
    with tempfile.TemporaryDirectory() as scratch, duckdb.connect(f"{scratch}/settle.db") as db:
        db.execute("SET memory_limit = '400MB'; SET threads = 2; SET preserve_insertion_order = false")
        columns = ["source", "record", "words", "_id", "_hash", "_failure", "_detail"]
        _load(db, "documents", _numbered(staging, shards, "documents", columns))
        failures = db.sql(
            "SELECT source, record, _failure AS reason, _detail AS detail FROM documents "
            "WHERE _failure IS NOT NULL ORDER BY source, record"
        )
        # Before publishing, so that a mistyped option costs no earlier results.
        if not db.sql("SELECT 1 FROM documents WHERE words > 0 LIMIT 1").fetchall():
            raise _nothing_read(failures)
        for table, column, eligible in (
            ("repeats", "_hash", f"words >= {SHORT_TEXT_WORDS}"),
            ("repeated_ids", "_id", "_id IS NOT NULL"),
        ):
            db.execute(f"CREATE TABLE {table} AS {_LOSERS.format(column=column, eligible=eligible)}")
        rare = _rare_parts(db, staging, shards) if settings.drop_rare_parts else []
        marks = _write_marks(db, staging, shards)
        name = shard_name(files.fingerprint(sorted(shards)))
        if not files.exists(staging.run.path("failures", name)):
            write_shard(staging.run.path("failures", name), failures.to_arrow_table().cast(FAILURES))
        lost = failures.filter(f"reason = '{LOST_FILE}'").select("source || ': ' || detail").fetchall()
        return Settlement(
            [Verdict(shard, marks.get(shard), rare, fields, orders[shard]) for shard in shards],
            name,
            dict(failures.aggregate("reason, count(*)").fetchall()),
            [message for (message,) in lost],
        )


def _nothing_read(failures: duckdb.DuckDBPyRelation) -> EmbodiedError:
    if not (count := len(failures)):
        return EmbodiedError(
            "The corpus is empty: its files hold no text. Check the path, and --text-column."
        )
    ((source, record, reason, detail),) = failures.limit(1).fetchall()
    place = source if reason == LOST_FILE else f"{source}, record {record}"
    others = f" There are {count:,} failures in all." if count > 1 else ""
    return EmbodiedError(f"No document could be read. {place}: {detail}.{others}")


def marks_url(staging: Staging, marks: str) -> str:
    return staging.run.path("_work", "marks", marks)


def _numbered(staging: Staging, shards: Sequence[str], kind: str, columns: list[str]) -> Iterator[pa.Table]:
    for number, shard in enumerate(shards):
        table = read_shard(staging.url(shard, kind), columns)
        rows = np.arange(len(table), dtype=np.int32)
        yield table.append_column("shard", [np.full_like(rows, number)]).append_column("row", [rows])


def _load(db: duckdb.DuckDBPyConnection, name: str, tables: Iterator[pa.Table]) -> None:
    """A shard at a time, into a database that spills to disk, so that memory does not grow with the corpus."""
    db.from_arrow(next(tables)).create(name)
    db.begin()
    for table in tables:
        db.from_arrow(table).insert_into(name)
    db.commit()


def _write_marks(db: duckdb.DuckDBPyConnection, staging: Staging, shards: Sequence[str]) -> dict[str, str]:
    """Each file is named by its content, which tells whether a published shard still stands."""
    db.execute("""
        SELECT shard, list(row ORDER BY row) FILTER (repeat), list(row ORDER BY row) FILTER (NOT repeat)
        FROM (SELECT *, true AS repeat FROM repeats UNION ALL SELECT *, false FROM repeated_ids) GROUP BY shard
    """)
    stale = files.list_names(marks_url(staging, ""))
    marks = {}
    while found := db.fetchone():
        content = {"repeats": found[1] or [], "repeated_ids": found[2] or []}
        name = marks[shards[found[0]]] = files.fingerprint(content)
        files.write_json(marks_url(staging, name), content)
    for name in stale - set(marks.values()):
        files.remove(marks_url(staging, name))
    return marks


def _rare_parts(db: duckdb.DuckDBPyConnection, staging: Staging, shards: Sequence[str]) -> list[str]:
    _load(
        db,
        "mentions",
        _numbered(staging, shards, "mentions", ["_row", "sentence_index", "body_part", "excluded_by"]),
    )
    rare = db.sql(f"""
        WITH kept AS (
            SELECT DISTINCT m.shard, _row, sentence_index, body_part
            FROM mentions m ANTI JOIN repeats r ON r.shard = m.shard AND r.row = m._row
            WHERE excluded_by IS NULL
        )
        SELECT body_part FROM kept GROUP BY ALL
        HAVING count(*) < {RARE_PART_SHARE} * (SELECT count(DISTINCT (shard, _row, sentence_index)) FROM kept)
    """)
    return sorted(part for (part,) in rare.fetchall())


def _common_fields(receipts: Sequence[dict[str, Any]]) -> dict[str, str]:
    chunks = defaultdict(set)
    for receipt in receipts:
        for name, kinds in receipt["fields"].items():
            chunks[name].add(tuple(kinds))
    check_field_count(len(chunks))
    return {name: common_kind(chunks[name]) for name in sorted(chunks)}


def _date_orders(
    units: Sequence[Sequence[str]], receipts: dict[str, dict[str, Any]], given: str | None
) -> dict[str, str]:
    """A date such as 13/02/2004 shows the order for its file, or failing that for the corpus."""
    shown = [{order for shard in unit for order in receipts[shard]["date_orders"]} for unit in units]
    anywhere = set().union(*shown)
    orders = {}
    for unit, in_unit in zip(units, shown, strict=True):
        possible = {given} if given else in_unit or anywhere
        for shard in unit:
            example = receipts[shard]["ambiguous_date"]
            if example and len(possible) != 1:
                raise EmbodiedError(
                    f"The date {example!r} could have the day or the month first, and the other dates do not settle it. "
                    "Run again with --date-order dmy or --date-order mdy; the work so far is kept."
                )
            orders[shard] = min(possible) if example else "dmy"
    return orders
