"""Extraction settings."""

import codecs
from dataclasses import dataclass

from embodied_core.errors import EmbodiedError

SCOPES = ("broad", "cheer")
DATE_ORDERS = ("dmy", "mdy")


@dataclass(frozen=True, kw_only=True)
class ExtractSettings:
    scope: str = "broad"
    text_column: str | None = None
    encoding: str | None = None
    lines: bool = False  # each line of a plain text file is a document
    body_parts: str | None = None  # the path of the user's own list
    sexual_words: str | None = None  # the path of a list or a LIWC dictionary
    drop_rare_parts: bool = False
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.scope not in SCOPES:
            raise EmbodiedError(f"There is no scope {self.scope!r}. Choose {' or '.join(SCOPES)}.")
        if self.date_order not in (None, *DATE_ORDERS):
            raise EmbodiedError(
                f"There is no date order {self.date_order!r}. Choose {' or '.join(DATE_ORDERS)}."
            )
        codec_name(self.encoding or "utf-8")


def codec_name(encoding: str) -> str:
    try:
        "a".encode(encoding)  # "hex" is a codec too, but not of text
    except LookupError:
        raise EmbodiedError(f"There is no encoding {encoding!r}. Try utf-8, cp1252 or utf-16.") from None
    return codecs.lookup(encoding).name
