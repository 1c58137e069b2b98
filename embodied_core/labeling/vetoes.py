"""Matches that show no embodied emotion: the cue is negated, or the verb does not express it."""

import re

from embodied_core.labeling.parser import Parse, children, subtree

NEGATIONS = frozenset(
    {"not", "n't", "never", "no", "neither", "nor", "hardly", "barely", "scarcely", "cannot"}
    | {"dont", "didnt", "doesnt", "cant", "couldnt", "wont", "wouldnt", "wasnt", "isnt"}
)
# After these, the movement is not made, or not meant.
WITHHOLDING = re.compile("refus|fail|pretend|resist")
DENYING_MODIFIERS = frozenset(
    {"little", "less", "zero", "mock", "fake", "faux", "feigned", "pretend", "false"}
)

# A heart that sinks, swells or aches with an emotion is a figure of speech.
HEARTBEAT = re.compile(
    "beat|pound|rac(e|ing)|thump|thud|throb|hammer|flutter|palpitat|puls|pump|skip|leap|lept|jump|bound|quicken"
)
# The movement has a goal of its own, whatever the mood in which it is made.
PURPOSEFUL = re.compile(
    "wash|brush|comb|shav|dye|paint|pick|grab|kiss|stuff|feed|fed$|us(e|es|ed|ing)$|offer|tak(e|ing)|took"
    "|giv(e|ing)|gave|show|ha(ve|ving|s|d)$|ma(ke|king|de)|put|la(y|id)|g[eo]t(s|ting)?$|keep|kept|extend|stretch"
    "|display|slid|drag|avoid|lap|nod"
)
# What a head does only in a figure of speech.
FIGURATIVE = re.compile("explod|burst|sw[iau]m|spin|spun|reel|dizzy")
# These need their "with" phrase: it is no manner expression, and its loss would show.
CONTAINING = re.compile("fill|full$|overflow|brim|heavy$|laden|poison|dwell|consum|overcome|overwhelm")


def is_negated(parse: Parse, *, verb: int, part: int, cues: list[int]) -> bool:
    # "no hand", and also "no one" and "no longer"
    heads = [part, *(child for child in children(parse, verb) if parse[child].form in ("one", "longer"))]
    has_no = any(parse[child].form in ("no", "neither") for head in heads for child in children(parse, head))
    return has_no or _verb_is_negated(parse, verb) or any(_cue_is_denied(parse, cue) for cue in cues)


def is_expressive(verb: str, body_part: str) -> bool:
    if body_part == "heart":
        return HEARTBEAT.match(verb) is not None
    if body_part == "brain" or (body_part == "head" and FIGURATIVE.match(verb)):
        return False
    return not PURPOSEFUL.match(verb) and not CONTAINING.match(verb)


def _verb_is_negated(parse: Parse, verb: int) -> bool:
    """Also "didn't want to clap" and "didn't shout or clap", but not "couldn't help clapping"."""
    forms = {parse[child].form for child in children(parse, verb)}
    subjects = {parse[child].form for child in children(parse, verb) if parse[child].relation == "nsubj"}
    if forms & (NEGATIONS | {"without"}) or subjects & {"nobody", "none"}:
        return True
    head, relation = parse[verb].head, parse[verb].relation
    inherits = relation == "xcomp" or (relation == "conj" and "or" in forms)
    if head is None or not inherits or parse[head].form == "help":
        return False
    return bool(WITHHOLDING.match(parse[head].form)) or _verb_is_negated(parse, head)


def _cue_is_denied(parse: Parse, cue: int) -> bool:
    """As in "not in anger", "with no joy" and "in mock horror"."""
    forms = {word.form for word in parse[max(subtree(parse, cue)[0] - 1, 0) : cue]}
    if "a" in forms:  # "with a little fear" is fear
        forms -= {"little"}
    return bool(forms & (NEGATIONS | DENYING_MODIFIERS))
