"""Texts labelled with emotions: the public sets as they ship, and a user's own table."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from embodied_core.corpus.readers import read_table
from embodied_core.errors import EmbodiedError
from embodied_core.mentions.mention import NEUTRAL
from embodied_core.store import files

SPLITS = ("train", "dev", "test")
_SPLIT_NAMES = {
    **{split: split for split in SPLITS},
    **dict.fromkeys(("val", "valid", "validation", "development"), "dev"),
    "training": "train",
    "testing": "test",
}
_TEXT_COLUMNS = ("text", "sentence", "tweet")
_LABEL_COLUMNS = ("label", "emotion")
_EMOINT = ("anger", "fear", "joy", "sadness")


class Text(NamedTuple):
    text: str
    labels: tuple[str, ...]
    split: str
    explicit: bool | None = None  # None without a lexicon, and for a neutral text


@dataclass(frozen=True)
class EmotionSet:
    name: str
    rows: Sequence[Text]

    @cached_property
    def labels(self) -> list[str]:
        return sorted({label for row in self.rows for label in row.labels})

    @cached_property
    def digest(self) -> str:
        return files.fingerprint(self.rows)

    def split(self, name: str) -> list[Text]:
        return [row for row in self.rows if row.split == name]

    def targets(self, rows: Sequence[Text]) -> np.ndarray:
        return np.array([[label in row.labels for label in self.labels] for row in rows], np.float32)

    def single_label(self) -> "EmotionSet":
        """Without multi-label rows, GoEmotions' neutral ones, or training texts that dev or test repeat."""
        dropped = (NEUTRAL,) if self.name == "GoEmotions" else ()
        rows = [row for row in self.rows if len(row.labels) == 1 and row.labels != dropped]
        held_out = {row.text for row in rows if row.split != "train"}
        rows = [row for row in rows if row.split != "train" or row.text not in held_out]
        return replace(self, rows=rows).whole()

    def whole(self) -> "EmotionSet":
        """Itself, if it has enough in it to learn from and to score on."""
        if len(self.labels) < 2:
            raise EmbodiedError(f"{self.name} needs two or more emotions. Check its label column.")
        if empty := [split for split in SPLITS if not self.split(split)]:
            raise EmbodiedError(f"{self.name} has no {empty[0]} rows. Add rows, or mend its split column.")
        if untaught := set(self.labels) - {label for row in self.split("train") for label in row.labels}:
            raise EmbodiedError(
                f"{self.name} has no training row labelled {min(untaught)!r}. Mend its spelling, or add rows."
            )
        return self

    def with_at_most(self, count: int | None) -> "EmotionSet":
        """The same random dev and test rows every time."""
        held_out = [row for split in SPLITS[1:] for row in sorted(self.split(split), key=_lot)[:count]]
        return replace(self, rows=[*self.split("train"), *held_out])

    def sample(self, per_class: int, seed: int) -> list[Text]:
        """A class that has fewer training rows gives them all. A larger sample holds the smaller."""
        train = self.split("train")
        classes: dict[tuple[str, ...], list[Text]] = {}
        for index in np.random.default_rng(seed).permutation(len(train)):
            classes.setdefault(train[index].labels, []).append(train[index])
        return [row for rows in classes.values() for row in rows[:per_class]]


def read_emotion_set(path: files.PathLike, *, encoding: str | None = None) -> EmotionSet:
    """A public set's folder is known by its files. Any other file is a table with text and label columns."""
    fs, located = files.locate(path)
    name, folder = PurePath(located).name, files.absolute(path)
    if fs.isdir(located):
        present = files.list_names(path)
    elif name == "isear.csv" and fs.isfile(located) and b"|Field1|" in files.read_bytes(path):
        folder, present = folder.rpartition("/")[0], {name}
    else:
        return EmotionSet(name, _own_table(path, encoding))
    for title, marker, read in (
        ("GoEmotions", "emotions.txt", _goemotions),
        ("ISEAR", "isear.csv", _isear),
        ("EmoInt", "anger-ratings-0to1.train.txt", _emoint),
        ("EmpatheticDialogues", "valid.csv", _dialogues),
        ("SemEval-2018", "E-c-En-train.txt", _semeval),
        ("SemEval-2018", "2018-E-c-En-train.txt", lambda folder: _semeval(folder, "2018-")),
    ):
        if marker in present:
            try:
                return EmotionSet(title, list(read(folder)))
            except (ValueError, LookupError) as error:
                raise EmbodiedError(
                    f"{path} is not laid out as {title} is ({error}). Fetch it again."
                ) from error
    raise EmbodiedError(
        f"{path} holds none of GoEmotions, ISEAR, EmoInt, EmpatheticDialogues or SemEval-2018. "
        "Give one of their folders, or a file with text and label columns."
    )


