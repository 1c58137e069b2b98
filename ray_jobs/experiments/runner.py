"""Runs a study's trials as Ray tasks. Each is stored at once as its own shard, so a rerun resumes."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any, Protocol

import pyarrow as pa

from embodied_core.errors import EmbodiedError
from embodied_core.model.folder import resolve
from embodied_core.store import files
from embodied_core.store.run import shard_name
from embodied_core.store.shards import read_shard, write_shard
from embodied_core.studies.tables import Record
from ray_jobs.progress import console, progress
from ray_jobs.session import check_output, check_visible, cluster_count
from ray_jobs.shards import map_items

TRIALS_VERSION = 1  # Raise it when a change alters a trial's result, so that stored ones are not reused.

Work = Callable[[Any, Any], list[Record]]  # from a trial's data and settings to its scores


class Data(Protocol):
    @property
    def digest(self) -> str: ...


@dataclass(frozen=True)
class Planned:
    """One trial. `about` tells it from the study's others, and becomes columns of its shard."""

    about: Record
    data: Data
    settings: Any  # a dataclass
    model: str = ""  # the weights that it starts from

    @cached_property
    def shard(self) -> str:
        fs, path = files.locate(resolve(self.model))
        weights = fs.find(path, maxdepth=1, detail=True) if self.model else {}
        versions = sorted(map(files.file_version, weights.values()))
        return shard_name(
            files.fingerprint(TRIALS_VERSION, self.about, self.data.digest, asdict(self.settings), versions)
        )


def still_to_run(output: files.PathLike, study: str, trials: Sequence[Planned]) -> dict[str, Planned]:
    """By the URL that each will be stored at."""
    fs, path = files.locate(output)
    if fs.isfile(path):
        raise EmbodiedError(f"{output} is a file. Name a folder for the trials.")
    folder = f"{files.absolute(output)}/{study}"
    stored = files.list_names(folder)
    return {f"{folder}/{trial.shard}": trial for trial in trials if trial.shard not in stored}


def run_trials(
    output: files.PathLike, study: str, work: Work, trials: Sequence[Planned], *, on_ray: bool = True
) -> list[Record]:
    """The records of these trials alone, in order, whatever else `output/study` holds.

    Work that calls on Ray itself runs here, one trial at a time, with `on_ray=False`.
    """
    if not trials:
        return []
    names, todo = dict.fromkeys(trial.shard for trial in trials), still_to_run(output, study, trials)
    check_output(output)
    console.print(f"{study}: {len(todo):,} of {len(names):,} trials to run")
    # Many trials share their rows, so the rows travel once, with the function.
    run = partial(_run_trial, work, {trial.data.digest: trial.data for trial in todo.values()})
    items = [(url, trial.about, trial.data.digest, trial.settings) for url, trial in todo.items()]
    if items and on_ray:
        map_items(run, items, title="Trials", gpus=min(cluster_count("GPU"), 1))
    elif items:
        with progress("Trials", len(items)) as update:
            for done, item in enumerate(items, 1):
                run(item)
                update(done)
    folder = f"{files.absolute(output)}/{study}"
    return [record for name in names for record in read_shard(f"{folder}/{name}").to_pylist()]


def _run_trial(work: Work, data: Mapping[str, Data], item: tuple[str, Record, str, Any]) -> None:
    url, about, digest, settings = item
    origin = {"data_digest": digest, "settings": json.dumps(asdict(settings))}
    write_shard(
        url, pa.Table.from_pylist([about | record | origin for record in work(data[digest], settings)])
    )


def portable(model: str) -> str:
    """A folder's name as every worker can find it. A Hugging Face name stays as it is."""
    if not files.exists(model):
        return model
    check_visible(model)
    return files.absolute(model)
