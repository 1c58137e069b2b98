"""Writing gold files among a user's own. The run keeps a digest of each, so an edited one is never lost."""

import hashlib
from collections.abc import Mapping

from embodied_core.errors import EmbodiedError
from embodied_core.labeling.annotation.samples import FOLDER
from embodied_core.store import files
from embodied_core.store.run import Run

_LEDGER = "written.json"


def require_folder(url: files.PathLike) -> str:
    fs, path = files.locate(url)
    if fs.isfile(path):
        raise EmbodiedError(f"{url} is a file. Name a folder.")
    return files.absolute(url)


def replace_own(run: Run, contents: Mapping[str, bytes | None]) -> None:
    """None removes a file. Nothing is touched if any of the files is not as this run wrote it."""
    ledger = run.path(FOLDER, _LEDGER)
    known = {*(files.read_json(ledger) or ()), *(_digest(data) for data in contents.values() if data)}
    for url in contents:
        if files.exists(url) and _digest(files.read_bytes(url)) not in known:
            raise EmbodiedError(
                f"{url} was edited, or was not written from this run. Move it, or name another folder with -o."
            )
    files.write_json(ledger, sorted(known))
    for url, data in contents.items():
        files.write_bytes(url, data) if data else files.remove(url)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
