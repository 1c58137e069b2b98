"""Records to documents, a chunk at a time."""

import re
import string
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_128_digest

from embodied_core.corpus.cleaning import clean
from embodied_core.corpus.dates import DATE_FIELDS, read_date
from embodied_core.corpus.fields import column_name, possible_kinds, written_columns
from embodied_core.corpus.readers import DELIMITED, PROSE, WORKBOOKS, parse_json, read_records
from embodied_core.corpus.record import (
    MAX_MENTIONS,
    MAX_RECORD_CHARS,
    TOO_LONG,
    TOO_MANY_MENTIONS,
    BadRecord,
    Record,
    distinct_names,
    field_name,
    missing_column,
)
from embodied_core.corpus.streams import InputFile, UnreadableError
from embodied_core.mentions.settings import ExtractSettings

CHUNK_CHARS = 8_000_000
LOST_FILE = "unreadable_file"

_TEXT_COLUMNS = ("text", "full_text", "body", "content", "post", "tweet", "selftext", "message", "comment")
_ID_FIELDS = ("id", "input_doc_id", "input__id")
_CHARS_FOR_FIELDS = 150  # so that a chunk of very short texts has a bounded number of rows
_RECORDS_TO_FIND_TEXT = 1000
_LOWER_CASE = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())
_SPACES = string.whitespace.encode()
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")

Item = tuple[InputFile, int, Record | BadRecord | str]


@dataclass(frozen=True)
class Documents:
    """Row for row, one for each record. Working columns start with an underscore."""

    table: pa.Table
    texts: list[str]
    utf8: pa.Array  # the same texts, for Arrow's kernels
    receipt: dict[str, Any]


def read_chunks(files: Sequence[InputFile], settings: ExtractSettings) -> Iterator[list[Item]]:
    """The cuts depend on the files alone. There is always a last chunk, though it may be empty."""
    chunk: list[Item] = []
    size = 0
    for file in files:
        for number, item in _read_file(file, settings):
            if size >= CHUNK_CHARS:
                yield chunk
                chunk, size = [], 0
            chunk.append((file, number, item))
            size += len(item) if isinstance(item, str) else _size(item)
    yield chunk


def _size(record: Record | BadRecord) -> int:
    values = record.values() if isinstance(record, dict) else ()
    return _CHARS_FOR_FIELDS + sum([len(value) for value in values if type(value) is str])


def _wanted(file: InputFile, settings: ExtractSettings) -> tuple[str, ...]:
    return (
        (field_name(settings.text_column),)
        if settings.text_column and file.suffix not in PROSE
        else _TEXT_COLUMNS
    )


def _read_file(file: InputFile, settings: ExtractSettings) -> Iterator[tuple[int, Record | BadRecord | str]]:
    wanted = _wanted(file, settings)
    number = 0
    try:
        records = read_records(file, wanted=wanted, encoding=settings.encoding, lines=settings.lines)
        for number, item in chain(_up_to_first_text(records, wanted), records):
            yield number, item
    except UnreadableError as error:
        lost = f"everything after record {number:,} is lost" if number else "nothing was read"
        advice = "; name the one with the text by --text-column" if " column (" in str(error) else ""
        yield number + 1, BadRecord(LOST_FILE, f"{lost}: {error}{advice}")


def _up_to_first_text(records: Iterator[Any], wanted: tuple[str, ...]) -> list[Any]:
    """Fails the file at once, and not each of its million records, when it has no such column."""
    top, fields = [], dict[str, None]()
    for number, item in records:
        top.append((number, item))
        record = parse_json(item) if isinstance(item, str) else item
        if isinstance(record, dict):
            if _layout(tuple(record), wanted)[0] is not None:
                return top
            fields |= dict.fromkeys(record)
        if len(top) == _RECORDS_TO_FIND_TEXT:
            break
    if fields:
        raise missing_column(wanted, fields)
    return top


@lru_cache(maxsize=1024)
def _layout(keys: tuple[str, ...], wanted: tuple[str, ...]) -> tuple[str | None, tuple[str, ...]]:
    """The key that holds the text, and column names for the others."""
    by_name = {field_name(key): key for key in reversed(keys)}
    text_key = next((by_name[name] for name in wanted if name in by_name), None)
    return text_key, tuple(distinct_names(column_name(field_name(key)) for key in keys if key != text_key))


