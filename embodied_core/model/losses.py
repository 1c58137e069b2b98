"""Targets and the loss: cross-entropy on the label, plus cross-entropy on the emotion where it is known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from embodied_core.model.encoding import Window
from embodied_core.model.network import Network
from embodied_core.model.settings import TrainSettings


class Row(NamedTuple):
    window: Window
    target: np.ndarray  # see `targets`


def cross_entropy(logits: torch.Tensor, targets: torch.Tensor, smoothing: float) -> torch.Tensor:
    """With label smoothing (Szegedy et al. 2016). A row counts by its targets' sum: zeros cost nothing."""
    smoothed = (1 - smoothing) * targets + smoothing * targets.mean(dim=1, keepdim=True)
    return -(smoothed * logits.float().log_softmax(dim=1)).sum(dim=1)


class Learner(nn.Module):
    def __init__(self, network: Network, settings: TrainSettings) -> None:
        super().__init__()
        self.network, self.settings = network, settings

    def forward(self, rows: Sequence[Row]) -> torch.Tensor:
        logits = self.network([row.window for row in rows])
        targets = torch.as_tensor(np.stack([row.target for row in rows]), device=logits.device)
        label = cross_entropy(logits[:, :2], targets[:, :2], self.settings.label_smoothing)
        emotion = cross_entropy(logits[:, 2:], targets[:, 2:], self.settings.label_smoothing)
        return label + self.settings.emotion_weight * emotion
