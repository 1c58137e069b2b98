import json
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from conftest import cli, write_jsonl
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

import embodied
from embodied_core.errors import EmbodiedError
from embodied_core.evaluation import metrics
from embodied_core.evaluation.calibration import choose_cut, fit_calibration
from embodied_core.evaluation.labelled import read_labelled
from embodied_core.mentions.mention import Mention
from embodied_core.model.classifier import Classifier, sigmoid
from embodied_core.model.folder import ModelInfo, resolve

CHEER_ROW = {
    "tokens": [
        "``",
        "I",
        "ca",
        "n't",
        ",",
        "''",
        "he",
        "said",
        "-LRB-",
        "his",
        "hands",
        "shook",
        "-RRB-",
        "...",
    ],
    "body_part_token_idx": 10,
    "preceding_context_tokens": [["It", "'s", "gon", "na", "hurt", "."]],
    "label": "Embodied Emotion",
}
ROW = {
    "sentence": "My heart raced.",
    "char_start": 3,
    "char_end": 8,
    "body_part": "heart",
    "label": "embodied",
}


@pytest.fixture(scope="module")
def classifier():
    return Classifier.load()


def mention(marked, context=()):
    start = marked.index("[")
    return Mention(marked.replace("[", "").replace("]", ""), start, marked.index("]") - 1, "hand", context)


def test_the_bundled_model_is_within_25_mb():
    assert sum(file.stat().st_size for file in Path(resolve(None)).iterdir()) <= 25_000_000


def test_the_bundled_model_reads_the_target_and_not_the_mood():
    found = embodied.classify("Terrified, I bandaged my ankle while my heart pounded.")
    assert [(row["body_part"], row["embodied"], row["emotion"]) for row in found] == [
        ("ankle", False, None),
        ("heart", True, "fear"),
    ]


def test_penn_tokens_and_raw_text_give_one_input(classifier, tmp_path):
    (tmp_path / "cheer.json").write_text(json.dumps([CHEER_ROW]))
    (penn,) = read_labelled(tmp_path / "cheer.json")
    raw = mention("“I can’t,” he said (his [hands] shook)…", ("It’s gonna hurt.",))
    assert classifier.windows.encode([penn]) == classifier.windows.encode([raw])
    assert classifier.screen.logits([penn]) == classifier.screen.logits([raw])


@given(st.integers(0, 300), st.integers(0, 300), st.text(max_size=300))
def test_truncation_never_loses_the_target(classifier, before, after, context):
    (window,) = classifier.windows.encode(
        [mention("so " * before + "my [forearms]" + " on" * after, (context,))]
    )
    assert classifier.windows.tokenizer.decode(window.ids[window.first : window.last + 1]) == "forearms"
    assert len(window.ids) <= classifier.windows.format.max_length


def test_a_prediction_does_not_depend_on_its_batch(classifier):
    mentions = [mention(f"{'Then, ' * n}my [hands] shook with fright.") for n in range(8)]
    alone = [classifier.predict([one]).p_embodied[0] for one in mentions]
    assert classifier.predict(mentions).p_embodied.tolist() == alone


def test_the_bundled_weights_load_into_torch(classifier):
    mentions = [mention("My [hands] shook with fright."), mention("I washed my [hands].")]
    assert Classifier.load(device="cpu").predict(mentions).p_embodied == pytest.approx(
        classifier.predict(mentions).p_embodied, abs=0.05
    )


def test_a_newer_or_missing_model_is_refused(tmp_path):
    with pytest.raises(EmbodiedError, match="not a model folder"):
        ModelInfo.read(tmp_path)
    (tmp_path / "model.json").write_text('{"format": 99}')
    with pytest.raises(EmbodiedError, match="newer release"):
        ModelInfo.read(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"char_start": 4, "char_end": 9}, "offsets 4:9 give 'eart '"),
        ({"char_start": 9, "char_end": 14}, "offsets 9:14 give 'raced'"),
        ({"label": "maybe"}, "label 'maybe' is unknown"),
        ({"emotion": "bliss"}, "emotion 'bliss' is unknown"),
        ({"label": None}, "no 'label'"),
    ],
)
def test_a_faulty_label_file_names_the_row(tmp_path, change, message):
    with pytest.raises(EmbodiedError, match=f"row 2: .*{message}"):
        read_labelled(write_jsonl(tmp_path / "a.jsonl", [ROW, ROW | change]))


