"""Rebuilds the bundled classifier: python -m recipes.train_classifier DATA WORK"""

import sys
from dataclasses import replace
from pathlib import Path

import embodied
from embodied_core.model.settings import TrainSettings
from ray_jobs.trial import run_trial
from recipes.rows import labelled_rows, unlabelled_rows, with_our_labels, without_most_plain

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

if __name__ == "__main__":
    data, work = map(Path, sys.argv[1:])
    run = embodied.extract(data / "blogs", work / "blogs")
    known = labelled_rows(data)
    ours, unlabelled = with_our_labels(unlabelled_rows(data, run, known))
    known = replace(known, weak=[*known.weak, *ours])
    hard = replace(known, weak=without_most_plain(list(known.weak)))
    print(len(ours), len(unlabelled), known.counts(), hard.counts(), flush=True)
    import pickle; pickle.dump((known, hard, ours, unlabelled), open("/tmp/rows.pkl", "wb"))
    print(run_trial(hard, TEACHER, str(work / "teacher"), title="Teacher"))
