"""annotate import: filled sheets to agreement, a sheet to adjudicate, and the gold labels."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

from embodied_core.errors import EmbodiedError
from embodied_core.evaluation.labelled import labelled_lines, sentence_key
from embodied_core.labeling.annotation.agreement import Agreement, Verdicts, agreements, is_waiting, verdicts
from embodied_core.labeling.annotation.cheer import cheer_json
from embodied_core.labeling.annotation.outputs import replace_own, require_folder
from embodied_core.labeling.annotation.samples import FOLDER, RANDOM, SPLITS, Sample, Vote, load_samples
from embodied_core.labeling.annotation.sheets import ADJUDICATOR, Returned, read_sheets, row_ids, sheets_in
from embodied_core.labeling.annotation.splits import assign_splits, parse_shares
from embodied_core.labeling.annotation.workbooks import adjudication_workbook
from embodied_core.labeling.gold import write_gold
from embodied_core.mentions.mention import Example
from embodied_core.store import files
from embodied_core.store.lock import locked
from embodied_core.store.run import Run

_ADJUDICATION = "disagreements"


@dataclass(frozen=True, kw_only=True)
class SampleStatus:
    """`is_waiting` marks a random sample whose open rows keep it from testing a model or correcting a rate."""

    name: str
    drawn_by: str
    mentions: int
    labelled_by: dict[str, int]
    agreement: list[Agreement]
    settled: int
    adjudicated: int
    disputed: int
    skipped: int
    disputed_emotions: int
    is_waiting: bool


@dataclass(frozen=True, kw_only=True)
class Imported:
    samples: list[SampleStatus]
    splits: dict[str, dict[str, int]]  # the labels in each gold file
    folder: str
    to_adjudicate: list[str]  # sheets that list a row that is still open
    blank: Sequence[str] = ()  # sheets with no label yet


def import_sheets(
    run: files.PathLike,
    sheets: files.PathLike | Sequence[files.PathLike],
    output: files.PathLike | None = None,
    *,
    split: str | Sequence[float] | None = None,
    accept_open: bool = False,
    encoding: str | None = None,
) -> Imported:
    """Adds the labels in these files and folders to the run, and writes the gold of all its samples.

    `output` is RUN/gold by default. Its sheets of disagreements are read too. `split` and `accept_open` are
    remembered for the samples that the sheets belong to.
    """
    run = Run.open(run)
    folder = require_folder(output or run.path("gold"))
    shares = None if split is None else parse_shares(split)
    with locked(run.path(FOLDER)):
        if not (samples := load_samples(run)):
            raise EmbodiedError(
                f"No sample was drawn from {run.url}. Name the run that the sheets came from, or start with: "
                f"embodied annotate export {run.url} -o sheets"
            )
        rows = {key: row for sample in samples for key, row in sample.rows.items()}
        own = [url for url in sheets_in(folder) if url.startswith(f"{folder}/{_ADJUDICATION}")]
        returned, blank = read_sheets(dict.fromkeys([*_find(sheets), *own]), rows, encoding=encoding)
        if not returned:
            raise EmbodiedError("No row of the sheets has a label yet. Fill in the label column, and save.")
        decisions = returned.pop(ADJUDICATOR, {})
        voted = [sample for sample in samples if _add_votes(sample, returned)]
        decided = [sample for sample in samples if _add_decisions(sample, decisions)]
        _configure(voted or decided, shares, accept_open)
        return replace(_publish(run, samples, folder, own), blank=[url for url in blank if url not in own])


def _find(sheets: files.PathLike | Sequence[files.PathLike]) -> list[str]:
    found = []
    for path in [sheets] if isinstance(sheets, str | os.PathLike) else sheets:
        fs, located = files.locate(path)
        if not (urls := sheets_in(path) if fs.isdir(located) else [files.absolute(path)]):
            raise EmbodiedError(f"{path} holds no Excel or CSV file. Name the folder of the filled sheets.")
        found += urls
    return found


def _add_votes(sample: Sample, returned: Returned) -> bool:
    """A row that comes back replaces the annotator's earlier vote on it, also with a blank."""
    names = [name for name, given in returned.items() if given.keys() & sample.rows.keys()]
    for name in names:
        votes = {**sample.votes.get(name, {}), **returned[name]}
        sample.votes[name] = {key: vote for key, vote in votes.items() if vote and key in sample.rows}
    return bool(names)


