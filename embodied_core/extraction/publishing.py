"""The third step: a staged shard and its verdict become a shard of `documents` and one of `mentions`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embodied_core.corpus.fields import as_kind
from embodied_core.extraction.settling import Verdict, marks_url
from embodied_core.extraction.staging import Staging
from embodied_core.store import files
from embodied_core.store.schemas import DOCUMENTS, MENTIONS
from embodied_core.store.shards import count_outcomes, read_shard, write_shard

_NO_REASON = pa.scalar(None, pa.string())


def publish(staging: Staging, verdict: Verdict) -> None:
    staged = read_shard(staging.url(verdict.shard, "documents"))
    marks = files.read_json(marks_url(staging, verdict.marks)) if verdict.marks else {}
    repeats, repeated_ids = (
        np.isin(np.arange(len(staged)), marks.get(kind, [])) for kind in ("repeats", "repeated_ids")
    )
    ids = pc.coalesce(
        pc.if_else(repeated_ids, _NO_REASON, staged["_id"]), _joined(staged["source"], staged["record"])
    )
    tables = {
        "documents": _documents(staged, ids, repeats, verdict),
        "mentions": _mentions(read_shard(staging.url(verdict.shard, "mentions")), ids, repeats, verdict),
    }
    for table, rows in tables.items():
        if not files.exists(url := staging.run.path(table, verdict.names[table])):
            write_shard(url, rows, {table: count_outcomes(rows["excluded_by"])})


def _documents(staged: pa.Table, ids: pa.Array, repeats: np.ndarray, verdict: Verdict) -> pa.Table:
    reasons = pc.if_else(repeats, "duplicate", pc.if_else(pc.equal(staged["words"], 0), "empty", _NO_REASON))
    columns = {name: pa.nulls(len(staged)) for name in verdict.fields} | dict(
        zip(staged.column_names, staged.columns, strict=True)
    )
    columns |= {"doc_id": ids, "date": staged[f"_{verdict.date_order}"], "excluded_by": reasons}
    ours = {field.name: columns[field.name].cast(field.type) for field in DOCUMENTS}
    table = pa.table(ours | {name: as_kind(columns[name], kind) for name, kind in verdict.fields.items()})
    return table.filter(pc.is_null(staged["_failure"]))


def _mentions(found: pa.Table, ids: pa.Array, repeats: np.ndarray, verdict: Verdict) -> pa.Table:
    doc_ids = ids.take(found["_row"])
    rare = pc.is_in(found["body_part"], pa.array(verdict.rare_parts, pa.string()))
    reasons = pc.coalesce(
        pc.if_else(repeats[found["_row"].to_numpy()], "duplicate", _NO_REASON),
        found["excluded_by"],
        pc.if_else(rare, "rare_body_part", _NO_REASON),
    )
    columns = dict(zip(found.column_names, found.columns, strict=True))
    columns |= {
        "mention_id": _joined(doc_ids, found["sentence_index"], found["char_start"]),
        "doc_id": doc_ids,
        "excluded_by": reasons,
    }
    return pa.table({name: columns[name] for name in MENTIONS.names}, schema=MENTIONS)


def _joined(*columns: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(*(column.cast(pa.string()) for column in columns), ":")
