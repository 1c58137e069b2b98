"""Prompts, and reading replies."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from embodied_core.errors import EmbodiedError
from embodied_core.labeling.llm.answers import read_answer
from embodied_core.labeling.llm.messages import Reply
from embodied_core.labeling.llm.prompts import PAPER, PLAIN, Prompt
from embodied_core.mentions.mention import Example, Mention


def mention(marked, part=None):
    start, end = marked.index("<"), marked.index(">") - 1
    sentence = marked.replace("<", "").replace(">", "")
    return Mention(sentence, start, end, part or sentence[start:end].removesuffix("s"), ("It was dark.",))


def text(prompt, marked, part=None):
    (message,) = prompt.messages(mention(marked, part))
    return message["content"]


def test_the_papers_prompt_has_the_sentence_alone_and_the_part_with_its_possessive():
    asked = text(PAPER, "My <heart> still flutters when I think about it.")
    assert asked.startswith("You will need to determine if a body part is involved in any embodied emotion.")
    assert asked.endswith(
        "emotion expression.\n\nInput: My heart still flutters when I think about it.\n"
        'Question: Is the body part "my heart" in Input involved in any embodied emotion? No explanation.'
    )


@pytest.mark.parametrize(
    ("marked", "phrase"),
    [
        ("Her big brown <eyes> shone.", "her eyes"),
        ("Then Ana's <face> fell.", "Ana's face"),
        ("I stamped my hands and <feet>.", "my feet"),
        ("His <wings> drooped.", "his wings"),
        ("<Eyes> rolled.", "eyes"),
    ],
)
def test_the_part_is_named_with_its_possessor(marked, phrase):
    assert f'"{phrase}"' in text(PLAIN, marked)


@pytest.mark.parametrize("prompt", [PAPER, PLAIN])
def test_a_part_that_is_named_twice_is_marked(prompt):
    assert "I shut my [[eyes]], as my eyes hurt." in text(prompt, "I shut my <eyes>, as my eyes hurt.")
    second = text(prompt, "I shut my eye, as my <eyes> hurt.")
    assert "I shut my eye, as my [[eyes]] hurt." in second and '"my [[eyes]]"' in second


def test_few_shot_demonstrations_are_balanced_and_seeded():
    rows = [
        Example(f"My heart {n}.", 3, 8, "heart", id=str(n), label="neutral" if n % 5 else "embodied")
        for n in range(50)
    ]
    prompt = PAPER.with_shots(rows, 8, seed=1)
    assert prompt == PAPER.with_shots(rows, 8, seed=1) != PAPER.with_shots(rows, 8, seed=2)
    messages = prompt.messages(mention("My <knee> hurt."))
    assert [message["role"] for message in messages] == ["user", "assistant"] * 8 + ["user"]
    assert sorted(message["content"] for message in messages[1::2]) == ["No"] * 4 + ["Yes"] * 4
    for row, question, answer in zip(prompt.demonstrations, messages[::2], messages[1::2], strict=False):
        assert row.sentence in question["content"] and (answer["content"] == "Yes") == row.embodied
    with pytest.raises(EmbodiedError, match="even number"):
        PAPER.with_shots(rows, 3)
    with pytest.raises(EmbodiedError, match="there are 10"):
        PAPER.with_shots(rows, 22)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_template_is_filled_once_so_that_braces_in_the_corpus_stay_text(tmp_path, encoding):
    path = tmp_path / "prompt.txt"
    path.write_bytes(
        '{context} {sentence}\r\nIs “{body_part}” it? Say {"answer": "yes"}\r\n'.encode(encoding)
    )
    assert text(Prompt.load(path), "My <heart> {body_part} {0} \\1.") == (
        'It was dark. My heart {body_part} {0} \\1.\nIs “my heart” it? Say {"answer": "yes"}'
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"{sentence}", "lacks {body_part}"), (b"{text}", "unknown placeholder {text}"), (None, "no prompt")],
)
def test_a_bad_template_is_explained(tmp_path, content, message):
    if content:
        (tmp_path / "prompt.txt").write_bytes(content)
    with pytest.raises(EmbodiedError, match=message):
        Prompt.load(tmp_path / "prompt.txt")


REPLIES = {
    "embodied": [
        "Yes", " yes.\n", "**Yes**", "YES!", "Yes, no doubt.", "Yes. No explanation.", "Answer: Yes", "Yes it is",
        '{"answer": "yes"}', "<think>No. Or...</think>\nYes", "The answer is yes.", "Yes - fear.",
        "Yes (fear)", "(Yes)", "Answer: (yes)", "1. Yes", "Embodied", "Embodied: Yes", '{"is_embodied": true}',
    ],
    "neutral": ["No", "No, 'my", '"No."', "No, it is not embodied.", "Not embodied", "No\n\nIt is an injury.",
                "Embodied emotion: No", '{"embodied": false}', "Embodied - no", "Not embodied: an injury"],
    "unclear": [
        "Maybe", "Yes and no.", "Yes or No", "Yes/No", "Yes. No.", "No idea.", "No one can tell.", "Nose",
        "Yesterday", "Not sure", "I cannot help with that.", "No explanation.", "Yes?", "Yes, and no", "N/A",
        "Embodied emotion: none",
    ],
    "empty": ["", " \n", "<think>Yes, I think"],
}  # fmt: skip


@pytest.mark.parametrize(
    ("reply", "outcome"), [(reply, key) for key, group in REPLIES.items() for reply in group]
)
def test_only_a_plain_yes_or_no_is_a_label(reply, outcome):
    answer = read_answer(Reply(reply))
    assert (answer.outcome, answer.raw_reply) == (outcome, reply)
    assert (answer.label is None) == (outcome in ("unclear", "empty"))


@given(st.text(st.characters(exclude_characters="yYnNtTfFeE")))
def test_a_reply_without_a_verdict_is_never_a_label(reply):
    assert read_answer(Reply(reply)).label is None
