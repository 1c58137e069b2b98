"""Reading a reply. What is not plainly yes or no gets no label."""

import re
from dataclasses import dataclass

from embodied_core.labeling.llm.messages import Reply
from embodied_core.mentions.mention import EMBODIED, NEUTRAL

EMPTY, UNCLEAR, REFUSED, FAILED, TOO_LONG = "empty", "unclear", "refused", "failed", "too_long"

_THINKING = re.compile(r"\A.*</think>|<think>.*\Z", re.S)
_ASIDE = re.compile(r"(?<=\w) \(")
_DECORATION = re.compile(r"[*_`#\"'“”‘’\[\]{}()<>]")
# In "Embodied emotion: No" and {"embodied": false}, the word only names the answer.
_HEADING = re.compile(r"(?<!not )\b(?:is)?embodied(?: ?emotion)?(?= ?:| - (?:yes|no))")
# A verdict opens a sentence or follows "answer", and stands by itself: "no one knows" is none.
_VERDICT = re.compile(
    r"(?:^|[.!\n]|\b(?:answer|label)(?: is)? ?:?)[ \t-]*"
    r"(?:(yes|true|embodied(?: emotion)?)|no|false|neutral|not embodied)"
    r"(?=[ \t]*(?:$|[.,;!\n–—]|[:-]\s)| (?:it|the|this|because|my|his|her)\b)"
)
_BOTH = re.compile(r"\b(?:yes\W+(?:(?:and|or) )?no|no\W+(?:(?:and|or) )?yes)\b(?! \w)")


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """A row of `llm_labels`, without its id."""

    label: str | None = None
    unlabelled_because: str | None = None
    raw_reply: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None

    @property
    def outcome(self) -> str:
        return self.label or str(self.unlabelled_because)


def read_answer(reply: Reply) -> Answer:
    outcome = REFUSED if reply.finish_reason == "content_filter" else _outcome(reply.text)
    is_label = outcome in (EMBODIED, NEUTRAL)
    return Answer(
        label=outcome if is_label else None,
        unlabelled_because=None if is_label else outcome,
        raw_reply=reply.text,
        prompt_tokens=reply.prompt_tokens,
        completion_tokens=reply.completion_tokens,
    )


def _outcome(reply: str) -> str:
    said = _THINKING.sub("", reply.replace("\r", "")).strip()
    if not said:
        return EMPTY
    text = _HEADING.sub("answer", _DECORATION.sub("", _ASIDE.sub(", ", said)).strip().lower())
    verdicts = {EMBODIED if found[1] else NEUTRAL for found in _VERDICT.finditer(text)}
    return verdicts.pop() if len(verdicts) == 1 and not _BOTH.search(text) else UNCLEAR
