"""Rebuilds the bundled classifier: a large teacher labels unlabelled mentions for a small student.

Usage: python -m recipes.train_classifier DATA WORK

DATA holds the data sets that docs/model.md names. The model appears in WORK/classifier. Run it again to resume.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import softmax

import embodied
from embodied_core.evaluation.labelled import read_labelled, write_labelled
from embodied_core.mentions.mention import EMBODIED, NEUTRAL, Example
from embodied_core.model.build import Blueprint, Scored, build_model
from embodied_core.model.data import TrainingData
from embodied_core.model.folder import WEIGHTS
from embodied_core.model.network import Network
from embodied_core.model.settings import TrainSettings
from ray_jobs.trial import run_trial, trial_key
from recipes import rows

TEACHER = TrainSettings(
    encoder="FacebookAI/roberta-base",
    epochs=2,
    learning_rate=4e-5,
    warmup=0.06,
    weak_weight=4,
    frozen_layers=4,
    max_length=56,
    context_dropout=0.35,
    checkpoint_steps=200,
)
BEGINNER = TrainSettings(
    encoder="sentence-transformers/all-MiniLM-L6-v2",
    epochs=2,
    learning_rate=1.5e-4,
    batch_size=48,
    warmup=0.06,
    weak_weight=4,
    max_length=44,
    context_dropout=0.35,
)
STUDENT = replace(BEGINNER, epochs=3, learning_rate=1.2e-4, weak_weight=8, dropout=0, seed=1)
SOURCES = {
    "gold": [
        "CHEER's first-person rows (Zhuang et al. 2024), recovered through BRIGHTER (Muhammad et al. 2025, CC BY 4.0)",
        "CHEER-Ekman (Duong et al. 2025, no licence stated)",
    ],
    "weak": [
        "Model-labelled and teacher-labelled sentences, mostly of the Blog Authorship Corpus (Schler et al. 2006, "
        "for non-commercial research), with some fiction and two public-domain novels"
    ],
    "dev": ["model-dev and cheer-first-person-dev"],
}


def taught(teacher: str, examples: list[Example]) -> list[Example]:
    """The rows with the teacher's probabilities. An emotion counts the less, the less likely the row has one."""
    stored = Path(teacher, "taught.jsonl")
    if not stored.exists():
        network = Network.load(Path(teacher))
        logits = network.logits(network.windows.encode(examples))
        p_embodied = softmax(logits[:, :2], axis=1)[:, 1]
        emotions = softmax(logits[:, 2:], axis=1) * np.sqrt(p_embodied)[:, None]
        labelled = [
            replace(row, label=EMBODIED if p >= 0.5 else NEUTRAL, soft_label=p, soft_emotions=tuple(shares))
            for row, p, shares in zip(examples, p_embodied.tolist(), emotions.tolist(), strict=True)
        ]
        write_labelled(stored, labelled)
    return read_labelled(stored)


def scored(data: Path) -> dict[str, Scored]:
    return {
        "model-test": Scored("test", rows.labelled(data, "model-test"), "Model-labelled blog sentences."),
        "model-dev": Scored("dev", rows.labelled(data, "model-dev"), "Model-labelled blog sentences."),
        "cheer-first-person-dev": Scored(
            "dev",
            rows.labelled(data, "cheer-first-person-dev"),
            "Human labels, no context. This is not CHEER's test set.",
        ),
        "cheer-ekman-dev": Scored("dev", rows.cheer_ekman(data, "dev"), "Human labels of the six emotions."),
    }


def main(data: Path, work: Path) -> None:
    known = rows.labelled_rows(data)
    blogs, books = (embodied.extract(data / name, work / name) for name in ("blogs", "books"))
    ours, unlabelled = rows.with_our_labels(rows.unlabelled_rows(data, blogs, known))
    known = replace(known, weak=[*known.weak, *ours])
    hard = replace(known, weak=rows.without_most_plain(list(known.weak)))
    teacher = run_trial(hard, TEACHER, str(work / "teacher"), title="Teacher")

    pool = rows.worth_teaching(unlabelled, known) + rows.unlabelled_rows(data, books, known)
    lessons = taught(teacher, pool)
    course = replace(hard, weak=[*hard.weak, *lessons])
    student = replace(STUDENT, encoder=run_trial(hard, BEGINNER, str(work / "beginner"), title="Beginner"))
    blueprint = Blueprint(
        trial=run_trial(course, student, str(work / "student"), title="Student"),
        data=TrainingData(gold=known.gold, weak=[*known.weak, *lessons], dev=known.dev),
        settings=STUDENT,
        trained_from=trial_key(course, STUDENT),
        scored=scored(data),
        sources=SOURCES,
    )
    build_model(blueprint, str(work / "classifier"))
    (work / "classifier" / WEIGHTS).unlink()  # four times the size; torch can load the int8 weights


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
