"""Replies by request, in a folder at any URL. It holds fingerprints and replies, and no prompt."""

import asyncio
import json
import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import astuple

from embodied_core.labeling.llm.messages import Reply
from embodied_core.store import files

FOLDER = "llm_cache"

_FILE = re.compile(r"replies-[0-9a-f]{32}\.jsonl")
_REPLIES_PER_FILE = 200


class Cache:
    """An object store cannot append, so each writer stores its newest small file again as it grows.

    No file has two writers and none is removed, so commands may share a folder without a lock.
    """

    def __init__(self, folder: files.PathLike) -> None:
        self._folder = files.absolute(folder)
        self.replies: dict[str, Reply] = {}
        urls = [
            f"{self._folder}/{name}" for name in sorted(filter(_FILE.fullmatch, files.list_names(folder)))
        ]
        with ThreadPoolExecutor(16) as pool:
            for content in pool.map(files.read_bytes, urls):
                for line in content.splitlines():
                    with suppress(ValueError, TypeError):  # a damaged line costs one request
                        key, *reply = json.loads(line)
                        self.replies[key] = Reply(*reply)
        self._unsaved: list[str] = []
        self._saving = asyncio.Lock()
        self._start_file()

    def check_writable(self) -> None:
        """Before any request, as a reply that cannot be stored is paid for twice."""
        files.write_bytes(self._url, b"")
        files.remove(self._url)

    async def add(self, key: str, reply: Reply) -> None:
        """Returns once the reply is stored. Replies that arrive during one write share the next."""
        self.replies[key] = reply
        self._unsaved.append(json.dumps([key, *astuple(reply)]) + "\n")
        async with self._saving:
            if not self._unsaved:
                return
            if len(self._lines) >= _REPLIES_PER_FILE:
                self._start_file()
            self._lines += self._unsaved
            self._unsaved = []
            await asyncio.to_thread(files.write_bytes, self._url, "".join(self._lines).encode())

    def _start_file(self) -> None:
        self._url = f"{self._folder}/replies-{uuid.uuid4().hex}.jsonl"
        self._lines: list[str] = []
