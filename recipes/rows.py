"""The labelled rows behind the bundled classifier."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit

from embodied_core.evaluation.labelled import read_labelled, sentence_key
from embodied_core.mentions.mention import Example
from embodied_core.model.data import TrainingData, targets
from embodied_core.model.screen import Screen

PLAIN_BELOW = 0.04
PLAIN_SHARE_KEPT = 0.2


def labelled(data: Path, name: str) -> list[Example]:
    return read_labelled(data / "labelled" / f"{name}.jsonl.gz")


def emotions_only(data: Path, split: str) -> list[Example]:
    """CHEER-Ekman has no neutral rows, so its labels would teach that fan fiction is embodied."""
    return [replace(row, label=None) for row in read_labelled(data / "cheer-ekman" / f"{split}.json.gz")]


def labelled_rows(data: Path) -> TrainingData:
    dev = labelled(data, "model-dev") + labelled(data, "cheer-first-person-dev")
    held_out = dev + labelled(data, "model-test") + emotions_only(data, "dev")
    keys = {sentence_key(row.sentence) for row in held_out}
    gold = labelled(data, "cheer-first-person-train") + emotions_only(data, "train")
    weak = labelled(data, "model-train") + labelled(data, "model-train-enriched")
    gold, weak = ([row for row in rows if sentence_key(row.sentence) not in keys] for rows in (gold, weak))
    return TrainingData(gold=gold, weak=weak, dev=dev)


def without_most_plain(rows: list[Example]) -> list[Example]:
    """Plainly neutral rows cost as much as any and teach little. Each row is judged by a screen that never saw it."""
    p_embodied = targets(rows, 0.25)[:, 1]
    folds = np.arange(len(rows)) % 4
    plain = np.zeros(len(rows), bool)
    for fold in range(4):
        inside, outside = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        screen = Screen.fit([rows[index] for index in outside], p_embodied[outside])
        plain[inside] = expit(screen.logits([rows[index] for index in inside])) < PLAIN_BELOW
    dropped = plain & (p_embodied < 0.1) & (np.random.default_rng(0).random(len(rows)) > PLAIN_SHARE_KEPT)
    return [row for row, drop in zip(rows, dropped, strict=True) if not drop]
