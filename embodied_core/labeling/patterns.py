"""The four dependency patterns of Zhuang, Jiang and Riloff (2024), Section 5.1."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from enum import StrEnum

import pyarrow as pa

from embodied_core.labeling.cues import MAX_MODIFIER_CHARS, PREPOSITIONS, Cues
from embodied_core.labeling.masking import Masked, mask
from embodied_core.labeling.parser import Parse, Parser, Word, children, subtree, word_at
from embodied_core.labeling.vetoes import is_expressive, is_negated
from embodied_core.mentions.mention import Mention

RULES_VERSION = 2  # Raise it when a change alters labels, so that runs are labelled again.
HEAD_TAGS = {"nsubj": ("VERB", "ADJ"), "obj": ("VERB",)}
# Parsers take an unfamiliar adverb after a verb for one of these.
MISREAD_ADVMOD = ("obj", "obl", "xcomp")
DEGREES = ("very", "quite", "rather", "almost", "somewhat", "only", "partly", "half")
MAX_EXPRESSION_WORDS = 15  # A longer one has mostly swallowed the next clause.


class Unlabelled(StrEnum):
    """Why a mention gets no label."""

    NO_CUE = "no_cue"
    TOO_LONG = "too_long"
    NO_PATTERN = "no_pattern"
    NEGATED = "negated"
    NOT_EXPRESSIVE = "not_expressive"
    NOT_REMOVABLE = "not_removable"


@dataclass(frozen=True, slots=True)
class Match:
    """Evidence that a mention is embodied. `pattern` is its role and the cue's, such as `obj+advmod`."""

    pattern: str
    cue: str
    masked: Masked


def label_mentions(mentions: Sequence[Mention], parser: Parser, cues: Cues) -> list[Match | Unlabelled]:
    """Parses only the sentences that hold a cue."""
    has_cue = cues.occur_in(pa.array([mention.sentence for mention in mentions], pa.string()))
    wanted = [mention.sentence for mention, keep in zip(mentions, has_cue, strict=True) if keep]
    parses = dict(zip(wanted, parser.parse(wanted), strict=True))
    return [
        match(mention, parses[mention.sentence], cues) if keep else Unlabelled.NO_CUE
        for mention, keep in zip(mentions, has_cue, strict=True)
    ]


def match(mention: Mention, parse: Parse, cues: Cues) -> Match | Unlabelled:
    if not parse:
        return Unlabelled.TOO_LONG
    part = word_at(parse, mention.char_start)
    if part is None or parse[part].end != mention.char_end:
        return Unlabelled.NO_PATTERN
    role, head = parse[part].relation, parse[part].head
    if head is None or _tag(parse, head) not in HEAD_TAGS.get(role, ()):
        return Unlabelled.NO_PATTERN
    manners = [index for index in range(len(parse)) if _is_manner(parse, index, cues)]
    own = [index for index in manners if parse[index].head == head]
    if not own:
        return Unlabelled.NO_PATTERN
    if is_negated(parse, verb=head, part=part, cues=own):
        return Unlabelled.NEGATED
    if not is_expressive(parse[head].form, mention.body_part):
        return Unlabelled.NOT_EXPRESSIVE

    # A second expression on the same verb, or the same cue on another, would give the label away too.
    forms = {parse[cue].form for cue in own}
    spans = [_expression(parse, cue, cues) for cue in manners if parse[cue].form in forms]
    removed = {index for span in spans for index in span}
    left_over = {word.form for index, word in enumerate(parse) if index not in removed}
    if removed & {part, head} or left_over & forms or any(_would_show(parse, span) for span in spans):
        return Unlabelled.NOT_REMOVABLE
    cue = parse[own[0]]
    manner = "advmod" if _is_adverb(cue, cues) else "obl"
    return Match(f"{role}+{manner}", cue.form, mask(mention.sentence, parse, spans, mention=part))


