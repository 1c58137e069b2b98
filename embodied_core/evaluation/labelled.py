"""Labelled files: this project's own shape, CHEER's JSON and CHEER-Ekman."""

import ast
import json
import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from embodied_core.corpus.readers import read_table
from embodied_core.corpus.record import Record
from embodied_core.errors import EmbodiedError
from embodied_core.mentions.lexicon import BodyParts
from embodied_core.mentions.mention import EMBODIED, EMOTIONS, NEUTRAL, Example
from embodied_core.model.text import words
from embodied_core.store.files import PathLike, write_bytes

_LABELS = {
    **dict.fromkeys(("embodied", "embodied emotion", "ee", "yes", "true", "1", *EMOTIONS), EMBODIED),
    **dict.fromkeys(("neutral", "no", "false", "0"), NEUTRAL),
}

_log = logging.getLogger(__name__)


def read_labelled(path: PathLike, *, encoding: str | None = None) -> list[Example]:
    """Every row of the file, in order. A row that cannot be trusted is an error."""
    parts = BodyParts.load()
    examples, faults, doubts = [], [], []
    for number, record in read_table(path, wanted=("sentence", "tokens"), encoding=encoding):
        try:
            is_cheer = "tokens" in record and "char_start" not in record
            examples.append(row := _example(_from_cheer(record) if is_cheer else record, number, parts))
            if not parts.part_of(row.word) and not record.get("body_part"):
                doubts.append(f"row {number} gives {row.word!r}")
        except (ValueError, TypeError) as error:
            faults.append(f"row {number}: {error}")
        except KeyError as error:
            faults.append(
                f"row {number}: it has no {error}; rows need sentence, char_start, char_end and label"
            )
    if faults:
        more = f"\n  and {len(faults) - 5:,} more" if len(faults) > 5 else ""
        raise EmbodiedError(f"Mend these rows of {path}:\n  " + "\n  ".join(faults[:5]) + more)
    if not examples:
        raise EmbodiedError(f"{path} holds no labelled rows.")
    if doubts:
        _log.warning(
            f"In {len(doubts):,} rows of {path}, the offsets give no known body part: {doubts[0]}. "
            "Mend them, or name the part in a body_part field."
        )
    return examples


def write_labelled(path: PathLike, examples: Iterable[Example]) -> None:
    write_bytes(path, labelled_lines(examples))


def labelled_lines(examples: Iterable[Example]) -> bytes:
    """JSON Lines that `read_labelled` reads back."""
    rows = ({name: value for name, value in asdict(row).items() if value is not None} for row in examples)
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def sentence_key(sentence: str) -> str:
    """Equal for one sentence however it was tokenised, spaced or capitalised: the test for overlap."""
    return "".join(filter(str.isalnum, "".join(words(sentence)).lower()))


def _from_cheer(record: Record) -> Record:
    tokens, index = _list(record["tokens"]), int(record["body_part_token_idx"])
    if not 0 <= index < len(tokens):
        raise ValueError(f"body_part_token_idx {index} is outside its {len(tokens)} tokens")
    start = sum(len(token) + 1 for token in tokens[:index])
    return {
        "sentence": " ".join(tokens),
        "char_start": start,
        "char_end": start + len(tokens[index]),
        "context": [" ".join(sentence) for sentence in _list(record.get("preceding_context_tokens"))],
        "label": record["label"],
        "emotion": record.get("emotion"),
    }


def _example(record: Record, number: int, parts: BodyParts) -> Example:
    record = {name: value for name, value in record.items() if value is not None}
    sentence, start, end = str(record["sentence"]), _offset(record["char_start"]), _offset(record["char_end"])
    word, named_part = sentence[start:end], _word(record.get("body_part"))
    part = parts.part_of(word) or named_part or word.lower()
    is_whole_word = (
        word[:1].isalpha()
        and word[-1:].isalpha()
        and not (sentence[max(start - 1, 0) : start].isalpha() or sentence[end : end + 1].isalpha())
    )
    is_named_part = not named_part or named_part in (part, word.lower())
    if named_part and not parts.part_of(word):
        is_named_part = word.lower()[:3] == named_part[:3]
    if not (0 <= start < end <= len(sentence) and is_whole_word and is_named_part):
        raise ValueError(
            f"the offsets {start}:{end} give {word!r}, not the word {named_part or 'of a body part'}; "
            "they count characters of the sentence from 0"
        )
    label = _word(record["label"])
    if label not in _LABELS:
        raise ValueError(f"the label {record['label']!r} is unknown; use embodied or neutral")
    emotion = label if label in EMOTIONS else _word(record.get("emotion"))
    if emotion not in (*EMOTIONS, "", "none", "null", "na", "n/a", "neutral"):
        raise ValueError(f"the emotion {emotion!r} is unknown; use {', '.join(EMOTIONS)}, or leave it empty")
    return Example(
        sentence,
        start,
        end,
        part,
        tuple(map(str, _list(record.get("context")))),
        id=str(record.get("id", record.get("mention_id", number))),
        label=_LABELS[label],
        emotion=emotion if emotion in EMOTIONS and _LABELS[label] == EMBODIED else None,
        close_call=_word(record.get("close_call")) in ("true", "yes", "1"),
        doc_id=str(record["doc_id"]) if "doc_id" in record else None,
        soft_label=float(record["soft_label"]) if "soft_label" in record else None,
        soft_emotions=tuple(_list(record.get("soft_emotions"))) or None,
    )


def _word(value: Any) -> str:
    return "" if value is None else str(value).strip().lower()


def _offset(value: Any) -> int:
    try:
        return int(float(str(value).replace(",", ".")))
    except (ValueError, OverflowError):
        raise ValueError(f"the offset {value!r} is not a number") from None


def _list(value: Any) -> list[Any]:
    """In a spreadsheet a list is JSON, or Python as pandas writes it. Plain text stands for one item."""
    if not isinstance(value, str):
        return list(value or [])
    with suppress(ValueError):
        if isinstance(parsed := json.loads(value), list):
            return parsed
    if re.match(r"""\[+['"]""", value):
        with suppress(ValueError, SyntaxError):
            return list(ast.literal_eval(value))
    return [value]
