"""The event phrases that hold a mention: agent, predicate, theme and one prepositional phrase."""

from embodied_core.labeling.parser import Parse, children, word_at
from embodied_core.mentions.mention import Mention
from embodied_core.model.text import spaced, words

EVENTS_VERSION = 1  # Raise it when a change alters the phrases, so that stored ones are not reused.

_IN_NOUN_PHRASE = ("nmod:poss", "compound", "amod", "flat", "nummod", "det", "case")
_IN_PREDICATE = ("cop", "aux:pass", "compound:prt")
_NEGATIONS = ("not", "n't", "never")
_ROLES = ("nsubj", "obj", "iobj", "obl")


def event_phrases(mention: Mention, parse: Parse) -> list[str]:
    """From "Then my eyes instantly widened and watered": "my eyes widened" and "my eyes watered"."""
    part = word_at(parse, mention.char_start)
    if part is None:
        return []
    anchor, phrase = _climb(parse, part)
    role, head = parse[anchor].relation, parse[anchor].head
    # with my heart pounding
    places = [(verb, "nsubj") for verb in children(parse, part) if parse[verb].deprel == "acl"]
    if _dependents(parse, anchor, "cop"):  # it was in my throat
        places.append((anchor, "predicate"))
    elif head is not None and role in _ROLES:
        places += [(verb, role) for verb in (_sharing_subject(parse, head) if role == "nsubj" else [head])]
    events = [phrase | rest for verb, role in places for rest in _around(parse, verb, role)]
    texts = (" ".join(parse[index].text for index in sorted(event)) for event in events)
    return list(dict.fromkeys(spaced(words(text)).strip() for text in texts))


def _dependents(parse: Parse, head: int, *relations: str) -> list[int]:
    """A relation without a subtype stands for its subtypes too."""
    return [
        child
        for child in children(parse, head)
        if parse[child].deprel in relations or parse[child].relation in relations
    ]


def _noun_phrase(parse: Parse, head: int) -> set[int]:
    return {head}.union(*(_noun_phrase(parse, child) for child in _dependents(parse, head, *_IN_NOUN_PHRASE)))


def _climb(parse: Parse, part: int) -> tuple[int, set[int]]:
    """The word whose role the mention shares, and the mention's phrase: "the back of my neck"."""
    anchor, phrase = part, _noun_phrase(parse, part)
    while (head := parse[anchor].head) is not None and not _dependents(parse, anchor, "cop"):
        if parse[anchor].relation in ("nmod", "compound", "amod", "flat"):
            phrase |= _noun_phrase(parse, head)
        elif parse[anchor].relation == "conj" and parse[head].upos in ("NOUN", "PROPN", "PRON"):
            if not _dependents(parse, anchor, "case"):
                phrase |= set(_dependents(parse, head, "case"))
            if not _dependents(parse, anchor, "nmod:poss", "det"):
                phrase |= set(_dependents(parse, head, "nmod:poss"))
        else:
            break
        anchor = head
    return anchor, phrase


def _sharing_subject(parse: Parse, verb: int) -> list[int]:
    others = _dependents(parse, verb, "conj")
    return [verb, *(other for other in others if not _dependents(parse, other, "nsubj"))]


def _agent(parse: Parse, verb: int) -> set[int]:
    if subjects := _dependents(parse, verb, "nsubj"):
        return _noun_phrase(parse, subjects[0])
    head, relation = parse[verb].head, parse[verb].relation
    if head is None or relation not in ("acl", "conj", "xcomp", "advcl"):
        return set()
    return _noun_phrase(parse, head) if relation == "acl" else _agent(parse, head)


def _around(parse: Parse, verb: int, role: str) -> list[set[int]]:
    """The rest of the event whose `role` the mention fills, once for each prepositional phrase."""
    chain = [verb]  # began to shake, turned red
    while following := _dependents(parse, chain[-1], "xcomp"):
        chain.append(following[0])
    event = set() if role == "nsubj" else _agent(parse, verb)
    for link in chain:
        negations = [child for child in children(parse, link) if parse[child].form in _NEGATIONS]
        helpers = (*_IN_PREDICATE, *["aux"] * bool(negations), *["mark"] * (link != verb))
        event |= {*negations, *_dependents(parse, link, *helpers)}
        event |= set() if role == "predicate" else _noun_phrase(parse, link)
        for theme in _dependents(parse, link, "obj")[:1] if role != "obj" else ():
            event |= _noun_phrase(parse, theme)
    phrases = [
        _noun_phrase(parse, noun)
        for link in chain
        for noun in _dependents(parse, link, "obl")
        if role != "obl" and _dependents(parse, noun, "case")
    ]
    return [event | phrase for phrase in phrases] or [event]
