"""The four studies as commands, on real Ray, with a tiny encoder and an easy task."""

import csv
import json
import runpy
from dataclasses import replace

import duckdb
import numpy as np
import pytest
import torch
from conftest import ROOT, cli
from fake_llm import COMPLETION_TOKENS, FakeServer, says
from tiny import FELT, easy_rows, tiny_encoder
from transformers import AutoTokenizer, BertConfig, BertForSequenceClassification

from embodied_core.errors import EmbodiedError
from embodied_core.evaluation.labelled import write_labelled
from embodied_core.studies.baselines import Task, pretrained_trial
from embodied_core.studies.pretrained import PretrainedSettings

MULTI_LABEL = "multi_label_classification"
TEST = easy_rows(40, 2)
EMBODIED_PERCENT = 100 * sum(row.embodied for row in TEST) / len(TEST)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    tiny_encoder(folder / "encoder")
    splits = {"gold": easy_rows(100, 0), "dev": easy_rows(40, 1), "test": TEST, "llm": easy_rows(400, 3)}
    for name, rows in (splits | {"patterns": easy_rows(60, 4)}).items():
        write_labelled(folder / f"{name}.jsonl", rows)
    with (folder / "texts.csv").open("w", newline="") as file:
        rows = [(row.sentence, row.emotion or "neutral") for row in easy_rows(500, 5)]
        csv.writer(file).writerows([("text", "label"), *rows])
    (folder / "emolex.txt").write_text("trembled\tfear\t1\nglowed\tjoy\t1\n")
    return folder


def files(data, *names):
    return [part for name in names for part in (f"--{name}", data / f"{name}.jsonl")]


def training(data, epochs):
    return ["--encoder", data / "encoder", "--learning-rate", 0.01, "--batch-size", 32, "--epochs", epochs]


def study(*arguments):
    """Each printed table, as rows of cells by column."""
    result = cli("experiment", *arguments)
    assert result.exit_code == 0, result.output
    tables = []
    for block in (block for block in result.stdout.split("\n\n") if block.startswith("|")):
        header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in block.splitlines())
        tables.append([dict(zip(header, row, strict=True)) for row in rows])
    return tables


def measured(cell):
    return float(cell.split()[0].rstrip("†"))


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.parquet")}


def checkpoint(data, folder, labels, logits, **config):
    """A real classifier that gives these logits for every text."""
    config = BertConfig.from_pretrained(data / "encoder", id2label=dict(enumerate(labels)), **config)
    model = BertForSequenceClassification(config)
    model.classifier.weight.data.zero_()
    model.classifier.bias.data = torch.tensor(logits, dtype=torch.float32)
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(data / "encoder").save_pretrained(folder)
    return str(folder)


def test_supervision_learns_stores_and_resumes(ray_session, data, tmp_path):
    command = ["supervision", *files(data, "gold", "dev", "test", "patterns", "llm"), "-o", tmp_path]
    command += ["--llm-positives", 20, "--seeds", 1, "--weak-weight", 0.5, *training(data, 6)]
    (table,) = study(*command)
    assert len(table) == 8 and min(measured(row["Macro F1"]) for row in table[5:]) > 80
    assert table[5]["Trained on"] == "gold + patterns + LLM" and table[5]["Macro F1"].endswith("(85.4)")
    stored = duckdb.sql(f"SELECT count(DISTINCT condition), count(*) FROM '{tmp_path}/supervision/*.parquet'")
    assert stored.fetchall() == [(8, 16)]

    before = stamps(tmp_path)
    lost = min(before)
    lost.unlink()
    assert study(*command) == [table]
    assert [path for path, stamp in stamps(tmp_path).items() if stamp != before[path]] == [lost]


def test_smoothing_on_a_users_table_and_on_the_eec(ray_session, data, tmp_path):
    command = [
        "smoothing",
        data / "texts.csv",
        "--emolex",
        data / "emolex.txt",
        "-o",
        tmp_path,
        "--value",
        0.3,
    ]
    command += ["--eec", *files(data, "gold", "dev", "test")[1::2], "--size", 20, "--seeds", 2]
    choice, f1, ece, eec = study(*command, "--min-steps", 50, *training(data, 8))
    assert choice[0]["Classes"] == "4"
    assert [(row["Test rows"].split()[0], row["Smoothing"]) for row in f1] == [
        (group, value) for group in ("all", "explicit", "implicit") for value in ("0", "0.3")
    ]
    assert min(measured(row["20"]) for row in f1) > 80
    # The task has no doubt in it, so smoothing can only make a model too unsure.
    assert measured(ece[1]["20"]) > measured(ece[0]["20"]) + 10
    assert measured(eec[1]["Smoothing 0.3"]) > measured(eec[1]["No smoothing"]) + 5


