"""The rows that one training run learns from and is judged on."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from embodied_core.errors import EmbodiedError
from embodied_core.evaluation.labelled import sentence_key
from embodied_core.mentions.mention import EMOTIONS, Example
from embodied_core.store.files import fingerprint

_MIN_DOCUMENTS = 20  # with fewer, as in three novels, sentences are held out instead


@dataclass(frozen=True, kw_only=True)
class TrainingData:
    gold: Sequence[Example] = ()
    weak: Sequence[Example] = ()
    dev: Sequence[Example] = ()
    test: Sequence[Example] = ()

    @property
    def training(self) -> list[Example]:
        return [*self.gold, *self.weak]

    def checked(self, validation_rows: int) -> "TrainingData":
        """With dev rows held out if there were none, and no weak row that is also a dev or test row."""
        if not self.training:
            raise EmbodiedError(
                "There is nothing to train on. Give --gold FILE, --weak FILE_OR_RUN, or both."
            )
        _require_both_labels(self.training, "training")
        data = replace(self, weak=apart(self.weak, [*self.dev, *self.test]))
        if self.weak and not data.weak:
            raise EmbodiedError(
                "The weak rows overlap the dev or test rows entirely. Give rows that are apart."
            )
        data = data if data.dev else data._with_dev(validation_rows)
        _require_both_labels(data.dev, "dev")
        _refuse_overlap(data.gold, "gold", data.dev, "dev")
        _refuse_overlap(data.gold, "gold", data.test, "test")
        _refuse_overlap(data.dev, "dev", data.test, "test")
        _require_both_labels(data.training, "training")
        return data

    def _with_dev(self, limit: int) -> "TrainingData":
        """Whole documents are held out, from gold rows if they have both labels, in a fixed random order."""
        from_gold = len({row.label for row in self.gold} - {None}) == 2
        rows = self.gold if from_gold else self.weak
        by_document = len({row.doc_id for row in rows}) >= _MIN_DOCUMENTS
        groups = [fingerprint((by_document and row.doc_id) or sentence_key(row.sentence)) for row in rows]
        ordered = sorted(groups)
        cut = ordered[min(limit, len(rows) // 5)] if rows else ""
        dev = [row for row, group in zip(rows, groups, strict=True) if group < cut and row.label]
        return replace(self, gold=apart(self.gold, dev), weak=apart(self.weak, dev), dev=dev)

    def counts(self) -> dict[str, dict[str, int]]:
        splits = {"gold": self.gold, "weak": self.weak, "dev": self.dev, "test": self.test}
        return {
            name: dict(Counter(row.label or "emotion only" for row in rows))
            for name, rows in splits.items()
            if rows
        }

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr((self.gold, self.weak, self.dev, self.test)).encode()).hexdigest()


def apart(rows: Iterable[Example], others: Sequence[Example]) -> list[Example]:
    """The rows whose sentence is in none of the others."""
    known = {sentence_key(row.sentence) for row in others}
    return [row for row in rows if sentence_key(row.sentence) not in known]


def targets(examples: Sequence[Example], close_call_doubt: float) -> np.ndarray:
    """Eight numbers a row: the label's distribution, then the emotion's. What is unknown is all zeros."""
    table = np.zeros((len(examples), 2 + len(EMOTIONS)), np.float32)
    for target, example in zip(table, examples, strict=True):
        if example.label:
            doubt = close_call_doubt * example.close_call
            hard = 1 - doubt if example.embodied else doubt
            target[1] = hard if example.soft_label is None else example.soft_label
            target[0] = 1 - target[1]
        if example.soft_emotions:
            target[2:] = example.soft_emotions
        elif example.emotion:
            target[2 + EMOTIONS.index(example.emotion)] = 1
    return table


def _require_both_labels(rows: Sequence[Example], split: str) -> None:
    labels = {row.label for row in rows if row.label}
    if len(labels) < 2:
        found = f"only one class, {labels.pop()}" if labels else "no labels"
        fix = "Give more rows, or a --dev file" if split == "dev" else "Add rows of the other label"
        raise EmbodiedError(f"The {split} rows have {found}. {fix}: both embodied and neutral are needed.")


def _refuse_overlap(rows: Sequence[Example], name: str, others: Sequence[Example], other_name: str) -> None:
    """Writers repeat short sentences ("My heart sank."), so with other context one is another row."""
    keys = {_overlap_key(row) for row in others}
    if shared := [row for row in rows if _overlap_key(row) in keys]:
        raise EmbodiedError(
            f"The {name} and {other_name} rows overlap in {len(shared):,} mentions, such as "
            f"{shared[0].marked()!r}. Remove them from one split, or its scores would flatter the model."
        )


def _overlap_key(row: Example) -> tuple[str, str]:
    key = sentence_key(row.sentence)
    return key, sentence_key(" ".join(row.context)) if len(key) < 50 else ""
