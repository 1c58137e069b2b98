"""The run folder: its tables, and the manifests that say which of them are whole."""

import re
from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from typing import Any

from embodied_core.errors import EmbodiedError
from embodied_core.store import files
from embodied_core.store.lock import locked
from embodied_core.store.schemas import TABLES

FORMAT = 1
MARKER = "run.json"
REPORT = "report.html"

_SHARD = re.compile(r"part-([0-9a-f]{16})(-[0-9a-f]{16})?\.parquet")


def shard_name(*keys: str) -> str:
    """A shard is named by fingerprints of all that decides its rows, so one that exists is right."""
    return f"part-{'-'.join(keys)}.parquet"


def shard_key(name: str) -> str:
    """The first fingerprint. A derived shard shares it with the shard of mentions that it came from."""
    return name.removeprefix("part-")[:16]


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """A finished stage. It is removed before the stage changes a table and written again afterwards."""

    fingerprint: str
    mentions: str  # stands for the mentions that the stage wrote or read
    shards: dict[str, list[str]]
    settings: dict[str, Any]
    balance: dict[str, dict[str, int]]  # for each kind of row, how many were kept or met each reason
    lost: list[str] = field(default_factory=list)  # input that could not be read: the run is not whole


@dataclass(frozen=True)
class Run:
    url: str

    @classmethod
    def open(cls, url: "files.PathLike | Run") -> "Run":
        if isinstance(url, Run):
            return url
        marker = files.read_json(f"{files.absolute(url)}/{MARKER}")
        if not isinstance(marker, dict) or "embodied_run_format" not in marker:
            raise EmbodiedError(f"{url} is not a run folder. Make one with: embodied scan INPUT -o {url}")
        if marker["embodied_run_format"] > FORMAT:
            raise EmbodiedError(f"{url} was written by a newer release. Upgrade embodied to open it.")
        return cls(files.absolute(url))

    @classmethod
    def create(cls, url: files.PathLike) -> "Run":
        """Opens the run, or starts one in a folder where it would replace nothing."""
        url = files.absolute(url)
        fs, path = files.locate(url)
        if fs.isfile(path):
            raise EmbodiedError(f"{url} is a file. Name a folder for the run.")
        names = files.list_names(url)
        if MARKER in names and b"embodied_run_format" not in files.read_bytes(f"{url}/{MARKER}"):
            raise EmbodiedError(f"{url} holds another program's {MARKER}. Name a new folder.")
        if MARKER not in names:
            if taken := names & {*TABLES, REPORT, "_work", "_stages", "_lock"}:
                raise EmbodiedError(
                    f"{url} is not a run, and already holds {min(taken)!r}. Name a new folder."
                )
            if not names:  # keeps the run out of git, and out of what `ray job submit` uploads
                files.write_bytes(f"{url}/.gitignore", b"*\n")
            files.write_json(f"{url}/{MARKER}", {"embodied_run_format": FORMAT})
        return cls.open(url)

    def __fspath__(self) -> str:
        return self.url

    def path(self, *parts: str) -> str:
        return "/".join((self.url, *parts))

    def locked(self) -> AbstractContextManager[None]:
        return locked(self.url)

    def stored_shards(self, table: str) -> set[str]:
        return set(filter(_SHARD.fullmatch, files.list_names(self.path(table))))

    def keep_only(self, table: str, shards: Collection[str]) -> None:
        """Removes our own stale and half-written shards, and nothing else."""
        wanted = set(shards)
        for name in files.list_names(self.path(table)) - wanted:
            if _SHARD.fullmatch(name) or name.endswith(files.PARTIAL_SUFFIX):
                files.remove(self.path(table, name))

    def begin(self, stage: str) -> None:
        files.remove(self._manifest_path(stage))
        if stage in ("extract", "predict"):
            files.remove(self.path(REPORT))  # it shows the tables that are about to change

    def finish(self, stage: str, manifest: Manifest) -> None:
        for table, shards in manifest.shards.items():
            self.keep_only(table, shards)
        files.write_json(self._manifest_path(stage), asdict(manifest))

    def manifest(self, stage: str) -> Manifest | None:
        """None unless the stage is finished, has all its shards, and stands on the present mentions."""
        stored = files.read_json(self._manifest_path(stage))
        if stored is None:
            return None
        manifest = Manifest(**stored)
        if any(not set(shards) <= self.stored_shards(table) for table, shards in manifest.shards.items()):
            return None
        if stage == "extract":
            return manifest
        extracted = self.manifest("extract")
        return manifest if extracted and extracted.mentions == manifest.mentions else None

    def require(self, stage: str) -> Manifest:
        if manifest := self.manifest(stage):
            return manifest
        if stage == "extract":
            raise EmbodiedError(
                f"Extraction into {self.url} is unfinished. Run the same scan or extract again."
            )
        self.require("extract")
        raise EmbodiedError(
            f"The {stage!r} stage of {self.url} has not run, is unfinished, or is older than the mentions. "
            f"Run: embodied {stage} {self.url}"
        )

    def shards(self, table: str) -> list[str]:
        """The URLs of a whole table."""
        return [self.path(table, name) for name in self.require(TABLES[table][0]).shards[table]]

    def _manifest_path(self, stage: str) -> str:
        return self.path("_stages", f"{stage.replace(' ', '_')}.json")
