"""Any supported file to numbered records. Corpora, label files and metadata all come through here."""

import io
import json
import re
from collections.abc import Collection, Iterator
from itertools import chain
from typing import IO, Any

import ijson
import orjson

from embodied_core.corpus import prose, tables
from embodied_core.corpus.record import MAX_RECORD_CHARS, TOO_LONG, BadRecord, Numbered, Record, field_name
from embodied_core.corpus.streams import InputFile, UnreadableError, open_binary, open_text
from embodied_core.errors import EmbodiedError
from embodied_core.store.files import PathLike, absolute, locate

JSON_LINES = (".jsonl", ".ndjson")
DELIMITED = (".csv", ".tsv", ".tab")
WORKBOOKS = (".xlsx", ".xls", ".ods")
PROSE = (".txt", ".text", ".md", ".html", ".htm", ".xml")
SUFFIXES = (*JSON_LINES, ".json", *DELIMITED, *WORKBOOKS, ".parquet", *PROSE)

_BLOCK_CHARS = 1 << 16


def read_table(
    path: PathLike, *, wanted: Collection[str], encoding: str | None = None
) -> list[tuple[int, Record]]:
    """A small file of rows, whole, each with its line number. Field names are in lower case.

    The header is the first row that holds one of the `wanted` names. Any fault is an error.
    """
    fs, located = locate(path)
    if not fs.isfile(located):
        raise EmbodiedError(f"There is no file at {path}. Check the path.")
    file = InputFile(absolute(path), str(path))
    rows = []
    try:
        if file.suffix in PROSE:
            raise UnreadableError("rows must be in JSON Lines, JSON, CSV, TSV, Excel or Parquet")
        for number, item in read_records(file, wanted=wanted, encoding=encoding):
            record = parse_json(item) if isinstance(item, str) else item
            if isinstance(record, BadRecord):
                raise EmbodiedError(f"{path}, line {number}: {record.detail}.")
            rows.append((number, {field_name(name): value for name, value in record.items()}))
    except UnreadableError as error:
        raise EmbodiedError(f"Cannot read {path}: {error}.") from error
    return rows


def read_records(
    file: InputFile, *, wanted: Collection[str], encoding: str | None = None, lines: bool = False
) -> Iterator[tuple[int, Record | BadRecord | str]]:
    """A JSON line comes as a string for `parse_json`, so that a worker parses only its own share."""
    if file.compression == "zip":  # a whole archive is listed as its members
        raise UnreadableError("the archive is empty, cut short or corrupt; fetch it again")
    if file.suffix == ".parquet":
        yield from _read_parquet(file)
    elif file.suffix in WORKBOOKS:
        with open_binary(file) as binary:
            yield from tables.read_workbook(binary.read(), wanted)
    elif file.suffix in SUFFIXES:
        with open_text(file, encoding) as text:
            try:
                yield from _read_text(file, text, wanted, lines)
            except UnicodeError as error:
                raise UnreadableError(
                    f"it is not {text.encoding} text; name its encoding with --encoding"
                ) from error
    else:
        raise UnreadableError(f"its format is unknown; give it one of the endings {', '.join(SUFFIXES)}")


def _read_text(
    file: InputFile, text: IO[str], wanted: Collection[str], lines: bool
) -> Iterator[tuple[int, Record | BadRecord | str]]:
    if file.suffix in DELIMITED:
        return tables.read_delimited(iter(text), wanted)
    if file.suffix in (*JSON_LINES, ".json"):
        return _read_json(text, wanted, by_line=file.suffix in JSON_LINES)
    if file.suffix == ".xml":
        return prose.read_blog(text, file.name)
    if lines:
        return ((number, {"text": line} if isinstance(line, str) else line) for number, line in _lines(text))
    return prose.read_plain(text, file.source)


def _lines(text: IO[str], start: str = "") -> Iterator[tuple[int, str | BadRecord]]:
    rest = iter(lambda: text.readline(MAX_RECORD_CHARS), "")
    for number, line in enumerate(chain(io.StringIO(start), rest), 1):
        if len(line) >= MAX_RECORD_CHARS:
            while line and not line.endswith("\n"):
                line = text.readline(1 << 20)
            yield number, TOO_LONG
        elif not line.isspace():
            yield number, line


