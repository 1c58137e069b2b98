"""The peer for `train`: one epoch of the transformers Trainer with its defaults, on our network and input.

Usage: python benchmarks/trainer_peer.py ENCODER TRAIN_FILE DEV_FILE OUTPUT_FOLDER

It prints the dev macro F1.
"""

import sys

from transformers import Trainer, TrainingArguments

from embodied_core.evaluation.labelled import read_labelled
from embodied_core.model.data import TrainingData
from embodied_core.model.losses import Learner
from embodied_core.model.settings import TrainSettings
from embodied_core.model.trial import Trial


class MeanLoss(Learner):
    def forward(self, rows):
        return {"loss": super().forward(list(rows)).mean()}


if __name__ == "__main__":
    encoder, train, dev, output = sys.argv[1:]
    data = TrainingData(weak=read_labelled(train), dev=read_labelled(dev))
    trial = Trial(data, TrainSettings(encoder=encoder, precision="fp32"))  # only for its network and its rows
    Trainer(
        MeanLoss(trial.network, trial.settings),
        TrainingArguments(output, num_train_epochs=1, remove_unused_columns=False),
        data_collator=lambda rows: {"rows": iter(rows)},  # the Trainer would take a list of tuples apart
        train_dataset=trial.loop.sources[0].rows,
    ).train()
    print(trial.scores(data.dev)["macro_f1"])
