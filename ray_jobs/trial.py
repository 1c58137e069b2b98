"""One training trial on Ray Train."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import ray
from pyarrow.fs import FSSpecHandler, PyFileSystem
from ray import train

from embodied_core.errors import EmbodiedError
from embodied_core.model.data import TrainingData
from embodied_core.model.folder import INFO, OUTCOME, resolve
from embodied_core.model.settings import TrainSettings
from embodied_core.store import files
from ray_jobs.progress import progress
from ray_jobs.session import cluster_count, cluster_limit, worker_errors

_RESTARTS = 3
_PROGRESS = "progress.json"
_REFUSAL = "refusal.json"


def trial_key(data: TrainingData, settings: TrainSettings) -> str:
    """Stands for the rows, the settings and the starting weights, so no other run's checkpoint is ever found."""
    fs, start = files.locate(resolve(settings.encoder))
    versions = sorted(map(files.file_version, fs.find(start, maxdepth=1, detail=True).values()))
    known_id = (files.read_json(f"{resolve(settings.encoder)}/{INFO}") or {}).get("id")
    return files.fingerprint(data.digest, asdict(settings), known_id or versions)


def run_trial(
    data: TrainingData,
    settings: TrainSettings,
    folder: str,
    *,
    workers: int | None = None,
    title: str = "Train",
) -> str:
    """Trains, or resumes, and gives the folder that holds the weights and `outcome.json`."""
    trial = f"{files.absolute(folder)}/{trial_key(data, settings)}"
    if files.exists(f"{trial}/{OUTCOME}"):
        return trial
    from ray.train.torch import TorchTrainer  # imports torch, which a finished trial does not need

    gpus = cluster_count("GPU") or min(cluster_limit("GPU"), 1)  # an autoscaler starts one when asked
    workers = workers or gpus or 1
    if gpus and workers > (most := cluster_limit("GPU")):
        raise EmbodiedError(f"Each worker takes a GPU, and Ray has {most}. Give --workers {most} or fewer.")
    threads = 1 if gpus else max(1, min(_largest_node(), cluster_count("CPU") // workers))
    fs, path = files.locate(trial)
    trainer = TorchTrainer(
        _train_worker,
        train_loop_config={"data": ray.put(data), "settings": settings, "trial": trial, "threads": threads},
        scaling_config=train.ScalingConfig(
            num_workers=workers,
            use_gpu=bool(gpus),
            resources_per_worker={"GPU": 1}
            if gpus
            else {"CPU": min(threads, cluster_count("CPU") / workers or 1)},
        ),
        run_config=train.RunConfig(
            name="checkpoints",
            storage_path=path,
            storage_filesystem=None if files.is_local(trial) else PyFileSystem(FSSpecHandler(fs)),
            checkpoint_config=train.CheckpointConfig(num_to_keep=1),
            failure_config=train.FailureConfig(max_failures=_RESTARTS),
        ),
    )
    with worker_errors(), _showing_progress(title, trial):
        _fit(trainer)
    if refusal := files.read_json(f"{trial}/{_REFUSAL}"):
        files.remove(f"{trial}/{_REFUSAL}")
        raise EmbodiedError(refusal)
    files.remove(f"{trial}/checkpoints")
    return trial


def _fit(trainer: Any) -> None:
    """Ray Train's own handler turns Ctrl-C into a silent exit, and stays on after the training."""
    controllers: list[Any] = []
    trainer._register_sigint_handler = controllers.append
    try:
        trainer.fit()
    except KeyboardInterrupt:
        with suppress(ray.exceptions.RayActorError):  # its answer is to exit
            ray.get([controller.abort.remote() for controller in controllers])
        raise


@contextmanager
def _showing_progress(title: str, trial: str) -> Iterator[None]:
    """Ray Train reports only at checkpoints, so the first worker also notes its step in a small file."""
    done = threading.Event()

    def follow() -> None:
        while not done.wait(1):
            with suppress(OSError):
                update(files.read_json(f"{trial}/{_PROGRESS}") or 0)

    with progress(title, 1) as update:
        threading.Thread(target=follow, daemon=True).start()
        try:
            yield
        finally:
            done.set()


def _largest_node() -> int:
    return int(max(node["Resources"].get("CPU", 0) for node in ray.nodes()))


def _train_worker(config: dict[str, Any]) -> None:
    import torch
    from ray.train.torch import get_device

    from embodied_core.model.trial import Trial

    torch.set_num_threads(config["threads"])
    try:
        trial = Trial(ray.get(config["data"]), config["settings"], get_device())
    except EmbodiedError as error:
        if train.get_context().get_world_size() > 1:
            raise  # the others may be waiting for this one
        files.write_json(f"{config['trial']}/{_REFUSAL}", str(error))  # raising would restart it in vain
        return
    loop = trial.loop
    if checkpoint := train.get_checkpoint():
        with checkpoint.as_directory() as saved:
            loop.restore(Path(saved))
    first_step = loop.step
    for step in trial.run():
        if loop.rank == 0 and (step % 10 == 0 or loop.epoch_ended):
            files.write_json(f"{config['trial']}/{_PROGRESS}", step / loop.total_steps)
        if step < loop.total_steps and (loop.epoch_ended or step % trial.settings.checkpoint_steps == 0):
            with tempfile.TemporaryDirectory() as scratch:
                if loop.rank == 0:
                    loop.save(Path(scratch))
                train.report(
                    {"step": step}, train.Checkpoint.from_directory(scratch) if loop.rank == 0 else None
                )
    if loop.rank == 0:
        with tempfile.TemporaryDirectory() as scratch:
            trial.network.save(Path(scratch))
            files.write_json(f"{scratch}/{OUTCOME}", {**trial.outcome(), "resumed_at_step": first_step})
            files.copy_files(scratch, config["trial"], last=OUTCOME)
