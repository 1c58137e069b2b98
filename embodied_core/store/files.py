"""Reading and writing whole files at any fsspec URL. A file appears whole or not at all."""

import errno
import hashlib
import json
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from embodied_core.errors import EmbodiedError, require_extra

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".embodied-partial"

_JOB_FOLDER = "/runtime_resources/working_dir_files/"  # where `ray job submit` unpacks a job


def locate(url: PathLike) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system and the path in it. Listings are never cached: other processes write too."""
    url = os.fspath(url)
    if url.startswith(("s3://", "s3a://")):
        require_extra("s3")
    if "://" not in url:
        return LocalFileSystem(auto_mkdir=True), Path(os.path.abspath(os.path.expanduser(url))).as_posix()
    try:
        fs, path = fsspec.core.url_to_fs(url, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise EmbodiedError(f"Cannot open {url}: {error}") from error
    return locate(path) if isinstance(fs, LocalFileSystem) else (fs, path)


def is_local(url: PathLike) -> bool:
    return isinstance(locate(url)[0], LocalFileSystem)


def absolute(url: PathLike) -> str:
    """The spelling that means the same in every worker, whatever its current folder."""
    fs, path = locate(url)
    return path if isinstance(fs, LocalFileSystem) else os.fspath(url).rstrip("/")


def exists(url: PathLike) -> bool:
    fs, path = locate(url)
    return fs.exists(path)


def list_names(folder: PathLike) -> set[str]:
    fs, path = locate(folder)
    try:
        return {entry.rstrip("/").rpartition("/")[2] for entry in fs.ls(path, detail=False)}
    except FileNotFoundError:
        return set()


def read_bytes(url: PathLike) -> bytes:
    fs, path = locate(url)
    return fs.cat_file(path)


def check_lasting(url: PathLike) -> None:
    if _JOB_FOLDER in absolute(url):
        raise EmbodiedError(
            f"{url} is inside the job's temporary folder, and would vanish with it. "
            "Give an s3:// URL, or an absolute path that every node shares."
        )


def write_bytes(url: PathLike, data: bytes) -> None:
    check_lasting(url)
    fs, path = locate(url)
    if not isinstance(fs, LocalFileSystem):
        fs.pipe_file(path, data)  # an object store shows an object only once it is whole
        return
    partial = Path(path).with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with fs.open(str(partial), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave an empty file under the final name
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove(url: PathLike) -> None:
    """Removes a file or a whole folder, if it is there. Brackets in the name are no pattern."""
    fs, path = locate(url)
    if isinstance(fs, LocalFileSystem):
        with suppress(FileNotFoundError, NotADirectoryError):
            fs.rm(path, recursive=True)
    else:
        for file in fs.find(path):
            fs.rm_file(file)


def read_json(url: PathLike) -> Any:
    """The file's value, or None when there is no such file."""
    try:
        return json.loads(read_bytes(url))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError as error:
        raise EmbodiedError(f"{url} is not valid JSON ({error}). Restore it, or use a new folder.") from error


def write_json(url: PathLike, value: Any) -> None:
    write_bytes(url, json.dumps(value, indent=1).encode() + b"\n")


def copy_files(source: PathLike, target: PathLike, *, last: str | None = None) -> None:
    """Copies the files, not the folders, in `source`. The one named `last` marks the copy as whole."""
    fs, path = locate(source)
    # `isfile` answers False when a request fails, so it is asked only about local links.
    files = [
        entry["name"]
        for entry in fs.ls(path, detail=True)
        if (fs.isfile(entry["name"]) if entry.get("islink") else entry["type"] == "file")
        and not entry["name"].endswith("/")  # the marker that some tools leave for a folder in a bucket
    ]
    for file in sorted(files, key=lambda file: Path(file).name == last):
        write_bytes(f"{target}/{Path(file).name}", fs.cat_file(file))


@contextmanager
def local_copy(folder: PathLike) -> Iterator[Path]:
    """The folder on this machine's disk, for libraries that read nothing else."""
    if is_local(folder):
        yield Path(absolute(folder))
        return
    with tempfile.TemporaryDirectory() as scratch:
        copy_files(folder, scratch)
        yield Path(scratch)


def is_disk_full(error: BaseException) -> bool:
    """By the words, as DuckDB and safetensors raise errors of their own."""
    return any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))


def is_storage_error(error: BaseException) -> bool:
    """s3fs turns a server's refusal into an OSError, but lets a failed connection through as it is."""
    libraries = ("botocore", "aiobotocore", "aiohttp")
    return isinstance(error, OSError) or type(error).__module__.startswith(libraries) or is_disk_full(error)


def file_version(info: dict[str, Any]) -> str:
    """What changes when a file's content does, from an fsspec listing."""
    stamps = ("ETag", "etag", "generation", "mtime", "CRC", "LastModified", "created")
    return f"{info['size']}:{next((info[stamp] for stamp in stamps if stamp in info), '')}"


def fingerprint(*parts: Any) -> str:
    """Sixteen hex digits that stand for these values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:16]
