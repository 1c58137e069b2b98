"""The predict stage: `mentions` to `predictions`."""

from functools import partial

import pyarrow as pa

from embodied_core.errors import has_extra
from embodied_core.model.folder import ModelInfo, resolve
from embodied_core.model.settings import BUNDLED
from embodied_core.store import files
from embodied_core.store.run import Run
from embodied_core.store.schemas import PREDICTIONS
from embodied_core.store.shards import Balance, as_mentions, count_outcomes
from ray_jobs.session import check_visible, cluster_count
from ray_jobs.shards import derive_table


def predict(run: files.PathLike, *, model: files.PathLike | None = None, gpus: int | None = None) -> Run:
    """Classifies every kept mention, with the bundled model by default.

    It uses the cluster's GPUs if torch is installed. `gpus` asks for a number, which an autoscaler then starts.
    """
    run = Run.open(run)
    info = ModelInfo.read(model)
    # A worker finds the bundled model in its own installation.
    folder = None if resolve(model) == resolve(None) else resolve(model)
    if folder:
        check_visible(folder)
    settings = {"model_id": info.id}
    if (done := run.manifest("predict")) and done.settings["model_id"] == info.id:
        return run
    if gpus is None:
        gpus = cluster_count("GPU") if has_extra("train") else 0
    derive_table(
        run,
        "predictions",
        partial(_predict_shard, folder, info.id, "cuda" if gpus else None),
        settings=settings,
        notes={
            "model": folder or BUNDLED,
            "threshold": info.threshold,
            "metrics": files.read_json(f"{resolve(model)}/metrics.json"),
        },
        title="Predict",
        actors=gpus,
        gpus=min(gpus, 1),
    )
    return run


def _predict_shard(
    model: str | None, model_id: str, device: str | None, mentions: pa.Table
) -> tuple[pa.Table, Balance]:
    from embodied_core.model.classifier import cached_classifier

    classifier = cached_classifier(model, model_id, device)
    predictions = classifier.predict(as_mentions(mentions))
    trained = [part in classifier.info.body_parts for part in mentions["body_part"].to_pylist()]
    columns = [
        mentions["mention_id"],
        predictions.p_embodied,
        predictions.embodied,
        predictions.emotion,
        trained,
    ]
    embodied = int(predictions.embodied.sum())
    return pa.table(columns, schema=PREDICTIONS), {
        "mentions": {"embodied": embodied, "neutral": len(mentions) - embodied},
        "embodied_parts": count_outcomes(mentions["body_part"].filter(predictions.embodied)),
    }