def _add_decisions(sample: Sample, decisions: dict[str, Vote | None]) -> bool:
    own = {key: vote for key, vote in decisions.items() if vote and key in sample.rows}
    sample.decisions |= own
    return bool(own)


def _configure(samples: Sequence[Sample], shares: tuple[float, ...] | None, accept_open: bool) -> None:
    if shares and any(shares[1:]) and all(sample.drawn_by != RANDOM for sample in samples):
        raise EmbodiedError(
            "These sheets were drawn by uncertainty, so they are harder than the corpus and can only train. "
            "Leave out --split, and draw dev and test rows with: embodied annotate export --by random"
        )
    for sample in samples:
        sample.shares = shares or sample.shares
        sample.accepts_open |= accept_open


def _publish(run: Run, samples: Sequence[Sample], folder: str, adjudications: Sequence[str]) -> Imported:
    assigned = assign_splits(samples)
    begun = [(sample, verdicts(sample)) for sample in samples if sample.votes or sample.decisions]
    gold: dict[tuple[str, str], Example] = {}
    for sample, found in sorted(begun, key=lambda item: item[0].drawn_by == RANDOM):  # as in sql/setup.sql
        for row in found.settled.values():
            if not (is_waiting(sample, found) and assigned[sentence_key(row.sentence)] == "test"):
                gold[row.id, row.sentence] = row
    splits: dict[str, list[Example]] = {name: [] for name in SPLITS}
    for row in gold.values():
        splits[assigned[sentence_key(row.sentence)]].append(row)
    contents: dict[str, bytes | None] = {}
    for name, rows in splits.items():
        contents[f"{folder}/{name}.jsonl"] = labelled_lines(rows) if rows else None
        contents[f"{folder}/cheer/{name}.json"] = cheer_json(rows) if rows else None
    replace_own(run, contents)
    for sample, found in begun:
        sample.save(run)
        _store(run, sample, {} if is_waiting(sample, found) else found.settled, assigned)
    return Imported(
        samples=[_status(sample, found) for sample, found in begun],
        splits={name: dict(Counter(str(row.label) for row in rows)) for name, rows in splits.items() if rows},
        folder=folder,
        to_adjudicate=_list_open_rows(begun, folder, adjudications),
    )


def _store(run: Run, sample: Sample, settled: dict[str, Example], assigned: dict[str, str]) -> None:
    """Rows without a label are stored too, which keeps their sentences out of the weak labels."""
    rows = [
        {
            "mention_id": row.id,
            "label": row.label,
            "emotion": row.emotion,
            "sample": sample.name,
            "drawn_by": sample.drawn_by,
            "split": assigned[sentence_key(row.sentence)],
            "sentence": row.sentence,
        }
        for row in (sample.rows | settled).values()
    ]
    write_gold(run, sample.name, rows)


def _list_open_rows(
    begun: Sequence[tuple[Sample, Verdicts]], folder: str, sheets: Sequence[str]
) -> list[str]:
    """People type into these sheets, so none is ever replaced: rows that are new get a new one."""
    listed = {url: row_ids(url) for url in sheets}
    open_rows = {
        key: sample
        for sample, found in begun
        for key in (*found.disputed, *found.skipped, *found.disputed_emotions)
    }
    known = set().union(*listed.values())
    if new := [key for key in open_rows if key not in known]:
        names = (f"{folder}/{_ADJUDICATION}{f'-{number}' * (number > 1)}.xlsx" for number in count(1))
        url = next(name for name in names if not files.exists(name))
        rows = [(key, open_rows[key].rows[key], _given(open_rows[key], key)) for key in new]
        files.write_bytes(url, adjudication_workbook(rows))
        listed[url] = set(new)
    return [url for url, keys in listed.items() if keys & open_rows.keys()]


def _given(sample: Sample, key: str) -> str:
    return "; ".join(f"{name}: {vote}" for name, vote in sample.votes_on(key).items()) or "skipped"


def _status(sample: Sample, found: Verdicts) -> SampleStatus:
    return SampleStatus(
        name=sample.name,
        drawn_by=sample.drawn_by,
        mentions=len(sample.rows),
        labelled_by={name: len(votes) for name, votes in sorted(sample.votes.items())},
        agreement=agreements(sample),
        settled=len(found.settled),
        adjudicated=len(sample.decisions),
        disputed=len(found.disputed),
        skipped=len(found.skipped),
        disputed_emotions=len(found.disputed_emotions),
        is_waiting=is_waiting(sample, found),
    )
