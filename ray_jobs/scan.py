"""The main job."""

from collections.abc import Sequence
from typing import Any

from embodied_core.analysis.report import write_report
from embodied_core.model.folder import ModelInfo
from embodied_core.store import files
from embodied_core.store.files import PathLike
from embodied_core.store.run import REPORT, Run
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
    if not files.exists(run.path(REPORT)):  # one that stands is current, and may be the user's own choice
        write_report(run)
    return run
