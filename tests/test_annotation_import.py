"""Filled sheets to agreement and gold labels."""

import csv
import json
import random
import shutil
from pathlib import Path

import openpyxl
import pytest
from analysed import store_sentences
from conftest import cli
from hypothesis import given
from hypothesis import strategies as st
from made_runs import add_table, make_run, spelled

from embodied_core.analysis.report import write_report
from embodied_core.errors import EmbodiedError
from embodied_core.evaluation.labelled import read_labelled, sentence_key
from embodied_core.labeling.annotation.agreement import kappa
from embodied_core.labeling.annotation.cautions import gold_cautions
from embodied_core.labeling.annotation.cheer import cheer_json
from embodied_core.labeling.annotation.exporting import export_sheets
from embodied_core.labeling.annotation.importing import import_sheets
from embodied_core.labeling.gold import read_gold
from embodied_core.mentions.mention import Example
from embodied_core.model.data import TrainingData

# Fifty wordings with two mentions each, of which ten come twice.
SENTENCES = [f"At the café {spelled(n % 50)}, my heart raced; I washed my hands." for n in range(60)]
LABEL, EMOTION = 3, 4


@pytest.fixture
def run(tmp_path):
    run = make_run(tmp_path / "run", SENTENCES, per_shard=25)
    add_table(run, "predictions", lambda row: {"p_embodied": 0.5}, threshold=0.5, model_id="test")
    return run


@pytest.fixture
def sheets(run, tmp_path):
    export_sheets(run, tmp_path / "sheets", annotators="ana,ben")
    return tmp_path / "sheets"


def truth(row):
    return ("embodied", "fear") if "[[heart]]" in row[2] else ("neutral", None)


def filled(path, answer=truth):
    header, *rows = map(list, openpyxl.load_workbook(path)["Rows"].values)
    for row in rows:
        row[LABEL : EMOTION + 1] = answer(row)
    return [header, *rows]


def save(path, rows, *, encoding="utf-8", **dialect):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        book.active.title = "Rows"
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", newline="", encoding=encoding, errors="replace") as file:
            csv.writer(file, **dialect).writerows(rows)
    return path


def fill(path, answer=truth):
    return save(path, filled(path, answer))


def adjudicate(path, label, emotion=None):
    header, *rows = map(list, openpyxl.load_workbook(path)["Rows"].values)
    save(path, [header, *([*row[:4], label, emotion] for row in rows)])
    return rows


def gold(folder):
    return {path.stem: read_labelled(path) for path in sorted(folder.glob("*.jsonl"))}


def test_agreed_sheets_give_splits_that_keep_a_sentence_together(run, sheets, tmp_path):
    fill(sheets / "ana.xlsx"), fill(sheets / "ben.xlsx")
    (sheets / "~$ana.xlsx").write_bytes(b"Excel's lock")
    result = cli("annotate", "import", run.url, sheets, "-o", tmp_path / "gold")
    assert "ana and ben agree on 120 of 120 labels: Cohen's kappa 1.00" in result.output
    splits = gold(tmp_path / "gold")
    keys = {name: {sentence_key(row.sentence) for row in rows} for name, rows in splits.items()}
    assert {name: len(found) for name, found in keys.items()} == {"train": 20, "dev": 10, "test": 20}
    assert len(set.union(*keys.values())) == 50
    assert {(row.word, row.label, row.emotion, row.context) for rows in splits.values() for row in rows} == {
        ("heart", "embodied", "fear", ("It was late.",)),
        ("hands", "neutral", None, ("It was late.",)),
    }
    stored = {(row["mention_id"], row["label"], row["split"], row["drawn_by"]) for row in read_gold(run)}
    assert stored == {(row.id, row.label, name, "random") for name, rows in splits.items() for row in rows}
    assert len(stored) == 120
    assert TrainingData(gold=splits["train"], dev=splits["dev"], test=splits["test"]).checked(0).gold
    for name, rows in splits.items():
        cheer = read_labelled(tmp_path / "gold" / "cheer" / f"{name}.json")
        assert [(sentence_key(row.sentence), row.word, row.label, row.emotion) for row in cheer] == [
            (sentence_key(row.sentence), row.word, row.label, row.emotion) for row in rows
        ]


