"""The patterns and the masking, on parses written out here as word/UPOS/head/relation."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embodied_core.labeling.cues import Cues
from embodied_core.labeling.masking import mask
from embodied_core.labeling.parser import TOKEN, Word
from embodied_core.labeling.patterns import Match, Unlabelled, match
from embodied_core.mentions.mention import Mention

CUES = Cues.load()


def outcome(marked, tree):
    """`marked` has the mention in braces. `tree` has UPOS/head/relation for each word, with heads from 1."""
    sentence = re.sub("[{}]", "", marked)
    parse = []
    for token, entry in zip(TOKEN.finditer(sentence), tree.split(), strict=True):
        upos, head, deprel = entry.split("/")
        parse.append(Word(token[0], *token.span(), upos, int(head) - 1 if int(head) else None, deprel))
    start, end = marked.index("{"), marked.index("}") - 1
    return match(Mention(sentence, start, end, sentence[start:end].removesuffix("s")), parse, CUES)


def shown(masked):
    text, start, end = masked.sentence, masked.start, masked.end
    return f"{text[:start]}{{{text[start:end]}}}{text[end:]}"


MY_PART_DID = "PRON/2/nmod:poss NOUN/3/nsubj VERB/0/root"
I_DID_MY_PART = "PRON/2/nsubj VERB/0/root PRON/4/nmod:poss NOUN/2/obj"


@pytest.mark.parametrize(
    ("sentence", "tree", "pattern", "cue", "masked"),
    [
        (
            "My {mouth} opened in surprise.",
            f"{MY_PART_DID} ADP/5/case NOUN/3/obl PUNCT/3/punct",
            "nsubj+obl",
            "surprise",
            "My {mouth} opened.",
        ),
        (
            "I clapped my {hands} with great excitement!",
            f"{I_DID_MY_PART} ADP/7/case ADJ/7/amod NOUN/2/obl PUNCT/2/punct",
            "obj+obl",
            "excitement",
            "I clapped my {hands}!",
        ),
        (
            "I angrily clenched my {fists}",
            "PRON/3/nsubj ADV/3/advmod VERB/0/root PRON/5/nmod:poss NOUN/3/obj",
            "obj+advmod",
            "angrily",
            "I clenched my {fists}",
        ),
        (
            "Her {eyes} darted NERVOUSLY",
            f"{MY_PART_DID} ADV/3/advmod",
            "nsubj+advmod",
            "nervously",
            "Her {eyes} darted",
        ),
        (  # a mistagged verb
            "My {heart} races with fear",
            "PRON/2/nmod:poss NOUN/3/nsubj NOUN/0/root ADP/5/case NOUN/3/obl",
            "nsubj+obl",
            "fear",
            "My {heart} races",
        ),
        (
            "His {face} was red with shame.",
            "PRON/2/nmod:poss NOUN/4/nsubj AUX/4/cop ADJ/0/root ADP/6/case NOUN/4/obl PUNCT/4/punct",
            "nsubj+obl",
            "shame",
            "His {face} was red.",
        ),
    ],
)
def test_the_four_patterns(sentence, tree, pattern, cue, masked):
    found = outcome(sentence, tree)
    assert (found.pattern, found.cue, shown(found.masked)) == (pattern, cue, masked)


@pytest.mark.parametrize(
    ("sentence", "tree", "masked"),
    [
        (
            "In anger, my {hands} shook.",
            "ADP/2/case NOUN/6/obl PUNCT/6/punct PRON/5/nmod:poss NOUN/6/nsubj VERB/0/root PUNCT/6/punct",
            "My {hands} shook.",
        ),
        (
            '"Nervously, my {hands} shook"',
            "PUNCT/6/punct ADV/6/advmod PUNCT/2/punct PRON/5/nmod:poss NOUN/6/nsubj "
            "VERB/0/root PUNCT/6/punct",
            '"My {hands} shook"',
        ),
        (
            "My {hands}, in fear, shook.",
            "PRON/2/nmod:poss NOUN/7/nsubj PUNCT/5/punct ADP/5/case NOUN/7/obl PUNCT/5/punct "
            "VERB/0/root PUNCT/7/punct",
            "My {hands} shook.",
        ),
        (
            "I shook my {head}, sadly.",
            f"{I_DID_MY_PART} PUNCT/2/punct ADV/2/advmod PUNCT/2/punct",
            "I shook my {head}.",
        ),
        (
            "I shook my {head} (in disgust) again",
            f"{I_DID_MY_PART} PUNCT/7/punct ADP/7/case NOUN/2/obl PUNCT/7/punct ADV/2/advmod",
            "I shook my {head} again",
        ),
        (
            "I shook my {head} sadly, sighing .",
            f"{I_DID_MY_PART} ADV/2/advmod PUNCT/7/punct VERB/2/advcl PUNCT/2/punct",
            "I shook my {head}, sighing .",
        ),
        (  # the parser has hung the second noun on the verb
            "My {hands} shook with fear and rage.",
            f"{MY_PART_DID} ADP/5/case NOUN/3/obl CCONJ/7/cc NOUN/3/conj PUNCT/3/punct",
            "My {hands} shook.",
        ),
        (
            "My {hands} shook in fear of him.",
            f"{MY_PART_DID} ADP/5/case NOUN/3/obl ADP/7/case PRON/3/obl PUNCT/3/punct",
            "My {hands} shook.",
        ),
        (
            "I shook my {head} quite sadly but firmly.",
            f"{I_DID_MY_PART} ADV/2/advmod ADV/2/advmod CCONJ/8/cc ADV/2/advmod PUNCT/2/punct",
            "I shook my {head}.",
        ),
        (
            "I sat, angrily, I shook my {head}",
            "PRON/2/nsubj VERB/0/root PUNCT/2/punct ADV/7/advmod PUNCT/4/punct PRON/7/nsubj "
            "VERB/2/parataxis PRON/9/nmod:poss NOUN/7/obj",
            "I sat, I shook my {head}",
        ),
        (
            "I slowly and sadly shook my {head}",
            "PRON/5/nsubj ADV/5/advmod CCONJ/4/cc ADV/5/advmod VERB/0/root PRON/7/nmod:poss NOUN/5/obj",
            "I shook my {head}",
        ),
        (
            "I shook my {head} angrily in disgust.",
            f"{I_DID_MY_PART} ADV/2/advmod ADP/7/case NOUN/2/obl PUNCT/2/punct",
            "I shook my {head}.",
        ),
        (
            "I shook my {head} sadly and sadly left",
            f"{I_DID_MY_PART} ADV/2/advmod CCONJ/8/cc ADV/8/advmod VERB/2/conj",
            "I shook my {head} and left",
        ),
        (
            "I shook my {head}... sadly.",
            f"{I_DID_MY_PART} PUNCT/2/punct ADV/2/advmod PUNCT/2/punct",
            "I shook my {head}.",
        ),
        (  # the parser has hung the next subject on the cue
            "My {heart} pounded with fear and my hands shook",
            f"{MY_PART_DID} ADP/5/case NOUN/3/obl CCONJ/8/cc PRON/8/nmod:poss NOUN/5/conj VERB/3/conj",
            "My {heart} pounded and my hands shook",
        ),
    ],
)
def test_masking_leaves_no_trace(sentence, tree, masked):
    assert shown(outcome(sentence, tree).masked) == masked


@pytest.mark.parametrize(
    ("sentence", "tree", "reason"),
    [
        (
            "My {hands} didn’t shake with fear",
            "PRON/2/nmod:poss NOUN/5/nsubj AUX/5/aux PART/5/advmod VERB/0/root ADP/7/case NOUN/5/obl",
            Unlabelled.NEGATED,
        ),
        (
            "My {hands} shook with no fear",
            f"{MY_PART_DID} ADP/6/case DET/6/det NOUN/3/obl",
            Unlabelled.NEGATED,
        ),
        (
            "My {hands} shook not in fear",
            f"{MY_PART_DID} PART/3/advmod ADP/6/case NOUN/3/obl",
            Unlabelled.NEGATED,
        ),
        (
            "My {eyes} widened in mock horror",
            f"{MY_PART_DID} ADP/6/case ADJ/6/amod NOUN/3/obl",
            Unlabelled.NEGATED,
        ),
        (
            "I never shout or stamp my {feet} angrily",
            "PRON/3/nsubj ADV/3/advmod VERB/0/root CCONJ/5/cc VERB/3/conj PRON/7/nmod:poss "
            "NOUN/5/obj ADV/5/advmod",
            Unlabelled.NEGATED,
        ),
        ("Nobody clapped their {hands} happily", f"{I_DID_MY_PART} ADV/2/advmod", Unlabelled.NEGATED),
        (
            "My {hands} no longer shook with fear",
            "PRON/2/nmod:poss NOUN/5/nsubj ADV/4/advmod ADV/5/advmod VERB/0/root ADP/7/case NOUN/5/obl",
            Unlabelled.NEGATED,
        ),
        (
            "I refused to hang my {head} in shame",
            "PRON/2/nsubj VERB/0/root PART/4/mark VERB/2/xcomp PRON/6/nmod:poss NOUN/4/obj "
            "ADP/8/case NOUN/4/obl",
            Unlabelled.NEGATED,
        ),
        ("My {hands} shook from fear", f"{MY_PART_DID} ADP/5/case NOUN/3/obl", Unlabelled.NO_PATTERN),
        ("My {hands} shook with cold", f"{MY_PART_DID} ADP/5/case NOUN/3/obl", Unlabelled.NO_PATTERN),
        (
            "I washed my {hands} and sighed sadly",
            f"{I_DID_MY_PART} CCONJ/6/cc VERB/2/conj ADV/6/advmod",
            Unlabelled.NO_PATTERN,
        ),
        (
            "I sat on my {hands} nervously",
            "PRON/2/nsubj VERB/0/root ADP/5/case PRON/5/nmod:poss NOUN/2/obl ADV/2/advmod",
            Unlabelled.NO_PATTERN,
        ),
        (
            "My {hands} shook with fear because fear won",
            f"{MY_PART_DID} ADP/5/case NOUN/3/obl SCONJ/8/mark NOUN/8/nsubj VERB/3/advcl",
            Unlabelled.NOT_REMOVABLE,
        ),
        (
            "My {hands} shook so angrily that it hurt",
            f"{MY_PART_DID} ADV/5/advmod ADV/3/advmod SCONJ/8/mark PRON/8/nsubj VERB/3/advcl",
            Unlabelled.NOT_REMOVABLE,
        ),
        (
            "My {hands} shook in ‘fear.’",
            f"{MY_PART_DID} ADP/6/case PUNCT/6/punct NOUN/3/obl PUNCT/3/punct PUNCT/3/punct",
            Unlabelled.NOT_REMOVABLE,
        ),
        ("My {heart} sank with grief", f"{MY_PART_DID} ADP/5/case NOUN/3/obl", Unlabelled.NOT_EXPRESSIVE),
        ("My {eyes} filled with joy", f"{MY_PART_DID} ADP/5/case NOUN/3/obl", Unlabelled.NOT_EXPRESSIVE),
        ("I washed my {face} happily", f"{I_DID_MY_PART} ADV/2/advmod", Unlabelled.NOT_EXPRESSIVE),
    ],
)
def test_no_label(sentence, tree, reason):
    assert outcome(sentence, tree) == reason


def test_could_not_help_is_no_negation():
    tree = "PRON/4/nsubj AUX/4/aux PART/4/advmod VERB/0/root VERB/4/xcomp PRON/7/nmod:poss "
    tree += "NOUN/5/obj ADV/5/advmod"
    assert isinstance(outcome("I couldn't help shaking my {head} sadly", tree), Match)


PIECES = ["I", "shook", "ßad", "İt", "😀", "n't", *',.!()"-—*']


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from(["", " "])), max_size=12), st.data())
def test_masking_keeps_the_mention_and_every_other_word(pieces, data):
    parts = [piece + gap for piece, gap in pieces]
    for extra in (" head ", " sadly "):
        parts.insert(data.draw(st.integers(0, len(parts))), extra)
    sentence = " ".join("".join(parts).split())
    parse = [Word(token[0], *token.span(), "X", None, "dep") for token in TOKEN.finditer(sentence)]
    texts = [word.text for word in parse]
    cue = texts.index("sadly")

    masked = mask(sentence, parse, [range(cue, cue + 1)], mention=texts.index("head"))

    assert masked.sentence[masked.start : masked.end] == "head"
    assert masked.sentence == " ".join(masked.sentence.split())
    assert re.sub(r"\W", "", masked.sentence) == re.sub(r"\W", "", sentence.replace("sadly", ""))
