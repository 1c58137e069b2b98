"""Dependency parses from Stanza, with offsets into the sentence as it was given."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from embodied_core.errors import EmbodiedError, require_extra
from embodied_core.store import files

BUNDLED_PARSER = str(Path(__file__).parents[1] / "assets" / "parser")
STANFORD = "stanford"
FOLDER_ADVICE = 'Give a folder that stanza.download("en", model_dir=FOLDER) has filled.'
MAX_WORDS = 120  # A parse takes memory in the square of the length.
MAX_WORD_LENGTH = 30  # The character model pads a whole batch to its longest word.

TOKEN = re.compile(
    r"""
      -[LR][RSC]B- | `` | ''              # text that is already in treebank style
    | \w+(?=n['’]t\b) | n['’]t\b          # did|n't
    | ['’](?:s|m|d|re|ve|ll)\b
    | \d+(?:[.,:]\d+)+
    | \w+(?:-\w+)*
    | \.{2,} | [!?]+ | -{2,} | \S
    """,
    re.VERBOSE | re.IGNORECASE,
)
PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")
TREEBANK_MARKS = {"``": '"', "''": '"', "-LRB-": "(", "-RRB-": ")"}


@dataclass(frozen=True, slots=True)
class Word:
    """`sentence[start:end]` is `text`. `head` is an index into the same parse, and None for the root."""

    text: str
    start: int
    end: int
    upos: str
    head: int | None
    deprel: str

    @property
    def relation(self) -> str:
        """The relation without its subtype: `nsubj` for `nsubj:pass`."""
        return self.deprel.partition(":")[0]

    @property
    def form(self) -> str:
        """The spelling to look up in word lists."""
        return plain(self.text).lower()


Parse = Sequence[Word]


def plain(token: str) -> str:
    return TREEBANK_MARKS.get(token) or token.translate(PLAIN_QUOTES)


def children(parse: Parse, head: int) -> list[int]:
    return [index for index, word in enumerate(parse) if word.head == head]


def subtree(parse: Parse, head: int) -> list[int]:
    """The word and all that depend on it, in the sentence's order."""
    return sorted([head, *(index for child in children(parse, head) for index in subtree(parse, child))])


def word_at(parse: Parse, start: int) -> int | None:
    """The word that begins at this offset."""
    return next((index for index, word in enumerate(parse) if word.start == start), None)


class Parser:
    """`source` is a Stanza resources folder, or "stanford" for Stanford's English models."""

    def __init__(self, source: str = BUNDLED_PARSER) -> None:
        require_extra("label")
        self._pipeline = _load_stanford() if source == STANFORD else _load_folder(source)

    def parse(self, sentences: Sequence[str], *, token: re.Pattern[str] = TOKEN) -> list[Parse]:
        """One parse a sentence. It is empty for a blank sentence or one of more than MAX_WORDS words."""
        tokens = {sentence: list(token.finditer(sentence)) for sentence in sentences}
        wanted = {sentence: found for sentence, found in tokens.items() if 0 < len(found) <= MAX_WORDS}
        if not wanted:
            return [[] for _ in sentences]
        document = self._pipeline(
            [[plain(hit[0])[:MAX_WORD_LENGTH] for hit in found] for found in wanted.values()]
        )
        parses = {
            sentence: [
                Word(hit[0], *hit.span(), word.upos, word.head - 1 if word.head else None, word.deprel)
                for hit, word in zip(found, parsed.words, strict=True)
            ]
            for (sentence, found), parsed in zip(wanted.items(), document.sentences, strict=True)
        }
        return [parses.get(sentence, []) for sentence in sentences]


def parser_id(source: str) -> str:
    """Changes whenever the models do. It loads none of them."""
    require_extra("label")
    if source == STANFORD:
        return f"{STANFORD}-{version('stanza')}"
    if not files.exists(f"{source}/resources.json"):
        raise EmbodiedError(f'{source} holds no resources.json. {FOLDER_ADVICE} Or give "{STANFORD}".')
    fs, path = files.locate(source)
    models = fs.find(f"{path}/en", detail=True)
    return files.fingerprint(
        {name.removeprefix(path): files.file_version(info) for name, info in models.items()}
    )


def _pipeline(folder: str, *, download_method: str | None) -> Any:
    import stanza

    return stanza.Pipeline(
        "en",
        dir=folder,
        processors="tokenize,pos,lemma,depparse",
        tokenize_pretokenized=True,
        depparse_batch_size=1000,  # Words. Scores for larger batches overflow the CPU's cache.
        download_method=download_method,
        use_gpu=False,
        logging_level="ERROR",
    )


def _load_folder(folder: str) -> Any:
    fs, path = files.locate(folder)
    try:
        if files.is_local(folder):
            return _pipeline(path, download_method=None)
        with tempfile.TemporaryDirectory() as scratch:
            fs.get(f"{path}/", scratch, recursive=True)
            return _pipeline(scratch, download_method=None)
    except Exception as error:  # Stanza has no common base for what a bad folder raises.
        raise EmbodiedError(
            f"Stanza cannot load an English tagger and parser from {folder}: {error} {FOLDER_ADVICE}"
        ) from error


def _load_stanford() -> Any:
    from filelock import FileLock
    from stanza.resources.common import DEFAULT_MODEL_DIR

    try:
        Path(DEFAULT_MODEL_DIR).mkdir(parents=True, exist_ok=True)
        # The first process on a node downloads; the others wait, then find the files.
        with FileLock(Path(DEFAULT_MODEL_DIR) / "embodied.lock"):
            return _pipeline(DEFAULT_MODEL_DIR, download_method="reuse_resources")
    except Exception as error:
        raise EmbodiedError(
            f"Stanford's models could not be downloaded to {DEFAULT_MODEL_DIR}: {error} "
            "This machine may be offline. Use the bundled parser, or give a Stanza folder."
        ) from error
