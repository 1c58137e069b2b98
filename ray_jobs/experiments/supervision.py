"""The supervision study: Tables 5 to 7."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from embodied_core.evaluation.labelled import read_labelled, sentence_key
from embodied_core.labeling.weak import llm_examples, pattern_examples
from embodied_core.mentions.mention import Example
from embodied_core.model.settings import PAPER, candidates
from embodied_core.store import files
from embodied_core.store.run import Run
from embodied_core.studies.splits import read_gold_splits
from embodied_core.studies.supervision import PAPER_LLM_POSITIVES, conditions, eec_trial, supervision_table
from embodied_core.studies.tables import Table
from ray_jobs.experiments.runner import Planned, portable, run_trials


def supervision(
    output: files.PathLike,
    *,
    gold: files.PathLike,
    dev: files.PathLike,
    test: files.PathLike,
    patterns: files.PathLike,
    llm: files.PathLike,
    llm_positives: int = PAPER_LLM_POSITIVES,
    seeds: int = 3,
    encoder: str = PAPER.encoder,
    **settings: Any,
) -> list[Table]:
    """`patterns` and `llm` are each a run or a labelled file. What `settings` fix is not searched."""
    labelled = read_gold_splits(gold, dev, test)
    banned = {sentence_key(row.sentence) for row in (*labelled.gold, *labelled.dev, *labelled.test)}
    weak = _read(patterns, pattern_examples, banned), _read(llm, llm_examples, banned)
    trials = []
    for condition, data in conditions(labelled, *weak, llm_positives=llm_positives).items():
        grid = candidates(
            "paper",
            gold=bool(data.gold),
            weak=bool(data.weak),
            seeds=seeds,
            encoder=portable(encoder),
            **settings,
        )
        for one in (one for seeded in grid for one in seeded):
            choice = f"{one.epochs}, {one.learning_rate:g}" + f", {one.weak_weight:g}" * bool(
                data.gold and data.weak
            )
            about = {"condition": condition, "choice": choice, "seed": one.seed}
            trials.append(Planned(about, data, one, one.encoder))
    return [supervision_table(run_trials(output, "supervision", eec_trial, trials))]


def _read(
    path: files.PathLike, from_run: Callable[..., list[Example]], banned: set[str]
) -> Sequence[Example]:
    """`mix` takes rows with one id for one mention, and two files may both number their rows from 1."""
    fs, located = files.locate(path)
    rows = from_run(Run.open(path), banned=banned) if fs.isdir(located) else read_labelled(path)
    return [replace(row, id=files.fingerprint(row.marked())) if row.id.isdigit() else row for row in rows]