def test_labels_from_a_spreadsheet(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Our labels\n\nID;Sentence;Char_Start;Char_End;Label\n1;My heart raced.;3,0;8; EMBODIED\n"
    )
    assert read_labelled(tmp_path / "a.csv") == [
        replace(row, id="1") for row in read_labelled(write_jsonl(tmp_path / "a.jsonl", [ROW]))
    ]


def test_a_context_as_pandas_saves_it_and_a_column_of_token_counts(tmp_path):
    (tmp_path / "a.csv").write_text(
        "sentence,char_start,char_end,label,tokens,context\n"
        "My heart raced.,3,8,embodied,4,\"['It was dark.', 'I ran.']\"\n"
        "My heart raced.,3,8,embodied,4,[Later] I ran.\n"
    )
    contexts = [row.context for row in read_labelled(tmp_path / "a.csv")]
    assert contexts == [("It was dark.", "I ran."), ("[Later] I ran.",)]


def test_offsets_on_another_word_are_pointed_out_when_no_part_is_named(tmp_path, caplog):
    rows = [CHEER_ROW, CHEER_ROW | {"body_part_token_idx": 11}]
    assert len(read_labelled(write_jsonl(tmp_path / "a.jsonl", rows))) == 2
    assert "no known body part: row 2 gives 'shook'" in caplog.text


def test_a_paired_test_needs_both_labels(tmp_path):
    with pytest.raises(EmbodiedError, match="only embodied rows"):
        embodied.evaluate(write_jsonl(tmp_path / "a.jsonl", [ROW]), against="bundled")


def test_evaluate_writes_what_it_scored(tmp_path):
    plain = {"sentence": "I cut my finger.", "char_start": 9, "char_end": 15, "label": "neutral"}
    file = write_jsonl(
        tmp_path / "a.jsonl", [ROW | {"emotion": "fear"}, plain, plain | {"label": "embodied"}]
    )
    result = json.loads(
        cli("evaluate", file, "--json", "--predictions", tmp_path / "out.jsonl", "--plots", tmp_path).stdout
    )
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [row["embodied"] for row in rows] == [True, False, False] and all(row["emotion"] for row in rows)
    assert result["macro_f1"] == pytest.approx(200 / 3)
    assert [error["sentence"] for error in result["worst_errors"]] == ["I cut my [finger]."]
    assert all("<svg" in (tmp_path / name).read_text() for name in ("reliability.svg", "body_parts.svg"))
    assert "macro F1 66.7" in cli("evaluate", file).stdout


def test_a_file_of_embodied_rows_gets_emotion_f1_and_no_macro_f1(tmp_path):
    (tmp_path / "ekman.json").write_text(json.dumps([CHEER_ROW | {"label": "Fear"}]))
    result = embodied.evaluate(tmp_path / "ekman.json")
    assert "emotion_f1" in result and "macro_f1" not in result
    assert cli("evaluate", tmp_path / "ekman.json").exit_code == 0


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1))
def test_macro_f1_is_scikit_learns(pairs):
    truth, predicted = zip(*pairs, strict=True)
    assert metrics.macro_f1(truth, predicted) == pytest.approx(
        100 * f1_score(truth, predicted, average="macro")
    )


def test_ece_uses_ten_equal_bins():
    assert metrics.calibration_error([0, 1, 1, 1], [0.05, 0.05, 0.9, 1.0]) == pytest.approx((0.45 + 0.05) / 2)


def test_calibration_recovers_a_known_distortion():
    random = np.random.default_rng(0)
    logits = random.normal(0, 3, 20_000)
    truth = random.random(len(logits)) < sigmoid(0.5 * logits - 1)
    assert fit_calibration(logits, truth) == pytest.approx([0.5, -1], abs=0.05)


def test_the_screen_stops_short_of_costing_accuracy():
    truth = np.arange(200) < 50
    p_screen = np.where(truth, 0.102, 0.01)
    assert choose_cut(np.log(p_screen / (1 - p_screen)), truth, truth, 0.5) == pytest.approx(0.1)


def test_cheer_downloads_from_a_server(tmp_path):
    for split in ("train", "dev", "test"):
        (tmp_path / f"{split}.json").write_text(json.dumps([CHEER_ROW]))
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    try:
        assert cli("download-cheer", tmp_path / "cheer", "--from", url).stdout.count("1 rows") == 3
        assert (
            "Cannot download" in cli("download-cheer", tmp_path / "other", "--from", f"{url}/missing").output
        )
    finally:
        server.shutdown()
