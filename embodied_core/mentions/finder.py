"""Texts to mentions, each kept or excluded with its reason."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embodied_core.corpus.sentences import split_sentences, tidy
from embodied_core.mentions.cheer import outside_cheer_scope
from embodied_core.mentions.lexicon import BodyParts, sexual_words
from embodied_core.mentions.matching import Matcher
from embodied_core.mentions.mention import CONTEXT_SENTENCES
from embodied_core.mentions.senses import is_other_sense
from embodied_core.mentions.settings import ExtractSettings
from embodied_core.store.schemas import MENTIONS

# As `mentions`, but with the text's row in place of the ids, which only the whole corpus can settle.
FOUND = pa.schema([("_row", pa.int32()), *list(MENTIONS)[2:]])


@dataclass(frozen=True)
class Finder:
    parts: BodyParts
    sexual_words: tuple[str, ...]
    scope: str

    @classmethod
    def load(cls, settings: ExtractSettings) -> "Finder":
        return cls(BodyParts.load(settings.body_parts), sexual_words(settings.sexual_words), settings.scope)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.parts, self.scope)

    def find(self, texts: Sequence[str], utf8: pa.Array | None = None) -> pa.Table:
        """The cheap test picks the texts to split, and then the sentences to look at. Texts must be cleaned."""
        rows = self._passing(utf8 if utf8 is not None else pa.array(texts, pa.large_string()))
        split = [split_sentences(texts[row]) for row in rows]
        sentences = pa.array(split, pa.list_(pa.large_string()))
        hits = self._passing(sentences.values)
        owners = np.searchsorted(sentences.offsets.to_numpy(), hits, side="right") - 1
        indices = hits - sentences.offsets.to_numpy()[owners]
        sexual = pc.match_substring_regex(sentences.values.take(hits), self._sexual_pattern()).to_pylist()
        found, last_owner, starts = [], -1, [0]
        for owner, index, is_sexual in zip(owners.tolist(), indices.tolist(), sexual, strict=True):
            if owner != last_owner:
                last_owner, starts = owner, [0, *accumulate(map(len, split[owner]))]
            for mention in self._in_sentence(split[owner], index, is_sexual):
                found.append((int(rows[owner]), *mention, index, (starts[index] + mention[2]) / starts[-1]))
        return pa.table(list(zip(*found, strict=True)), schema=FOUND) if found else FOUND.empty_table()

    def count(self, text: str) -> int:
        """About how many mentions `find` would give, at a small part of its cost."""
        shortest_first = f"(?U){self._matcher.cheap_test}"
        return pc.count_substring_regex(pa.array([text]), shortest_first)[0].as_py()

    def _passing(self, texts: pa.Array) -> np.ndarray:
        return (
            pc.indices_nonzero(pc.match_substring_regex(texts, self._matcher.cheap_test))
            .to_numpy()
            .astype(int)
        )

    def _sexual_pattern(self) -> str:
        words = (re.escape(word).replace(r"\*", r"\w*").replace(r"\ ", r"\s+") for word in self.sexual_words)
        return rf"(?i)\b(?:{'|'.join(words)})\b"

    def _in_sentence(self, sentences: list[str], index: int, is_sexual: bool) -> Iterator[tuple]:
        sentence = tidy(sentences[index])
        context = [tidy(earlier) for earlier in sentences[max(index - CONTEXT_SENTENCES, 0) : index]]
        for match in self._matcher.matches(sentence):
            outside = outside_cheer_scope(match)
            reason = outside if self.scope == "cheer" else None
            if is_other_sense(sentence, match):
                reason = "not_body_part"
            elif is_sexual:
                reason = "sexual_content"
            yield (
                match.body_part,
                sentence,
                match.start,
                match.end,
                context,
                match.possessor,
                not outside,
                reason,
            )