def read_fields(url: files.PathLike, separator: str = "\t") -> list[list[str]]:
    """For files that quote nothing, where a CSV reader would take a text's own quotes for its own."""
    lines = io.StringIO(files.read_bytes(url).decode("utf-8-sig", "replace"), newline=None)
    return [line.rstrip("\n").split(separator) for line in lines if line.strip()]


def _lot(row: Text) -> str:
    return files.fingerprint(row.text.lower())


def _split_by_lot(text: str) -> str:
    """70:10:20 by the text alone, so that its repeats stay together and new rows move no old ones."""
    tenth = int(files.fingerprint("split", text.lower()), 16) % 10
    return "train" if tenth < 7 else "dev" if tenth == 7 else "test"


def _goemotions(folder: str) -> Iterable[Text]:
    names = [name for (name,) in read_fields(f"{folder}/emotions.txt")]
    for split in SPLITS:
        for text, ids, _ in read_fields(f"{folder}/{split}.tsv"):
            yield Text(text, tuple(names[int(index)] for index in ids.split(",")), split)


def _isear(folder: str) -> list[Text]:
    header, *rows = read_fields(f"{folder}/isear.csv", "|")
    label, start = header.index("Field1"), header.index("SIT")
    texts = [(" ".join(" ".join(row[start:-2]).replace("á", " ").split()), row[label]) for row in rows]
    return [
        Text(text, (label,), _split_by_lot(text))
        for text, label in texts
        if text.strip("[]. ").lower() not in ("", "no response")
    ]


def _emoint(folder: str) -> Iterable[Text]:
    for split, ending in zip(SPLITS, ("train", "dev.gold", "test.gold"), strict=True):
        for emotion in _EMOINT:
            for _, text, label, _ in read_fields(f"{folder}/{emotion}-ratings-0to1.{ending}.txt"):
                yield Text(text, (label,), split)


def _semeval(folder: str, prefix: str = "") -> Iterable[Text]:
    for split, ending in zip(SPLITS, ("train", "dev", "test-gold"), strict=True):
        header, *rows = read_fields(f"{folder}/{prefix}E-c-En-{ending}.txt")
        for _, text, *marks in rows:
            yield Text(
                text, tuple(name for name, mark in zip(header[2:], marks, strict=True) if int(mark)), split
            )


def _dialogues(folder: str) -> Iterable[Text]:
    """The situations, from the authors' files of utterances or from a copy with numbered labels."""
    for split, name in zip(SPLITS, ("train", "valid", "test"), strict=True):
        if files.exists(f"{folder}/labels.txt"):
            names = [label for (label,) in read_fields(f"{folder}/labels.txt")]
            for _, record in read_table(f"{folder}/{name}.csv", wanted=("text",)):
                yield Text(record["text"].strip(), (names[int(record["label"])],), split)
        else:
            header, *rows = read_fields(f"{folder}/{name}.csv", ",")
            label, text = header.index("context"), header.index("prompt")
            for row in {row[0]: row for row in rows}.values():
                yield Text(row[text].replace("_comma_", ","), (row[label],), split)


def _own_table(path: files.PathLike, encoding: str | None) -> list[Text]:
    records = read_table(path, wanted=_TEXT_COLUMNS, encoding=encoding)
    has_splits = any(record.get("split") for _, record in records)
    rows = []
    for number, record in records:
        text, label, split = (
            next((str(record[name]).strip() for name in names if record.get(name) is not None), "")
            for names in (_TEXT_COLUMNS, _LABEL_COLUMNS, ("split",))
        )
        if not text or not label:
            raise EmbodiedError(
                f"{path}, row {number} has no {'label' if text else 'text'}. "
                "Every row needs a text and a label, in columns of those names."
            )
        if has_splits and split.lower() not in _SPLIT_NAMES:
            raise EmbodiedError(
                f"{path}, row {number}: the split {split!r} is unknown. Use train, dev or test."
            )
        split = _SPLIT_NAMES[split.lower()] if has_splits else _split_by_lot(text)
        rows.append(Text(text, (label.lower(),), split))
    return rows