def _tag(parse: Parse, head: int) -> str:
    """A "noun" with a subject or object and no copula is a mistagged verb, as in "my chest swells"."""
    has_copula = any(parse[child].relation == "cop" for child in children(parse, head))
    return "VERB" if parse[head].upos == "NOUN" and not has_copula else parse[head].upos


def _is_adverb(word: Word, cues: Cues) -> bool:
    is_misread = word.relation in MISREAD_ADVMOD and word.form.endswith("ly")
    return word.form in cues.adverbs and (word.relation == "advmod" or is_misread)


def _is_manner(parse: Parse, index: int, cues: Cues) -> bool:
    word = parse[index]
    return _is_adverb(word, cues) or (
        word.relation == "obl"
        and word.form in cues.nouns
        and any(
            case.relation == "case"
            and case.form in PREPOSITIONS
            and 0 < word.start - case.end <= MAX_MODIFIER_CHARS
            for case in parse
            if case.head == index
        )
    )


def _expression(parse: Parse, cue: int, cues: Cues) -> range:
    """The cue's phrase, with neighbours that belong to it wherever the parser has hung them."""
    first, last = _extent(parse, cue, without=_swallowed(parse, cue, cues))
    while (end := _continuation(parse, cue, last, cues)) is not None:
        last = end
    while first >= 1 and parse[first - 1].form in DEGREES:
        first -= 1
    if first >= 2 and parse[first - 1].upos == "CCONJ" and _is_twin_adverb(parse, first - 2, cue):
        first -= 2
    forms = [word.form for word in parse[first : last + 1]]
    if forms.count("(") > forms.count(")") and last + 1 < len(parse) and parse[last + 1].form == ")":
        last += 1
    return range(first, last + 1)


def _swallowed(parse: Parse, cue: int, cues: Cues) -> set[int]:
    """The next clause's start, where the parser reads "with fear and my hands shook" as a pair of nouns."""
    return {
        index
        for twin in children(parse, cue)
        if parse[twin].relation == "conj"
        and parse[twin].form not in cues.nouns
        and any(parse[child].deprel in ("nmod:poss", "nsubj") for child in children(parse, twin))
        for index in range(subtree(parse, twin)[0], len(parse))
    }


def _continuation(parse: Parse, cue: int, last: int, cues: Cues) -> int | None:
    """The end of "of the dark", "and rage" or "but firmly", if such words follow `last`."""
    if last + 2 >= len(parse):
        return None
    link, following = parse[last + 1], parse[last + 2]
    if link.form == "of" and link.head is not None and link.head > last:
        return _extent(parse, link.head)[1]
    if link.upos == "CCONJ" and following.form in cues.nouns:
        return last + 2
    if (link.upos == "CCONJ" or link.form == ",") and _is_twin_adverb(parse, last + 2, cue):
        return last + 2
    return None


def _is_twin_adverb(parse: Parse, index: int, cue: int) -> bool:
    """Such as "slowly" in "slowly and sadly"."""
    is_pair = parse[index].form.endswith("ly") and parse[cue].form.endswith("ly")
    return is_pair and parse[index].head == parse[cue].head


def _extent(parse: Parse, head: int, *, without: Container[int] = ()) -> tuple[int, int]:
    """The first and last word of a phrase, less the marks and conjunctions at its edges."""
    words = [
        index
        for index in subtree(parse, head)
        if index == head or (index not in without and parse[index].upos not in ("PUNCT", "CCONJ"))
    ]
    return words[0], words[-1]


def _would_show(parse: Parse, span: range) -> bool:
    """Whether the cut takes another clause, half a pair, or the start of "so angrily that it hurt"."""
    forms = [parse[index].form for index in span]
    following = parse[span.stop].form if span.stop < len(parse) else ""
    return (
        len(span) > MAX_EXPRESSION_WORDS
        or not {":", ";"}.isdisjoint(forms)
        or forms.count("(") != forms.count(")")
        or (forms.count('"') + forms.count("'")) % 2 == 1
        or (following in ("that", "as", "than") and not {"so", "such", "as", "more"}.isdisjoint(forms))
    )
