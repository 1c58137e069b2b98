"""Starting or joining Ray, and checking that a path will work there."""

import logging
import os
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import ray
from ray.exceptions import NodeDiedError, OutOfMemoryError, WorkerCrashedError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from embodied_core.errors import EmbodiedError
from embodied_core.store import files
from ray_jobs.progress import console

_OBJECT_STORE_BYTES = 256 << 20  # shards go through files; only their names go through Ray

WORKER_DIED = (
    "A worker died again and again on the same work, most likely for lack of memory. "
    "Finished work is kept: free some memory, and run the same command to go on."
)


def connect(**local_options: Any) -> None:
    """Uses the Ray that is started already, else the cluster at RAY_ADDRESS, else a new one here."""
    if ray.is_initialized():
        return
    if address := os.environ.get("RAY_ADDRESS"):
        _join(address)
        return
    with _without_cluster_services():
        _init("local", include_dashboard=False, object_store_memory=_OBJECT_STORE_BYTES, **local_options)


def _init(address: str, **options: Any) -> None:
    if os.environ.get("EMBODIED_DEBUG"):
        ray.init(address, **options)
        return
    # Ray's listener would print each death of a worker on stdout, among the results.
    with _quiet_core(), mock.patch("ray._private.worker.listen_error_messages"):
        ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False, **options)


@contextmanager
def _quiet_core() -> Iterator[None]:
    """Ray's C++ core prints warnings as errors. It reads its level as it starts, and says so on stderr."""
    os.environ["RAY_BACKEND_LOG_LEVEL"] = "fatal"
    with open(os.dup(2)) as stderr, open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            del os.environ["RAY_BACKEND_LOG_LEVEL"]


def _join(address: str) -> None:
    if "://" in address:
        raise EmbodiedError(
            "RAY_ADDRESS is a URL, which only takes jobs. Unset it to run on this machine, "
            "or run: ray job submit --working-dir . -- python -m ray_jobs ..."
        )
    folder = os.getcwd()
    try:
        _init(address)
    except ConnectionError as error:
        raise EmbodiedError(
            f"Cannot join the cluster at RAY_ADDRESS: {error}\nUnset it to run on this machine."
        ) from error
    if ray.get_runtime_context().runtime_env.get("working_dir"):
        _let_neighbours_unpack()
        os.chdir(folder)


def _let_neighbours_unpack() -> None:
    """Nodes on one machine share the job's folder, and each deletes it and unpacks it anew as the job starts."""
    for node in _other_nodes():
        if node["NodeManagerHostname"] == socket.gethostname():
            ray.get(ray.remote(max_calls=1)(lambda: None).options(**_place(node)).remote())


@contextmanager
def _without_cluster_services() -> Iterator[None]:
    """One machine needs no autoscaler, log relay or API server, and `ray.init` has no switch for them.

    They cost seconds, and the API server probes cloud metadata addresses even with usage statistics off.
    """
    idle = dict.fromkeys(("start_monitor", "start_log_monitor", "start_api_server"), mock.DEFAULT)
    # With the agent's usual port, a second Ray on this machine would wait seconds for it.
    any_port = partial(ray._private.parameter.RayParams, dashboard_agent_listen_port=0)
    with (
        mock.patch.multiple("ray._private.node.Node", **idle),
        mock.patch("ray._private.parameter.RayParams", any_port),
    ):
        yield


def cluster_count(resource: str) -> int:
    connect()
    return int(ray.cluster_resources().get(resource, 0))


def cluster_limit(resource: str) -> int:
    """How much the cluster has, or its autoscaler may start."""
    present = cluster_count(resource)
    allowed = ray._private.state.state.get_max_resources_from_cluster_config() or {}
    return max(present, allowed.get(resource, 0))


def expect(resource: str) -> None:
    """Ray waits in silence for what it lacks. A cluster may yet start it; one machine never will."""
    if cluster_count(resource):
        return
    if not os.environ.get("RAY_ADDRESS"):
        raise EmbodiedError(f"Ray finds no {resource} on this machine. Check its driver, or run without one.")
    console.print(f"Waiting for a node with a {resource} to start")


def check_output(path: files.PathLike) -> None:
    """Refuses, before any work, an output that would vanish with the job or that other nodes cannot see."""
    files.check_lasting(path)
    if not (files.is_local(path) and _places_elsewhere()):
        check_visible(path)
        return
    folder = Path(files.absolute(path))
    nearest = next(parent for parent in (folder, *folder.parents) if parent.is_dir())
    probe = nearest / f".{uuid.uuid4().hex}{files.PARTIAL_SUFFIX}"
    probe.touch()
    try:
        check_visible(probe, shown_as=path)
    finally:
        probe.unlink(missing_ok=True)


def check_visible(path: files.PathLike, *, shown_as: files.PathLike | None = None) -> None:
    url = files.absolute(path)
    if url.startswith("memory://"):
        raise EmbodiedError(f"{path} is in this process only: Ray's workers cannot see it. Give a folder.")
    if not (files.is_local(url) and (places := _places_elsewhere())):
        return
    expect("CPU")
    look = ray.remote(files.exists)
    with worker_errors():
        seen = ray.get([look.options(**place).remote(url) for place in places])
    if not all(seen):
        raise EmbodiedError(
            f"{shown_as or path} is on this machine only: other nodes of the cluster cannot see it. "
            "Give an s3:// URL, or a path that every node shares."
        )


def _places_elsewhere() -> list[dict[str, Any]]:
    """Task options that reach each other node, or the first worker to start when there is none yet."""
    if not (ray.is_initialized() or os.environ.get("RAY_ADDRESS")):
        return []
    if not cluster_count("CPU"):
        return [{"num_cpus": 1}]
    return list(map(_place, _other_nodes()))


def _other_nodes() -> list[dict[str, Any]]:
    here = ray.get_runtime_context().get_node_id()
    return [node for node in ray.nodes() if node["Alive"] and node["NodeID"] != here]


def _place(node: dict[str, Any]) -> dict[str, Any]:
    """Soft, or the task would wait for ever on a node that has just died."""
    return {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)}


@contextmanager
def worker_errors() -> Iterator[None]:
    """Unwraps a fault that the user can mend from Ray's layers of remote tracebacks."""
    try:
        yield
    except Exception as error:
        if (cause := _mendable(error)) is None or cause is error:
            raise
        raise cause from None


def _mendable(error: BaseException | None) -> BaseException | None:
    if error is None:
        return None
    if isinstance(error, WorkerCrashedError | OutOfMemoryError | NodeDiedError):
        return EmbodiedError(WORKER_DIED)
    inner = [getattr(error, "cause", None), *getattr(error, "worker_failures", {}).values()]
    if (isinstance(error, EmbodiedError) or files.is_storage_error(error)) and not any(inner):
        return error
    return next(filter(None, map(_mendable, [*inner, error.__cause__])), None)
