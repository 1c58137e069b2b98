"""The model folder: its files, and the settings in `model.json`."""

from dataclasses import asdict, dataclass
from typing import Any

from embodied_core.errors import EmbodiedError
from embodied_core.mentions.lexicon import ASSETS
from embodied_core.model.settings import BUNDLED
from embodied_core.store.files import PathLike, absolute, read_json, write_json

FORMAT = 1

INFO = "model.json"
INPUT = "input.json"
TOKENIZER = "tokenizer.json"
WEIGHTS = "model.safetensors"
ONNX = "model.onnx"
SCREEN = "screen.json"
METRICS = "metrics.json"
CURVES = "curves.svg"
CARD = "README.md"
OUTCOME = "outcome.json"  # in a trial's folder only


def resolve(model: PathLike | None) -> str:
    return absolute(ASSETS / "classifier" if model in (None, BUNDLED) else model)  # type: ignore[arg-type]


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    """`model.json` is written last, so a folder that has it is whole."""

    id: str  # stands for the weights and everything below
    trained_from: str  # stands for the data and the settings
    threshold: float
    calibration: list[float]  # p_embodied = sigmoid(slope * logit + intercept)
    has_emotions: bool
    has_screen: bool
    body_parts: dict[str, int]  # training rows for each part
    settings: dict[str, Any]
    data: dict[str, Any]

    @classmethod
    def read(cls, model: PathLike | None = None) -> "ModelInfo":
        stored = read_json(f"{resolve(model)}/{INFO}")
        if not isinstance(stored, dict) or "format" not in stored:
            raise EmbodiedError(
                f"{model} is not a model folder: it has no {INFO}. Make one with: embodied train"
            )
        if stored.pop("format") > FORMAT:
            raise EmbodiedError(f"{model} was written by a newer release. Upgrade embodied to use it.")
        return cls(**stored)

    def write(self, folder: PathLike) -> None:
        write_json(f"{folder}/{INFO}", {"format": FORMAT, **asdict(self)})