def test_baselines_train_three_models_and_take_a_checkpoint(ray_session, data, tmp_path):
    polarity = checkpoint(data, tmp_path / "polarity", ["pos", "neg", "calm"], [0, 1, 0])
    models = ["ge-bert", ROOT / "studies" / "spanemo.py", ROOT / "studies" / "seq2emo.py"]
    command = ["baselines", *files(data, "dev", "test"), "--polarity", polarity, "--neutral", "Calm"]
    command += [part for model in models for part in ("--train", model, data / "texts.csv")]
    table, own = study(*command, *training(data, 8), "-o", tmp_path / "out")
    assert [row["Input"].partition(",")[0] for row in table[:13]] == [
        *["Multi-sent", "Sent", "Window", "Event"] * 3,
        "Event",
    ]
    assert [row["Model"].partition(",")[0] for row in own] == ["GE-BERT", "SpanEmo", "Seq2Emo"]
    assert min(measured(row["Micro F1"]) for row in own) > 80
    assert min(measured(row["Macro F1"]) for row in table if row["Input"] == "Sent") > 80
    assert table[12]["Macro F1"].endswith("(50.3)") and measured(table[12]["EE R"]) > 0

    before = stamps(tmp_path)
    assert study(*command, *training(data, 8), "-o", tmp_path / "out") == [table, own]
    assert stamps(tmp_path) == before


@pytest.mark.parametrize(
    ("labels", "logits", "problem_type", "recall"),
    [
        (["joy", "Neutral"], [1, 0], None, 100),
        (["joy", "Neutral"], [1, 2], None, 0),
        (["joy", "neutral"], [1, 2], MULTI_LABEL, 100),
        (["joy", "fear"], [-1, -2], MULTI_LABEL, 0),
    ],
)
def test_what_counts_as_emotional(data, tmp_path, labels, logits, problem_type, recall):
    settings = PretrainedSettings(
        encoder=checkpoint(data, tmp_path, labels, logits, problem_type=problem_type)
    )
    records = pretrained_trial(Task(dev=TEST, test=TEST, events=[[]] * len(TEST)), settings)
    recalls = {record["input"]: record["embodied_recall"] for record in records}
    assert recalls == {"Multi-sent": recall, "Sent": recall, "Window": recall, "Event": 0}


def test_a_checkpoint_that_would_mislead_is_refused(data, tmp_path):
    task = Task(dev=TEST, test=TEST, events=[[]] * len(TEST))
    unnamed = ["LABEL_0", "LABEL_1"]
    for encoder, message in (
        (checkpoint(data, tmp_path / "one", unnamed, [0, 1]), "every text would count"),
        (checkpoint(data, tmp_path / "many", unnamed, [0, 1], problem_type=MULTI_LABEL), "have no names"),
        (str(data / "encoder"), "plain encoder"),
        (str(data), "Cannot load"),
    ):
        with pytest.raises(EmbodiedError, match=message):
            pretrained_trial(task, PretrainedSettings(encoder=encoder))


def test_spanemo_reads_its_label_words_and_its_loss_is_the_mean_over_pairs(data):
    spanemo = runpy.run_path(ROOT / "studies" / "spanemo.py")
    settings = replace(spanemo["Model"].defaults, encoder=str(data / "encoder"), max_length=8)
    model = spanemo["Model"](["wept", "heart raced", "glowed"], settings)
    (ids,) = model.encode(["my eye " * 50])
    assert model.tokenizer.convert_ids_to_tokens([ids[at] for at in model.positions]) == [
        "wept",
        "heart",
        "glowed",
    ]

    targets = torch.tensor([[1.0, 0, 0], [0, 0, 0], [1, 1, 1]])
    losses = spanemo["correlation_loss"](torch.tensor([[0.9, 0.2, 0.5]] * 3), targets)
    assert losses.tolist() == pytest.approx([np.exp([-0.7, -0.4]).mean(), 0, 0])


def test_seq2emo_is_not_swayed_by_padding(data):
    seq2emo = runpy.run_path(ROOT / "studies" / "seq2emo.py")["Model"]
    model = seq2emo(["fear", "joy"], replace(seq2emo.defaults, encoder=str(data / "encoder")))
    together = model.probabilities(["my eye " * 9, "my heart raced"])
    assert together[1] == pytest.approx(model.probabilities(["my heart raced"])[0], abs=1e-5)


