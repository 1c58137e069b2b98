"""The first step: each chunk of a unit becomes one staged shard, with no knowledge of any other."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from embodied_core.corpus.documents import read_chunks, to_documents
from embodied_core.extraction.plan import Unit
from embodied_core.mentions.finder import Finder
from embodied_core.mentions.settings import ExtractSettings
from embodied_core.store import files
from embodied_core.store.run import Run
from embodied_core.store.shards import write_shard

_STAGED = re.compile(r"[0-9a-f]{16}-\d+\.(documents|mentions|chunks)")


@dataclass(frozen=True)
class Staging:
    """`KEY-N.documents` and `KEY-N.mentions` hold chunk N of a unit. The empty `KEY-N.chunks` says there are N."""

    run: Run

    @property
    def folder(self) -> str:
        return self.run.path("_work", "staged")

    def url(self, shard: str, kind: str) -> str:
        return f"{self.folder}/{shard}.{kind}"

    def finished(self, units: Sequence[Unit]) -> dict[str, list[str]]:
        """The shards of each unit that has all of them."""
        names = files.list_names(self.folder)
        counts = dict(name.removesuffix(".chunks").split("-") for name in names if name.endswith(".chunks"))
        shards = {
            unit.key: [f"{unit.key}-{n}" for n in range(int(counts[unit.key]))]
            for unit in units
            if unit.key in counts
        }
        return {key: unit for key, unit in shards.items() if all(_is_staged(shard, names) for shard in unit)}

    def keep_only(self, units: Sequence[Unit]) -> None:
        keys = {unit.key for unit in units}
        for name in files.list_names(self.folder):
            if name.endswith(files.PARTIAL_SUFFIX) or (_STAGED.fullmatch(name) and name[:16] not in keys):
                files.remove(f"{self.folder}/{name}")


def _is_staged(shard: str, names: Collection[str]) -> bool:
    return f"{shard}.documents" in names and f"{shard}.mentions" in names


@dataclass(frozen=True)
class Share:
    """Every `of`-th chunk of a unit. Archives and quoted CSV cannot be entered midway, so each worker
    streams the whole file, which is cheap, and works only on its own chunks."""

    unit: Unit
    index: int
    of: int


def stage_share(staging: Staging, settings: ExtractSettings, finder: Finder, share: Share) -> None:
    count = 0
    for count, chunk in enumerate(read_chunks(share.unit.files, settings), 1):
        shard = f"{share.unit.key}-{count - 1}"
        urls = [staging.url(shard, kind) for kind in ("mentions", "documents")]
        if (count - 1) % share.of == share.index and not all(map(files.exists, urls)):
            documents = to_documents(chunk, settings, finder.count)
            mentions = finder.find(documents.texts, documents.utf8)
            write_shard(urls[0], mentions)
            write_shard(urls[1], documents.table, documents.receipt)
    files.write_bytes(staging.url(f"{share.unit.key}-{count}", "chunks"), b"")
