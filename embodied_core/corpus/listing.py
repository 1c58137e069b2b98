"""Files, folders and globs to the list of files to read."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from fsspec.implementations.local import LocalFileSystem

from embodied_core.corpus.readers import SUFFIXES
from embodied_core.corpus.streams import InputFile, open_archive
from embodied_core.errors import EmbodiedError
from embodied_core.store import files
from embodied_core.store.run import MARKER

_STRAY = re.compile(r"(^|/)(\.|~\$|__MACOSX/|_SUCCESS$|(Thumbs\.db|desktop\.ini)$)", re.I)
_ABOUT_THE_CORPUS = re.compile(r"(readme|licen[cs]e|metadata)\.", re.I)


def find_files(inputs: Sequence[files.PathLike]) -> tuple[list[InputFile], list[str]]:
    """The files to read, by name, and the names of those that were passed over."""
    found: dict[tuple[str, str | None], InputFile] = {}
    passed_over = []
    for given in inputs:
        for file, named in _expand(str(given)):
            readable = file.suffix in SUFFIXES or file.name.lower().endswith(".zip")
            if named or (readable and not _ABOUT_THE_CORPUS.match(file.name)):
                found.setdefault((file.url, file.member), file)
            else:
                passed_over.append(file.source)
    if not found:
        seen = f" It holds only {', '.join(passed_over[:3])}." if passed_over else ""
        raise EmbodiedError(
            f"There is no corpus file in {', '.join(map(str, inputs))}.{seen} "
            f"These endings are read, compressed or not: {' '.join(SUFFIXES)}"
        )
    return sorted(_with_distinct_sources(list(found.values())), key=lambda file: file.source), passed_over


def check_apart(inputs: Sequence[files.PathLike], found: Sequence[InputFile], output: files.PathLike) -> None:
    """A run in an input folder is passed over, so a rerun would lose any corpus file that lay in it."""
    run = files.absolute(output) + "/"
    if any(run.startswith(files.absolute(given) + "/") for given in inputs) and any(
        file.url.startswith(run) for file in found
    ):
        raise EmbodiedError(
            f"{output} holds corpus files. Give the run a folder of its own, such as {run}run"
        )


def _expand(given: str) -> Iterator[tuple[InputFile, bool]]:
    """Each file, and whether the user named that very file. A name that exists is never a pattern."""
    fs, path = files.locate(given)
    prefix = "" if files.is_local(given) else given.partition("://")[0] + "://"
    named = fs.isfile(path)
    if named:
        root, entries = str(PurePosixPath(path).parent), {path: fs.info(path)}
    elif fs.isdir(path):
        root, entries = path, _files_under(fs, path)
    else:
        root, entries = re.split(r"[*?[]", path)[0].rpartition("/")[0], {}
        for match, info in fs.glob(path, detail=True).items():
            entries |= _files_under(fs, match) if info["type"] == "directory" else {match: info}
        if not entries:
            raise EmbodiedError(f"Nothing is at {given}. Check the path.")
    runs = tuple(
        name.removesuffix(MARKER)
        for name in entries
        if name.endswith("/" + MARKER) and _is_run(prefix + name)
    )
    for name, listed in entries.items():
        # A file's name need not be valid Unicode, and a table's text must.
        source = name.removeprefix(root).lstrip("/").encode(errors="backslashreplace").decode()
        if named or not (_STRAY.search(source) or name.startswith(runs)):
            info = fs.info(name) if listed.get("islink") and fs.isfile(name) else listed
            url = name if "://" in name else prefix + name
            file = InputFile(url, source, info["size"] or 0, files.file_version(info))
            members = _members(file)
            yield from ((member, False) for member in members) if members else [(file, named)]


def _files_under(fs: Any, folder: str) -> dict[str, Any]:
    """A link to a folder is not followed, as it may lead in a circle."""
    if isinstance(fs, LocalFileSystem):  # it would pass over a folder that it may not list, in silence
        return fs.find(folder, detail=True, on_error="raise")
    return fs.find(folder, detail=True)


def _is_run(marker: str) -> bool:
    return b"embodied_run_format" in files.read_bytes(marker)[:100]


def _members(file: InputFile) -> list[InputFile]:
    if not file.name.lower().endswith(".zip"):
        return []
    try:
        entries = open_archive(file.url, file.version).infolist()
    except zipfile.BadZipFile:
        return []  # reading it then reports the loss
    return [
        InputFile(
            file.url, f"{file.source}/{entry.filename}", entry.compress_size, file.version, entry.filename
        )
        for entry in entries
        if not entry.is_dir() and not _STRAY.search(entry.filename)
    ]


def _with_distinct_sources(found: list[InputFile]) -> list[InputFile]:
    """A source is the path below the input, so a corpus that moves keeps its ids. Namesakes use whole paths."""
    uses = Counter(file.source for file in found)
    return [
        file
        if uses[file.source] == 1
        else replace(file, source="/".join(filter(None, (file.url, file.member))))
        for file in found
    ]
