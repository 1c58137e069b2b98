"""Training settings, and the presets."""

from dataclasses import dataclass, fields, replace
from itertools import product
from typing import Any

from embodied_core.errors import EmbodiedError

BUNDLED = "bundled"
PRESETS = ("default", "paper")


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """What the training loop needs, whatever it trains."""

    epochs: int = 3
    learning_rate: float | None = None  # None suits it to the encoder's width
    batch_size: int = 32  # rows a step, over all workers
    warmup: float = 0.1
    weight_decay: float = 0.01
    clip: float = 1.0
    group_by_length: bool = True
    precision: str = "auto"  # bf16 where the hardware has it, or "fp32"
    seed: int = 0
    checkpoint_steps: int = 500

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            low, high = _BOUNDS.get(field.name, (None, None))
            if low is not None and value is not None and not low <= value <= high:
                raise EmbodiedError(f"{field.name} is {value}, but must be from {low:g} to {high:g}.")
        if self.precision not in ("auto", "fp32"):
            raise EmbodiedError(f"precision is {self.precision!r}, but must be auto or fp32.")


@dataclass(frozen=True, kw_only=True)
class TrainSettings(Schedule):
    encoder: str = BUNDLED  # or a Hugging Face name, a folder, or a model folder to go on from
    max_length: int = 64
    use_context: bool = True
    context_dropout: float = 0.25  # the share of rows that are trained on without their context
    weak_weight: float = 1.0  # λ
    label_smoothing: float = 0.0
    close_call_doubt: float = 0.25  # the probability that a close call gives to the other label
    emotion_weight: float = 1.0
    dropout: float | None = None  # None keeps the encoder's own
    frozen_layers: int = 0  # above 0, the embeddings are frozen too
    screen: bool = True
    validation_rows: int = 2000  # held out when there is no dev file; never more than a fifth


_BOUNDS: dict[str, tuple[Any, Any]] = {
    "epochs": (1, 1000),
    "learning_rate": (1e-9, 1),
    "batch_size": (1, 100_000),
    "warmup": (0, 1),
    "checkpoint_steps": (1, 1e9),
    "seed": (0, 2**31),
    "max_length": (8, 512),
    "context_dropout": (0, 1),
    "weak_weight": (0, 1000),
    "label_smoothing": (0, 0.9),
    "close_call_doubt": (0, 0.5),
    "emotion_weight": (0, 100),
    "dropout": (0, 0.9),
    "frozen_layers": (0, 100),
}

PAPER = TrainSettings(
    encoder="google-bert/bert-base-uncased",
    max_length=256,
    batch_size=16,
    epochs=10,
    learning_rate=1e-5,
    group_by_length=False,
    context_dropout=0,
    close_call_doubt=0,
    emotion_weight=0,
    screen=False,
)


def candidates(
    preset: str, *, gold: bool, weak: bool, seeds: int | None = None, **fixed: Any
) -> list[list[TrainSettings]]:
    """The settings to compare on dev data, each as one trial a seed. What is `fixed` is not searched."""
    if preset not in PRESETS:
        raise EmbodiedError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
    if unknown := set(fixed) - {field.name for field in fields(TrainSettings)}:
        raise EmbodiedError(f"There is no training setting {min(unknown)!r}. See: embodied train --help")
    paper = preset == "paper"
    grid: dict[str, list[Any]] = {}
    if paper and gold:
        grid = {"epochs": [5, 10], "learning_rate": [1e-5, 2e-5, 3e-5]}
        if weak:
            grid["weak_weight"] = [tenths / 10 for tenths in range(1, 11)]
    grid |= {name: [value] for name, value in fixed.items()}
    base = PAPER if paper else TrainSettings()
    points = [replace(base, **dict(zip(grid, values, strict=True))) for values in product(*grid.values())]
    return [
        [replace(point, seed=point.seed + n) for n in range(seeds or (3 if paper else 1))] for point in points
    ]
