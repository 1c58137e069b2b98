"""Gold rows in CHEER's format: a JSON list of rows with Penn-style tokens."""

import json
import re
from collections.abc import Iterable
from typing import Any

from embodied_core.labeling.parser import PLAIN_QUOTES, TOKEN
from embodied_core.mentions.mention import Example
from embodied_core.store.files import fingerprint

_BRACKETS = {"(": "-LRB-", ")": "-RRB-", "[": "-LSB-", "]": "-RSB-", "{": "-LCB-", "}": "-RCB-"}
_OPENING_QUOTE = re.compile(r'“|(?<![^\s(\[])"(?=\w)')


def cheer_json(rows: Iterable[Example]) -> bytes:
    return json.dumps(list(map(_cheer_row, rows)), indent=1).encode() + b"\n"


def _cheer_row(row: Example) -> dict[str, Any]:
    """Only the body part is truly lemmatised. The other lemmas are the tokens in lower case."""
    before, after = _tokens(row.before), _tokens(row.after)
    context = list(map(_tokens, row.context))
    return {
        "body_part_token_idx": len(before),
        "sentence_id": fingerprint(row.doc_id, row.sentence, row.context),
        "tokens": [*before, row.word, *after],
        "lemmatized_tokens": [*map(str.lower, before), row.body_part, *map(str.lower, after)],
        "preceding_context_tokens": context,
        "preceding_context_lemmatized_tokens": [list(map(str.lower, tokens)) for tokens in context],
        "label": "Embodied Emotion" if row.embodied else "Neutral",
        **({"emotion": row.emotion} if row.emotion else {}),
    }


def _tokens(text: str) -> list[str]:
    text = _OPENING_QUOTE.sub("``", text).translate(PLAIN_QUOTES).replace('"', " '' ")
    return [_BRACKETS.get(token, token) for token in TOKEN.findall(text)]
