"""annotate export: a sample, and a spreadsheet of it for each annotator."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from embodied_core.errors import EmbodiedError
from embodied_core.labeling.annotation.drawing import draw_at_random, draw_by_uncertainty
from embodied_core.labeling.annotation.outputs import require_folder
from embodied_core.labeling.annotation.samples import FOLDER, RANDOM, UNCERTAINTY, Sample, keyed, load_samples
from embodied_core.labeling.annotation.sheets import row_ids
from embodied_core.labeling.annotation.workbooks import annotator_workbook
from embodied_core.store import files
from embodied_core.store.lock import locked
from embodied_core.store.run import Run

MAX_SENTENCES, MAX_ANNOTATORS = 20_000, 50

_DRAW = {RANDOM: draw_at_random, UNCERTAINTY: draw_by_uncertainty}
_NAME = re.compile(r"\w[\w .-]{0,59}")


@dataclass(frozen=True, kw_only=True)
class Exported:
    sample: str
    drawn_by: str
    is_new: bool
    sentences_wanted: int
    sentences: int
    mentions: int
    written: list[str]
    kept: list[str]  # sheets of this sample that were there already


def export_sheets(
    run: files.PathLike,
    output: files.PathLike,
    *,
    sentences: int = 200,
    by: str = RANDOM,
    annotators: int | str | Sequence[str] = 2,
    seed: int = 0,
) -> Exported:
    """Writes `output/ANNOTATOR.xlsx`. `annotators` is a count, or names.

    The same settings give the same sample again, and only the sheets that are missing. Another `seed`
    draws sentences that are new.
    """
    if by not in _DRAW:
        raise EmbodiedError(f"--by is {by!r}. Use {' or '.join(_DRAW)}.")
    if not 0 < sentences <= MAX_SENTENCES:
        raise EmbodiedError(f"--sentences is {sentences:,}. Give a number from 1 to {MAX_SENTENCES:,}.")
    run, folder = Run.open(run), require_folder(output)
    paths = {f"{folder}/{name}.xlsx": name for name in _names(annotators)}
    settings = {"sentences": sentences, "seed": seed, "mentions": run.require("extract").mentions}
    if by == UNCERTAINTY:
        settings["model_id"] = run.require("predict").settings["model_id"]
    with locked(run.path(FOLDER)):
        earlier = load_samples(run)
        same = next((old for old in earlier if (old.drawn_by, old.settings) == (by, settings)), None)
        name = f"{max((int(old.name.partition('-')[0]) for old in earlier), default=0) + 1:03}-{by}"
        sample = same or Sample(
            name=name,
            drawn_by=by,
            settings=settings,
            rows=keyed(name, _DRAW[by](run, sentences, seed=seed, earlier=earlier)),
        )
        if not sample.rows:
            why = "Earlier samples hold all its sentences" if earlier else "It has no kept mentions"
            raise EmbodiedError(f"There is nothing to draw from {run.url}. {why}: extract more text.")
        kept = [path for path in paths if files.exists(path)]
        for path in kept:
            _require_sheet_of(sample, path)
        sample.save(run)
        written = [path for path in paths if path not in kept]
        for path in written:
            files.write_bytes(path, annotator_workbook(sample.rows, paths[path]))
    return Exported(
        sample=sample.name,
        drawn_by=by,
        is_new=same is None,
        sentences_wanted=sentences,
        sentences=len({row.id.rpartition(":")[0] for row in sample.rows.values()}),
        mentions=len(sample.rows),
        written=written,
        kept=kept,
    )


def _names(annotators: int | str | Sequence[str]) -> list[str]:
    if str(annotators).strip().isdecimal():
        count = min(int(str(annotators)), MAX_ANNOTATORS + 1)
        annotators = [f"annotator-{number}" for number in range(1, count + 1)]
    given = annotators if isinstance(annotators, Sequence) else str(annotators)
    names = [name.strip() for name in (given.split(",") if isinstance(given, str) else given)]
    are_distinct = len({name.lower() for name in names}) == len(names)
    if not (0 < len(names) <= MAX_ANNOTATORS and are_distinct and all(map(_NAME.fullmatch, names))):
        raise EmbodiedError(
            f"--annotators takes a count from 1 to {MAX_ANNOTATORS}, or different names that can be file "
            "names, as in ana,ben."
        )
    return names


def _require_sheet_of(sample: Sample, path: str) -> None:
    with suppress(EmbodiedError):
        if row_ids(path) & sample.rows.keys():
            return
    raise EmbodiedError(f"{path} exists, and is no sheet of this sample. Name a new folder with -o.")
