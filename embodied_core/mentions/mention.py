"""A mention as the classifier sees it, alone or with its label."""

from dataclasses import dataclass

EMBODIED, NEUTRAL = "embodied", "neutral"
EMOTIONS = ("anger", "disgust", "fear", "joy", "sadness", "surprise")
CONTEXT_SENTENCES = 3


@dataclass(frozen=True, slots=True)
class Mention:
    """One body-part word in one sentence: `sentence[char_start:char_end]`."""

    sentence: str
    char_start: int
    char_end: int
    body_part: str
    context: tuple[str, ...] = ()

    @property
    def word(self) -> str:
        return self.sentence[self.char_start : self.char_end]

    @property
    def before(self) -> str:
        return self.sentence[: self.char_start]

    @property
    def after(self) -> str:
        return self.sentence[self.char_end :]

    def marked(self, opening: str = "[", closing: str = "]") -> str:
        return f"{self.before}{opening}{self.word}{closing}{self.after}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Example(Mention):
    """A labelled mention. With no `label` it teaches the emotion head alone."""

    id: str
    label: str | None
    emotion: str | None = None
    close_call: bool = False
    doc_id: str | None = None
    # A teacher's probabilities. In training they take the place of `label` and `emotion`.
    soft_label: float | None = None
    soft_emotions: tuple[float, ...] | None = None

    @property
    def embodied(self) -> bool:
        return self.label == EMBODIED
