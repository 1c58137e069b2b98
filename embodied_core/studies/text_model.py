"""Classifiers of whole texts, trained by the one loop."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy.special import expit, softmax
from torch import nn

from embodied_core.model.batches import Source, steps_per_epoch
from embodied_core.model.loop import Loop, mixed_precision
from embodied_core.model.losses import cross_entropy
from embodied_core.model.network import load_encoder, token_vectors
from embodied_core.model.settings import PAPER, Schedule

Ids = Sequence[Sequence[int]]
_ROWS_A_BATCH = 64


@dataclass(frozen=True, kw_only=True)
class TextSettings(Schedule):
    encoder: str = PAPER.encoder
    max_length: int = 128
    dropout: float | None = None  # None keeps the encoder's own
    label_smoothing: float = 0.0
    min_steps: int = 0  # on few rows, epochs are added until there are this many steps


def device() -> torch.device:
    """Ray shows a task only the GPU that it was given."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


class TextModel(nn.Module):
    """A subclass gives `logits`, and sets `tokenizer`. A text may have any number of labels, by default."""

    title = "Model"
    defaults = TextSettings()
    multi_label = True
    tokenizer: Any

    def __init__(self, labels: Sequence[str], settings: TextSettings) -> None:
        super().__init__()
        torch.manual_seed(settings.seed)
        self.labels, self.settings = labels, settings

    def logits(self, ids: Ids) -> torch.Tensor:
        raise NotImplementedError

    def encode(self, texts: Sequence[str]) -> Ids:
        length = min(self.settings.max_length, self.tokenizer.model_max_length)
        return self.tokenizer(list(texts), truncation=True, max_length=length).input_ids

    def loss(self, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        if not self.multi_label:
            return cross_entropy(logits, targets, self.settings.label_smoothing)
        return nn.functional.binary_cross_entropy_with_logits(logits, targets, reduction="none").mean(dim=1)

    def forward(self, rows: Sequence[tuple[Sequence[int], np.ndarray]]) -> torch.Tensor:
        ids, targets = zip(*rows, strict=True)
        logits = self.logits(ids).float()
        return self.loss(logits, torch.as_tensor(np.stack(targets), device=logits.device))

    def fit(self, texts: Sequence[str], targets: np.ndarray) -> None:
        ids = self.encode(texts)
        sources = [Source(list(zip(ids, targets, strict=True)), [len(row) for row in ids])]
        needed = math.ceil(self.settings.min_steps / steps_per_epoch(sources, self.settings))
        schedule = replace(self.settings, epochs=max(self.settings.epochs, needed))
        list(Loop(self.to(device()), sources, schedule).run())

    @torch.no_grad()
    def probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """One row a text, one column a label."""
        self.to(device()).eval()
        ids = self.encode(texts) if texts else []
        order = np.argsort([len(row) for row in ids], kind="stable")
        result = np.empty((len(ids), len(self.labels)))
        with mixed_precision(device(), self.settings.precision):
            for start in range(0, len(order), _ROWS_A_BATCH):
                batch = order[start : start + _ROWS_A_BATCH]
                result[batch] = self.logits([ids[index] for index in batch]).float().cpu().numpy()
        return expit(result) if self.multi_label else softmax(result, axis=1)


class MultiLabelBert(TextModel):
    """A linear layer on the first token's vector."""

    def __init__(self, labels: Sequence[str], settings: TextSettings) -> None:
        super().__init__(labels, settings)
        self.encoder, self.tokenizer = load_encoder(settings.encoder, settings.dropout)
        self.head = nn.Linear(self.encoder.config.hidden_size, len(labels))

    def logits(self, ids: Ids) -> torch.Tensor:
        return self.head(token_vectors(self.encoder, ids)[:, 0])


class SingleLabelBert(MultiLabelBert):
    multi_label = False