def to_documents(
    chunk: Sequence[Item], settings: ExtractSettings, count_mentions: Callable[[str], int] | None = None
) -> Documents:
    texts, encoded, fields, failures = [], [], [], []
    last_file, wanted = None, tuple[str, ...]()
    for file, _, item in chunk:
        if file is not last_file:
            last_file, wanted = file, _wanted(file, settings)
        read = _read_document(parse_json(item) if isinstance(item, str) else item, wanted, count_mentions)
        failure, (text, data, others) = (read, ("", b"", {})) if isinstance(read, BadRecord) else (None, read)
        texts.append(text)
        encoded.append(data)
        fields.append(others)
        failures.append(failure)
    utf8 = pa.array(encoded, pa.large_binary()).view(pa.large_string())
    words = _count_words(utf8)
    columns = written_columns(fields)
    dates, date_evidence = _dates(_first_of(columns, DATE_FIELDS, len(chunk)))
    table = pa.table(
        {
            "source": pa.array([file.source for file, _, _ in chunk], pa.string()),
            "record": pa.array([number for _, number, _ in chunk], pa.int64()),
            "words": words,
            "_id": _first_of(columns, _ID_FIELDS, len(chunk)),
            "_hash": pa.array(
                [xxh3_128_digest(data.translate(_LOWER_CASE, _SPACES)) for data in encoded], pa.binary()
            ),
            "_failure": pa.array([failure and failure.reason for failure in failures], pa.string()),
            "_detail": pa.array([failure and failure.detail for failure in failures], pa.string()),
            **dates,
            **columns,
        }
    )
    from_text = bool(chunk) and chunk[0][0].suffix in (*DELIMITED, *WORKBOOKS)
    kinds = {name: possible_kinds(column, from_text=from_text) for name, column in columns.items()}
    return Documents(table, texts, utf8, {"fields": kinds, **date_evidence})


def _read_document(
    record: Record | BadRecord, wanted: tuple[str, ...], count_mentions: Callable[[str], int] | None
) -> tuple[str, bytes, Record] | BadRecord:
    if isinstance(record, BadRecord):
        return record
    text_key, names = _layout(tuple(record), wanted)
    text = None if text_key is None else record.pop(text_key)
    if type(text) is not str:
        if isinstance(text, list) and all(isinstance(paragraph, str) for paragraph in text):
            text = "\n\n".join(text)
        elif isinstance(text, list | dict):
            return BadRecord("malformed", f"{text_key!r} holds nested values, not text")
        elif isinstance(text, bytes):
            text = text.decode(errors="surrogateescape")
        else:
            text = "" if text is None else str(text)
    if len(text) >= MAX_RECORD_CHARS:
        return TOO_LONG
    try:
        text = clean(text)
        data = text.encode()
    except UnicodeEncodeError:
        if _UNDECODED_BYTE.search(text):
            return BadRecord(
                "bad_encoding", "it has bytes outside the file's encoding; name that with --encoding"
            )
        text = clean(text.encode(errors="ignore").decode())  # half an emoji, where a text was cut off
        data = text.encode()
    if len(text) > 5 * MAX_MENTIONS and count_mentions and count_mentions(text) > MAX_MENTIONS:
        return TOO_MANY_MENTIONS
    return text, data, dict(zip(names, record.values(), strict=True))


def _count_words(texts: pa.Array) -> np.ndarray:
    """Runs of bytes between spaces, counted over the whole chunk at once."""
    offsets = np.frombuffer(texts.buffers()[1], np.int64, len(texts) + 1)
    in_word = np.frombuffer(texts.buffers()[2] or b"", np.uint8, offsets[-1]) > ord(" ")
    starts_word = in_word.copy()
    np.greater(in_word[1:], in_word[:-1], out=starts_word[1:])
    firsts = offsets[offsets < len(in_word)]
    starts_word[firsts] = in_word[firsts]
    return np.array([np.count_nonzero(starts_word[a:b]) for a, b in pairwise(offsets.tolist())], np.int64)


def _first_of(columns: dict[str, pa.Array], names: Sequence[str], rows: int) -> pa.Array:
    present = [pc.utf8_trim_whitespace(_as_digits(columns[name])) for name in names if name in columns]
    nothing = pa.nulls(rows, pa.string())
    return pc.coalesce(*[pc.if_else(pc.equal(column, ""), nothing, column) for column in present], nothing)


def _as_digits(column: pa.Array) -> pa.Array:
    """pandas turns whole numbers with a gap among them into floats, which Arrow would write as 1.2e+12."""
    if pa.types.is_floating(column.type):
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.int64())
    return column.cast(pa.string())


def _dates(spelled: pa.Array) -> tuple[dict[str, pa.Array], dict[str, Any]]:
    """Both readings of each date, and what the chunk shows of the order of day and month."""
    distinct = spelled.dictionary_encode()
    readings = {text: read_date(text) for text in distinct.dictionary.to_pylist()}
    columns = {
        f"_{order}": pa.array(
            [getattr(pair, order) or pair.dmy or pair.mdy for pair in readings.values()], pa.date32()
        ).take(distinct.indices)
        for order in ("dmy", "mdy")
    }
    differing = {text: pair for text, pair in readings.items() if pair.dmy != pair.mdy}
    return columns, {
        "date_orders": sorted({"dmy" if pair.dmy else "mdy" for pair in differing.values() if not all(pair)}),
        "ambiguous_date": next((text for text, pair in differing.items() if all(pair)), None),
    }
