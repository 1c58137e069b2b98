"""Running work over shards on Ray Data. Workers read and write files; only names pass through the driver."""

import gc
import logging
import math
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa
import ray
from ray import cloudpickle

from embodied_core.errors import EmbodiedError
from embodied_core.store.files import exists, fingerprint
from embodied_core.store.run import Manifest, Run, shard_key, shard_name
from embodied_core.store.schemas import TABLES
from embodied_core.store.shards import Balance, kept, read_shard, total_balance, write_shard
from ray_jobs.progress import progress
from ray_jobs.session import WORKER_DIED, check_output, cluster_count, expect, worker_errors

MAX_ATTEMPTS = 10  # at one item, when its worker or node dies

Item = TypeVar("Item")
Result = TypeVar("Result")

# From a shard's kept mentions to its rows, and a balance in which every mention has an outcome.
Derive = Callable[[pa.Table], tuple[pa.Table, Balance]]


def map_items(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    title: str,
    per_task: int = 1,
    actors: int = 0,
    gpus: float = 0,
) -> list[Result]:
    """Calls `work` on each item, on one core each, and gives the results in order.

    Tasks reuse Ray's worker processes, so a model behind `functools.cache` loads once a worker and a scan
    starts its workers once. With `actors`, a pool of up to that many does the work. After a crash an item
    is done again, so `work` must be safe to repeat.
    """
    if not items:
        return []
    expect("GPU" if gpus else "CPU")
    _configure()
    rows = [{"index": index, "item": cloudpickle.dumps(item)} for index, item in enumerate(items)]
    dataset = ray.data.from_items(rows, override_num_blocks=math.ceil(len(rows) / per_task)).map_batches(
        _Worker if actors else _Worker(work, MAX_ATTEMPTS).__call__,
        fn_constructor_args=(work, MAX_ATTEMPTS) if actors else None,
        compute=_pool(min(actors, len(rows)), gpus) if actors else None,
        batch_format="pyarrow",
        batch_size=1,
        num_cpus=1,
        num_gpus=gpus or None,
    )
    results: dict[int, Result] = {}
    with worker_errors(), progress(title, len(items)) as update:
        for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            results |= {row["index"]: cloudpickle.loads(row["result"]) for row in batch.to_pylist()}
            update(len(results))
    return [results[index] for index in range(len(items))]


def call_on_worker(work: Callable[[], Result]) -> Result:
    """For a single step that must not load the driver."""
    expect("CPU")
    task = ray.remote(max_retries=MAX_ATTEMPTS - 1)(_call).remote(work)
    try:
        with worker_errors():
            return ray.get(task)
    except KeyboardInterrupt:
        ray.cancel(task, force=True)  # in a notebook Ray lives on, and the step would write without the lock
        raise


def _call(work: Callable[[], Result]) -> Result:
    return work()


def _pool(size: int, gpus: float) -> "ray.data.ActorPoolStrategy":
    """All that fit start at once. A pool on CPUs then follows the cluster's size; one on GPUs asks for them."""
    return ray.data.ActorPoolStrategy(
        min_size=size if gpus else 1,
        initial_size=size if gpus else min(size, cluster_count("CPU") or 1),
        max_size=size,
        max_tasks_in_flight_per_actor=1,
        enable_true_multi_threading=True,  # still one call at a time, but in the thread that knows its attempt
    )


class _Worker:
    def __init__(self, work: Callable[[Any], Any], max_attempts: int) -> None:
        self.work, self.max_attempts = work, max_attempts

    def __call__(self, batch: pa.Table) -> pa.Table:
        # Ray Data would repeat for ever an item that kills its worker.
        if (
            ray._private.worker.global_worker.core_worker.get_current_task_attempt_number()
            >= self.max_attempts
        ):
            raise EmbodiedError(WORKER_DIED)
        os.environ["TOKENIZERS_PARALLELISM"] = "false"  # one core each
        # A shard makes many objects and no cycles; collecting took a tenth of the time.
        gc.set_threshold(100_000)
        result = self.work(cloudpickle.loads(batch["item"][0].as_py()))
        return pa.table({"index": batch["index"], "result": [cloudpickle.dumps(result)]})


def _configure() -> None:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    context.raise_original_map_exception = True
    # A huge file is one long task, and a cluster may be scaling up.
    context.execution_no_progress_timeout_s = -1
    # A spot node may go while its actors start.
    context.max_consecutive_actor_init_deaths = MAX_ATTEMPTS * max(cluster_count("CPU"), 1)
    # By default a pool grows only when items queue at its actors, which ours never do.
    context.autoscaling_config.actor_pool_util_upscaling_threshold = 0.75
    for handler in logging.getLogger("ray.data").handlers:
        if isinstance(handler, ray._private.log.PlainRayHandler):
            handler.setLevel(logging.CRITICAL)


def derive_table(
    run: Run,
    table: str,
    derive: Derive,
    *,
    settings: dict[str, Any],
    notes: dict[str, Any] | None = None,
    title: str,
    actors: int = 0,
    gpus: float = 0,
) -> Manifest:
    """Writes one shard of `table` for each shard of mentions that lacks one.

    `settings` must hold all that decides the rows, such as the model's id. `notes` are only recorded.
    """
    stage = TABLES[table][0]
    check_output(run.url)
    with run.locked():
        extracted = run.require("extract")
        key = fingerprint(settings)
        if (done := run.manifest(stage)) and done.fingerprint == key:
            return done
        names = {source: shard_name(shard_key(source), key) for source in extracted.shards["mentions"]}
        run.begin(stage)
        run.keep_only(table, names.values())
        stored = run.stored_shards(table)
        todo = [
            (run.path("mentions", source), run.path(table, name))
            for source, name in names.items()
            if name not in stored
        ]
        map_items(partial(_derive_shard, derive, table), todo, title=title, actors=actors, gpus=gpus)
        manifest = Manifest(
            fingerprint=key,
            mentions=extracted.mentions,
            shards={table: list(names.values())},
            settings={**settings, **(notes or {})},
            balance=total_balance(run.path(table, name) for name in names.values()),
        )
        run.finish(stage, manifest)
        return manifest


def _derive_shard(derive: Derive, table: str, urls: tuple[str, str]) -> None:
    if exists(urls[1]):  # its worker died just after writing it
        return
    rows, balance = derive(kept(read_shard(urls[0])))
    schema = TABLES[table][1]
    write_shard(urls[1], rows.select(schema.names).cast(schema), balance)
