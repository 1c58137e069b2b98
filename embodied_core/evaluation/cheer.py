"""Fetching CHEER (Zhuang, Jiang and Riloff 2024)."""

import tempfile
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from embodied_core.errors import EmbodiedError
from embodied_core.evaluation.labelled import read_labelled
from embodied_core.store import files

CHEER_URL = "https://raw.githubusercontent.com/yyzhuang1991/Embodied-Emotions/HEAD/data"


def download_cheer(folder: files.PathLike, *, source: str = CHEER_URL) -> dict[str, int]:
    """Each split's path and number of rows. A file that is there already is left as it is."""
    rows = {}
    for name in ("train.json", "dev.json", "test.json"):
        target = f"{folder}/{name}"
        if not files.exists(target):
            files.write_bytes(target, _fetch(f"{source.rstrip('/')}/{name}"))
        rows[target] = len(read_labelled(target))
    return rows


def _fetch(url: str) -> bytes:
    try:
        with urlopen(url, timeout=60) as response, tempfile.TemporaryDirectory() as scratch:
            copy = Path(scratch, "download.json")
            copy.write_bytes(response.read())
            read_labelled(copy)  # a proxy's login page must not be kept as data
            return copy.read_bytes()
    except (OSError, HTTPException, ValueError, EmbodiedError) as error:
        raise EmbodiedError(
            f"Cannot download {url}: {error}\nCheck the connection, or name a mirror with --from."
        ) from error
