"""A trained network to a finished model folder: export, calibration, screen, scores and card."""

import hashlib
import json
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from embodied_core.evaluation import plots
from embodied_core.evaluation.calibration import choose_cut, choose_threshold, fit_calibration
from embodied_core.evaluation.evaluate import score
from embodied_core.mentions.mention import Example
from embodied_core.model import folder as names
from embodied_core.model.card import model_card
from embodied_core.model.classifier import Classifier, sigmoid
from embodied_core.model.data import TrainingData, targets
from embodied_core.model.folder import ModelInfo
from embodied_core.model.screen import Screen
from embodied_core.model.settings import TrainSettings
from embodied_core.store import files

MIN_POSITIVES_FOR_SCREEN = 50  # fewer embodied dev rows cannot show what a screen would cost


@dataclass(frozen=True)
class Scored:
    """Rows that the model card reports on."""

    split: str
    rows: Sequence[Example]
    note: str | None = None


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    trial: str  # the folder with the trained weights
    data: TrainingData
    settings: TrainSettings
    trained_from: str
    scored: dict[str, Scored]
    sources: dict[str, list[str]]  # where each split's rows came from
    search: list[dict[str, Any]] = field(default_factory=list)


def build_model(blueprint: Blueprint, output: str) -> None:
    """Everything is measured on the int8 graph, which is what users run."""
    from embodied_core.model.int8 import export_int8
    from embodied_core.model.network import Network

    with tempfile.TemporaryDirectory() as scratch, files.local_copy(blueprint.trial) as trial:
        folder = Path(scratch)
        network = Network.load(trial)
        network.save(folder)
        export_int8(network, folder / names.ONNX)
        classifier = _calibrated(Classifier.assemble(folder, _first_info(blueprint), threads=0), blueprint)
        if classifier.screen:
            (folder / names.SCREEN).write_text(json.dumps(asdict(classifier.screen), separators=(",", ":")))
        digests = [hashlib.sha256(file.read_bytes()).hexdigest() for file in sorted(folder.iterdir())]
        info = replace(classifier.info, id=files.fingerprint(digests, asdict(classifier.info)))
        outcome = files.read_json(trial / names.OUTCOME)
        metrics = {
            "encoder": blueprint.settings.encoder,
            "scores": {name: _summary(classifier, scored) for name, scored in blueprint.scored.items()},
            "epochs": outcome["epochs"],
            "search": blueprint.search,
        }
        files.write_json(folder / names.METRICS, metrics)
        (folder / names.CURVES).write_bytes(plots.learning_curves(outcome["losses"], outcome["epochs"]))
        (folder / names.CARD).write_text(model_card(info, metrics), "utf-8")
        info.write(folder)
        for replaced in (names.INFO, names.SCREEN):
            files.remove(f"{output}/{replaced}")
        files.copy_files(folder, output, last=names.INFO)


def _first_info(blueprint: Blueprint) -> ModelInfo:
    """A model that goes on from another knows that one's body parts and emotions too."""
    settings, rows = blueprint.settings, blueprint.data.training
    parts = Counter(row.body_part for row in rows if row.label)
    has_emotions = bool(settings.emotion_weight) and any(row.emotion or row.soft_emotions for row in rows)
    if files.exists(f"{names.resolve(settings.encoder)}/{names.INFO}"):
        start = ModelInfo.read(settings.encoder)
        parts.update(start.body_parts)
        has_emotions |= start.has_emotions
    return ModelInfo(
        id="",
        trained_from=blueprint.trained_from,
        threshold=0.5,
        calibration=[1.0, 0.0],
        has_emotions=has_emotions,
        has_screen=False,
        body_parts=dict(parts.most_common()),
        settings=asdict(settings),
        data={"sources": blueprint.sources, "rows": blueprint.data.counts()},
    )


def _calibrated(classifier: Classifier, blueprint: Blueprint) -> Classifier:
    dev = blueprint.data.dev
    truth = np.array([row.embodied for row in dev])
    logits = np.diff(classifier.logits(dev)[:, :2])[:, 0]
    slope, intercept = fit_calibration(logits, truth)
    p_embodied = sigmoid(slope * logits + intercept)
    threshold = choose_threshold(p_embodied, truth)
    screen = None
    if blueprint.settings.screen and truth.sum() >= MIN_POSITIVES_FOR_SCREEN:
        rows = [row for row in blueprint.data.training if row.label]
        screen = Screen.fit(rows, targets(rows, blueprint.settings.close_call_doubt)[:, 1])
        screen = screen.rescaled(*fit_calibration(screen.logits(dev), truth))
        screen = replace(
            screen, cut=choose_cut(screen.logits(dev), p_embodied >= threshold, truth, threshold)
        )
    info = replace(
        classifier.info, calibration=[slope, intercept], threshold=threshold, has_screen=bool(screen)
    )
    return replace(classifier, info=info, screen=screen)


def _summary(classifier: Classifier, scored: Scored) -> dict[str, Any]:
    scores = score(scored.rows, classifier.predict(scored.rows, every_emotion=True))
    brief = {name: value for name, value in scores.items() if name not in ("reliability", "by_emotion")}
    return {"split": scored.split, **brief, **({"note": scored.note} if scored.note else {})}
