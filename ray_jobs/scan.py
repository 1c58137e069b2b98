"""The main job."""

from collections.abc import Sequence
from typing import Any

from embodied_core.model.folder import ModelInfo
from embodied_core.store.files import PathLike
from embodied_core.store.run import Run
from ray_jobs.extract import extract
from ray_jobs.predict import predict


def scan(
    inputs: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    model: PathLike | None = None,
    gpus: int | None = None,
    **options: Any,
) -> Run:
    """Extracts, predicts and writes the report. `options` are those of `extract`."""
    ModelInfo.read(model)  # a mistyped path fails now, not after the extraction
    run = predict(extract(inputs, output, **options), model=model, gpus=gpus)
    return run
