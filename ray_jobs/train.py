"""The train stage: gold and weak labels to a model folder."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import chain
from pathlib import PurePath
from statistics import mean
from typing import Any

from embodied_core.errors import EmbodiedError, require_extra
from embodied_core.evaluation.labelled import read_labelled
from embodied_core.labeling.weak import weak_examples
from embodied_core.mentions.mention import Example
from embodied_core.model import folder as names
from embodied_core.model.build import Blueprint, Scored, build_model
from embodied_core.model.data import TrainingData, apart
from embodied_core.model.settings import BUNDLED, TrainSettings, candidates
from embodied_core.store import files
from embodied_core.store.lock import locked
from ray_jobs.progress import console
from ray_jobs.session import check_output, check_visible
from ray_jobs.shards import call_on_worker
from ray_jobs.trial import run_trial, trial_key

Paths = files.PathLike | Sequence[files.PathLike]
_TRIALS = "_trials"


def train(
    output: files.PathLike,
    *,
    gold: Paths = (),
    weak: Paths = (),
    dev: Paths = (),
    test: Paths = (),
    emotions: Paths = (),
    positives: str = "both",
    preset: str = "default",
    seeds: int | None = None,
    workers: int | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Writes a model folder and gives its metrics. `settings` are the fields of `TrainSettings`.

    `weak` takes labelled files and runs. Rows in `emotions` teach the emotion head alone.
    """
    require_extra("train")
    output = files.absolute(output)
    _check_folder(output)
    read = {"gold": _read(gold), "emotions": _read(emotions), "dev": _read(dev), "test": _read(test)}
    rows = {split: [row for examples in read[split].values() for row in examples] for split in read}
    read["weak"] = _read(weak, positives=positives, exclude=[*rows["gold"], *rows["dev"], *rows["test"]])
    data = TrainingData(
        gold=[*rows["gold"], *(replace(row, label=None) for row in rows["emotions"] if row.emotion)],
        weak=list(chain(*read["weak"].values())),
        dev=rows["dev"],
        test=rows["test"],
    )
    if settings.get("encoder", BUNDLED) != BUNDLED and files.exists(settings["encoder"]):
        settings["encoder"] = files.absolute(settings["encoder"])
        if settings["encoder"] == output:
            raise EmbodiedError(
                "The output would replace the model that training starts from. Name a new folder."
            )
        check_visible(settings["encoder"])
    grid = candidates(preset, gold=bool(data.gold), weak=bool(data.weak), seeds=seeds, **settings)
    if left_out := len(data.weak) - len(apart(data.weak, [*data.dev, *data.test])):
        console.print(f"Leaving out {left_out:,} weak rows that repeat a dev or test sentence")
    data = data.checked(grid[0][0].validation_rows)
    trained_from = files.fingerprint([trial_key(data, trial) for trials in grid for trial in trials])
    if (files.read_json(f"{output}/{names.INFO}") or {}).get("trained_from") != trained_from:
        scored = {
            name: Scored(split, examples)
            for split in ("dev", "test")
            for name, examples in read[split].items()
        }
        with locked(output):
            trial, chosen, search = _search(data, grid, f"{output}/{_TRIALS}", workers)
            blueprint = Blueprint(
                trial=trial,
                data=data,
                settings=chosen,
                trained_from=trained_from,
                scored=scored if dev else {"held-out rows": Scored("dev", data.dev), **scored},
                sources={split: list(read[split]) for split in read}
                | {"gold": [*read["gold"], *read["emotions"]]},
                search=search,
            )
            console.print("Exporting and calibrating")
            call_on_worker(partial(build_model, blueprint, output))
            files.remove(f"{output}/{_TRIALS}")
        files.remove(f"{output}/_lock")
    return files.read_json(f"{output}/{names.METRICS}")


def _check_folder(output: str) -> None:
    fs, path = files.locate(output)
    if fs.isfile(path):
        raise EmbodiedError(f"{output} is a file. Name a folder for the model.")
    present = {name for name in files.list_names(output) if not name.startswith(".")}
    if names.INFO in present:
        names.ModelInfo.read(output)
    elif present - {"_lock"} and _TRIALS not in present:
        raise EmbodiedError(
            f"{output} holds other files, such as {min(present)}. Name a new folder for the model."
        )
    check_output(output)


def _read(paths: Paths, **weak_options: Any) -> dict[str, list[Example]]:
    """By the name that the model card shows, which leaves out the user's folders where it can."""
    read: dict[str, list[Example]] = {}
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        fs, located = files.locate(path)
        name = PurePath(located).name
        is_run = weak_options and fs.isdir(located)
        read[located if name in read else name] = (
            weak_examples(path, **weak_options) if is_run else read_labelled(path)
        )
    return read


def _search(
    data: TrainingData, grid: list[list[TrainSettings]], folder: str, workers: int | None
) -> tuple[str, TrainSettings, list[dict[str, Any]]]:
    """The settings with the best dev macro F1 over seeds win, and their best seed becomes the model."""
    searched = [
        name for name, value in asdict(grid[0][0]).items() if any(getattr(t[0], name) != value for t in grid)
    ]
    results, leaders = list[dict[str, Any]](), []
    for number, seeded in enumerate(grid):
        titles = [
            f"Train {number * len(seeded) + n + 1}/{len(grid) * len(seeded)}" for n in range(len(seeded))
        ]
        trials = [
            run_trial(data, one, folder, workers=workers, title=title)
            for one, title in zip(seeded, titles, strict=True)
        ]
        outcomes = [files.read_json(f"{trial}/{names.OUTCOME}") for trial in trials]
        results.append(
            {
                "settings": {name: getattr(seeded[0], name) for name in searched},
                "seeds": len(seeded),
                "dev": _mean([outcome["dev"] for outcome in outcomes]),
                "test": _mean([outcome["test"] for outcome in outcomes]) if data.test else None,
            }
        )
        best = max(range(len(seeded)), key=lambda index: outcomes[index]["dev"]["macro_f1"])
        leaders.append((results[-1]["dev"]["macro_f1"], trials[best], seeded[best]))
        _, leader, chosen = max(leaders, key=lambda entry: entry[0])
        # The weights of the paper's whole grid would fill 80 GB.
        for beaten in {*trials, *(entry[1] for entry in leaders)} - {leader}:
            files.remove(f"{beaten}/{names.WEIGHTS}")
    if not files.exists(f"{leader}/{names.WEIGHTS}"):  # it lost in a wider search that was interrupted
        files.remove(leader)
        run_trial(data, chosen, folder, workers=workers)
    return leader, chosen, results


def _mean(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: mean(row[name] for row in scores) for name in scores[0]}
