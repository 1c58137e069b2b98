"""A body-part word with a possessor, found without parsing."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from embodied_core.mentions.lexicon import BodyParts, asset_words

CHEER_POSSESSORS = ("my", "his", "her")
MAX_MODIFIERS = 4  # words between the possessor and the part

_PRONOUNS = frozenset([*CHEER_POSSESSORS, "your", "our", "their", "its", "whose", "thy", "thine"])
_CONTRACTED = frozenset(
    ["it", "he", "she", "that", "there", "here", "what", "who", "let", "where", "how", "when"]
)
_LINKS = frozenset(["and", "or", "&", ","])
_TOKEN = re.compile(r" ?+(\w++(?:['’-]\w++)*+(?:(?<=[sS])['’])?+|['’][sS]\b|.)")
_REACH_CHARS = 72


class Match(NamedTuple):
    start: int
    end: int
    body_part: str
    possessor: str
    modified: bool  # words stand between the two
    before: list[str]  # the nearest tokens on each side
    after: list[str]


class Matcher:
    def __init__(self, parts: BodyParts, scope: str) -> None:
        self._parts, self._scope = parts.forms, scope
        self._not_modifiers = asset_words("not_modifiers.txt")
        words = _alternatives(list(parts.forms))
        self._word = re.compile(rf" ({words})\b")
        possessor = rf"\b(?:{'|'.join(CHEER_POSSESSORS)})"
        if scope == "broad":
            possessor = (
                rf"(?:\b(?:{'|'.join(sorted(_PRONOUNS))})|['’]s|s ?['’])(?:\s+\S+){{0,{MAX_MODIFIERS + 1}}}"
            )
        # For Arrow's regular expressions. It holds wherever `matches` finds something, and is far cheaper.
        self.cheap_test = rf"(?i){possessor}\s+{words}(?:[^a-z]|$)"

    def matches(self, sentence: str) -> Iterator[Match]:
        """The sentence must be tidy: one space between words."""
        for word in self._word.finditer(sentence.replace("İ", "i").lower()):  # İ would become two characters
            start, end = word.span(1)
            if self._scope == "cheer" and not word.string.endswith(CHEER_POSSESSORS, 0, start - 1):
                continue
            before = _TOKEN.findall(sentence, max(start - _REACH_CHARS, 0), start - 1)
            possessor, between = self._possessor(before)
            if possessor and (self._scope == "broad" or (not between and possessor in CHEER_POSSESSORS)):
                after = _TOKEN.findall(sentence, end, end + _REACH_CHARS * 2 // 3)
                yield Match(start, end, self._parts[word[1]], possessor, between > 0, before, after)

    def _possessor(self, before: list[str]) -> tuple[str | None, int]:
        """Walks back over modifiers ("her big, brown eyes") and other parts ("my hands and feet")."""
        words = 0
        for index in range(len(before) - 1, -1, -1):
            token = before[index].lower().replace("’", "'")
            if token in _PRONOUNS:
                is_object = (
                    index + 1 < len(before) and before[index + 1].lower() in _LINKS
                )  # "him and her, eyes shut"
                return (None if is_object else token), words
            if token.endswith(("'s", "'")):
                return _owner(before, index), words
            if token in _LINKS:
                if not self._is_link(before, index):
                    break
            elif (
                not token[0].isalnum()
                or "'" in token
                or (token in self._not_modifiers and token not in self._parts)
            ):
                break
            elif (
                token in self._parts
                and token.endswith("s")
                and before[index + 1 :]
                and before[index + 1].lower() not in _LINKS
            ):
                break  # "my eyes met blue eyes"
            words += token != ","
            if words > MAX_MODIFIERS:
                break
        return None, 0

    def _is_link(self, before: list[str], index: int) -> bool:
        """Straight before the part, "and" must join it to another part; further back it may join modifiers."""
        left = next((token.lower() for token in reversed(before[:index]) if token.lower() not in _LINKS), "")
        touches_part = all(
            token.lower() in _LINKS or token.lower() in self._parts for token in before[index:]
        )
        return (left in self._parts) if touches_part else not (left in self._parts or left.endswith("s"))


def _owner(before: list[str], index: int) -> str | None:
    """ "John's" or "parents'", also where a tokeniser has split off the ending. "It's" owns nothing."""
    token = before[index].replace("’", "'")
    if token[0] == "'":
        token = (before[index - 1] if index else "") + token
    owner = token.lower().rpartition("'")[0]
    in_quotes = token.endswith("'") and (
        not owner.endswith("s") or bool({"'", "‘", "`"} & set(before[:index]))
    )
    return token if owner[:1].isalpha() and owner not in _CONTRACTED and not in_quotes else None


def _alternatives(words: list[str]) -> str:
    """A pattern that branches on one letter at a time, which Python tries several times as fast as a list."""
    branches: dict[str, list[str]] = {}
    for word in filter(None, words):
        branches.setdefault(word[0], []).append(word[1:])
    if not branches:
        return ""
    options = [
        (r"\s+" if letter == " " else letter) + _alternatives(rests)
        for letter, rests in sorted(branches.items())
    ]
    return f"(?:{'|'.join(options)}){'?' if '' in words else ''}"
