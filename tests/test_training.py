import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from conftest import cli, rows_of
from safetensors.numpy import load_file
from tiny import easy_rows, tiny_encoder

import embodied
from embodied_core.errors import EmbodiedError
from embodied_core.evaluation.labelled import write_labelled
from embodied_core.model.batches import Source, plan_epoch
from embodied_core.model.classifier import Classifier
from embodied_core.model.data import TrainingData, targets
from embodied_core.model.losses import cross_entropy
from embodied_core.model.settings import Schedule, TrainSettings, candidates
from embodied_core.model.trial import Trial
from embodied_core.store import files
from ray_jobs.train import _search
from ray_jobs.trial import run_trial, trial_key


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def trained(ray_session, encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    arguments = [
        "train",
        "-o",
        folder / "model",
        "--encoder",
        encoder,
        "--learning-rate",
        "0.01",
        "--epochs",
        "8",
    ]
    for seed, (split, count) in enumerate({"gold": 100, "weak": 300, "dev": 150, "test": 80}.items()):
        write_labelled(folder / f"{split}.jsonl", easy_rows(count, seed))
        arguments += [f"--{split}", folder / f"{split}.jsonl"]
    result = cli(*arguments)
    assert result.exit_code == 0, result.output
    return folder, arguments


def test_the_model_folder_is_whole_and_has_no_pickle(trained):
    model = trained[0] / "model"
    assert set(os.listdir(model)) == {
        "README.md", "config.json", "curves.svg", "input.json", "metrics.json", "model.json",
        "model.onnx", "model.safetensors", "screen.json", "tokenizer.json",
    }  # fmt: skip
    scores = json.loads((model / "metrics.json").read_text())["scores"]["test.jsonl"]
    assert scores["macro_f1"] > 95 and scores["emotion_f1"] > 90
    assert embodied.evaluate(trained[0] / "test.jsonl", model=model)["macro_f1"] == scores["macro_f1"]


def test_the_same_command_again_trains_nothing(trained):
    stamp = (trained[0] / "model" / "model.json").stat().st_mtime_ns
    assert cli(*trained[1]).exit_code == 0
    assert (trained[0] / "model" / "model.json").stat().st_mtime_ns == stamp


def test_another_model_replaces_the_predictions(trained, example_run, tmp_path):
    run = shutil.copytree(example_run.url, tmp_path / "run")
    embodied.predict(run, model=trained[0] / "model")
    before, after = rows_of(example_run, "predictions"), rows_of(run, "predictions")
    assert [row["mention_id"] for row in before] == [row["mention_id"] for row in after]
    assert before != after and len(os.listdir(run / "predictions")) == 1


def test_a_paired_test_tells_two_models_apart(trained):
    result = embodied.evaluate(trained[0] / "test.jsonl", model=trained[0] / "model", against="bundled")
    assert result["paired_test"]["difference"] > 0 and result["paired_test"]["p_value"] < 0.05


def test_torch_and_onnx_agree(trained):
    rows, model = easy_rows(40, 9), trained[0] / "model"
    on_torch, on_onnx = (Classifier.load(model, device=device).predict(rows) for device in ("cpu", None))
    assert on_torch.p_embodied == pytest.approx(on_onnx.p_embodied, abs=0.05)


def test_two_workers_match_one_and_resume_after_a_kill(ray_session, encoder, tmp_path):
    # 65 rows in steps of 2: one step has a single row, which leaves the second worker with none.
    data = TrainingData(gold=easy_rows(65, 1), dev=easy_rows(20, 2))
    settings = TrainSettings(
        encoder=encoder, epochs=8, batch_size=2, learning_rate=1e-4, dropout=0, precision="fp32"
    )
    trial = tmp_path / trial_key(data, settings)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_trial, data, settings, str(tmp_path), workers=2)
        while not running.done() and (
            not (trial / "progress.json").exists() or json.loads((trial / "progress.json").read_text()) < 0.3
        ):
            time.sleep(0.01)
        next(
            p
            for p in psutil.Process().children(recursive=True)
            if "RayTrainWorker" in "".join(p.cmdline()[:1])
        ).kill()
        assert Path(running.result()) == trial
    assert json.loads((trial / "outcome.json").read_text())["resumed_at_step"] > 0
    assert not (trial / "checkpoints").exists()

    alone = Trial(data, settings)
    list(alone.run())
    assert json.loads((trial / "outcome.json").read_text())["losses"] == pytest.approx(
        alone.loop.losses, abs=1e-3
    )
    assert load_file(trial / "model.safetensors")["head.weight"] == pytest.approx(
        alone.network.head.weight.detach().numpy(), abs=1e-4
    )


def test_other_rows_or_settings_are_another_run(encoder):
    data, settings = TrainingData(gold=easy_rows(9, 1)), TrainSettings(encoder=encoder)
    keys = [
        trial_key(data, settings),
        trial_key(TrainingData(gold=easy_rows(9, 2)), settings),
        trial_key(data, replace(settings, seed=1)),
    ]
    assert len(set(keys)) == 3 and keys[0] == trial_key(TrainingData(gold=easy_rows(9, 1)), settings)


