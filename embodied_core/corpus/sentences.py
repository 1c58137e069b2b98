"""A cleaned document to its sentences."""

import re
from collections.abc import Iterator

import sentencex

# Each mention stores its sentence, so a longer run-on is cut into pieces. No words are lost.
MAX_SENTENCE_CHARS = 2000

_WRAP_MARGINS = range(35, 131)
_CUTS = [
    re.compile(pattern, re.S)
    for pattern in (r".*[.!?…;]\s", r".*,\s", r".*\s(?=(?:and|but|so|the|I|i) )", r".*\s")
]


def split_sentences(text: str) -> list[str]:
    """Spacing is left as it is; `tidy` mends the few sentences that are kept."""
    paragraphs = _unwrap(text).split("\n") if "\n" in text or "\r" in text else [text]
    sentences = [
        sentence for paragraph in paragraphs if paragraph for sentence in sentencex.segment("en", paragraph)
    ]
    if max(map(len, sentences), default=0) > MAX_SENTENCE_CHARS:
        sentences = [piece for sentence in sentences for piece in _cut(sentence)]
    return list(filter(str.strip, sentences))


def tidy(sentence: str) -> str:
    sentence = sentence.strip()
    return sentence if "  " not in sentence and sentence.isprintable() else " ".join(sentence.split())


def _unwrap(text: str) -> str:
    """Joins lines that were broken only to fit a margin. The breaks that remain end a sentence."""
    lines = [line.strip() for line in text.splitlines()]
    widths = sorted(len(line) for line in lines if line)
    margin = widths[len(widths) * 9 // 10] if widths else 0
    pieces = []
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        next_word = following.partition(" ")[0]
        reaches_margin = margin in _WRAP_MARGINS and len(line) + len(next_word) >= 0.75 * margin
        runs_on = line and following and (reaches_margin or next_word[0].islower())
        pieces += [line, " " if runs_on else "\n"]
    return "".join(pieces)


def _cut(sentence: str) -> Iterator[str]:
    """At the best break in the second half of each piece."""
    start = 0
    while len(sentence) - start > MAX_SENTENCE_CHARS:
        limit = start + MAX_SENTENCE_CHARS
        breaks = (cut.match(sentence, limit - MAX_SENTENCE_CHARS // 2, limit) for cut in _CUTS)
        end = next((found.end() for found in breaks if found), limit)
        yield sentence[start:end]
        start = end
    yield sentence[start:]