def relabelled(rows, **words):
    return [
        [words.get(cell, cell) if index == LABEL else cell for index, cell in enumerate(row)] for row in rows
    ]


@pytest.mark.parametrize(
    ("name", "change", "options"),
    [
        ("a.csv", list, {"delimiter": ";", "encoding": "cp1252"}),
        ("a.CSV", list, {"encoding": "utf-8-sig"}),
        ("a.csv", list, {"encoding": "ascii"}),
        ("a.tsv", list, {"delimiter": "\t", "encoding": "utf-16"}),
        ("a.xlsx", lambda rows: [rows[0], *random.Random(0).sample(rows[1:], 120)], {}),
        ("a.xlsx", lambda rows: [[cell and f" {cell.upper()} " for cell in row] for row in rows], {}),
        (
            "a.xlsx",
            lambda rows: [["Ana's labels"], [], *rows[:9], [], *rows[9:], [], ["Done!", None, None, 120]],
            {},
        ),
        ("a.csv", lambda rows: [["Round 1", "", ""], *rows[:9], [""] * 7, *rows[9:]], {"delimiter": ";"}),
        ("a.xlsx", lambda rows: relabelled(rows, embodied=1, neutral=0), {}),
        ("a.xlsx", lambda rows: relabelled(rows, embodied=True, neutral=False), {}),
        ("a.csv", lambda rows: relabelled(rows, embodied="Embodied Emotion", neutral="N"), {}),
        (
            "a.csv",
            lambda rows: [rows[0], [*rows[1][:LABEL], "Embodied.", "Fear", None, "Ａna."], *rows[2:]],
            {},
        ),
        ("Ana.csv", lambda rows: [[row[EMOTION], row[LABEL], "mine", row[0]] for row in rows], {}),
    ],
)
def test_sheets_read_back_as_people_save_them(run, sheets, tmp_path, name, change, options):
    rows = filled(sheets / "ana.xlsx")
    result = import_sheets(run, save(tmp_path / name, change(rows), **options))
    assert result.samples[0].labelled_by == {"ana": 120}
    found = {
        (row.word, row.label, row.emotion)
        for rows in gold(tmp_path / "run" / "gold").values()
        for row in rows
    }
    assert found == {("heart", "embodied", "fear"), ("hands", "neutral", None)}


def test_disputes_hold_back_the_test_set_and_the_rate_until_they_are_adjudicated(run, sheets, tmp_path):
    fill(sheets / "ana.xlsx")
    rows = filled(sheets / "ben.xlsx")
    disputed = [row for row in rows if row[LABEL] == "embodied"][:12]
    for row in disputed:
        row[LABEL] = "neutral"
    save(sheets / "ben.xlsx", rows)
    result = import_sheets(run, sheets, tmp_path / "gold")
    labels = result.samples[0].agreement[0]
    assert (labels.rows, labels.agreed, labels.kappa) == (120, 108, pytest.approx(0.8))
    assert set(gold(tmp_path / "gold")) == {"train", "dev"}
    assert {row["label"] for row in read_gold(run)} == {None}
    assert "no test rows" in cli("annotate", "import", run.url, sheets, "-o", tmp_path / "gold").output

    listed = adjudicate(tmp_path / "gold" / "disagreements.xlsx", "Embodied", "joy")
    assert [(row[0], row[3]) for row in listed] == [
        (row[0], "ana: embodied (fear); ben: neutral") for row in disputed
    ]
    after = import_sheets(run, sheets, tmp_path / "gold")
    assert after.to_adjudicate == [] and after.samples[0].agreement == result.samples[0].agreement
    emotions = [row["emotion"] for row in read_gold(run) if row["label"] == "embodied"]
    assert (emotions.count("joy"), emotions.count("fear")) == (12, 48)
    assert sum(map(len, gold(tmp_path / "gold").values())) == 120


