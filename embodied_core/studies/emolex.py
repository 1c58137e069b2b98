"""Explicit and implicit texts: a text is explicit when EmoLex ties one of its words to its own emotion."""

import re
from collections.abc import Mapping
from dataclasses import replace

from embodied_core.corpus.readers import read_table
from embodied_core.errors import EmbodiedError
from embodied_core.mentions.mention import NEUTRAL
from embodied_core.store.files import PathLike
from embodied_core.studies.emotion_sets import EmotionSet, Text, read_fields

# Model-written, as the paper gives none: the four sets' other labels under EmoLex's eight emotions.
_KIN = {
    "anger": "angry annoyance annoyed disapproval furious jealous",
    "anticipation": "anticipating curiosity desire hopeful optimism prepared",
    "disgust": "disgusted",
    "fear": "afraid anxious apprehensive nervousness terrified",
    "joy": "amusement content excited excitement grateful gratitude joyful love pride proud relief",
    "sadness": "ashamed devastated disappointed disappointment embarrassed embarrassment grief guilt guilty "
    "lonely nostalgic remorse sad sentimental shame",
    "surprise": "confusion impressed realization surprised",
    "trust": "admiration approval caring confident faithful trusting",
}
MAPPING = {label: emotion for emotion, kin in _KIN.items() for label in (emotion, *kin.split())}


def read_emolex(path: PathLike) -> dict[str, set[str]]:
    """Each emotion's words, from the word-level file. Its prose header has no lines of this shape."""
    words: dict[str, set[str]] = {emotion: set() for emotion in _KIN}
    for word, *tie in read_fields(path):
        if tie[1:] == ["1"] and tie[0] in words:
            words[tie[0]].add(word)
    if not any(words.values()):
        raise EmbodiedError(
            f"{path} has no lines of word, emotion and 0 or 1. Give EmoLex's word-level file."
        )
    return words


def read_mapping(path: PathLike) -> dict[str, str]:
    mapping = {}
    for number, record in read_table(path, wanted=("label",)):
        label, emotion = (str(record.get(name, "")).strip().lower() for name in ("label", "emotion"))
        if emotion not in _KIN:
            raise EmbodiedError(f"{path}, row {number}: the emotion column must be one of {', '.join(_KIN)}.")
        mapping[label] = emotion
    return mapping


def mark_explicit(
    texts: EmotionSet, words: Mapping[str, set[str]], mapping: Mapping[str, str] = MAPPING
) -> EmotionSet:
    """Words are compared in lower case, as written: they are not lemmatised."""
    if unknown := set(texts.labels) - {*mapping, NEUTRAL}:
        raise EmbodiedError(
            f"The label {min(unknown)!r} of {texts.name} has no counterpart among EmoLex's emotions "
            f"({', '.join(_KIN)}). Give --mapping FILE, with label and emotion columns."
        )

    def is_explicit(row: Text) -> bool | None:
        if row.labels[0] not in mapping:
            return None
        return not words[mapping[row.labels[0]]].isdisjoint(re.findall("[a-z]+", row.text.lower()))

    return replace(texts, rows=[row._replace(explicit=is_explicit(row)) for row in texts.rows])
