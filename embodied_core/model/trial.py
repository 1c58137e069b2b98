"""One trial: a network, trained with one choice of settings and scored after every epoch."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from embodied_core.evaluation.metrics import emotion_f1, label_scores
from embodied_core.mentions.mention import EMOTIONS, Example
from embodied_core.model.batches import Source
from embodied_core.model.data import TrainingData, targets
from embodied_core.model.loop import Loop
from embodied_core.model.losses import Learner, Row
from embodied_core.model.network import Network
from embodied_core.model.settings import TrainSettings


class Trial:
    def __init__(
        self, data: TrainingData, settings: TrainSettings, device: torch.device | str = "cpu"
    ) -> None:
        self.data, self.settings = data, settings
        torch.manual_seed(settings.seed)
        self.network = Network.start_from(
            settings.encoder,
            max_length=settings.max_length,
            use_context=settings.use_context,
            dropout=settings.dropout,
        )
        self.network.freeze(settings.frozen_layers)
        weighted = [(data.gold, 1.0), (data.weak, settings.weak_weight if data.gold else 1.0)]
        sources = [self._source(examples, weight) for examples, weight in weighted if examples]
        self.loop = Loop(Learner(self.network, settings).to(device), sources, settings)

    def _source(self, examples: Sequence[Example], weight: float) -> Source:
        bare = np.random.default_rng(self.settings.seed).random(len(examples)) < self.settings.context_dropout
        windows = self.network.windows.encode(
            [
                replace(example, context=()) if drop else example
                for example, drop in zip(examples, bare, strict=True)
            ]
        )
        rows = list(map(Row, windows, targets(examples, self.settings.close_call_doubt)))
        return Source(rows, [len(window.ids) for window in windows], weight)

    def run(self) -> Iterator[int]:
        """Yields after every step. The first worker notes each epoch's dev scores in `loop.history`."""
        loop = self.loop
        for step in loop.run():
            if loop.epoch_ended and loop.rank == 0:
                loss = float(np.mean(loop.losses[-loop.epoch_steps :]))
                loop.history.append(
                    {"epoch": step // loop.epoch_steps, "loss": loss, **self.scores(self.data.dev)}
                )
            yield step

    def logits(self, examples: Sequence[Example]) -> np.ndarray:
        return self.network.logits(self.network.windows.encode(examples), self.settings.precision)

    def scores(self, examples: Sequence[Example]) -> dict[str, Any]:
        """As the paper scores: the likelier label, with no calibration."""
        logits = self.logits(examples)
        scores = label_scores([example.embodied for example in examples], logits[:, 1] > logits[:, 0])
        if self.settings.emotion_weight and any(example.emotion for example in examples):
            scores["emotion_f1"] = emotion_f1(
                examples, [EMOTIONS[index] for index in logits[:, 2:].argmax(1)]
            )
        return scores

    def outcome(self) -> dict[str, Any]:
        dev = {name: value for name, value in self.loop.history[-1].items() if name not in ("epoch", "loss")}
        test = self.scores(self.data.test) if self.data.test else None
        return {"dev": dev, "test": test, "epochs": self.loop.history, "losses": self.loop.losses}
