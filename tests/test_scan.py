import gzip
import json
import os
import shutil
from datetime import date
from pathlib import Path

import pytest
from conftest import EXAMPLE_CORPUS, cli, rows_of, write_jsonl

import embodied
from embodied_core.corpus.listing import find_files
from embodied_core.errors import EmbodiedError
from embodied_core.extraction.plan import plan_units
from embodied_core.store.run import Run
from ray_jobs import extract as extract_stage

pytestmark = pytest.mark.usefixtures("ray_session")

LONG = "This post is long enough to be taken for a repeat, and my heart raced when I read it."


def stamps(run, *tables):
    return {path: path.stat().st_mtime_ns for table in tables for path in Path(run.url, table).iterdir()}


def column(run, table, name):
    return sorted((row[name] for row in rows_of(run, table)), key=str)


def test_a_scan_balances_and_finds_the_plain_cases(example_run):
    documents, mentions = rows_of(example_run, "documents"), rows_of(example_run, "mentions")
    predictions = {row["mention_id"]: row for row in rows_of(example_run, "predictions")}
    assert len(documents) == len(EXAMPLE_CORPUS.read_text().splitlines())
    assert [row["doc_id"] for row in documents if row["excluded_by"]] == ["tobias-7"]
    assert sorted(predictions) == sorted(row["mention_id"] for row in mentions if not row["excluded_by"])
    assert sum(example_run.require("extract").balance["mentions"].values()) == len(mentions)
    by_sentence = {row["sentence"]: predictions.get(row["mention_id"]) for row in mentions}
    assert (by_sentence["My jaw dropped."]["embodied"], by_sentence["My jaw dropped."]["emotion"]) == (
        True,
        "surprise",
    )
    assert by_sentence["Slipped on the ice and twisted my ankle."]["embodied"] is False
    assert Path(example_run.path("report.html")).exists()


def test_a_rerun_touches_nothing_and_prints_the_summary(example_run):
    before = stamps(example_run, "documents", "mentions", "predictions")
    result = cli("scan", EXAMPLE_CORPUS, "-o", example_run.url)
    assert result.exit_code == 0
    assert all(text in result.stdout for text in ("excluded: duplicate", "Top body parts", "report.html"))
    assert stamps(example_run, "documents", "mentions", "predictions") == before


def test_classify_agrees_with_a_scan(example_run):
    text = json.loads(EXAMPLE_CORPUS.read_text().splitlines()[0])["text"]
    scanned = [
        row["p_embodied"]
        for row in rows_of(example_run, "predictions")
        if row["mention_id"].startswith("mara-1:")
    ]
    assert [
        row["p_embodied"] for row in json.loads(cli("classify", "--json", input=text).stdout)
    ] == pytest.approx(scanned)


def test_repeats_ids_and_fields_are_settled_across_files(tmp_path):
    first = [{"id": 1, "text": LONG, "age": 20, "source": "web"}, {"id": 2, "text": "My eyes hurt."}]
    write_jsonl(tmp_path / "in" / "a.jsonl", first)
    (tmp_path / "in" / "b.csv").write_text(f'ID,Text,Age\n1,"  {LONG.upper()}",old\n,My eyes hurt.,\n3,,\n')
    run = embodied.extract(tmp_path / "in", tmp_path / "run")
    documents = {
        row["doc_id"]: (row["excluded_by"], row["age"], row["input_source"])
        for row in rows_of(run, "documents")
    }
    assert documents == {
        "1": (None, "20", "web"),
        "2": (None, None, None),
        "b.csv:2": ("duplicate", "old", None),
        "b.csv:3": (None, None, None),
        "3": ("empty", None, None),
    }
    assert column(run, "mentions", "excluded_by") == [None, None, None, "duplicate"]


def test_added_changed_and_removed_files(tmp_path):
    corpus = tmp_path / "in"
    write_jsonl(corpus / "a.jsonl", [{"id": "a", "text": LONG}])
    run = embodied.scan(corpus, corpus / "run")
    (corpus / "run" / "mentions" / "notes.txt").write_text("mine")
    before = stamps(run, "documents", "mentions", "predictions")
    write_jsonl(corpus / "b.jsonl", [{"id": "b", "text": LONG}, {"id": "c", "text": "My knees shook."}])
    embodied.scan(corpus, run)
    assert before.items() <= stamps(run, "documents", "mentions", "predictions").items()
    assert [name[0] for name in column(run, "predictions", "mention_id")] == ["a", "c"]

    (corpus / "a.jsonl").unlink()
    embodied.extract(corpus, run)
    with pytest.raises(EmbodiedError, match="embodied predict"):
        run.shards("predictions")
    embodied.predict(run)
    assert [name[0] for name in column(run, "predictions", "mention_id")] == ["b", "c"]
    assert sorted(os.listdir(run.path("mentions"))) == [
        "notes.txt",
        *run.require("extract").shards["mentions"],
    ]


