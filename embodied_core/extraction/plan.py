"""Files to units of work: a large file alone, small ones together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from embodied_core.corpus.streams import InputFile
from embodied_core.store import files
from embodied_core.store.run import Run

GROUP_BYTES = 4_000_000
GROUP_FILES = 1000


@dataclass(frozen=True)
class Unit:
    key: str  # stands for the files' names and versions, and for the settings that they are read with
    files: tuple[InputFile, ...]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


def plan_units(run: Run, found: Sequence[InputFile], reading: str) -> list[Unit]:
    """Earlier groups stand while their files do, so that adding a file never regroups the others."""
    path = run.path("_work", "plan.json")
    waiting = {_identity(file): file for file in found}
    groups = []
    for members in files.read_json(path) or []:
        if all(member in waiting for member in members):
            groups.append([waiting.pop(member) for member in members])
    groups += _grouped(list(waiting.values()))
    identities = [[_identity(file) for file in group] for group in groups]
    files.write_json(path, identities)
    return [
        Unit(files.fingerprint(reading, members), tuple(group))
        for members, group in zip(identities, groups, strict=True)
    ]


def _identity(file: InputFile) -> str:
    return f"{file.source} {file.version}"


def _grouped(found: list[InputFile]) -> Iterator[list[InputFile]]:
    for _, same_format in groupby(sorted(found, key=lambda file: file.suffix), lambda file: file.suffix):
        group: list[InputFile] = []
        size = 0
        for file in same_format:
            if group and (size + file.size > GROUP_BYTES or len(group) == GROUP_FILES):
                yield group
                group, size = [], 0
            group.append(file)
            size += file.size
        yield group
