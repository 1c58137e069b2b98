"""The paper's scope: one person's own body part, with no one else in the five tokens on either side."""

from functools import cache
from itertools import pairwise

from embodied_core.mentions.lexicon import BodyParts, asset_words
from embodied_core.mentions.matching import CHEER_POSSESSORS, Match

WINDOW = 5

_PERSONS = {
    **dict.fromkeys(["i", "me", "my", "mine", "myself"], "I"),
    **dict.fromkeys(["you", "your", "yours", "yourself"], "you"),
    **dict.fromkeys(["he", "him", "his", "himself"], "he"),
    **dict.fromkeys(["she", "her", "hers", "herself"], "she"),
    **dict.fromkeys(["we", "us", "our", "ours", "ourselves", "yourselves"], "plural"),
    **dict.fromkeys(["they", "them", "their", "theirs", "themselves"], "plural"),
}
_OPENERS = frozenset(["", *".!?:\"'`“‘(*-—…"])


def outside_cheer_scope(match: Match) -> str | None:
    """The reason, or None for a mention that the paper would keep."""
    if match.modified or match.possessor not in CHEER_POSSESSORS:
        return "other_possessor"
    tokens = [*["", *match.before][-WINDOW - 1 :], "_", *match.after[:WINDOW]]
    window = " ".join(tokens[1:])
    if "'" in window or "’" in window:
        tokens = [token.replace("’", "'").partition("'")[0] or token for token in tokens]
        window = " ".join(tokens[1:])
    persons = {_PERSONS[word] for word in _PERSONS.keys() & window.lower().split()}
    if "plural" in persons:
        return "plural_pronoun"
    names = 0 if window.replace("I ", " ").islower() else count_names(tokens)
    # A name may be the very person that "his" or "her" stands for, but is never "I".
    people = len(persons) + names - (names > 0 and match.possessor != "my")
    return "several_people" if people > 1 else None


def count_names(tokens: list[str]) -> int:
    """Different runs of capitalised words, from the second token on. The first shows whether a sentence opens."""
    names, run_goes_on = set(), False
    for previous, token in pairwise(tokens):
        is_name = token.istitle() and _could_be_name(token.lower(), opens=previous in _OPENERS)
        if is_name and not run_goes_on:
            names.add(token)
        run_goes_on = is_name
    return len(names)


def _could_be_name(word: str, *, opens: bool) -> bool:
    inflected = len(word) > 5 and word.endswith(("ed", "ing", "ly"))
    return len(word) > 1 and word not in _ordinary_words() and not (opens and inflected)


@cache
def _ordinary_words() -> frozenset[str]:
    return asset_words("not_names.txt").union(
        asset_words("not_modifiers.txt"), _PERSONS, BodyParts.load().forms, ["and", "or"]
    )
