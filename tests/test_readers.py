import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from datetime import date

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
    ("name", "content"), [("a.csv", "id,story\n1,hello\n"), ("a.jsonl", '{"id": 1, "story": "hello"}')]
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
        (["007", "1"], None),
        (["1e3"], None),
        (["1.1", "1.10"], None),
        (["24", "1.031"], None),
        (["NA", "EU"], None),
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