def parse_json(line: str) -> Record | BadRecord:
    return _as_record(_json_value(line))


def _json_value(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        try:  # Python and pandas write NaN, and a cut-off tweet ends in half an emoji
            return json.loads(text.lstrip("\ufeff"), strict=False, parse_constant=lambda _: None)
        except (ValueError, RecursionError) as error:
            return BadRecord("malformed", f"not valid JSON ({getattr(error, 'msg', 'nested too deeply')})")


def _as_record(value: Any) -> Record | BadRecord:
    if isinstance(value, (dict, BadRecord)):
        return value
    return {"text": value} if isinstance(value, str) else BadRecord("malformed", "not a JSON object")


def _read_json(
    text: IO[str], wanted: Collection[str], by_line: bool
) -> Iterator[tuple[int, Record | BadRecord | str]]:
    """JSON Lines or a list, whatever the ending says; else one object, which may hold the list."""
    # Only a few lines, as damage further on in an archive would cost all that is read here.
    start = "".join(text.readline(_BLOCK_CHARS) for _ in range(5))
    if re.match(r'\s*\[\s*[{"\]]', start):
        start += text.read(MAX_RECORD_CHARS)
        items = _json_value(start) if len(start) < MAX_RECORD_CHARS else None
        # A longer list is streamed, and so is a broken one, which gives what it can.
        yield from (
            enumerate(map(_as_record, items), 1) if isinstance(items, list) else _stream_list(start, text)
        )
        return
    start += text.readline(MAX_RECORD_CHARS) + text.readline(MAX_RECORD_CHARS)
    if (
        by_line
        or re.match(r"\s*\{.*\}\s*\{", start[: start.find("\n", start.find("{")) + 100])
        or not start.strip()
    ):
        yield from _lines(text, start)
        return
    whole = start + text.read(MAX_RECORD_CHARS)
    if len(whole) >= MAX_RECORD_CHARS:
        raise UnreadableError(
            f"it is one JSON object of over {MAX_RECORD_CHARS:,} characters; use JSON Lines"
        )
    record = parse_json(whole)
    if isinstance(record, BadRecord):
        raise UnreadableError(f"it is {record.detail}")
    yield from enumerate(map(_as_record, _unpacked(record, wanted)), 1)


def _unpacked(record: Record, wanted: Collection[str]) -> list[Any]:
    """One object may wrap the list of records, or hold a column under each name, as pandas writes it."""
    values = list(record.values())
    if not any(field_name(name) in wanted for name in record):
        lists = [
            value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)
        ]
        return lists[0] if len(lists) == 1 else [record]
    is_keyed = all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values)
    if is_keyed and (len(values) > 1 or "0" in values[0]):
        return [{name: column[key] for name, column in record.items()} for key in values[0]]
    if len(values) > 1 and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(record, row, strict=True)) for row in zip(*values, strict=True)]
    return [record]


def _stream_list(start: str, text: IO[str]) -> Iterator[Numbered]:
    items = ijson.sendable_list()
    parser = ijson.items_coro(items, "item", use_float=True)
    count = 0
    blocks = (start[offset : offset + _BLOCK_CHARS] for offset in range(0, len(start), _BLOCK_CHARS))
    for block in chain(blocks, iter(lambda: text.read(_BLOCK_CHARS), ""), [""]):
        fault = None
        try:
            parser.send(block.encode()) if block else parser.close()
        except ijson.JSONError as error:
            fault = str(error).splitlines()[0]
        yield from enumerate(map(_as_record, items), count + 1)
        count += len(items)
        items.clear()
        if fault:
            raise UnreadableError(f"its JSON is broken or cut short ({fault})")


def _read_parquet(file: InputFile) -> Iterator[Numbered]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with open_binary(file) as binary:
        try:
            batches = pq.ParquetFile(binary, buffer_size=1 << 20, pre_buffer=False).iter_batches(1024)
            yield from enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
                raise  # the disk's or the network's fault, which may pass. Arrow's own has no number
            fault = str(error).partition("\n")[0]
            raise UnreadableError(f"it is not a whole Parquet file ({fault}); fetch it again") from error
