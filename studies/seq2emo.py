"""Seq2Emo (Huang et al. 2021): a BiLSTM reads the text, and two decoders walk the emotions, one each way.

embodied experiment baselines --train studies/seq2emo.py DATA/goemotions --dev DEV --test TEST -o OUT
"""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn.utils import rnn

from embodied_core.model.network import load_encoder
from embodied_core.studies.text_model import Ids, TextModel, TextSettings

DROPOUT = 0.2


class Model(TextModel):
    """The encoder lends only its word vectors, frozen, in place of GloVe and ELMo. They set the width."""

    title = "Seq2Emo"
    defaults = TextSettings(epochs=8, learning_rate=5e-4, batch_size=32, precision="fp32")

    def __init__(self, labels: Sequence[str], settings: TextSettings) -> None:
        super().__init__(labels, settings)
        encoder, self.tokenizer = load_encoder(settings.encoder)
        self.words = encoder.get_input_embeddings().requires_grad_(False)
        width, dropout = self.words.embedding_dim, DROPOUT if settings.dropout is None else settings.dropout
        self.prepare = nn.Sequential(nn.LayerNorm(width), nn.Dropout(dropout))
        self.reader = nn.LSTM(width, width // 2, num_layers=2, dropout=dropout, bidirectional=True)
        self.emotions = nn.Parameter(torch.randn(len(labels), width))
        self.forwards, self.backwards = Decoder(width), Decoder(width)
        self.weights = nn.Parameter(torch.randn(len(labels), 2 * width) / (2 * width) ** 0.5)
        self.biases = nn.Parameter(torch.zeros(len(labels)))

    def logits(self, ids: Ids) -> torch.Tensor:
        packed = rnn.pack_sequence([torch.tensor(row) for row in ids], enforce_sorted=False)
        packed = packed.to(self.emotions.device)
        packed, (last, _) = self.reader(packed._replace(data=self.prepare(self.words(packed.data))))
        tokens, lengths = rnn.pad_packed_sequence(packed, batch_first=True)
        padding = (torch.arange(tokens.shape[1]) >= lengths[:, None]).to(tokens.device)
        summary = torch.cat([last[-2], last[-1]], dim=1)
        states = [
            self.forwards(self.emotions, tokens, padding, summary),
            self.backwards(self.emotions.flip(0), tokens, padding, summary).flip(1),
        ]
        return (torch.cat(states, dim=2) * self.weights).sum(dim=2) + self.biases


class Decoder(nn.Module):
    """One step an emotion, with attention over the text. A step is fed the last one's state, not its label."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(2 * width, width)
        self.query = nn.Linear(width, width, bias=False)
        self.blend = nn.Linear(2 * width, width)

    def forward(
        self, emotions: torch.Tensor, tokens: torch.Tensor, padding: torch.Tensor, summary: torch.Tensor
    ) -> torch.Tensor:
        hidden, memory, states = summary, torch.zeros_like(summary), [summary]
        for emotion in emotions:
            hidden, memory = self.cell(
                torch.cat([emotion.expand_as(hidden), states[-1]], 1), (hidden, memory)
            )
            scores = (self.query(hidden)[:, None] @ tokens.mT).masked_fill(padding[:, None], -torch.inf)
            attended = (scores.softmax(dim=2) @ tokens).squeeze(1)
            states.append(self.blend(torch.cat([attended, hidden], 1)).tanh())
        return torch.stack(states[1:], dim=1)
