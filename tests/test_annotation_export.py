"""Drawing a sample, and its spreadsheets."""

from collections import Counter

import openpyxl
import pytest
from conftest import cli
from made_runs import add_table, make_run, spelled

from embodied_core.errors import EmbodiedError
from embodied_core.labeling.annotation.drawing import draw_at_random
from embodied_core.labeling.annotation.exporting import export_sheets
from embodied_core.labeling.annotation.samples import load_samples

SENTENCES = [f"My heart raced{' and my hands shook' * (n % 4 == 0)} at {spelled(n)}." for n in range(120)]


@pytest.fixture
def run(tmp_path):
    run = make_run(tmp_path / "run", [*SENTENCES, "My knee is excluded."])
    # Documents 58 to 62 are the nearest to the threshold, by their first mention.
    add_table(
        run,
        "predictions",
        lambda row: {"p_embodied": int(row["doc_id"][1:]) / 200 if row["body_part"] == "heart" else 0.99},
        threshold=0.3,
        model_id="test",
    )
    return run


def documents(sample):
    return {int(row.doc_id[1:]) for row in sample.rows.values()}


def cells(path):
    return list(openpyxl.load_workbook(path)["Rows"].values)


def test_each_annotator_gets_the_same_marked_rows_with_a_menu_and_no_prediction(run, tmp_path):
    result = cli(
        "annotate", "export", run.url, "-o", tmp_path / "sheets", "-n", 40, "--annotators", "ana, Ben"
    )
    (sample,) = load_samples(run)
    assert len(documents(sample)) == 40
    assert len(sample.rows) == sum(1 + (n % 4 == 0) for n in documents(sample)) > 40
    assert f"{len(sample.rows)} mentions in 40 sentences, drawn at random" in result.output
    for name in ("ana", "Ben"):
        header, *rows = cells(tmp_path / "sheets" / f"{name}.xlsx")
        assert header == ("id", "context", "sentence", "label", "emotion", "notes", "annotator")
        assert rows == [
            (key, "It was late.", row.marked("[[", "]]"), None, None, None, name)
            for key, row in sample.rows.items()
        ]
    menu = openpyxl.load_workbook(tmp_path / "sheets" / "ana.xlsx")["Rows"].data_validations.dataValidation[0]
    assert (menu.formula1, str(menu.sqref)) == ('"embodied,neutral"', f"D2:D{len(sample.rows) + 1}")


def test_every_sentence_is_as_likely_whatever_its_mentions_or_shard(tmp_path):
    run = make_run(tmp_path / "run", SENTENCES[:12], per_shard=9)
    drawn = Counter(
        doc
        for seed in range(200)
        for doc in {row.doc_id for row in draw_at_random(run, 3, seed=seed, earlier=[])}
    )
    assert len(drawn) == 12 and all(30 <= times <= 70 for times in drawn.values())


def test_the_sample_does_not_depend_on_the_shards(run, tmp_path):
    other = make_run(tmp_path / "other", SENTENCES, per_shard=7)
    assert draw_at_random(run, 30, seed=1, earlier=[]) == draw_at_random(other, 30, seed=1, earlier=[])


def test_uncertainty_draws_nearest_to_the_threshold_and_then_the_next(run, tmp_path):
    export_sheets(run, tmp_path / "one", sentences=5, by="uncertainty")
    export_sheets(run, tmp_path / "two", sentences=2, by="uncertainty")
    first, second = load_samples(run)
    assert (documents(first), len(first.rows), first.drawn_by) == ({58, 59, 60, 61, 62}, 6, "uncertainty")
    assert documents(second) == {57, 63}


def test_uncertainty_asks_about_a_wording_once(tmp_path):
    run = make_run(
        tmp_path / "run", ["My heart sank.", "my heart sank!"] * 3 + ["My knee hurt."], per_shard=2
    )
    add_table(run, "predictions", lambda row: {"p_embodied": 0.5}, threshold=0.5, model_id="test")
    assert export_sheets(run, tmp_path / "sheets", by="uncertainty").mentions == 2


def test_random_samples_are_apart_from_each_other_but_keep_the_uncertain_sentences(run, tmp_path):
    export_sheets(run, tmp_path / "hard", sentences=30, by="uncertainty")
    export_sheets(run, tmp_path / "one", sentences=70)
    result = cli("annotate", "export", run.url, "-o", tmp_path / "two", "-n", 70, "--seed", 1)
    _, one, two = map(documents, load_samples(run))
    assert one | two == set(range(120)) and not one & two
    assert "no more sentences" in result.output
    with pytest.raises(EmbodiedError, match="Earlier samples hold all"):
        export_sheets(run, tmp_path / "three", seed=2)


def test_the_same_command_again_only_adds_missing_sheets(run, tmp_path):
    export_sheets(run, tmp_path, sentences=5, annotators=["ana"])
    book = openpyxl.load_workbook(tmp_path / "ana.xlsx")
    book["Rows"]["D2"] = "embodied"
    book.save(tmp_path / "ana.xlsx")
    again = export_sheets(run, tmp_path, sentences=5, annotators="ana,ben")
    assert (again.is_new, again.written) == (False, [str(tmp_path / "ben.xlsx")])
    with pytest.raises(EmbodiedError, match="no sheet of this sample"):
        export_sheets(run, tmp_path, sentences=6, annotators=["ana"])
    assert cells(tmp_path / "ana.xlsx")[1][3] == "embodied"
    assert len(load_samples(run)) == 1


@pytest.mark.parametrize("start", ["=1+1", "+1", "-2", "@SUM(A1)", "\t=1", "#N/A", "<b>&\x07\uffff"])
def test_corpus_text_stays_text(tmp_path, start):
    run = make_run(tmp_path / "run", [f"{start} my heart {'x' * 40_000}"], context=[start])
    export_sheets(run, tmp_path, annotators=1)
    for cell in openpyxl.load_workbook(tmp_path / "annotator-1.xlsx")["Rows"]["B2:C2"][0]:
        assert cell.data_type == "s" and len(cell.value) < 32_767
        assert cell.value[0] in " <" and start.strip("\t\x07\uffff") in cell.value


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-n", 0], "from 1 to 20,000"),
        (["--annotators", "ana,Ana"], "different names"),
        (["--annotators", "../ana"], "file names"),
        (["--annotators", 10**12], "from 1 to 50"),
        (["--by", "uncertainty"], "embodied predict"),
    ],
)
def test_bad_options_are_explained(tmp_path, options, message):
    run = make_run(tmp_path / "run", SENTENCES[:3])
    result = cli("annotate", "export", run.url, "-o", tmp_path / "sheets", *options)
    assert result.exit_code == 1 and message in result.output
    assert not (tmp_path / "sheets").exists()
