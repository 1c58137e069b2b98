"""The extract stage: a corpus to `documents`, `mentions` and `failures`."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from embodied_core.corpus.listing import check_apart, find_files
from embodied_core.errors import EmbodiedError
from embodied_core.extraction.plan import GROUP_BYTES, Unit, plan_units
from embodied_core.extraction.publishing import publish
from embodied_core.extraction.settling import Settlement, settle
from embodied_core.extraction.staging import Share, Staging, stage_share
from embodied_core.mentions.finder import Finder
from embodied_core.mentions.settings import ExtractSettings
from embodied_core.store import files
from embodied_core.store.run import Manifest, Run, shard_key
from embodied_core.store.schemas import TABLES
from embodied_core.store.shards import total_balance
from ray_jobs.progress import console
from ray_jobs.session import check_output, check_visible, cluster_count
from ray_jobs.shards import call_on_worker, map_items

# Raise it when the same files and settings would give other rows, so that old shards never mix with new.
METHOD_VERSION = 1
MAX_WORKERS_A_FILE = 8  # beyond this, streaming the file is the slower part


def extract(inputs: files.PathLike | Sequence[files.PathLike], output: files.PathLike, **options: Any) -> Run:
    """Finds the mentions in files, folders and globs. `options` are the fields of `ExtractSettings`."""
    settings = ExtractSettings(
        **{
            name: os.fspath(value) if isinstance(value, os.PathLike) else value
            for name, value in options.items()
        }
    )
    finder = Finder.load(settings)
    inputs = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    found, passed_over = find_files(inputs)
    check_apart(inputs, found, output)
    if passed_over:
        console.print(
            f"Passed over {len(passed_over):,} file(s) that are not corpus files, such as {passed_over[0]}"
        )
    check_output(output)
    check_visible(next((file for file in found if files.is_local(file.url)), found[0]).url)
    run = Run.create(output)
    with run.locked():
        method = replace(settings, body_parts=None, sexual_words=None, drop_rare_parts=False, date_order=None)
        units = plan_units(run, found, files.fingerprint(METHOD_VERSION, asdict(method), asdict(finder)))
        key = files.fingerprint(
            sorted(unit.key for unit in units), settings.drop_rare_parts, settings.date_order
        )
        manifest = run.manifest("extract")
        if not (manifest and manifest.fingerprint == key):
            run.begin("extract")
            settlement = _build(Staging(run), units, settings, finder)
            manifest = _manifest(run, key, settlement, {**asdict(settings), "files": len(found)})
            _drop_orphans(run, manifest)
            run.finish("extract", manifest)
    return run


def _build(staging: Staging, units: list[Unit], settings: ExtractSettings, finder: Finder) -> Settlement:
    staging.keep_only(units)
    finished = staging.finished(units)
    shares = _shares([unit for unit in units if unit.key not in finished])
    map_items(partial(stage_share, staging, settings, finder), shares, title="Extract")
    finished = staging.finished(units)
    if len(finished) < len(units):
        raise EmbodiedError(
            "A file changed while it was being read. Run the command again once it is at rest."
        )
    settlement = call_on_worker(partial(settle, staging, settings, list(finished.values())))
    stored = staging.run.stored_shards("documents") | staging.run.stored_shards("mentions")
    todo = [verdict for verdict in settlement.verdicts if not set(verdict.names.values()) <= stored]
    map_items(partial(publish, staging), todo, title="Settle", per_task=8)
    return settlement


def _shares(units: list[Unit]) -> list[Share]:
    """A file that is more than one worker's part of the job is shared. The largest start first."""
    if not units:
        return []
    workers = max(cluster_count("CPU"), MAX_WORKERS_A_FILE if os.environ.get("RAY_ADDRESS") else 1)
    fair_part = max(sum(unit.size for unit in units) / workers, GROUP_BYTES)
    shares = []
    for unit in sorted(units, key=lambda unit: -unit.size):
        count = min(max(round(unit.size / fair_part), 1), MAX_WORKERS_A_FILE)
        shares += [Share(unit, index, count) for index in range(count)]
    return shares


def _manifest(run: Run, key: str, settlement: Settlement, settings: dict[str, Any]) -> Manifest:
    shards = {
        table: sorted(verdict.names[table] for verdict in settlement.verdicts)
        for table in ("documents", "mentions")
    }
    balance = total_balance(run.path(table, name) for table, names in shards.items() for name in names)
    return Manifest(
        fingerprint=key,
        mentions=files.fingerprint(shards["mentions"]),
        shards={**shards, "failures": [settlement.failures_shard]},
        settings=settings,
        balance={**balance, "failures": settlement.failures},
        lost=settlement.lost,
    )


def _drop_orphans(run: Run, manifest: Manifest) -> None:
    """Rows of later stages go when the mentions that they came from do."""
    alive = set(map(shard_key, manifest.shards["mentions"]))
    for table in TABLES.keys() - manifest.shards.keys():
        if not (stored := run.stored_shards(table)):
            continue
        derived = {name for name in stored if name.count("-") == 2}
        run.keep_only(table, {name for name in stored if name not in derived or shard_key(name) in alive})
