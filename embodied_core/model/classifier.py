"""Predicting with a model folder: the screen, then the network, then calibration. It needs no torch on a CPU."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from embodied_core.errors import EmbodiedError, require_extra
from embodied_core.mentions.mention import EMOTIONS, Mention
from embodied_core.model import folder as files
from embodied_core.model.encoding import InputFormat, Window, WindowEncoder
from embodied_core.model.folder import ModelInfo
from embodied_core.model.screen import Screen
from embodied_core.store.files import PathLike, local_copy

_MENTIONS_A_PASS = 4096  # bounds the memory that tokenising takes


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(np.asarray(logits, np.float64) / 2)


@dataclass(frozen=True)
class Predictions:
    p_embodied: np.ndarray
    embodied: np.ndarray
    emotion: list[str | None]

    def rows(self) -> list[dict[str, Any]]:
        columns = zip(self.p_embodied.tolist(), self.embodied.tolist(), self.emotion, strict=True)
        return [
            {"p_embodied": p, "embodied": embodied, "emotion": emotion} for p, embodied, emotion in columns
        ]


@dataclass(frozen=True)
class Classifier:
    info: ModelInfo
    windows: WindowEncoder
    run_network: Callable[[Sequence[Window]], np.ndarray]
    screen: Screen | None

    @classmethod
    def load(
        cls, model: PathLike | None = None, *, device: str | None = None, threads: int = 1
    ) -> "Classifier":
        """The bundled model by default. It runs on ONNX Runtime, or through torch on a `device` such as "cuda"."""
        info = ModelInfo.read(model)
        try:
            with local_copy(files.resolve(model)) as folder:
                return cls.assemble(folder, info, device=device, threads=threads)
        except FileNotFoundError as error:
            raise EmbodiedError(
                f"The model folder lacks {error.filename}. Copy the whole folder again."
            ) from error

    @classmethod
    def assemble(
        cls, folder: Path, info: ModelInfo, *, device: str | None = None, threads: int = 1
    ) -> "Classifier":
        format = InputFormat(**json.loads((folder / files.INPUT).read_text()))
        screen = Screen(**json.loads((folder / files.SCREEN).read_bytes())) if info.has_screen else None
        windows = WindowEncoder((folder / files.TOKENIZER).read_text("utf-8"), format)
        if device is None:
            return cls(info, windows, partial(_run_onnx, _session(folder / files.ONNX, threads)), screen)
        require_extra("train")
        from embodied_core.model.network import Network

        return cls(info, windows, Network.load(folder).to(device).logits, screen)

    def logits(self, mentions: Sequence[Mention]) -> np.ndarray:
        """The network's own: neutral, embodied, and the six emotions."""
        passes = [
            self.run_network(self.windows.encode(mentions[start : start + _MENTIONS_A_PASS]))
            for start in range(0, len(mentions), _MENTIONS_A_PASS)
        ]
        return np.concatenate(passes) if passes else np.empty((0, 2 + len(EMOTIONS)))

    def predict(self, mentions: Sequence[Mention], *, every_emotion: bool = False) -> Predictions:
        """A neutral mention has no emotion, unless `every_emotion` asks for the likeliest all the same."""
        p_embodied = sigmoid(self.screen.logits(mentions)) if self.screen else np.ones(len(mentions))
        passed = p_embodied >= (self.screen.cut if self.screen else 0)
        read = np.flatnonzero(passed | every_emotion).tolist()
        logits = np.zeros((len(mentions), 2 + len(EMOTIONS)))
        logits[read] = self.logits([mentions[index] for index in read])
        slope, intercept = self.info.calibration
        p_embodied[passed] = sigmoid(slope * (logits[:, 1] - logits[:, 0]) + intercept)[passed]
        embodied = p_embodied >= self.info.threshold
        named = (embodied | every_emotion) & self.info.has_emotions
        likeliest = logits[:, 2:].argmax(axis=1)
        return Predictions(
            p_embodied, embodied, [EMOTIONS[i] if n else None for i, n in zip(likeliest, named, strict=True)]
        )


@lru_cache(maxsize=1)
def cached_classifier(model: str | None, model_id: str, device: str | None = None) -> Classifier:
    """Once a process. `model_id` tells a folder that has been trained again from the one that was loaded."""
    return Classifier.load(model, device=device)


def _session(path: Path, threads: int) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])


def _run_onnx(session: onnxruntime.InferenceSession, windows: Sequence[Window]) -> np.ndarray:
    """One window at a time needs no padding, and the mentions of one sentence share a pass."""
    by_token = {
        ids: session.run(None, {"ids": np.array([ids])})[0] for ids in {window.ids for window in windows}
    }
    return np.array([(by_token[ids][first] + by_token[ids][last]) / 2 for ids, first, last in windows])