def test_one_huge_file_is_shared_and_resumes_part_way(tmp_path, monkeypatch):
    posts = [
        {"id": n, "text": f"Post {n}. " + "Filler words here. " * 5000 + "My heart raced."}
        for n in range(200)
    ]
    write_jsonl(tmp_path / "big.jsonl", posts)
    shares = []
    map_items = extract_stage.map_items
    monkeypatch.setattr(
        extract_stage,
        "map_items",
        lambda work, items, **how: shares.append(len(items)) or map_items(work, items, **how),
    )
    run = embodied.extract(tmp_path / "big.jsonl", tmp_path / "run")
    assert shares[0] == 2
    whole = rows_of(run, "mentions")
    assert len(whole) == 200

    run.begin("extract")
    next(Path(run.path("_work", "staged")).glob("*-1.documents")).unlink()
    before = {
        path: stamp
        for path, stamp in stamps(run, "_work/staged").items()
        if "-0." in path.name or "-2." in path.name
    }
    embodied.extract(tmp_path / "big.jsonl", run)
    assert len(before) == 4 and before.items() <= stamps(run, "_work/staged").items()
    assert rows_of(run, "mentions") == whole


def test_tiny_files_are_grouped(tmp_path):
    for number in range(2500):
        (tmp_path / f"{number}.txt").write_text("My heart raced.")
    units = plan_units(Run.create(tmp_path / "run"), find_files([tmp_path])[0], "settings")
    assert [len(unit.files) for unit in units] == [1000, 1000, 500]


def test_rare_parts_are_cut_only_on_request(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", [{"text": "My eyes hurt. " * 1100 + "My spine hurt."}])
    for drop, reasons in ((False, {None}), (True, {None, "rare_body_part"})):
        run = embodied.extract(tmp_path / "a.jsonl", tmp_path / "run", drop_rare_parts=drop)
        assert set(column(run, "mentions", "excluded_by")) == reasons


def test_parts_that_the_model_never_saw_are_marked(tmp_path):
    (tmp_path / "parts.txt").write_text("spleen\nheart\n")
    write_jsonl(tmp_path / "a.jsonl", [{"text": "My heart raced and my spleen ached."}])
    run = embodied.scan(tmp_path / "a.jsonl", tmp_path / "run", body_parts=tmp_path / "parts.txt")
    assert column(run, "predictions", "trained_part") == [False, True]


def test_an_ambiguous_date_is_asked_about_unless_another_settles_it(tmp_path):
    corpus = write_jsonl(tmp_path / "a.jsonl", [{"text": "One.", "date": "01/02/2004"}])
    with pytest.raises(EmbodiedError, match="--date-order"):
        embodied.extract(corpus, tmp_path / "run")
    assert column(embodied.extract(corpus, tmp_path / "run", date_order="mdy"), "documents", "date") == [
        date(2004, 1, 2)
    ]
    write_jsonl(corpus, [{"text": "One.", "date": "01/02/2004"}, {"text": "Two.", "date": "13/02/2004"}])
    assert column(embodied.extract(corpus, tmp_path / "run"), "documents", "date") == [
        date(2004, 2, 1),
        date(2004, 2, 13),
    ]


@pytest.mark.parametrize(
    ("name", "content", "status", "message"),
    [
        ("a.jsonl", b"", 1, "The corpus is empty"),
        ("a.csv", b"id,story\n1,hello\n", 1, "--text-column"),
        ("a.parquet", b"not parquet", 1, "a.parquet"),
        ("a.jsonl", b'{"text": "Nothing bodily."}', 0, "No mentions were kept"),
        ("a.jsonl", b'{"text": "My heart raced."}\n{oops\n', 0, "a.jsonl, record 2"),
        ("a.jsonl.gz", gzip.compress(b'{"text": "My heart raced."}\n' * 900, mtime=0)[:-6], 1, "INCOMPLETE"),
    ],
)
def test_trouble_gets_a_clear_message(tmp_path, name, content, status, message):
    (tmp_path / name).write_bytes(content)
    result = cli("scan", tmp_path / name, "-o", tmp_path / "run")
    assert (result.exit_code, message in result.output) == (status, True), result.output


def test_a_mistyped_column_costs_no_earlier_results(example_run, tmp_path):
    run = Run.open(shutil.copytree(example_run, tmp_path / "run"))
    before = stamps(run, "documents", "mentions", "predictions")
    assert "no 'txet' column" in cli("scan", EXAMPLE_CORPUS, "-o", run.url, "--text-column", "txet").output
    assert stamps(run, "documents", "mentions", "predictions") == before


def test_a_run_may_not_hide_its_own_corpus(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", [{"text": "My heart raced."}])
    assert "a folder of its own" in cli("scan", tmp_path, "-o", tmp_path).output
    assert os.listdir(tmp_path) == ["a.jsonl"]


def test_a_folder_of_the_users_is_not_written_over(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert "is not a run" in cli("scan", EXAMPLE_CORPUS, "-o", tmp_path).output
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_fields_numbers_are_read_by_what_all_files_show(tmp_path):
    (tmp_path / "a.csv").write_text("id;text;score;age\n1;One.;1.250;24.0\n")
    (tmp_path / "b.tsv").write_text("id\ttext\tscore\tage\n2\tTwo.\t0,5\tNA\n")
    write_jsonl(tmp_path / "c.jsonl", [{"id": 3, "text": "Three.", "score": 7, "age": 30}])
    rows = rows_of(embodied.extract(tmp_path, tmp_path / "run"), "documents")
    assert repr([(row["score"], row["age"]) for row in rows]) == "[(1250.0, 24), (0.5, None), (7.0, 30)]"
