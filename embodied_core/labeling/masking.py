"""Cutting words out of a sentence so that it reads as if they had never been there."""

from collections.abc import Iterable
from dataclasses import dataclass

from embodied_core.labeling.parser import Parse, Word

DASHES = frozenset({"-", "--", "---", "–", "—"})
SEPARATORS = DASHES | {",", "...", "…"}
PAIRS = {"(": ")", "[": "]", '"': '"', "'": "'", "*": "*", "/": "/"} | {mark: mark for mark in SEPARATORS}
OPENERS = frozenset("([\"'*")
CLOSERS = frozenset(".!?;:)]…")


@dataclass(frozen=True, slots=True)
class Masked:
    """`sentence[start:end]` is the mention."""

    sentence: str
    start: int
    end: int


def mask(sentence: str, parse: Parse, spans: Iterable[range], *, mention: int) -> Masked:
    """Removes these runs of words, and the punctuation that only they needed."""
    removed: set[int] = set()
    for span in _merged(spans):
        removed.update(_with_punctuation(parse, span, mention))
    text, start, previous = "", 0, -1
    for index, word in enumerate(parse):
        if index in removed:
            continue
        spelling = word.text
        if previous >= 0:
            text += _gap(sentence, parse, previous, index)
        if index > previous + 1 and _was_capitalised(parse[previous + 1 : index], word):
            spelling = spelling[0].upper()[0] + spelling[1:]
        if index == mention:
            start = len(text)
        text, previous = text + spelling, index
    return Masked(text, start, start + len(parse[mention].text))


def _merged(spans: Iterable[range]) -> list[range]:
    merged: list[range] = []
    for span in sorted(spans, key=lambda span: span.start):
        if merged and span.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(span.stop, merged[-1].stop))
        else:
            merged.append(span)
    return merged


def _with_punctuation(parse: Parse, span: range, mention: int) -> range:
    first, last = span[0], span[-1]

    def form(index: int) -> str:
        return parse[index].form if 0 <= index < len(parse) else ""

    def ends_clause(index: int) -> bool:
        return not form(index) or form(index)[0] in CLOSERS

    while PAIRS.get(form(first - 1)) == form(last + 1):
        # In "I sat down, angrily, my fists clenched" one comma still parts two clauses.
        if (
            form(first - 1) in SEPARATORS
            and first < mention
            and _has_own_clause_before(parse, first, mention)
        ):
            break
        first, last = first - 1, last + 1
    if form(first - 1) in SEPARATORS and ends_clause(last + 1):
        first -= 1
    elif form(last + 1) in SEPARATORS and (
        not form(first - 1).isalnum() or parse[first - 1].upos in ("CCONJ", "SCONJ") or last < mention
    ):
        last += 1
    return range(first, last + 1)


def _has_own_clause_before(parse: Parse, first: int, mention: int) -> bool:
    """Whether a verb of another clause ends before `first`, with the mention's subject still to come."""
    head = parse[mention].head
    subject_follows = any(word.head == head and word.relation == "nsubj" for word in parse[first:])
    return subject_follows and any(word.upos == "VERB" for word in parse[:first])


def _gap(sentence: str, parse: Parse, left: int, right: int) -> str:
    """The writer's own spacing: what stood before the right word, or after an opening mark."""
    before_right = sentence[parse[right - 1].end : parse[right].start]
    if right == left + 1:
        return before_right
    after_left = sentence[parse[left].end : parse[left + 1].start]
    if parse[left].form in OPENERS and not after_left and parse[right].text[0].isalnum():
        return ""
    return before_right or (" " if parse[right].text[0].isalnum() else "")


def _was_capitalised(removed: Parse, following: Word) -> bool:
    first = next((word.text for word in removed if word.text[0].isalpha()), "")
    is_shouted = len(first) > 1 and first.isupper()
    return first[:1].isupper() and not is_shouted and following.text.islower()
