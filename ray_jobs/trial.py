"""One training trial on Ray Train."""

import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import ray
from pyarrow.fs import FSSpecHandler, PyFileSystem
from ray import train
from ray.train.torch import TorchTrainer, get_device

from embodied_core.model.data import TrainingData
from embodied_core.model.settings import TrainSettings
from embodied_core.store import files
from ray_jobs.session import cluster_count, worker_errors

OUTCOME = "outcome.json"
_RESTARTS = 3


def run_trial(data: TrainingData, settings: TrainSettings, folder: str, *, workers: int | None = None) -> str:
    """Trains, or resumes, and gives the folder that holds the weights and `outcome.json`.

    The folder's name stands for the data and the settings, so no other run's checkpoint is ever found.
    """
    start = files.locate(settings.encoder)
    versions = sorted(map(files.file_version, start[0].find(start[1], 1, detail=True).values()))
    name = files.fingerprint(data.digest(), asdict(settings), versions)
    trial = f"{files.absolute(folder)}/{name}"
    if files.exists(f"{trial}/{OUTCOME}"):
        return trial
    gpus = cluster_count("GPU")
    workers = workers or gpus or 1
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
    with worker_errors():
        trainer.fit()
    files.remove(f"{trial}/checkpoints")
    return trial


def _largest_node() -> int:
    return int(max(node["Resources"].get("CPU", 0) for node in ray.nodes()))


def _train_worker(config: dict[str, Any]) -> None:
    import torch

    from embodied_core.model.trial import Trial

    torch.set_num_threads(config["threads"])
    trial = Trial(ray.get(config["data"]), config["settings"], get_device())
    loop = trial.loop
    if checkpoint := train.get_checkpoint():
        with checkpoint.as_directory() as saved:
            loop.restore(Path(saved))
    first_step = loop.step
    for step in trial.run():
        if loop.rank == 0 and (step % 10 == 0 or loop.epoch_ended):
            status = {"step": step, "steps": loop.total_steps, "epochs": loop.history}
            files.write_json(f"{config['trial']}/progress.json", status)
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
