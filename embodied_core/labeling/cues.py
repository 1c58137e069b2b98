"""Cues: the emotion nouns and adverbs that a manner expression is built on."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from embodied_core.errors import EmbodiedError
from embodied_core.mentions.lexicon import ASSETS, MAX_LIST_WORDS, read_lines
from embodied_core.store.files import PathLike

PREPOSITIONS = ("in", "with")
MAX_MODIFIER_CHARS = 30  # between the preposition and its noun
# WordNet-Affect files anger and disgust under Dislike.
EKMAN_CATEGORIES = frozenset({"anger", "disgust", "dislike", "fear", "joy", "sadness", "surprise"})
CUE = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")


@dataclass(frozen=True, kw_only=True)
class Cues:
    nouns: frozenset[str]
    adverbs: frozenset[str]

    @classmethod
    def load(cls, *, nouns: PathLike | None = None, adverbs: PathLike | None = None) -> "Cues":
        """`nouns` is a word list or the MPQA lexicon; `adverbs` is a word list or WordNet-Affect's table."""
        return cls(
            nouns=_read_nouns(nouns or ASSETS / "cues" / "nouns.txt"),
            adverbs=_read_adverbs(adverbs or ASSETS / "cues" / "adverbs.txt"),
        )

    def occur_in(self, sentences: pa.Array | pa.ChunkedArray) -> list[bool]:
        """False only where no parse could match a pattern, so the sentence need not be parsed."""
        edge = "[^a-z]"
        phrase = f"{_any_of(PREPOSITIONS)}{edge}(?:.{{0,{MAX_MODIFIER_CHARS}}}{edge})?{_any_of(self.nouns)}"
        # One expression for both would make the automaton too large to build.
        found = pc.match_substring_regex(sentences, _word(_any_of(self.nouns | self.adverbs)))
        closer = re.compile(_word(f"(?:{phrase}|{_any_of(self.adverbs)})"))
        return [
            has_cue and closer.search(sentence) is not None
            for has_cue, sentence in zip(found.to_pylist(), sentences.to_pylist(), strict=True)
        ]


def _any_of(words: frozenset[str] | tuple[str, ...]) -> str:
    return f"(?:{'|'.join(sorted(words))})"


def _word(pattern: str) -> str:
    return f"(?is)(?:^|[^a-z]){pattern}(?:[^a-z]|$)"


def _read_nouns(path: PathLike) -> frozenset[str]:
    lines = read_lines(path)
    if not any("word1=" in line for line in lines):
        return _plain_list(lines, path, other_format="the MPQA lexicon")
    clues = (dict(re.findall(r"(\w+)=(\S+)", line)) for line in lines)
    return _usable(
        [
            clue.get("word1", "")
            for clue in clues
            if (clue.get("type"), clue.get("pos1")) == ("strongsubj", "noun")
            and clue.get("priorpolarity") in ("positive", "negative")
        ],
        path,
    )


def _read_adverbs(path: PathLike) -> frozenset[str]:
    lines = read_lines(path)
    rows = [_fields(line) for line in lines]
    header = next((row for row in rows if {"term", "pos", "category"} <= set(row)), None)
    if header is None:
        return _plain_list(lines, path, other_format="WordNet-Affect with the columns term, pos and category")
    # From the right, since R writes row numbers first and gives them no name.
    records = (dict(zip(reversed(header), reversed(row), strict=False)) for row in rows)
    return _usable(
        [
            record.get("term", "")
            for record in records
            if record.get("pos") == "adv" and record.get("category") in EKMAN_CATEGORIES
        ],
        path,
    )


def _fields(line: str) -> list[str]:
    return [field for cell in re.split("[,;\t]", line) if (field := cell.strip('" '))]


def _plain_list(lines: list[str], path: PathLike, *, other_format: str) -> frozenset[str]:
    words = [entry for line in lines for entry in _fields(line)]
    fault = next((word for word in words if not CUE.fullmatch(word)), None)
    if any("\t" in line for line in lines):
        fault = next(line for line in lines if "\t" in line)
    if fault is not None:
        raise EmbodiedError(
            f"{path}: {fault[:60]!r} is not one word. Give one word a line, or {other_format}."
        )
    return _usable(words, path)


def _usable(words: list[str], path: PathLike) -> frozenset[str]:
    kept = frozenset(filter(CUE.fullmatch, words))
    if not 0 < len(kept) <= MAX_LIST_WORDS:
        raise EmbodiedError(
            f"{path} gives {len(kept):,} cues; 1 to {MAX_LIST_WORDS:,} are needed. Check the file."
        )
    return kept
