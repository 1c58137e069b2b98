import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from datetime import date
from unittest import mock

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embodied_core.corpus import documents, readers
from embodied_core.corpus.dates import read_date
from embodied_core.corpus.documents import read_chunks, to_documents
from embodied_core.corpus.fields import field_columns
from embodied_core.corpus.listing import find_files
from embodied_core.errors import EmbodiedError
from embodied_core.mentions.finder import Finder
from embodied_core.mentions.settings import ExtractSettings

ROWS = [
    {"id": "a", "age": 31, "zip": "01234", "text": 'Café, “quoted”; my heart said "go".'},
    {"id": "b", "age": 45, "zip": "99999", "text": "Two lines.\nMy knees shook."},
]


def read(path, **options):
    settings = ExtractSettings(**options)
    chunks = [to_documents(chunk, settings) for chunk in read_chunks(find_files([path])[0], settings)]
    return [
        row | {"text": text}
        for chunk in chunks
        for row, text in zip(chunk.table.to_pylist(), chunk.texts, strict=True)
    ]


def as_csv(rows=ROWS, *, delimiter=",", header=str, above=""):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([map(header, rows[0]), *(row.values() for row in rows)])
    return above + text.getvalue()


def as_workbook():
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in (["My corpus"], [], ["ID", "Age", "Zip", "Text"], *(list(row.values()) for row in ROWS)):
        book.active.append(row)
    codebook = book.create_sheet()
    for row in (["Column", "Meaning"], ["Text", "What the person wrote"], ["Age", "Years"]):
        codebook.append(row)
    book.save(data)
    return data.getvalue()


def as_parquet():
    pq.write_table(pa.Table.from_pylist(ROWS), data := io.BytesIO())
    return data.getvalue()


def as_zip():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for row in ROWS:
            archive.writestr(f"posts/{row['id']}.json", json.dumps(row))
        archive.writestr("__MACOSX/._a.json", "junk")
    return data.getvalue()


LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
FORMS = {
    "plain.jsonl": LINES.encode(),
    "lines.json": LINES.encode(),
    "bom and [brackets].JSONL": LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "utf16.jsonl": LINES.encode("utf-16"),
    "no mark.jsonl": LINES.encode("utf-16-le"),
    "no mark.csv": as_csv().encode("utf-16-be"),
    "columns.json": json.dumps({name: [row[name] for row in ROWS] for name in ROWS[0]}).encode(),
    "pandas.json": json.dumps(
        {name: dict(enumerate(row[name] for row in ROWS)) for name in ROWS[0]}
    ).encode(),
    "keys.jsonl": LINES.replace('"text"', '"Text"').encode(),
    "list.json": json.dumps(ROWS, indent=2).encode(),
    "wrapped.json": json.dumps({"posts": ROWS}, indent=2).encode(),
    "a.jsonl.gz": gzip.compress(LINES.encode()),
    "a.jsonl.BZ2": bz2.compress(LINES.encode()),
    "a.csv.xz": lzma.compress(as_csv().encode()),
    "a.jsonl.zst": pa.compress(LINES.encode(), "zstd", asbytes=True),
    "a.zip": as_zip(),
    "plain.csv": as_csv().encode(),
    "windows.csv": as_csv(delimiter=";", header=str.upper).encode("cp1252"),
    "title.csv": as_csv(above="sep=,\r\nText,,,\r\n,,,\r\n").encode("utf-8-sig"),
    "excel.tsv": as_csv(delimiter="\t").encode("utf-16"),
    "a.xlsx": as_workbook(),
    "a.parquet": as_parquet(),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_clean_files_result(tmp_path, name):
    (tmp_path / name).write_bytes(FORMS[name])
    rows = [{field: row[field] for field in ROWS[0]} for row in read(tmp_path / name)]
    assert pa.table(field_columns(rows, from_text=True)).to_pylist() == ROWS


@given(
    st.lists(st.text(st.sampled_from('ab ,;"\t\n’é'), min_size=1).map(lambda text: f"x{text}"), min_size=1),
    st.sampled_from(",;\t"),
)
def test_csv_text_comes_back_as_written(tmp_path_factory, texts, delimiter):
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    path.write_bytes(as_csv([{"id": 1, "text": text} for text in texts], delimiter=delimiter).encode())
    assert [row["text"] for row in read(path)] == texts


def test_late_quoting_a_late_accent_and_a_very_long_field(tmp_path):
    texts = ["plain"] * 31_000 + ["a, b\nc’est café", "word " * 100_000]
    (tmp_path / "a.csv").write_bytes(as_csv([{"id": 1, "text": text} for text in texts]).encode("cp1252"))
    assert [row["text"] for row in read(tmp_path / "a.csv")] == texts


def test_an_unquoted_tsv_keeps_its_quotes(tmp_path):
    texts = ['"Never closed', '"Hello," she said', "last"]
    (tmp_path / "a.tsv").write_text("id\ttext\n" + "".join(f"1\t{text}\n" for text in texts))
    assert [row["text"] for row in read(tmp_path / "a.tsv")] == texts


def test_bad_records_are_located_and_cost_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_RECORD_CHARS", 100)
    lines = ['{"text": "one"}', "{broken", "[1]", '{"text": {"a": 1}}', json.dumps({"text": "x" * 200})]
    lines += ['{"text": "half \\ud83d", "score": NaN}', "[" * 100_000, '{"text": null}']
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    assert [(row["record"], row["_failure"] or row["text"]) for row in read(tmp_path / "a.jsonl")] == [
        (1, "one"), (2, "malformed"), (3, "malformed"), (4, "malformed"),
        (5, "document_too_long"), (6, "half "), (7, "malformed"), (8, ""),
    ]  # fmt: skip


def test_a_line_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "MAX_RECORD_CHARS", 50)
    (tmp_path / "a.txt").write_text("short\n" + "x" * 500 + "\nnext\n")
    assert [row["_failure"] or row["text"].strip() for row in read(tmp_path / "a.txt", lines=True)] == [
        "short",
        "document_too_long",
        "next",
    ]


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("xz", lzma.compress)])
def test_a_truncated_archive_gives_what_it_can_and_says_what_is_lost(tmp_path, suffix, compress):
    data = compress("".join(json.dumps({"text": f"post {n**3}"}) + "\n" for n in range(20_000)).encode())
    (tmp_path / f"a.jsonl.{suffix}").write_bytes(data[: len(data) * 3 // 4])
    *saved, loss = read(tmp_path / f"a.jsonl.{suffix}")
    assert [row["text"] for row in saved] == [f"post {n**3}" for n in range(len(saved))]
    assert len(saved) > 10_000
    assert f"after record {len(saved):,} is lost" in loss["_detail"]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "id,story,type\n1,hello,post\n2,bye,comment\n"), ("a.jsonl", '{"id": 1, "story": "hello"}')],
)
def test_a_missing_text_column_names_the_columns(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    (row,) = read(tmp_path / name)
    assert "'story'" in row["_detail"] and "--text-column" in row["_detail"]
    assert read(tmp_path / name, text_column="Story")[0]["text"] == "hello"


def test_encoding_overrules_the_guess(tmp_path):
    (tmp_path / "a.txt").write_bytes("Привет, my heart".encode("koi8-r"))
    assert read(tmp_path / "a.txt", encoding="koi8-r")[0]["text"] == "Привет, my heart"
    assert read(tmp_path / "a.txt", encoding="utf-8")[0]["_failure"] == "bad_encoding"


@pytest.mark.parametrize("text", ["½ my heart™", "my heart → ☺"])
def test_utf8_with_odd_symbols_stays_utf8(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode())
    assert read(tmp_path / "a.txt")[0]["text"] == text


def test_a_bad_byte_costs_only_its_record(tmp_path):
    (tmp_path / "a.txt").write_bytes("“John’s heart”\n".encode() + b"bad \x81\n")
    rows = read(tmp_path / "a.txt", lines=True)
    assert [row["_failure"] or row["text"] for row in rows] == ["“John’s heart”\n", "bad_encoding"]


def test_a_named_encoding_is_checked_and_drops_its_mark(tmp_path):
    (tmp_path / "a.csv").write_text('"id","text"\n1,hello\n', encoding="utf-8-sig")
    assert readers.read_table(tmp_path / "a.csv", wanted=["text"], encoding="UTF8") == [
        (2, {"id": "1", "text": "hello"})
    ]
    with pytest.raises(EmbodiedError, match="no encoding 'hex'"):
        readers.read_table(tmp_path / "a.csv", wanted=["text"], encoding="hex")


def locked_zip():
    data = bytearray(FORMS["a.zip"])
    data[data.find(b"PK\1\2") + 8] |= 1
    return bytes(data)


DAMAGED = {
    "page.parquet": b"PAR1" + b"\xff" * 40 + FORMS["a.parquet"][44:],
    "cut.parquet.gz": gzip.compress(FORMS["a.parquet"])[:-50],
    "cut.xlsx.gz": gzip.compress(FORMS["a.xlsx"])[:-50],
    "header.zip": b"\0" + FORMS["a.zip"][1:],
    "password.zip": locked_zip(),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_file_is_a_loss_and_no_crash(tmp_path, name):
    (tmp_path / name).write_bytes(DAMAGED[name])
    assert read(tmp_path / name)[0]["_failure"] == "unreadable_file"


def test_a_small_truncated_archive_gives_what_it_can(tmp_path):
    data = gzip.compress("".join(json.dumps({"text": f"post {n**3}"}) + "\n" for n in range(900)).encode())
    (tmp_path / "a.jsonl.gz").write_bytes(data[: len(data) * 3 // 4])
    assert len(read(tmp_path / "a.jsonl.gz")) > 100


def test_json_lines_are_known_by_their_first_two_however_long(tmp_path):
    (tmp_path / "a.json").write_text((json.dumps({"text": "word " * 80_000}) + "\n") * 2)
    assert [row["words"] for row in read(tmp_path / "a.json")] == [80_000, 80_000]


def test_odd_names_and_ids_lose_nothing(tmp_path):
    record = {"text": "a", "id": 12345678901234.0, "source": 1, "input_source": 2, "\ud83d": 3}
    (tmp_path / "a.jsonl").write_text(json.dumps(record))
    (row,) = read(tmp_path / "a.jsonl")
    assert [row[name] for name in ("_id", "input_source", "input_source_3", "?")] == [
        "12345678901234",
        1,
        2,
        3,
    ]


def test_a_document_with_too_many_mentions_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_MENTIONS", 10)
    (tmp_path / "a.txt").write_text("my heart raced and " * 10 + "\n" + "my heart raced and " * 11)
    settings = ExtractSettings(lines=True)
    (chunk,) = read_chunks(find_files([tmp_path])[0], settings)
    table = to_documents(chunk, settings, Finder.load(settings).count).table
    assert table["_failure"].to_pylist() == [None, "document_too_long"]


def test_a_folder_that_cannot_be_listed_is_an_error(tmp_path):
    with mock.patch("os.scandir", side_effect=PermissionError), pytest.raises(PermissionError):
        find_files([tmp_path])


def test_a_glob_sees_a_change_behind_a_link(tmp_path):
    (tmp_path / "target").write_text("one")
    (tmp_path / "a.txt").symlink_to(tmp_path / "target")
    before = find_files([tmp_path / "*.txt"])
    (tmp_path / "target").write_text("another")
    assert find_files([tmp_path / "*.txt"]) != before


def test_folders_globs_and_stray_files(tmp_path):
    for name in ("a/x.txt", "b/x.txt", "b/.DS_Store", "b/~$open.xlsx", "b/photo.png", "b/README.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("text")
    found, passed_over = find_files([tmp_path, tmp_path / "a" / "x.txt"])
    assert [file.source for file in found] == ["a/x.txt", "b/x.txt"]
    assert sorted(passed_over) == ["b/README.md", "b/photo.png"]
    assert find_files([tmp_path / "*" / "*.txt"])[0] == found
    assert len({file.source for file in find_files([tmp_path / "a", tmp_path / "b"])[0]}) == 2
    with pytest.raises(EmbodiedError, match="Nothing is at"):
        find_files([tmp_path / "missing"])


@pytest.mark.parametrize(
    "spelling",
    [
        "2004-07-20", "2004/7/20", "20,July,2004", "July 20, 2004", "20-Jul-04", "20040720", "38188", "1090324800",
        "1090324800000", "2004-07-20T23:30:00-05:00", "Tue Jul 20 12:00:00 +0000 2004", "7/20/04 1:05 PM", "20.07.2004",
        "2004-07-20 10:00:00+00", "2004-07-20 10:00 CEST", "July 20, 2004 at 5:00 PM", "Tue 20/07/2004 10am",
    ],
)  # fmt: skip
def test_date_spellings(spelling):
    assert set(read_date(spelling)) - {None} == {date(2004, 7, 20)}


@pytest.mark.parametrize("spelling", ["soon", "July 20", "31/31/2004", "0", "9" * 30])
def test_what_is_no_date(spelling):
    assert read_date(spelling) == (None, None)


@given(st.lists(st.text(st.sampled_from("ab \n\té😀"))))
def test_words_are_counted_as_split_counts_them(texts):
    assert documents._count_words(pa.array(texts, pa.large_string())).tolist() == [
        len(text.split()) for text in texts
    ]


def test_the_blog_corpus_files(shared_data):
    rows = read(shared_data / "blogs-xml")
    assert len(rows) == sum(
        file.read_bytes().count(b"<post>") for file in (shared_data / "blogs-xml").iterdir()
    )
    assert not any(row["_failure"] or "&nbsp;" in row["text"] for row in rows)
    assert (rows[0]["author"], rows[0]["gender"], rows[0]["_dmy"]) == ("11253", "male", date(2004, 7, 20))


def test_books_lose_their_header_and_licence(shared_data):
    rows = read(shared_data / "books")
    assert [row["title"][:12] for row in rows] == ["The Strange ", "Frankenstein"]
    assert not any("Gutenberg" in row["text"] for row in rows)
    assert all(row["words"] > 25_000 for row in rows)


@pytest.mark.parametrize(
    ("written", "numbers"),
    [
        (["24.0", "31", "NA", None], [24, 31, None, None]),
        (["3.50", "1,234.5", "1.2E+03", "#DIV/0!"], [3.5, 1234.5, 1200.0, None]),
        (["0,25", "1.234,5", "1\u202f000"], [0.25, 1234.5, 1000.0]),
        (["1e-05", "0.5"], [1e-05, 0.5]),
        (["007", "1"], None),
        (["1e3"], None),
        (["1.1", "1.10"], None),
        (["24", "1.031"], None),
        (["NA", "EU"], None),
        (["#pizza"], None),
    ],
)
def test_numbers_are_read_as_spelled_or_else_stay_text(written, numbers):
    column = field_columns([{"x": value} for value in written], from_text=True)["x"].to_pylist()
    assert repr(column) == repr(numbers or written)


def test_a_json_list_with_nan_and_decomposed_accents(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"text": "Jose\u0301", "age": float("nan")}]))
    assert [(row["text"], row["age"]) for row in read(tmp_path / "a.json")] == [("José", None)]


def test_a_json_list_past_the_limit_is_streamed(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "MAX_RECORD_CHARS", 1000)
    (tmp_path / "a.json").write_text(json.dumps([{"text": f"Post {n}"} for n in range(9000)]))
    assert [row["text"] for row in read(tmp_path / "a.json")] == [f"Post {n}" for n in range(9000)]
