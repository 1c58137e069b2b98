"""Word lists: the body parts to look for, and the words that mark sexual content."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from embodied_core.corpus.streams import InputFile, UnreadableError, open_text
from embodied_core.errors import EmbodiedError
from embodied_core.store.files import PathLike, absolute, exists

ASSETS = Path(__file__).parents[1] / "assets"
MAX_LIST_WORDS = 5_000


def read_lines(path: PathLike) -> list[str]:
    """A word list's lines in lower case, without blanks and `#` comments."""
    if not exists(path):
        raise EmbodiedError(f"There is no word list at {path}. Check the path.")
    try:
        with open_text(InputFile(absolute(path), str(path))) as text:
            lines = [line.partition("#")[0].strip().lower() for line in text]
    except UnreadableError as error:
        raise EmbodiedError(f"Cannot read {path}: {error}. Save it as UTF-8 text.") from error
    return [line for line in lines if line]


def _entries(line: str) -> list[str]:
    return [" ".join(entry.split()) for entry in re.split(r"[,;\t]", line.replace('"', "")) if entry.strip()]


def _check_size(words: int, path: PathLike | None) -> None:
    if not 0 < words <= MAX_LIST_WORDS:
        raise EmbodiedError(
            f"{path} gives {words:,} words. A list needs 1 to {MAX_LIST_WORDS:,}, one a line."
        )


@dataclass(frozen=True)
class BodyParts:
    forms: dict[str, str]  # each spelling, and the part that it names

    @classmethod
    def load(cls, path: PathLike | None = None) -> "BodyParts":
        if path is None:
            return _default_parts()
        return cls._parse(path, known=_default_parts().forms)

    @classmethod
    def _parse(cls, path: PathLike, known: dict[str, str]) -> "BodyParts":
        forms: dict[str, str] = {}
        for line in filter(None, map(_entries, read_lines(path))):
            for entry in line:
                if not re.fullmatch(r"[^\W\d_]+(?:[ '-][^\W\d_]+)*", entry):
                    raise EmbodiedError(f"{path}: {entry!r} is not a word. Give one body part a line.")
                part = known.get(entry) or known.get(line[0], line[0])
                forms |= {entry: part, _plural(part): part}
                forms |= {form: part for form, known_part in known.items() if known_part == part}
        _check_size(len(forms), path)
        return cls(forms)

    def part_of(self, word: str) -> str | None:
        return self.forms.get(word.lower())


@cache
def _default_parts() -> BodyParts:
    return BodyParts._parse(ASSETS / "body_parts.txt", known={})


def _plural(word: str) -> str:
    if re.search(r"[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "x", "sh")) else "s")


def sexual_words(path: PathLike | None = None) -> tuple[str, ...]:
    """From a plain list or a LIWC dictionary's Sexual category. A final `*` stands for any ending."""
    lines = read_lines(path or ASSETS / "sexual_words.txt")
    is_liwc = bool(lines) and lines[0] == "%"
    words = _liwc_category(lines, path) if is_liwc else [entry for line in lines for entry in _entries(line)]
    _check_size(len(words), path)
    return tuple(words)


def _liwc_category(lines: list[str], path: PathLike | None) -> list[str]:
    end = lines.index("%", 1) if "%" in lines[1:] else 0
    codes = {fields[0] for fields in map(str.split, lines[1:end]) if fields[1:2] in (["sexual"], ["sex"])}
    if not codes:
        raise EmbodiedError(
            f"{path} has no Sexual category between its two % lines. Use an English LIWC .dic."
        )
    entries = (re.fullmatch(r"(.+?)((?:\s+\d+)+)", line) for line in lines[end + 1 :])
    return [entry[1] for entry in entries if entry and codes & set(entry[2].split())]


@cache
def asset_words(name: str) -> frozenset[str]:
    return frozenset(word for line in read_lines(ASSETS / name) for word in line.split())
