"""One writer at a time, on any file system: a numbered file that its holder keeps fresh."""

import json
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from embodied_core.errors import EmbodiedError
from embodied_core.store import files

HEARTBEAT_SECONDS = 10
EXPIRY_SECONDS = 60


@contextmanager
def locked(folder: str) -> Iterator[None]:
    """Taking the lock creates the next number, which only one of two rivals can do, also after a crash."""
    locks = f"{folder}/_lock"
    numbers = sorted(int(name) for name in files.list_names(locks) if name.isdigit())
    if numbers and (holder := _live_holder(f"{locks}/{numbers[-1]}")):
        raise _busy(folder, holder)
    mine = f"{locks}/{numbers[-1] + 1 if numbers else 1}"
    fs, path = files.locate(mine)
    try:
        with fs.open(path, "xb") as file:
            file.write(_heartbeat())
    except FileExistsError:
        raise _busy(folder, "one that has just started") from None
    for number in numbers:
        files.remove(f"{locks}/{number}")
    released = threading.Event()
    keeper = threading.Thread(target=_keep_fresh, args=(mine, released), daemon=True)
    keeper.start()
    try:
        yield
    finally:
        released.set()
        keeper.join()
        with suppress(OSError):  # a full disk must not hide the first error; the lock ends with the process
            files.remove(mine)


def _heartbeat() -> bytes:
    holder = {"host": socket.gethostname(), "pid": os.getpid(), "started": psutil.Process().create_time()}
    return json.dumps({**holder, "seen": time.time()}).encode()


def _keep_fresh(lock: str, released: threading.Event) -> None:
    while not released.wait(HEARTBEAT_SECONDS):
        with suppress(OSError):
            files.write_bytes(lock, _heartbeat())


def _live_holder(lock: str) -> str | None:
    holder = _read(lock)
    if not holder:  # its holder is about to write it, or met a full disk
        time.sleep(0.5)
        holder = _read(lock)
    if not holder:
        return None
    if holder["host"] != socket.gethostname():
        alive = time.time() - holder["seen"] < EXPIRY_SECONDS
    else:
        try:
            process = psutil.Process(holder["pid"])
            alive = (
                abs(process.create_time() - holder["started"]) < 2
                and process.status() != psutil.STATUS_ZOMBIE
            )
        except psutil.NoSuchProcess:
            alive = False
    return f"process {holder['pid']} on {holder['host']}" if alive else None


def _read(lock: str) -> Any:
    with suppress(FileNotFoundError, ValueError):
        return json.loads(files.read_bytes(lock))


def _busy(folder: str, holder: str) -> EmbodiedError:
    return EmbodiedError(
        f"Another command is writing to {folder} ({holder}). Wait for it to end. "
        f"If its machine died, the lock expires after {EXPIRY_SECONDS} seconds."
    )
