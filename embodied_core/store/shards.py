"""One Parquet file. Its receipt, kept in its footer, appears with it or not at all."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from embodied_core.errors import EmbodiedError
from embodied_core.mentions.mention import Mention
from embodied_core.store.files import locate, read_bytes, write_bytes

MENTION_COLUMNS = ("sentence", "char_start", "char_end", "body_part", "context")

# For each kind of row, how many met each outcome: {"mentions": {"kept": 9, "duplicate": 1}}.
Balance = dict[str, dict[str, int]]

_RECEIPT = b"embodied.receipt"


def write_shard(url: str, table: pa.Table, receipt: dict[str, Any] | None = None) -> None:
    buffer = pa.BufferOutputStream()
    table = table.replace_schema_metadata({_RECEIPT: json.dumps(receipt or {})})
    pq.write_table(table, buffer, compression="zstd", compression_level=-1, row_group_size=100_000)
    write_bytes(url, buffer.getvalue().to_pybytes())


def read_shard(url: str, columns: Sequence[str] | None = None) -> pa.Table:
    try:
        return pq.ParquetFile(pa.BufferReader(read_bytes(url))).read(columns, use_threads=False)
    except pa.ArrowInvalid as error:
        raise _damaged(url) from error


def read_receipts(urls: Iterable[str]) -> list[dict[str, Any]]:
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(_read_receipt, urls))


def total_balance(urls: Iterable[str]) -> Balance:
    """The sum over shards whose receipts are balances."""
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for receipt in read_receipts(urls):
        for kind, outcomes in receipt.items():
            totals[kind].update(outcomes)
    return {kind: dict(outcomes) for kind, outcomes in totals.items()}


def _read_receipt(url: str) -> dict[str, Any]:
    fs, path = locate(url)
    with fs.open(path, cache_type="none") as file:
        try:
            return json.loads(pq.read_metadata(file).metadata[_RECEIPT])
        except pa.ArrowInvalid as error:
            raise _damaged(url) from error


def _damaged(url: str) -> EmbodiedError:
    return EmbodiedError(f"{url} is damaged. Delete it, and run the command that wrote it again.")


def kept(table: pa.Table) -> pa.Table:
    return table.filter(pc.is_null(table["excluded_by"]))


def as_mentions(table: pa.Table) -> list[Mention]:
    columns = (table[name].to_pylist() for name in MENTION_COLUMNS)
    return [Mention(*place, tuple(context)) for *place, context in zip(*columns, strict=True)]  # type: ignore[call-arg]


def count_outcomes(reasons: pa.Array | pa.ChunkedArray) -> dict[str, int]:
    """How many rows have each value. A row with no reason to be left out is kept."""
    return {item["values"] or "kept": item["counts"] for item in pc.value_counts(reasons).to_pylist()}
