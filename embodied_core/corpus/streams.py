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

import charset_normalizer
from fsspec.compression import compr
from fsspec.utils import infer_compression

from embodied_core.store.files import locate

ENCODING_SAMPLE_BYTES = 8 << 20
# English text comes in these. A longer list only adds wrong guesses on short files.
ENCODINGS = ["utf_8", "cp1252", "utf_16", "utf_32"]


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
    fs, path = locate(file.url)
    with open_archive(file.url, file.version).open(file.member) if file.member else fs.open(path) as stored:
        yield compr[file.compression](stored, mode="rb") if file.compression else stored


@contextmanager
def open_text(file: InputFile, encoding: str | None = None) -> Iterator[io.TextIOWrapper]:
    """Bytes that do not fit the encoding become lone surrogates, so that one record fails and not the file."""
    with open_binary(file) as binary:
        stream = io.BufferedReader(_UpToDamage(binary), ENCODING_SAMPLE_BYTES)
        sample = stream.peek()
        if len(sample) == ENCODING_SAMPLE_BYTES:
            sample = sample.rpartition(b"e")[0]  # end the sample on a whole character
        yield io.TextIOWrapper(stream, encoding or _encoding_of(sample), errors="surrogateescape")


def _encoding_of(sample: bytes) -> str:
    match = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=10).best()
    if match is None:
        raise UnreadableError("it is not text in a known encoding; name one with --encoding")
    return match.encoding.replace("utf_8", "utf_8_sig")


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
                data = self._read(
                    min(len(buffer) - filled, 1 << 13)
                )  # a failed read loses all that it asked for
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
            raise UnreadableError(f"the archive is cut short or corrupt ({self._damage}); fetch it again")
        return filled


def _is_damage(error: Exception) -> bool:
    """Tells a decompressor's complaint, which lasts, from a disk's or network's, which may pass."""
    return (
        isinstance(error, EOFError | lzma.LZMAError | zipfile.BadZipFile)
        or type(error).__name__ in ("BadGzipFile", "IsalError", "ZstdError", "error")
        or str(error) == "Invalid data stream"
    )
