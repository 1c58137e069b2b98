"""Plain text, Project Gutenberg books and the Blog Authorship Corpus's files."""

import re
from collections.abc import Iterator
from typing import IO

from embodied_core.corpus.record import MAX_RECORD_CHARS, TOO_LONG, Numbered
from embodied_core.corpus.streams import NOT_TEXT, UnreadableError

_GUTENBERG_START = re.compile(r"^\*\*\* ?START OF TH(?:E|IS) PROJECT GUTENBERG[^*]*\*\*\*", re.M | re.I)
_GUTENBERG_END = re.compile(r"\n(?:\*\*\* ?END OF TH(?:E|IS)|End of(?: the)?) Project Gutenberg", re.I)
_GUTENBERG_FIELD = re.compile(r"^(Title|Author): *(.+)", re.M)
_ITALICS = re.compile(r"(?<!\w)_([^_]{1,2000})_(?!\w)")
_BLOG_NAME = re.compile(
    r"(?P<author>\d+)\.(?P<gender>\w+)\.(?P<age>\d+)\.(?P<industry>.+)\.(?P<sign>\w+)\.xml", re.I
)
_BLOG_TAG = re.compile(r"<(/?)(date|post)>", re.I)


def read_plain(stream: IO[str], source: str) -> Iterator[Numbered]:
    """One document."""
    text = stream.read(MAX_RECORD_CHARS)
    if len(text) == MAX_RECORD_CHARS:
        yield 1, TOO_LONG
        return
    if text.count("\0", 0, 1000) > 2:
        raise UnreadableError(NOT_TEXT)
    fields = {}
    if start := _GUTENBERG_START.search(text, 0, 50_000):
        fields = {
            name.lower(): value.strip() for name, value in _GUTENBERG_FIELD.findall(text, 0, start.start())
        }
        text = _ITALICS.sub(r"\1", _GUTENBERG_END.split(text[start.end() :], 1)[0])
    yield 1, {"id": source, **fields, "text": text}


def read_blog(stream: IO[str], name: str) -> Iterator[Numbered]:
    """The files only look like XML, so no XML parser reads them. The name describes the author."""
    text = stream.read(MAX_RECORD_CHARS)
    if len(text) == MAX_RECORD_CHARS:
        raise UnreadableError(f"it holds over {MAX_RECORD_CHARS:,} characters; split it, or use JSON Lines")
    author = {**match.groupdict(), "age": int(match["age"])} if (match := _BLOG_NAME.match(name)) else {}
    date, posts, content_start = None, 0, None
    for tag in _BLOG_TAG.finditer(text):
        if not tag[1]:
            content_start = tag.end()
        elif content_start is not None:
            content, content_start = text[content_start : tag.start()], None
            if tag[2].lower() == "date":
                date = content.strip(" ,") or None
            else:
                posts += 1
                yield posts, {**author, "date": date, "text": content}
    if content_start is not None:
        raise UnreadableError("it ends in the middle of a post; fetch it again")
    if not posts and "<blog>" not in text[:1000].lower():
        raise UnreadableError(
            "it has no <post> elements, and other XML is not read; convert it to text or CSV"
        )
