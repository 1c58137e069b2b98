"""A file's name to its format, and its bytes to text."""

import io
import lzma
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath
from typing import IO, Any

import chardet
from fsspec.compression import compr
from fsspec.utils import infer_compression

from embodied_core.mentions.settings import codec_name
from embodied_core.store.files import locate

ENCODING_SAMPLE_BYTES = 1 << 20
NOT_TEXT = "it is not text in a known encoding; name one with --encoding"

# English text comes in these. A longer list only adds wrong guesses on short files.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


class UnreadableError(Exception):
    """The rest of a file cannot be read, and trying again will not help."""


@dataclass(frozen=True)
class InputFile:
    url: str
    source: str  # the name that tables and messages use
    size: int = 0
    version: str = ""
    member: str | None = None  # the path inside a zip archive

    @property
    def name(self) -> str:
        return PurePosixPath(self.member or self.url).name

    @property
    def compression(self) -> str | None:
        return infer_compression(self.name.lower())

    @property
    def suffix(self) -> str:
        name = PurePosixPath(self.name.lower())
        return name.with_suffix("").suffix if self.compression else name.suffix


@lru_cache(maxsize=2)
def open_archive(url: str, version: str) -> zipfile.ZipFile:
    """Kept open, because an archive's index is read again at every opening."""
    fs, path = locate(url)
    return zipfile.ZipFile(fs.open(path))


@contextmanager
def open_binary(file: InputFile) -> Iterator[IO[bytes]]:
    try:
        with _open_stored(file) as stored:
            yield compr[file.compression](stored, mode="rb") if file.compression else stored
    except Exception as error:
        if not _is_damage(error):
            raise
        raise UnreadableError(f"the archive is cut short or corrupt ({error}); fetch it again") from error


def _open_stored(file: InputFile) -> IO[bytes]:
    if not file.member:
        fs, path = locate(file.url)
        return fs.open(path)
    archive = open_archive(file.url, file.version)
    try:
        return archive.open(file.member)
    except RuntimeError as error:  # a password, or a method of compression that Python lacks
        raise UnreadableError(f"it cannot be taken from its archive ({error}); unpack that first") from error


@contextmanager
def open_text(file: InputFile, encoding: str | None = None) -> Iterator[io.TextIOWrapper]:
    """Bytes that cannot be decoded become lone surrogates, so that one record fails and not the file."""
    with open_binary(file) as binary:
        stream = io.BufferedReader(_UpToDamage(binary), ENCODING_SAMPLE_BYTES)
        codec = codec_name(encoding or _encoding_of(stream.peek()))
        yield io.TextIOWrapper(stream, "utf-8-sig" if codec == "utf-8" else codec, errors="surrogateescape")


def _encoding_of(sample: bytes) -> str:
    found = chardet.detect(
        sample, max_bytes=ENCODING_SAMPLE_BYTES, include_encodings=_ENCODINGS, no_match_encoding="utf-8"
    )["encoding"]
    if found is None:
        raise UnreadableError(NOT_TEXT)
    return found.replace("ascii", "utf-8")


class _UpToDamage(io.RawIOBase):
    """Hands over every byte before a cut or corrupt spot in an archive, and only then raises."""

    def __init__(self, stream: Any) -> None:
        self._read = getattr(stream, "read1", stream.read)
        self._damage: Exception | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        filled = 0
        while filled < len(buffer) and not self._damage:
            try:
                # A failed read loses all that it asked for.
                data = self._read(min(len(buffer) - filled, 1 << 13))
            except Exception as error:
                if not _is_damage(error):
                    raise
                self._damage = error
                break
            if not data:
                break
            buffer[filled : filled + len(data)] = data
            filled += len(data)
        if self._damage and not filled:
            raise self._damage
        return filled


def _is_damage(error: Exception) -> bool:
    """Tells a decompressor's complaint, which lasts, from a disk's or network's, which may pass."""
    return (
        isinstance(error, EOFError | lzma.LZMAError | zipfile.BadZipFile)
        or type(error).__name__ in ("BadGzipFile", "IsalError", "ZstdError", "error")
        or str(error) == "Invalid data stream"
    )