@pytest.fixture
def server():
    """`sage` knows the easy task, and `mute` never says yes or no."""

    def respond(call):
        felt = any(verb in call.prompt for verb in FELT)
        return says("Hmm" if call.body["model"] == "mute" else "Yes." if felt else "No.")

    with FakeServer(respond) as running:
        yield ["--base-url", running.url], running.calls


def test_prompting_scores_each_model_and_pays_once(ray_session, data, server, tmp_path):
    address, calls = server
    write_labelled(tmp_path / "gold.jsonl", [*TEST, *easy_rows(12, 0)])
    command = ["prompting", *files(data, "test"), *files(tmp_path, "gold"), *address, "-o", tmp_path / "out"]
    command += ["--model", "sage", "--model", "mute", "--shots", 0, "--shots", 4, "--seeds", 2]
    assert "takes 240 requests" in cli("experiment", *command, "--max-requests", 239).output and not calls

    (table,) = study(*command)
    assert [(row["Model"], row["Shots"], row["EE F1"], row["Unanswered %"]) for row in table[:4]] == [
        ("sage", "0", "100.0 (53.5)", "0.0"),
        ("sage", "4", "100.0 (51.0)", "0.0"),
        ("mute", "0", "0.0 (53.5)", "100.0"),
        ("mute", "4", "0.0 (51.0)", "100.0"),
    ]
    assert measured(table[4]["Neutral P"]) == 100 - EMBODIED_PERCENT
    draws = {json.dumps(call.body["messages"][:-1]) for call in calls} - {"[]"}
    assert len(draws) == 2 and all(draw.count('"Yes"') == draw.count('"No"') == 2 for draw in draws)
    assert not any(row.sentence in draw for row in TEST for draw in draws)

    min(stamps(tmp_path)).unlink()
    assert study(*command, "--max-requests", 0) == [table] and len(calls) == 240


def test_the_spending_cap_spans_the_trials_and_a_cut_trial_is_not_scored(ray_session, data, server, tmp_path):
    address, calls = server
    command = ["prompting", *files(data, "test"), *address, "--model", "sage", "-o", tmp_path, "--shots", 0]
    command += [
        "--prompt",
        "paper",
        "--prompt",
        "plain",
        "--test-rows",
        10,
        "--max-tokens",
        COMPLETION_TOKENS,
    ]
    one_a_reply = ["--input-price", 0, "--output-price", 1e6 / COMPLETION_TOKENS]
    result = cli("experiment", *command, *one_a_reply, "--max-cost", 15)
    assert result.exit_code == 1 and "5 of a trial's 10 rows got no reply" in result.output
    assert len(calls) == 15 and len(stamps(tmp_path)) == 1
    assert [row["Prompt"] for row in study(*command)[0]] == ["paper", "plain", ""] and len(calls) == 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("smoothing", "nothing to study"),
        ("smoothing texts.csv --value 0", "above 0"),
        ("smoothing texts.csv texts.csv", "one name"),
        ("smoothing texts.csv --epochs 0", "epochs is 0"),
        ("smoothing texts.csv --mapping texts.csv", "Add --emolex"),
        ("smoothing --eec gold.jsonl dev.jsonl gold.jsonl", "overlap"),
        ("smoothing texts.csv -o texts.csv", "is a file"),
        ("baselines --dev dev.jsonl --test test.jsonl", "no model to try"),
        ("baselines --dev test.jsonl --test test.jsonl --classifier x", "overlap"),
        ("baselines --dev dev.jsonl --test test.jsonl --train spanemo texts.csv", "studies/spanemo.py"),
        ("baselines --dev dev.jsonl --test test.jsonl --classifier x --polarity x", "given twice"),
        ("prompting --test test.jsonl --model a --base-url http://127.0.0.1/v1", "--gold"),
        ("prompting --test test.jsonl --model a --key-env A --key-env B", "once for each"),
        (
            "prompting --test test.jsonl --model a --model b --shots 0 "
            "--base-url http://127.0.0.1/a --base-url http://127.0.0.1/b",
            "One key would go to several servers",
        ),
    ],
)
def test_bad_input_is_explained_before_any_work(data, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(data)
    name, *rest = arguments.split()
    result = cli("experiment", name, "-o", tmp_path / "out", *rest)
    assert result.exit_code == 1 and message in result.output
    assert not (tmp_path / "out").exists()
