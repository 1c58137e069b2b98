"""Emotion classifiers as finders of embodied emotion (Section 4, Table 10): the four inputs, and the table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.metrics import f1_score

from embodied_core.errors import EmbodiedError
from embodied_core.evaluation.metrics import label_scores
from embodied_core.mentions.mention import Example, Mention
from embodied_core.model.text import spaced, words
from embodied_core.store.files import fingerprint
from embodied_core.studies import published
from embodied_core.studies.emotion_sets import EmotionSet
from embodied_core.studies.pretrained import Pretrained, PretrainedSettings
from embodied_core.studies.tables import (
    Figure,
    Record,
    Table,
    always_neutral,
    best,
    label_figures,
    mean,
    spread,
    where,
)
from embodied_core.studies.text_model import MultiLabelBert, TextModel, TextSettings

INPUTS = ("Multi-sent", "Sent", "Window", "Event")
WINDOWS = (1, 2, 3, 4, 5)
NEUTRAL_LABELS = ("neutral", "neu", "none", "no emotion", "no_emotion")


class GeBert(MultiLabelBert):
    title = "GE-BERT"
    defaults = TextSettings(epochs=4, learning_rate=5e-5, batch_size=16)


@dataclass(frozen=True, kw_only=True)
class Task:
    """The mentions that a classifier is tried on, and what counts as its finding an emotion."""

    dev: Sequence[Example]
    test: Sequence[Example]
    events: Sequence[Sequence[str]]  # each test row's phrases
    inputs: Sequence[str] = INPUTS
    threshold: float = 0.5
    neutral: Sequence[str] = NEUTRAL_LABELS

    @cached_property
    def digest(self) -> str:
        return fingerprint(self)


@dataclass(frozen=True)
class Lesson:
    """A model to train on `texts` before it is tried. `code` is its source, if that is the user's."""

    task: Task
    model: type[TextModel]
    texts: EmotionSet
    code: str = ""

    @cached_property
    def digest(self) -> str:
        return fingerprint(self.task.digest, self.model.title, self.texts.digest, self.code)


def multi_sent(mention: Mention) -> str:
    return spaced(words(" ".join([*mention.context, mention.sentence]))).strip()


def sent(mention: Mention) -> str:
    return spaced(words(mention.sentence)).strip()


def window(mention: Mention, width: int) -> str:
    """`width` words on each side, within the sentence. A punctuation mark counts as a word."""
    return spaced([*words(mention.before)[-width:], mention.word, *words(mention.after)[:width]]).strip()


def trained_trial(lesson: Lesson, settings: TextSettings) -> list[Record]:
    texts = lesson.texts
    model = lesson.model(texts.labels, settings)
    train, test = texts.split("train"), texts.split("test")
    model.fit([row.text for row in train], texts.targets(train))
    predicted = model.probabilities([row.text for row in test]) >= lesson.task.threshold
    own = {
        f"own_{average}_f1": 100 * f1_score(texts.targets(test), predicted, average=average, zero_division=0)
        for average in ("micro", "macro")
    }
    return [record | own for record in score_inputs(model, lesson.task)]


def pretrained_trial(task: Task, settings: PretrainedSettings) -> list[Record]:
    return score_inputs(Pretrained(settings), task)


def score_inputs(model: TextModel, task: Task) -> list[Record]:
    """A mention is embodied when any of its texts is emotional. Dev rows serve to choose the window."""
    cases: dict[tuple[str, str, int], Sequence[Sequence[str]]] = {
        ("test", "Multi-sent", 0): [[multi_sent(row)] for row in task.test],
        ("test", "Sent", 0): [[sent(row)] for row in task.test],
        **{
            (split, "Window", width): [[window(row, width)] for row in getattr(task, split)]
            for split in ("dev", "test")
            for width in WINDOWS
        },
        ("test", "Event", 0): task.events,
    }
    cases = {key: rows for key, rows in cases.items() if key[1] in task.inputs}
    texts = sorted({text for rows in cases.values() for row in rows for text in row})
    emotional = dict(zip(texts, _is_emotional(model, texts, task), strict=True))
    return [
        {"split": split, "input": name, "width": width, "rows": len(rows)}
        | label_scores(
            [row.embodied for row in getattr(task, split)], [any(map(emotional.get, row)) for row in rows]
        )
        for (split, name, width), rows in cases.items()
    ]


def _is_emotional(model: TextModel, texts: Sequence[str], task: Task) -> np.ndarray:
    neutral = {label.lower() for label in task.neutral}
    is_emotion = np.array([label.lower() not in neutral for label in model.labels])
    if is_emotion.all() and not model.multi_label:
        raise EmbodiedError(
            f"{model.settings.encoder} picks one of {', '.join(model.labels)}, so every text would count as "
            "emotional. Name its neutral label with --neutral, or give --multi-label if it picks any number."
        )
    if model.labels[1:2] == ["LABEL_1"] and task.neutral == NEUTRAL_LABELS:
        raise EmbodiedError(
            f"The labels of {model.settings.encoder} have no names, so one may mean no emotion. "
            "Say which, as in --neutral LABEL_27, or give --neutral none if there is no such label."
        )
    model.tokenizer.truncation_side = "left"  # so that a long context is cut, and not the sentence
    probabilities = model.probabilities(texts)
    if model.multi_label:
        return (probabilities[:, is_emotion] >= task.threshold).any(axis=1)
    return is_emotion[probabilities.argmax(axis=1)]


def baseline_tables(records: Sequence[Record], task: Task) -> list[Table]:
    rows, own = [], []
    for model in dict.fromkeys(record["model"] for record in records):
        scores = where(records, model=model)
        for name in dict.fromkeys(record["input"] for record in scores):
            width = best(where(scores, split="dev"), "width", "macro_f1") if name == "Window" else 0
            tests = where(scores, split="test", input=name, width=width)
            figures = label_figures(tests, published.BASELINES.get((tests[0]["kind"], name)))
            title = f"{name}, k={width}" if width else name
            rows.append({"Model": model, "Input": title, **figures, "SD": spread(tests)})
        if "own_micro_f1" in scores[0]:
            means = {f"{way.title()} F1": Figure(mean(scores, f"own_{way}_f1")) for way in ("micro", "macro")}
            own.append({"Model": model, **means})
    rows.append(always_neutral(task.test))
    title = (
        f"Table 10. Emotion classifiers on {len(task.test):,} test rows, "
        f"{sum(not phrases for phrases in task.events):,} of them in no event phrase."
    )
    return [Table(title, rows), *[Table("Each trained model on its own data's test split.", own)] * bool(own)]