def test_open_rows_and_a_changed_corpus_are_said_with_the_gold_labels(tmp_path):
    run = store_sentences(tmp_path / "run", [f"My [heart] raced {spelled(n)}." for n in range(3)])
    export_sheets(run, tmp_path / "sheets", annotators=["ana"])
    rows = filled(tmp_path / "sheets" / "ana.xlsx")
    import_sheets(run, save(tmp_path / "ana.csv", [rows[0], rows[-1]]))
    assert "001-random are left out until" in cli("sql", run.url, "label_counts").stderr
    import_sheets(run, save(tmp_path / "ana.csv", rows))
    assert gold_cautions(run) == []
    for manifest in (tmp_path / "run" / "_stages").iterdir():
        manifest.write_text(manifest.read_text().replace('"mentions": "made"', '"mentions": "grown"'))
    assert "extracted anew after 001-random" in cli("sql", run.url, "corrected_rate").stderr
    assert "extracted anew after 001-random" in Path(write_report(run)).read_text("utf-8")


def test_a_disputed_emotion_is_listed_and_holds_nothing_back(run, sheets, tmp_path):
    fill(sheets / "ana.xlsx"), fill(sheets / "ben.xlsx", lambda row: (truth(row)[0], "joy"))
    result = import_sheets(run, sheets, tmp_path / "gold")
    assert (result.samples[0].disputed_emotions, len(result.to_adjudicate)) == (60, 1)
    assert {row.emotion for row in gold(tmp_path / "gold")["test"]} == {None}


def test_stopping_early_is_fair_but_skipping_rows_is_not(run, sheets, tmp_path):
    rows = filled(sheets / "ana.xlsx")
    early = import_sheets(run, save(tmp_path / "ana.csv", rows[:61])).samples[0]
    assert (early.settled, early.is_waiting) == (60, False)
    only_embodied = save(tmp_path / "ana.csv", relabelled(rows, neutral=None))
    assert import_sheets(run, only_embodied).samples[0].is_waiting
    assert not any(row["label"] for row in read_gold(run)) and "test" not in gold(tmp_path / "run" / "gold")
    import_sheets(run, only_embodied, accept_open=True)
    assert import_sheets(run, only_embodied).splits["test"].keys() == {"embodied"}


def test_sheets_may_come_one_by_one_and_a_renamed_copy_is_no_second_annotator(run, sheets, tmp_path):
    shutil.copy(fill(sheets / "ana.xlsx"), sheets / "ana final (2).xlsx")
    first = import_sheets(run, sheets)
    assert (first.samples[0].agreement, first.blank) == ([], [str(sheets / "ben.xlsx")])
    ben = save(tmp_path / "back.csv", filled(sheets / "ben.xlsx"))
    assert import_sheets(run, ben).samples[0].labelled_by == {"ana": 120, "ben": 120}
    assert import_sheets(run, sheets).samples[0].labelled_by == {"ana": 120, "ben": 120}


def test_an_uncertain_sample_only_trains_and_no_sentence_changes_its_split(run, tmp_path):
    def label(name, **options):
        export_sheets(run, tmp_path / name, annotators=1, **options)
        import_sheets(run, fill(tmp_path / name / "annotator-1.xlsx"), tmp_path / "gold")
        pairs = {(row.sentence, split) for split, rows in gold(tmp_path / "gold").items() for row in rows}
        assert len(pairs) == len(dict(pairs))
        return pairs

    hard = label("hard", by="uncertainty", sentences=10)
    assert {split for _, split in hard} == {"train"}
    with pytest.raises(EmbodiedError, match="can only train"):
        import_sheets(run, tmp_path / "hard", split="0:0:100")
    fair = label("fair", sentences=30)
    more = label("more", by="uncertainty", sentences=5)
    assert hard < fair < more < label("rest", seed=1) and {split for _, split in more - fair} == {"train"}
    assert {row["split"] for row in read_gold(run) if row["drawn_by"] == "uncertainty"} == {"train"}


def test_a_chosen_split_is_remembered_and_empties_its_own_files(run, sheets, tmp_path):
    fill(sheets / "ana.xlsx")
    import_sheets(run, sheets, tmp_path / "gold")
    import_sheets(run, sheets, tmp_path / "gold", split="0:0:1")
    assert import_sheets(run, sheets, tmp_path / "gold").splits == {"test": {"embodied": 60, "neutral": 60}}
    assert list(gold(tmp_path / "gold")) == ["test"]


