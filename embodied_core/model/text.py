"""One spelling for raw text and Penn-style tokens, so that the model cannot tell them apart."""

import re

_MARKS = {"’": "'", "‘": "'", "`": "'", "“": '"', "”": '"', "…": "...", "—": "-", "–": "-"}
_PENN = {
    **_MARKS,
    "``": '"',
    "''": '"',
    "-LRB-": "(",
    "-RRB-": ")",
    "-LSB-": "[",
    "-RSB-": "]",
    "-LCB-": "{",
    "-RCB-": "}",
}
_PENN_MARK = re.compile("|".join(map(re.escape, sorted(_PENN, key=len, reverse=True))))
_SPLIT_WORD = re.compile(
    r" (?:(?=n't\b|'(?:s|m|d|re|ve|ll)\b)|(?<=\bcan )(?=not\b)|(?<=\b(?:gon|wan) )(?=na\b)"
    r"|(?<=\bgot )(?=ta\b)|(?<=\b(?:lem|gim) )(?=me\b))",
    re.I,
)
_RUN = re.compile(r"(\.)(?: ?\.)+|(-)(?: ?-)+")
_WORD = re.compile(r"\w+(?:'\w+)*|\.\.\.|\S")
_NO_SPACE_BEFORE = frozenset([*",.!?;:", "..."])


def words(text: str) -> list[str]:
    """Words, with their contractions, and punctuation marks."""
    text = _SPLIT_WORD.sub("", _PENN_MARK.sub(lambda mark: _PENN[mark[0]], text))
    return _WORD.findall(_RUN.sub(lambda run: run[2] or "...", text))


def spaced(tokens: list[str]) -> str:
    """Starts with a space, so that byte-level tokenizers read a piece alone as they would mid-sentence."""
    return "".join([token if token in _NO_SPACE_BEFORE else " " + token for token in tokens])
