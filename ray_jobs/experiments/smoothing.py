"""The smoothing study: the second paper's Tables 1 and 2, and the same question for the EEC."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from embodied_core.errors import EmbodiedError
from embodied_core.model.data import TrainingData
from embodied_core.model.settings import PAPER, TrainSettings
from embodied_core.store.files import PathLike
from embodied_core.studies.emolex import MAPPING, mark_explicit, read_emolex, read_mapping
from embodied_core.studies.emotion_sets import EmotionSet, read_emotion_set
from embodied_core.studies.published import SMOOTHING_SIZES
from embodied_core.studies.smoothing import (
    FewShotSettings,
    choice_table,
    eec_table,
    few_shot_trial,
    smoothing_tables,
)
from embodied_core.studies.splits import read_gold_splits
from embodied_core.studies.supervision import eec_trial
from embodied_core.studies.tables import Table, best, where
from ray_jobs.experiments.runner import Planned, portable, run_trials

VALUES = (0.05, 0.1, 0.2, 0.3)


def smoothing(
    output: PathLike,
    *,
    data: Sequence[PathLike] = (),
    eec: tuple[PathLike, PathLike, PathLike] | None = None,
    emolex: PathLike | None = None,
    mapping: PathLike | None = None,
    sizes: Sequence[int] = SMOOTHING_SIZES,
    values: Sequence[float] = VALUES,
    choose_at: int = 25,
    seeds: int = 5,
    test_rows: int | None = None,
    min_steps: int = FewShotSettings.min_steps,
    encoding: str | None = None,
    encoder: str = PAPER.encoder,
    **settings: Any,
) -> list[Table]:
    """Each set takes the one of `values` with the best dev F1 at the size nearest to `choose_at`.

    `eec` is the EEC's gold, dev and test files. `settings` are fields of `Schedule`, or `max_length`.
    """
    if not data and not eec:
        raise EmbodiedError("There is nothing to study. Give a data set, --eec GOLD DEV TEST, or both.")
    if not values or min(values) <= 0 or not sizes or min(*sizes, seeds) < 1:
        raise EmbodiedError("Smoothing values, sizes and seeds must be above 0. No smoothing is always run.")
    if mapping and not emolex:
        raise EmbodiedError(
            "--mapping leads to EmoLex's emotions, and there is no lexicon. Add --emolex FILE."
        )
    sets = [read_emotion_set(path, encoding=encoding).single_label().with_at_most(test_rows) for path in data]
    if len({texts.name for texts in sets}) < len(sets):
        raise EmbodiedError("Two of the data sets have one name. Give each once, or rename a file.")
    if emolex:
        words, emotions = read_emolex(emolex), MAPPING | (read_mapping(mapping) if mapping else {})
        sets = [mark_explicit(texts, words, emotions) for texts in sets]
    gold = read_gold_splits(*eec) if eec else None
    settings["encoder"], values = portable(encoder), sorted(set(values))
    tables = []
    if sets:
        base = FewShotSettings(min_steps=min_steps, **settings)
        tables += _few_shot(output, sets, base, sorted(set(sizes)), values, choose_at, seeds)
    if gold:
        tables.append(_eec(output, gold, replace(PAPER, **settings), values, seeds))
    return tables


def _few_shot(
    output: PathLike,
    sets: Sequence[EmotionSet],
    base: FewShotSettings,
    sizes: Sequence[int],
    values: Sequence[float],
    choose_at: int,
    seeds: int,
) -> list[Table]:
    choose_at = min(sizes, key=lambda size: abs(size - choose_at))

    def plan(texts: EmotionSet, sizes: Sequence[int], values: Sequence[float]) -> list[Planned]:
        trials = []
        for size, value, seed in product(sizes, values, range(seeds)):
            varied: dict[str, Any] = {"per_class": size, "label_smoothing": value, "seed": base.seed + seed}
            settings = replace(base, score_dev=size == choose_at, **varied)
            trials.append(Planned({"data": texts.name, **varied}, texts, settings, base.encoder))
        return trials

    trials = [trial for texts in sets for trial in plan(texts, [choose_at], values)]
    dev = where(run_trials(output, "smoothing", few_shot_trial, trials), split="dev", group="all")
    trials = [
        trial
        for texts in sets
        for trial in plan(texts, sizes, [0.0, best(where(dev, data=texts.name), "label_smoothing", "f1")])
    ]
    test = where(run_trials(output, "smoothing", few_shot_trial, trials), split="test")
    return [choice_table(sets, dev), *smoothing_tables(test)]


def _eec(
    output: PathLike, data: TrainingData, base: TrainSettings, values: Sequence[float], seeds: int
) -> Table:
    varied: list[dict[str, Any]] = [
        {"label_smoothing": value, "seed": base.seed + seed}
        for value in (0.0, *values)
        for seed in range(seeds)
    ]
    trials = [Planned(about, data, replace(base, **about), base.encoder) for about in varied]
    records = run_trials(output, "smoothing_eec", eec_trial, trials)
    dev = [record for record in where(records, split="dev") if record["label_smoothing"]]
    arms = (0.0, best(dev, "label_smoothing", "macro_f1"))
    return eec_table(*(where(records, split="test", label_smoothing=value) for value in arms))