def test_no_file_that_someone_wrote_or_edited_is_replaced(run, sheets, tmp_path):
    fill(sheets / "ana.xlsx")
    import_sheets(run, sheets, tmp_path / "gold")
    (tmp_path / "gold" / "dev.jsonl").write_text("mine")
    with pytest.raises(EmbodiedError, match=r"dev\.jsonl was edited"):
        import_sheets(run, sheets, tmp_path / "gold", split=(1, 0, 0))
    assert (tmp_path / "gold" / "dev.jsonl").read_text() == "mine"
    assert {row["split"] for row in read_gold(run)} == {"train", "dev", "test"}


def test_new_disputes_get_a_new_sheet(run, sheets, tmp_path):
    fill(sheets / "ana.xlsx")
    rows = filled(sheets / "ben.xlsx", lambda row: ("neutral", None))
    import_sheets(run, [sheets / "ana.xlsx", save(tmp_path / "ben.csv", rows[:21])], tmp_path / "gold")
    adjudicate(tmp_path / "gold" / "disagreements.xlsx", "neutral")
    result = import_sheets(run, save(tmp_path / "ben.csv", rows), tmp_path / "gold")
    assert (result.samples[0].adjudicated, result.samples[0].disputed) == (10, 50)
    assert result.to_adjudicate == [str(tmp_path / "gold" / "disagreements-2.xlsx")]


def edited(rows, column, value):
    rows[2][column] = value
    return rows


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: edited(rows, LABEL, "maybe"), "row 3: the label 'maybe' is unknown"),
        (lambda rows: edited(rows, EMOTION, "love"), "row 3: the emotion 'love' is unknown"),
        (lambda rows: edited(rows, 0, None), "row 3: the id '' is in no sample"),
        (lambda rows: edited(rows, 2, rows[1][2]), "only some columns are sorted"),
        (lambda rows: [*rows, [*rows[1][:LABEL], "no"]], "row 122: ana chose neutral here, and embodied"),
        (lambda rows: [row[1:] for row in rows], "no 'id' column"),
        (lambda rows: [row[:LABEL] for row in rows], "no label column"),
        (lambda rows: rows[:1], "has a label yet"),
    ],
)
def test_a_sheet_that_cannot_be_trusted_imports_nothing(run, sheets, tmp_path, change, message):
    result = cli("annotate", "import", run.url, save(tmp_path / "a.csv", change(filled(sheets / "ana.xlsx"))))
    assert result.exit_code == 1 and message in result.output
    assert read_gold(run) == []


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abc")), min_size=1))
def test_kappa_is_scikit_learns(pairs):
    from sklearn.metrics import cohen_kappa_score

    is_defined = len({answer for pair in pairs for answer in pair}) > 1
    assert kappa(pairs) == (
        pytest.approx(cohen_kappa_score(*zip(*pairs, strict=True))) if is_defined else None
    )


def test_cheers_format_has_penn_tokens():
    sentence = 'She said "my eyes" (twice), “I can’t.”'
    row = Example(sentence, 13, 17, "eye", ("Oh no!",), id="1", label="embodied")
    (written,) = json.loads(cheer_json([row]))
    assert " ".join(written["tokens"]) == "She said `` my eyes '' -LRB- twice -RRB- , `` I ca n't . ''"
    assert written["lemmatized_tokens"][written["body_part_token_idx"]] == "eye"
    assert (written["label"], written["preceding_context_tokens"]) == (
        "Embodied Emotion",
        [["Oh", "no", "!"]],
    )


def test_a_scanned_run_is_annotated_evaluated_and_corrected(example_run, tmp_path):
    run = shutil.copytree(example_run, tmp_path / "run")
    mentions = export_sheets(run, tmp_path / "sheets", annotators=1).mentions
    import_sheets(run, fill(tmp_path / "sheets" / "annotator-1.xlsx"), split="0:0:100")
    assert cli("evaluate", run / "gold" / "test.jsonl").exit_code == 0
    share = sum(row["label"] == "embodied" for row in read_gold(example_run.open(run))) / mentions
    (row,) = json.loads(cli("sql", run, "corrected_rate", "--format", "json").stdout)
    assert (row["labelled"], row["rate"]) == (mentions, pytest.approx(share))
