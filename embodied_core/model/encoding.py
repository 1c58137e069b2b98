"""A mention to token ids: [CLS] context [CLS] sentence [SEP], with the target's position."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tokenizers import Tokenizer

from embodied_core.mentions.mention import Mention
from embodied_core.model.text import spaced, words

_CHARS_PER_TOKEN = 16  # generous: it only bounds the work on a very long sentence


class Window(NamedTuple):
    ids: tuple[int, ...]
    first: int  # the target's first and last tokens
    last: int


@dataclass(frozen=True)
class InputFormat:
    max_length: int
    use_context: bool
    cls_id: int
    sep_id: int


class WindowEncoder:
    """The target comes first, then its sentence, evenly on both sides, then the context's nearest words."""

    def __init__(self, tokenizer_json: str, format: InputFormat) -> None:
        self.tokenizer = Tokenizer.from_str(tokenizer_json)
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.format = format

    def encode(self, mentions: Sequence[Mention]) -> list[Window]:
        texts = [piece for mention in mentions for piece in self._pieces(mention)]
        ids = [encoding.ids for encoding in self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)]
        return [self._window(*ids[start : start + 4]) for start in range(0, len(ids), 4)]

    def _pieces(self, mention: Mention) -> tuple[str, ...]:
        """Each word gives at least one token, so words beyond the window's length need no tokenising."""
        length = self.format.max_length
        chars = length * _CHARS_PER_TOKEN
        before, after = words(mention.before[-chars:])[-length:], words(mention.after[:chars])[:length]
        room = length - len(before) - len(after) if self.format.use_context else 0
        context = words(" ".join(mention.context)[-room * _CHARS_PER_TOKEN :])[-room:] if room > 0 else []
        return spaced(context), spaced(before), spaced(words(mention.word)), spaced(after)

    def _window(self, context: list[int], before: list[int], target: list[int], after: list[int]) -> Window:
        room = self.format.max_length - 3
        target = target[:room]
        room -= len(target)
        before = _last(before, max(room // 2, room - len(after)))
        after = after[: room - len(before)]
        context = _last(context, room - len(before) - len(after))
        opening = (self.format.cls_id, *context, self.format.cls_id, *before)
        return Window(
            (*opening, *target, *after, self.format.sep_id), len(opening), len(opening) + len(target) - 1
        )


def _last(ids: list[int], count: int) -> list[int]:
    return ids[max(len(ids) - count, 0) :]
