"""The network: an encoder, the mean of the target's first and last token vectors, and a linear layer."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch import nn

from embodied_core.errors import EmbodiedError
from embodied_core.mentions.mention import EMOTIONS
from embodied_core.model import folder as files
from embodied_core.model.encoding import InputFormat, Window, WindowEncoder
from embodied_core.model.int8 import dequantized_weights
from embodied_core.model.loop import mixed_precision
from embodied_core.store.files import exists, local_copy

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

_TOKENS_A_BATCH = {"cpu": 2048, "cuda": 65_536}


class Network(nn.Module):
    """Gives eight logits: neutral, embodied, and the six emotions."""

    def __init__(self, encoder: nn.Module, windows: WindowEncoder) -> None:
        super().__init__()
        self.encoder, self.windows = encoder, windows
        if getattr(encoder, "pooler", None) is not None:
            encoder.pooler = None
        self.head = nn.Linear(encoder.config.hidden_size, 2 + len(EMOTIONS))

    @classmethod
    def load(cls, folder: Path, dropout: float | None = None) -> "Network":
        config = _config(str(folder), dropout)
        format = InputFormat(**json.loads((folder / files.INPUT).read_text()))
        windows = WindowEncoder((folder / files.TOKENIZER).read_text("utf-8"), format)
        network = cls(_quickest_attention(transformers.AutoModel.from_config(config)), windows)
        if (folder / files.WEIGHTS).exists():
            network.load_state_dict(load_file(folder / files.WEIGHTS))
        else:  # the bundled model ships only its int8 weights
            network.load_state_dict(dequantized_weights(folder / files.ONNX, network))
        return network

    @classmethod
    def start_from(cls, name: str, *, max_length: int, use_context: bool, dropout: float | None) -> "Network":
        """From one of our model folders, head and all, or else from a Hugging Face encoder."""
        if not exists(files.resolve(name)):
            return cls._from_encoder(name, max_length, use_context, dropout)
        with local_copy(files.resolve(name)) as folder:
            if not (folder / files.INPUT).exists():
                return cls._from_encoder(str(folder), max_length, use_context, dropout)
            network = cls.load(folder, dropout)
        format = network.windows.format
        network.windows.format = InputFormat(max_length, use_context, format.cls_id, format.sep_id)
        return network

    @classmethod
    def _from_encoder(cls, name: str, max_length: int, use_context: bool, dropout: float | None) -> "Network":
        encoder, tokenizer = load_encoder(name, dropout)
        cls_id = tokenizer.cls_token_id if tokenizer.cls_token_id is not None else tokenizer.bos_token_id
        sep_id = tokenizer.sep_token_id if tokenizer.sep_token_id is not None else tokenizer.eos_token_id
        if cls_id is None or sep_id is None:
            raise EmbodiedError(
                f"{name} has no CLS and SEP tokens. Choose an encoder, such as BERT or RoBERTa."
            )
        if max_length > (most := tokenizer.model_max_length):
            raise EmbodiedError(f"{name} reads at most {most} tokens. Give --max-length {most} or less.")
        format = InputFormat(max_length, use_context, cls_id, sep_id)
        return cls(encoder, WindowEncoder(tokenizer.backend_tokenizer.to_str(), format))

    def save(self, folder: Path) -> None:
        self.encoder.config.save_pretrained(folder)
        save_file(
            {name: value.contiguous() for name, value in self.state_dict().items()}, folder / files.WEIGHTS
        )
        self.windows.tokenizer.save(str(folder / files.TOKENIZER), pretty=False)
        (folder / files.INPUT).write_text(json.dumps(asdict(self.windows.format)))

    def freeze(self, layers: int) -> None:
        for name, parameter in self.encoder.named_parameters():
            layer = re.search(r"\.(\d+)\.", name)
            if layers and (int(layer[1]) < layers if layer else "embeddings" in name):
                parameter.requires_grad = False

    def forward(self, windows: Sequence[Window]) -> torch.Tensor:
        vectors = token_vectors(self.encoder, [window.ids for window in windows])
        rows = torch.arange(len(windows))
        first, last = [window.first for window in windows], [window.last for window in windows]
        target = (vectors[rows, first] + vectors[rows, last]) / 2
        with torch.autocast(target.device.type, enabled=False):  # bf16 would round the logits to 3 digits
            return self.head(target.float())

    @torch.no_grad()
    def logits(self, windows: Sequence[Window], precision: str = "auto") -> np.ndarray:
        """In batches sorted by length, so that little of the work is padding."""
        self.eval()
        device = self.head.weight.device
        order = sorted(range(len(windows)), key=lambda index: -len(windows[index].ids))
        logits = np.empty((len(windows), self.head.out_features), np.float32)
        start = 0
        with mixed_precision(device, precision):
            while start < len(order):
                batch = order[start : start + _TOKENS_A_BATCH[device.type] // len(windows[order[start]].ids)]
                logits[batch] = self([windows[index] for index in batch]).cpu().numpy()
                start += len(batch)
        return logits


def load_encoder(name: str, dropout: float | None = None) -> tuple[Any, Any]:
    """A Hugging Face encoder in fp32, and its tokenizer."""
    try:
        encoder = transformers.AutoModel.from_pretrained(
            name, config=_config(name, dropout), dtype=torch.float32
        )
        return _quickest_attention(encoder), transformers.AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise EmbodiedError(
            f"Cannot load the encoder {name}: {str(error).splitlines()[0]}\n"
            "Give a Hugging Face name that this machine can reach, or a local folder."
        ) from error


def token_vectors(encoder: Any, ids: Sequence[Sequence[int]]) -> torch.Tensor:
    """The last layer's vectors for rows of any lengths."""
    lengths = np.array([len(row) for row in ids])
    mask = np.arange(lengths.max()) < lengths[:, None]
    padded = np.full(mask.shape, encoder.config.pad_token_id or 0)
    padded[mask] = np.concatenate(ids)
    tensors = [torch.as_tensor(array, dtype=torch.long, device=encoder.device) for array in (padded, mask)]
    return encoder(input_ids=tensors[0], attention_mask=tensors[1]).last_hidden_state


def _config(name: str, dropout: float | None) -> Any:
    config = transformers.AutoConfig.from_pretrained(name)
    for setting, value in config.to_dict().items():
        if dropout is not None and "dropout" in setting and isinstance(value, float):
            setattr(config, setting, dropout)
    return config


def _quickest_attention(encoder: Any) -> Any:
    if not torch.cuda.is_available():  # on a CPU the fused kernel's backward pass is the slower one
        encoder.set_attn_implementation("eager")
    return encoder
