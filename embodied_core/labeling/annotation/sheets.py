"""Reading sheets back. A row is known by its id alone, so it may be moved and its text may be mangled."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any
from unicodedata import normalize

from embodied_core.corpus.readers import DELIMITED, WORKBOOKS, read_table
from embodied_core.corpus.record import Record
from embodied_core.errors import EmbodiedError
from embodied_core.labeling.annotation.samples import Vote
from embodied_core.mentions.mention import EMBODIED, EMOTIONS, NEUTRAL, Example
from embodied_core.store import files

ADJUDICATOR = ""  # no annotator has this name

# For each annotator, the vote on each row of their sheets, or None where the row is blank.
Returned = dict[str, dict[str, Vote | None]]

_LABELS = {
    **dict.fromkeys(
        ("embodied", "embodied emotion", "ee", "e", "yes", "y", "true", "1", *EMOTIONS), EMBODIED
    ),
    **dict.fromkeys(("neutral", "n", "no", "false", "0"), NEUTRAL),
}
_NO_EMOTION = ("", "-", "none", "na", "n/a", "null", "neutral")
_SHOWN_FAULTS = 8


def sheets_in(folder: files.PathLike) -> list[str]:
    """Without the lock files that a spreadsheet program keeps beside an open sheet."""
    names = (name for name in sorted(files.list_names(folder)) if not name.startswith((".", "~$")))
    return [
        f"{files.absolute(folder)}/{name}" for name in names if name.lower().endswith(WORKBOOKS + DELIMITED)
    ]


def row_ids(path: files.PathLike) -> set[str]:
    return {_word(record.get("id")) for _, record in read_table(path, wanted=("id",))}


def read_sheets(
    paths: Iterable[str], rows: Mapping[str, Example], *, encoding: str | None = None
) -> tuple[Returned, list[str]]:
    """Copies of one person's sheet are merged. Also gives the sheets with no label, which change nothing."""
    wordings = {_letters(row.marked("[[", "]]")) for row in rows.values()}
    returned: Returned = defaultdict(dict)
    origins: dict[tuple[str, str], str] = {}
    faults, blank = [], []
    for path in paths:
        sheet = []
        for number, annotator, record in _records(path, encoding):
            try:
                sheet.append((f"{path}, row {number}", annotator, *_vote_on_row(record, rows, wordings)))
            except ValueError as error:
                faults.append(f"{path}, row {number}: {error}")
        if not any(vote for *_, vote in sheet):
            blank.append(path)
            continue
        for place, annotator, key, vote in sheet:
            earlier = returned[annotator].get(key)
            if vote and earlier and vote != earlier:
                faults.append(
                    f"{place}: {annotator or 'the adjudicator'} chose {vote} here, and {earlier} in "
                    f"{origins[annotator, key]}; leave out the older copy or, if these are two people, "
                    "put their names in the annotator column"
                )
            elif key and not earlier:
                returned[annotator][key], origins[annotator, key] = vote, place
    if faults:
        more = [f"and {len(faults) - _SHOWN_FAULTS:,} more"] * (len(faults) > _SHOWN_FAULTS)
        raise EmbodiedError(
            "\n  ".join(["Nothing was imported. Mend these rows:", *faults[:_SHOWN_FAULTS], *more])
        )
    return dict(returned), blank


def _records(path: str, encoding: str | None) -> list[tuple[int, str, Record]]:
    """Each row with its annotator, whose name is the file's if the sheet has lost its own."""
    records = read_table(path, wanted=("id",), encoding=encoding)
    columns = {name for _, record in records for name in record}
    if "final_label" in columns:
        return [
            (
                number,
                ADJUDICATOR,
                row | {"label": row.get("final_label"), "emotion": row.get("final_emotion")},
            )
            for number, row in records
        ]
    if records and "label" not in columns:
        raise EmbodiedError(f"{path} has no label column. Give the column of answers that heading again.")
    names = [_word(record.get("annotator")) for _, record in records]
    usual = next(filter(None, names), _word(PurePosixPath(path).stem))
    return [(number, name or usual, record) for name, (number, record) in zip(names, records, strict=True)]


def _vote_on_row(record: Record, rows: Mapping[str, Example], wordings: set[str]) -> tuple[str, Vote | None]:
    """The id is empty for a remark or a total that someone typed below the rows."""
    key, wording = _word(record.get("id")), _letters(record.get("sentence"))
    if key not in rows:
        if "[[" not in wording and _word(record.get("label")) not in _LABELS:
            return "", None
        raise ValueError(
            f"the id {key!r} is in no sample of this run; restore it, or name the run that the sheet came from"
        )
    if wording in wordings and wording != _letters(rows[key].marked("[[", "]]")):
        raise ValueError(
            "its sentence belongs to another id, as when only some columns are sorted; undo that"
        )
    return key, _vote(_word(record.get("label")), _word(record.get("emotion")))


def _vote(label: str, emotion: str) -> Vote | None:
    if label and label not in _LABELS:
        raise ValueError(f"the label {label!r} is unknown; choose embodied or neutral, or leave it empty")
    if emotion not in (*EMOTIONS, *_NO_EMOTION):
        raise ValueError(
            f"the emotion {emotion!r} is unknown; choose {', '.join(EMOTIONS)}, or leave it empty"
        )
    named = next((name for name in (emotion, label) if name in EMOTIONS), None)
    if _LABELS.get(label) == NEUTRAL:
        return Vote(NEUTRAL)
    return Vote(EMBODIED, named) if label or named else None


def _word(value: Any) -> str:
    return "" if value is None else " ".join(normalize("NFKC", str(value)).lower().split()).rstrip(".")


def _letters(text: Any) -> str:
    """What every encoding keeps of a sentence, with the marks around its word."""
    return re.sub(r"[^a-z\[\]]", "", str(text).lower())
