"""From a mention to chat messages."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from embodied_core.corpus.streams import InputFile, UnreadableError, open_text
from embodied_core.errors import EmbodiedError
from embodied_core.mentions.lexicon import BodyParts
from embodied_core.mentions.matching import Matcher
from embodied_core.mentions.mention import EMBODIED, NEUTRAL, Example, Mention
from embodied_core.store import files

Messages = list[dict[str, str]]

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_REQUIRED, _OPTIONAL = {"sentence", "body_part"}, {"context"}


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """`instruction` is said once; `question` is filled in for each demonstration, then for the mention."""

    question: str
    instruction: str = ""
    demonstrations: tuple[Example, ...] = ()

    def __post_init__(self) -> None:
        names = set(_PLACEHOLDER.findall(self.question))
        if unknown := names - _REQUIRED - _OPTIONAL:
            raise EmbodiedError(
                f"The template has the unknown placeholder {{{min(unknown)}}}. "
                "Use {sentence}, {body_part} and, if you wish, {context}."
            )
        if missing := _REQUIRED - names:
            raise EmbodiedError(f"The template lacks {{{min(missing)}}}. Add it where that text belongs.")

    @classmethod
    def load(cls, source: files.PathLike) -> "Prompt":
        """`plain`, `paper`, or the path of a template."""
        if source in ("plain", "paper"):
            return PLAIN if source == "plain" else PAPER
        fs, path = files.locate(source)
        if not fs.isfile(path):
            raise EmbodiedError(f"There is no prompt {source}. Use plain, paper, or the path of a template.")
        try:
            with open_text(InputFile(files.absolute(source), str(source)), None) as text:
                return cls(question="\n".join(text.read().splitlines()).strip())
        except UnreadableError as error:
            raise EmbodiedError(f"The template {source} is not plain text. Save it as UTF-8.") from error

    def with_shots(self, examples: Sequence[Example], shots: int, *, seed: int = 0) -> "Prompt":
        """With demonstrations drawn at random, half of them embodied, as in the paper's Appendix C."""
        if shots < 0 or shots % 2:
            raise EmbodiedError(f"{shots} demonstrations cannot be balanced. Give --shots an even number.")
        generator, chosen = random.Random(seed), []
        for label in (EMBODIED, NEUTRAL):
            rows = [row for row in examples if row.label == label]
            if len(rows) < shots // 2:
                raise EmbodiedError(
                    f"{shots} shots need {shots // 2} {label} demonstrations, and there are {len(rows)}. "
                    "Give --demonstrations a labelled file that has enough."
                )
            chosen += generator.sample(rows, shots // 2)
        generator.shuffle(chosen)
        return replace(self, demonstrations=tuple(chosen))

    def messages(self, mention: Mention) -> Messages:
        messages = []
        for example in self.demonstrations:
            messages.append({"role": "user", "content": self._fill(example)})
            messages.append({"role": "assistant", "content": "Yes" if example.embodied else "No"})
        messages.append({"role": "user", "content": self._fill(mention)})
        if self.instruction:  # not a system message, which some chat templates refuse
            messages[0]["content"] = f"{self.instruction}\n\n{messages[0]['content']}"
        return messages

    def _fill(self, mention: Mention) -> str:
        """In one pass, so that braces in the corpus stay text."""
        sentence, word = mention.sentence, mention.word.lower()
        if _is_named_twice(mention):
            sentence, word = mention.marked("[[", "]]"), f"[[{mention.word}]]"
        values = {
            "sentence": sentence,
            "body_part": f"{_possessor(mention)} {word}".strip(),
            "context": " ".join(mention.context),
        }
        return _PLACEHOLDER.sub(lambda found: values[found[1]], self.question)


# Figure 3 of Zhuang, Jiang and Riloff (2024), word for word.
PAPER = Prompt(
    instruction=(
        "You will need to determine if a body part is involved in any embodied emotion. Specifically, a body "
        "part is involved in some embodied emotion if both conditions below are satisfied: 1) The physical "
        "movement or physiological arousal involving the body part is evoked by emotion. 2) The physical "
        "movement, if there is any, has no other purpose than emotion expression."
    ),
    question=(
        "Input: {sentence}\n"
        'Question: Is the body part "{body_part}" in Input involved in any embodied emotion? No explanation.'
    ),
)

PLAIN = Prompt(
    instruction=(
        "Read the sentence and look at one body part. Say Yes if a feeling makes that body part move or "
        "react, and the movement does nothing but show the feeling. Say No if the cause is physical, if the "
        "movement gets something done, or if it is only a saying and the body does nothing."
    ),
    question='Sentence: {sentence}\nIs a feeling showing in "{body_part}"? Answer Yes or No.',
)


def _is_named_twice(mention: Mention) -> bool:
    forms = (re.escape(form.removesuffix("s")) for form in (mention.word, mention.body_part))
    pattern = rf"\b(?:{'|'.join(forms)})s?\b"
    return bool(re.search(pattern, f"{mention.before} {mention.after}", re.I))


def _possessor(mention: Mention) -> str:
    matches = _matcher(mention.word.lower()).matches(mention.sentence)
    return next((match.possessor for match in matches if match.start == mention.char_start), "")


@cache
def _matcher(word: str) -> Matcher:
    """The word may come from a user's own list of body parts."""
    parts = BodyParts.load()
    return Matcher(replace(parts, forms={word: word, **parts.forms}), "broad")
