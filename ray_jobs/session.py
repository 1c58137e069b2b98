"""Starting or joining Ray, and checking that a path will work there."""

import logging
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import ray

from embodied_core.errors import EmbodiedError
from embodied_core.store import files

_OBJECT_STORE_BYTES = 256 << 20  # shards go through files; only their names go through Ray


def connect(**local_options: Any) -> None:
    """Uses the Ray that is already started, else the cluster at RAY_ADDRESS, else a new one on this machine."""
    if ray.is_initialized():
        return
    quiet = {"logging_level": logging.CRITICAL, "log_to_driver": False}
    if os.environ.get("RAY_ADDRESS"):
        try:
            ray.init(**quiet)
        except ConnectionError as error:
            raise EmbodiedError(
                f"No Ray cluster answers at RAY_ADDRESS: {error}\nUnset it to run here."
            ) from error
        return
    with _without_cluster_services():
        ray.init(
            "local",
            include_dashboard=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            **quiet,
            **local_options,
        )


@contextmanager
def _without_cluster_services() -> Iterator[None]:
    """One machine needs no autoscaler, log relay or API server, and `ray.init` has no switch for them.

    They cost seconds, and the API server probes cloud metadata addresses even with usage statistics off.
    """
    idle = dict.fromkeys(("start_monitor", "start_log_monitor", "start_api_server"), mock.DEFAULT)
    with mock.patch.multiple("ray._private.node.Node", **idle):
        yield


def cluster_count(resource: str) -> int:
    connect()
    return int(ray.cluster_resources().get(resource, 0))


def check_output(path: files.PathLike) -> None:
    """Refuses, before any work, an output that would vanish with the job or that other nodes cannot see."""
    if not files.is_local(path):
        return
    folder = Path(files.absolute(path))
    if "runtime_resources" in folder.parts:
        raise EmbodiedError(
            f"{path} is inside the job's temporary folder, and would vanish with it. "
            "Give an s3:// URL, or an absolute path that every node shares."
        )
    if _other_nodes():
        probe = (
            next(parent for parent in (folder, *folder.parents) if parent.is_dir())
            / f".probe-{uuid.uuid4().hex}"
        )
        probe.touch()
        try:
            check_visible(probe, shown_as=path)
        finally:
            probe.unlink()


def check_visible(path: files.PathLike, *, shown_as: files.PathLike | None = None) -> None:
    if not files.is_local(path):
        return
    look = ray.remote(num_cpus=0)(files.exists)
    looks = [look.options(label_selector={"ray.io/node-id": node}).remote(path) for node in _other_nodes()]
    if not all(map(ray.get, looks)):
        raise EmbodiedError(
            f"{shown_as or path} is on this machine only: other nodes of the cluster cannot see it. "
            "Give an s3:// URL, or a path that every node shares."
        )


def _other_nodes() -> list[str]:
    if not (ray.is_initialized() or os.environ.get("RAY_ADDRESS")):
        return []
    connect()
    here = ray.get_runtime_context().get_node_id()
    return [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["NodeID"] != here]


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
    inner = [getattr(error, "cause", None), *getattr(error, "worker_failures", {}).values()]
    if isinstance(error, EmbodiedError | OSError) and not any(inner):
        return error
    return next(filter(None, map(_mendable, [*inner, error.__cause__])), None)
