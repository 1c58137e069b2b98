"""SpanEmo (Alhuzali and Ananiadou 2021): the emotions' names are part of the input, and each scores itself.

embodied experiment baselines --train studies/spanemo.py DATA/semeval2018-ec --dev DEV --test TEST -o OUT
"""

from collections.abc import Sequence

import torch
from torch import nn

from embodied_core.model.network import load_encoder, token_vectors
from embodied_core.studies.text_model import Ids, TextModel, TextSettings

CORRELATION_SHARE = 0.2  # of the loss; the rest is binary cross-entropy


class Model(TextModel):
    title = "SpanEmo"
    defaults = TextSettings(epochs=5, learning_rate=2e-5, batch_size=32)

    def __init__(self, labels: Sequence[str], settings: TextSettings) -> None:
        super().__init__(labels, settings)
        self.encoder, self.tokenizer = load_encoder(settings.encoder, settings.dropout)
        self.names = " ".join(labels)
        opening = self.tokenizer(self.names)
        self.opening_length = len(opening.input_ids)
        starts = [sum(len(label) + 1 for label in labels[:count]) for count in range(len(labels))]
        self.positions = [opening.char_to_token(start) for start in starts]
        width = self.encoder.config.hidden_size
        self.scorer = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Dropout(0.1), nn.Linear(width, 1))

    def encode(self, texts: Sequence[str]) -> Ids:
        """The names take nothing from the text's share of tokens, as far as the encoder allows."""
        length = min(self.opening_length + self.settings.max_length, self.tokenizer.model_max_length)
        pairs = [(self.names, text) for text in texts]
        return self.tokenizer(pairs, truncation="only_second", max_length=length).input_ids

    def logits(self, ids: Ids) -> torch.Tensor:
        return self.scorer(token_vectors(self.encoder, ids)[:, self.positions]).squeeze(-1)

    def loss(self, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        correlation = correlation_loss(logits.sigmoid(), targets)
        return (1 - CORRELATION_SHARE) * super().loss(logits, targets) + CORRELATION_SHARE * correlation


def correlation_loss(probabilities: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """The mean of exp(absent - present) over a row's pairs of an absent and a present emotion, or 0."""
    absent, present = 1 - targets, targets
    total = (absent * probabilities.exp()).sum(dim=1) * (present * (-probabilities).exp()).sum(dim=1)
    return total / (absent.sum(dim=1) * present.sum(dim=1)).clamp(min=1)
