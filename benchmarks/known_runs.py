"""Run folders written straight from tables, for benchmarks and tests whose true values must be known."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import pyarrow as pa

from embodied_core.store.files import PathLike, fingerprint
from embodied_core.store.run import Manifest, Run, shard_name
from embodied_core.store.schemas import FAILURES, TABLES
from embodied_core.store.shards import count_outcomes, write_shard

SETTINGS: dict[str, dict[str, Any]] = {
    "extract": {
        "scope": "broad",
        "files": 1,
        "body_parts": None,
        "sexual_words": None,
        "drop_rare_parts": False,
    },
    "predict": {"model": "bundled", "model_id": "made", "threshold": 0.5, "metrics": None},
}


def write_run(url: PathLike, shards: Iterable[Mapping[str, pa.Table]]) -> Run:
    """Each item holds one shard of some of the tables. A column that is left out is null."""
    run = Run.create(url)
    names: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for number, tables in enumerate(chain(shards, [{"failures": FAILURES.empty_table()}])):
        for table, rows in tables.items():
            stage, schema = TABLES[table]
            rows = pa.concat_tables([schema.empty_table(), rows], promote_options="permissive")
            names[stage][table].append(name := shard_name(fingerprint(number)))
            write_shard(run.path(table, name), rows)
            if table == "predictions":
                embodied = rows["embodied"].to_numpy().sum().item()
                counts[table].update(embodied=embodied, neutral=len(rows) - embodied)
            elif "excluded_by" in schema.names:
                counts[table].update(count_outcomes(rows["excluded_by"]))
    balances = {
        "extract": {table: dict(counts[table]) for table in ("documents", "mentions", "failures")},
        "predict": {"mentions": dict(counts["predictions"])},
    }
    for stage, tables in names.items():
        shard_lists = {table: sorted(listed) for table, listed in tables.items()}
        settings, balance = SETTINGS.get(stage, {}), balances.get(stage, {})
        run.finish(
            stage,
            Manifest(
                fingerprint=stage, mentions="made", shards=shard_lists, settings=settings, balance=balance
            ),
        )
    return run
