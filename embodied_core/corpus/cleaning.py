"""Markup and invisible characters out of a document's text."""

import html
import re
import unicodedata

from selectolax.lexbor import LexborHTMLParser

# Only real tags make a text HTML: a parser would swallow "<sigh>", and all that follows "x <y".
_TAG = re.compile(
    r"</?(?:a|b|i|u|p|br|hr|em|strong|div|span|img|font|ul|ol|li|h[1-6]|blockquote|table|tr|td|html|body"
    r"|script|style|pre|code|center|sup|sub|small|big|strike|iframe)(?:\s+[\w-]+\s*=[^<>]*)?\s*/?>|<!--",
    re.I,
)
_BLOCKS = "p, br, hr, div, li, tr, td, th, h1, h2, h3, h4, h5, h6, blockquote, pre, title"
# Without its semicolon, "&not" in "this&nothing" would be read as an entity.
_ENTITY = re.compile(r"&(?:amp;)*(#?\w{1,32});")
_REPLACED = {"\xa0": " ", "\u2009": " ", "\u202f": " ", "\u2028": "\n", "\u2029": "\n\n", "\x85": "…"}
_REPLACED |= dict.fromkeys("\u200b\ufeff\xad", "")
# Windows punctuation that was once read as Latin-1.
_REPLACED |= {"\x91": "‘", "\x92": "’", "\x93": "“", "\x94": "”", "\x96": "–", "\x97": "—"}


def clean(text: str) -> str:
    """Each step starts with a test that costs almost nothing, as most documents need none of them."""
    if "<" in text and _TAG.search(text):
        text = _html_text(text)
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]};"), text.replace("&nbsp;", " "))
    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
        for character, replacement in _REPLACED.items():
            if character in text:
                text = text.replace(character, replacement)
    if "L" in text:
        text = text.replace("urlLink", " ")  # the Blog Authorship Corpus's mark for a link
    return text


def _html_text(markup: str) -> str:
    page = LexborHTMLParser(markup)
    page.strip_tags(["script", "style", "head", "template"])
    for block in page.css(_BLOCKS):
        block.insert_before("\n\n")
        block.insert_after("\n\n")
    return page.root.text(separator="") if page.root else ""
