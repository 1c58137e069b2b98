"""What a run remembers of each sample: how it was drawn, its rows, and every label given to them."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from embodied_core.mentions.mention import Example
from embodied_core.store import files
from embodied_core.store.run import Run

FOLDER = "annotation"
RANDOM, UNCERTAINTY = "random", "uncertainty"
SPLITS = ("train", "dev", "test")
DEFAULT_SHARES = (40.0, 20.0, 40.0)  # near CHEER's

_FILE = re.compile(rf"\d{{3,}}-(?:{RANDOM}|{UNCERTAINTY})\.json")


class Vote(NamedTuple):
    label: str
    emotion: str | None = None

    def __str__(self) -> str:
        return f"{self.label} ({self.emotion})" if self.emotion else self.label


@dataclass(kw_only=True)
class Sample:
    """Rows and votes are keyed by the id that a sheet shows. `rows` is in the sheets' random order."""

    name: str
    drawn_by: str
    settings: dict[str, Any]
    rows: dict[str, Example]
    votes: dict[str, dict[str, Vote]] = field(default_factory=dict)  # by annotator
    decisions: dict[str, Vote] = field(default_factory=dict)
    shares: tuple[float, ...] = DEFAULT_SHARES
    accepts_open: bool = False

    def votes_on(self, row_id: str) -> dict[str, Vote]:
        return {name: votes[row_id] for name, votes in sorted(self.votes.items()) if row_id in votes}

    def save(self, run: Run) -> None:
        files.write_json(run.path(FOLDER, f"{self.name}.json"), asdict(self))


def load_samples(run: Run) -> list[Sample]:
    """Oldest first."""
    names = sorted(filter(_FILE.fullmatch, files.list_names(run.path(FOLDER))))
    return [_sample(**files.read_json(run.path(FOLDER, name))) for name in names]


def keyed(name: str, rows: Iterable[Example]) -> dict[str, Example]:
    """An id starts with a letter, so that no spreadsheet turns it into a number or a date."""
    return {f"m{files.fingerprint(name, row.id, row.sentence)[:12]}": row for row in rows}


def _sample(*, rows: dict, votes: dict, decisions: dict, shares: list[float], **rest: Any) -> Sample:
    return Sample(
        rows={key: Example(**row | {"context": tuple(row["context"])}) for key, row in rows.items()},
        votes={name: _votes(given) for name, given in votes.items()},
        decisions=_votes(decisions),
        shares=tuple(shares),
        **rest,
    )


def _votes(stored: dict[str, list[str]]) -> dict[str, Vote]:
    return {row_id: Vote(*vote) for row_id, vote in stored.items()}
