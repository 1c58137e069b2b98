"""Telling a body part from the same word in another sense: "called her back", "my back yard"."""

from functools import cache

from embodied_core.mentions.lexicon import ASSETS, read_lines
from embodied_core.mentions.matching import Match

# "Back" is an adverb far more often than a noun, so here a body part needs evidence.
_BEFORE_A_BACK = frozenset(
    """on onto upon to of in into at with behind against down up across along over under from through around
    turn turns turned turning rub rubs rubbed rubbing arch arches arched arching pat pats patted patting
    scratch scratches scratched scratching stroke strokes stroked stroking massage massaged massaging
    straighten straightened straightening stretch stretched stiffened hurt hurts hurting injured strained broke
    break breaking wash washed washing pressed pressing rested leaned leaning bent touched caressed hunched
    and but as while when because that so if then""".split()
)
_MODIFIES_A_BACK = frozenset(
    """lower upper own whole entire sore aching bad poor bare naked broad stiff broken hairy sweaty injured
    little small narrow straight hunched arched bent strong muscular retreating old tired damn fucking""".split()
)
_ALSO_VERBS = frozenset(["face", "hand", "head", "shoulder", "foot", "stomach", "nail"])
_TAKE_AN_INFINITIVE = frozenset(["make", "makes", "made", "help", "helps", "helped", "let", "saw", "watched"])
_AFTER_A_VERB = frozenset(["the", "it", "them", "him", "me", "us", "his", "her", "home", "off"])


@cache
def _other_senses() -> dict[str, list[tuple[list[str], list[str]]]]:
    senses: dict[str, list[tuple[list[str], list[str]]]] = {}
    for line in read_lines(ASSETS / "other_senses.txt"):
        word, phrases = line.split(":")
        for phrase in phrases.split(","):
            before, after = phrase.split("_")
            senses.setdefault(word, []).append((before.split(), after.split()))
    return senses


def is_other_sense(sentence: str, match: Match) -> bool:
    word, rest = sentence[match.start : match.end].lower(), sentence[match.end : match.end + 2]
    if rest[:1] == "-" and rest[1:].isalpha():  # "my heart-shaped box"
        return True
    if word in ("back", "backs") and not _is_a_back(match):
        return True
    if match.possessor == "her" and word in _ALSO_VERBS and _is_a_verb(match):
        return True
    if word not in _other_senses():
        return False
    previous, following = [match.before[-1].lower()], [token.lower() for token in match.after[:2]]
    return any(
        following[: len(after)] == after and (not before or before == previous)
        for before, after in _other_senses()[word]
    )


def _is_a_verb(match: Match) -> bool:
    """ "Made her face the truth", against "made her face burn"."""
    causer, following = "".join(match.before[-2:-1]).lower(), "".join(match.after[:1]).lower()
    return causer in _TAKE_AN_INFINITIVE and following in _AFTER_A_VERB


def _is_a_back(match: Match) -> bool:
    before = ["", "", *(token.lower() for token in match.before[-3:])]
    if match.modified:
        return before[-1] in _MODIFIES_A_BACK or before[-1] in ("and", "or")
    if match.possessor == "her" or "'" in match.possessor:
        previous = before[-3] if before[-1] in ("'s", "’s") else before[-2]
        opens_clause = (
            not previous[:1].isalpha()
            and previous != "'"
            and (match.possessor == "her" or _verb_follows(match))
        )
        return opens_clause or previous in _BEFORE_A_BACK
    return True


def _verb_follows(match: Match) -> bool:
    """ "John's back ached", against "John's back from Paris"."""
    following = "".join(match.after[:1]).lower()
    return following in ("is", "was", "hurt", "hurts", "aches", "went") or following.endswith("ed")
