"""One writer at a time, on any file system: a claim file that its holder keeps fresh."""

import json
import os
import random
import re
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from embodied_core.errors import EmbodiedError
from embodied_core.store import files

HEARTBEAT_SECONDS = 10
EXPIRY_SECONDS = 60

_CLAIM = re.compile(r"[0-9a-f]{32}")
_ATTEMPTS = 4
_held_here: set[str] = set()  # a claim that this process failed to remove must not lock it out


@contextmanager
def locked(folder: str) -> Iterator[None]:
    name = uuid.uuid4().hex
    claim = f"{folder}/_lock/{name}"
    released = threading.Event()
    keeper = threading.Thread(target=_keep_fresh, args=(claim, released), daemon=True)
    _held_here.add(name)
    try:
        _take(folder, name)
        keeper.start()
        yield
    finally:
        _held_here.discard(name)
        released.set()
        if keeper.is_alive():
            keeper.join()
        with suppress(Exception):  # an outage must not hide the first error; the claim ends with the process
            files.remove(claim)


def _take(folder: str, name: str) -> None:
    """Each rival writes its claim and only then looks for others, so two can never both see none."""
    locks = f"{folder}/_lock"
    for _ in range(_ATTEMPTS):
        files.write_bytes(f"{locks}/{name}", _heartbeat())
        others = list(filter(_CLAIM.fullmatch, files.list_names(locks) - {name}))
        holder = next(filter(None, (_live_holder(locks, other) for other in others)), None)
        if holder is None:
            for other in others:
                files.remove(f"{locks}/{other}")
            return
        files.remove(f"{locks}/{name}")
        time.sleep(random.uniform(0, 0.2))  # two that started together have each seen the other
    raise EmbodiedError(
        f"Another command is writing to {folder} ({holder}). Wait for it to end. "
        f"If its machine died, the lock expires after {EXPIRY_SECONDS} seconds."
    )


def _machine() -> dict[str, Any]:
    """Containers may share a host name and still number their processes apart."""
    namespace = Path("/proc/self/ns/pid")
    return {"host": socket.gethostname(), "namespace": namespace.stat().st_ino if namespace.exists() else 0}


def _heartbeat() -> bytes:
    holder = {"machine": _machine(), "pid": os.getpid(), "started": psutil.Process().create_time()}
    return json.dumps({**holder, "seen": time.time()}).encode()


def _keep_fresh(claim: str, released: threading.Event) -> None:
    while not released.wait(HEARTBEAT_SECONDS):
        with suppress(Exception):  # the next beat tries again
            files.write_bytes(claim, _heartbeat())


def _live_holder(locks: str, name: str) -> str | None:
    try:
        holder = json.loads(files.read_bytes(f"{locks}/{name}"))
    except (FileNotFoundError, ValueError):
        return None
    if holder["machine"] != _machine():
        alive = time.time() - holder["seen"] < EXPIRY_SECONDS
    elif holder["pid"] == os.getpid():
        alive = name in _held_here
    else:
        alive = _is_running(holder["pid"], holder["started"])
    return f"process {holder['pid']} on {holder['machine']['host']}" if alive else None


def _is_running(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