def test_a_narrower_search_trains_again_a_trial_whose_weights_were_discarded(tmp_path, monkeypatch):
    def quick_trial(data, settings, folder, **_):
        trial = f"{folder}/{settings.epochs}"
        if not files.exists(f"{trial}/outcome.json"):
            files.write_bytes(f"{trial}/model.safetensors", b"")
            files.write_json(f"{trial}/outcome.json", {"dev": {"macro_f1": settings.epochs}})
        return trial

    monkeypatch.setattr("ray_jobs.train.run_trial", quick_trial)
    grid = [[TrainSettings(epochs=epochs)] for epochs in (1, 2)]
    for searched, winner in ((grid, "2"), (grid[:1], "1")):
        assert _search(TrainingData(), searched, str(tmp_path), None)[0] == str(tmp_path / winner)
        assert (tmp_path / winner / "model.safetensors").exists()


def test_weak_rows_that_repeat_the_test_rows_are_not_drawn_as_dev_rows():
    weak = easy_rows(100, 0)
    data = TrainingData(weak=weak, test=weak[:40]).checked(2000)
    assert len(data.weak) + len(data.dev) == 60


def test_one_long_document_still_gives_dev_rows():
    data = TrainingData(gold=[replace(row, doc_id="emma") for row in easy_rows(100, 0)]).checked(2000)
    assert (len(data.gold), len(data.dev)) == (80, 20)


def test_a_window_longer_than_the_encoder_reads_is_refused(encoder, tmp_path):
    short = shutil.copytree(encoder, tmp_path / "short")
    files.write_json(
        short / "tokenizer_config.json",
        files.read_json(short / "tokenizer_config.json") | {"model_max_length": 32},
    )
    with pytest.raises(EmbodiedError, match="at most 32 tokens"):
        Trial(TrainingData(gold=easy_rows(10, 0)), TrainSettings(encoder=str(short)))


def test_every_step_is_the_gold_mean_plus_lambda_times_the_weak_mean():
    gold, weak = Source(range(10), [5] * 10), Source(range(100, 400), list(range(300)), weight=0.3)
    steps = plan_epoch([gold, weak], Schedule(batch_size=16), epoch=0)
    for step in steps:
        assert sum(weight for row, weight in step if row < 100) == pytest.approx(1)
        assert sum(weight for row, weight in step if row >= 100) == pytest.approx(0.3)
    assert sorted(row for step in steps for row, _ in step if row >= 100) == list(weak.rows)
    assert {row for step in steps for row, _ in step if row < 100} == set(gold.rows)


def test_smoothing_is_torchs_and_unknown_targets_cost_nothing():
    logits, labels = torch.randn(5, 6, generator=torch.manual_seed(0)), torch.arange(5)
    expected = torch.nn.functional.cross_entropy(logits, labels, label_smoothing=0.2, reduction="none")
    assert torch.allclose(cross_entropy(logits, torch.eye(6)[labels], 0.2), expected)
    assert not cross_entropy(logits, torch.zeros(5, 6), 0.2).any()


def test_a_close_call_is_a_soft_label():
    row = replace(easy_rows(1, 0)[0], label="embodied", emotion="joy", close_call=True)
    assert np.array_equal(targets([row, replace(row, label=None)], 0.25)[:, :2], [[0.25, 0.75], [0, 0]])


def test_the_paper_preset():
    ((weak_only, *other_seeds),) = candidates("paper", gold=False, weak=True)
    assert (weak_only.encoder, weak_only.max_length, weak_only.batch_size) == (
        "google-bert/bert-base-uncased",
        256,
        16,
    )
    assert (weak_only.epochs, weak_only.learning_rate, weak_only.warmup, weak_only.clip) == (
        10,
        1e-5,
        0.1,
        1.0,
    )
    assert (weak_only.validation_rows, len(other_seeds)) == (2000, 2)
    assert [len(candidates("paper", gold=True, weak=weak)) for weak in (False, True)] == [6, 60]
    assert len(candidates("paper", gold=True, weak=True, epochs=5, weak_weight=0.5)) == 3


def test_validation_rows_are_held_out_by_document():
    weak = [replace(row, doc_id=str(number // 5)) for number, row in enumerate(easy_rows(200, 0))]
    data = TrainingData(weak=weak).checked(validation_rows=30)
    assert len(data.dev) == 30 and len(data.weak) == 170
    assert not {row.doc_id for row in data.dev} & {row.doc_id for row in data.weak}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (TrainingData(), "nothing to train on"),
        (TrainingData(gold=[row for row in easy_rows(50, 0) if row.embodied]), "only one class"),
        (TrainingData(gold=easy_rows(50, 0), dev=easy_rows(20, 0)), "gold and dev rows overlap in 20"),
    ],
)
def test_unfit_data_is_refused(data, message):
    with pytest.raises(EmbodiedError, match=message):
        data.checked(2000)


def test_mistakes_get_a_message_before_any_training(trained, tmp_path):
    gold = trained[0] / "gold.jsonl"
    assert "holds other files" in cli("train", "--gold", gold, "-o", trained[0]).output
    assert "epochs is 0" in cli("train", "--gold", gold, "-o", tmp_path, "--epochs", 0).output
    assert (
        "Cannot load the encoder"
        in cli("train", "--gold", gold, "-o", tmp_path, "--encoder", trained[0]).output
    )
