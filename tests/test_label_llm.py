"""The stage on real Ray: the command, its table, and what survives a kill."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from conftest import cli, rows_of, start_cli, write_jsonl
from fake_llm import FakeServer, error, says, sentences
from made_runs import add_table, make_run

from embodied_core.labeling.gold import write_gold
from embodied_core.labeling.llm.sample import Sample
from embodied_core.labeling.weak import weak_examples
from ray_jobs.label_llm import estimate_llm, label_llm

KEY = "plain-81d0c6b3-not-a-real-key"
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PATIENCE_SECONDS = 600


@pytest.fixture
def server(monkeypatch):
    with FakeServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


def command(run, server, *options):
    return ("label", "llm", run.url, "--model", "fake", "--base-url", server.url, "--actors", 1, *options)


def labels(run):
    return Counter(row["label"] for row in rows_of(run, "llm_labels"))


def gold_row(sentence):
    label = "embodied" if "heart" in sentence else "neutral"
    return {"sentence": sentence, "char_start": 3, "char_end": sentence.index(" ", 3), "label": label}


def test_a_run_stops_at_a_thousand_requests_and_the_next_goes_on(ray_session, server, tmp_path):
    run = make_run(tmp_path / "run", sentences(1030), per_shard=400)
    assert "Stopped at the cap of 1,000 requests" in cli(*command(run, server)).stdout
    assert len(server.calls) == labels(run).total() == 1000
    assert run.require("label llm").balance["mentions"]["not_sampled"] == 30
    second = cli(*command(run, server)).stdout
    assert "This command: 30 requests, 3,000 input" in second and "The corpus ran out" in second
    assert labels(run) == {"embodied": 206, "neutral": 824}

    assert "This command: 0 requests" in cli(*command(run, server)).stdout
    make_run(run, sentences(1040)[::-1], per_shard=300)  # it grows, and every id changes
    assert "This command: 0 requests" in cli(*command(run, server, "--max-requests", 0)).stdout
    assert labels(run).total() == len(server.calls) == 1030


def test_quotas_count_the_patterns_and_gold_is_never_sent(ray_session, server, tmp_path):
    texts = sentences(300)
    run = make_run(tmp_path / "run", texts)
    matched = {"label": "embodied", "masked_sentence": "My heart.", "masked_start": 3, "masked_end": 8}
    add_table(run, "pattern_labels", lambda row: matched if row["doc_id"] in ("d0", "d5") else None)
    write_gold(run, "one", [{"sentence": text, "split": "test"} for text in texts[100:150]])
    skip = write_jsonl(tmp_path / "gold.jsonl", [gold_row(text.upper()) for text in texts[150:200]])
    shown = write_jsonl(tmp_path / "shown.jsonl", map(gold_row, texts[200:250]))
    server.respond = lambda call: says("Hm.") if call.number == 1 else None

    done = label_llm(
        run, model="fake", actors=1, embodied=10, skip=skip, demonstrations=shown, prompt="paper"
    )
    assert (done.settings["quotas"], done.settings["stopped_by"]) == (
        {"embodied": 10, "neutral": 48},
        "quotas_met",
    )
    counts, rows = labels(run), rows_of(run, "llm_labels")
    assert min(counts["embodied"] - 10, counts["neutral"] - 48) == 0
    assert [(row["raw_reply"], row["unlabelled_because"]) for row in rows if not row["label"]] == [
        ("Hm.", "unclear")
    ]
    assert {(row["prompt_tokens"], row["completion_tokens"]) for row in rows} == {(100, 2)}
    assert not any(text in call.prompt for text in texts[100:250] for call in server.calls)
    assert {len(call.body["messages"]) for call in server.calls} == {9}
    assert sum(done.balance["mentions"].values()) == 300 and done.balance["mentions"]["gold"] > 0
    assert sum(row.label == "neutral" for row in weak_examples(run, positives="patterns")) == 8


def test_the_order_is_seeded_and_does_not_depend_on_the_shards(tmp_path):
    def order(name, per_shard, seed):
        run = make_run(tmp_path / name, sentences(1200), per_shard=per_shard)
        return [
            mention.sentence
            for batch in Sample(run, seed=seed, skip=(), first_batch=1)
            for _, mention in batch
        ]

    first = order("a", 1200, 0)
    assert first == order("b", 170, 0) != order("a", 1200, 1)
    assert sorted(first) == sorted(sentences(1200))


def test_a_dry_run_gives_tokens_and_cost_and_sends_and_writes_nothing(server, tmp_path):
    run = make_run(tmp_path / "run", sentences(50))
    before = sorted(tmp_path.rglob("*"))
    prices = {"input_price": 2, "output_price": 10}
    estimate = estimate_llm(run, model="fake", max_requests=20, **prices)
    bill = estimate.in_all
    assert (bill.requests, bill.completion_tokens, estimate.within_caps.requests) == (50, 800, 20)
    assert bill.cost == pytest.approx((2 * bill.prompt_tokens + 10 * 800) / 1e6)
    result = cli(*command(run, server, "--dry-run", "--input-price", 2, "--output-price", 10))
    assert f"cost {bill.cost:.4f}" in result.stdout and "Answer Yes or No." in result.stdout
    assert not server.calls and sorted(tmp_path.rglob("*")) == before


def own_actors():
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "".join(process.cmdline()).startswith("ray::Requester"):
                yield process


def test_killed_actors_repeat_only_their_requests_in_flight(ray_session, server, tmp_path):
    run, killed = make_run(tmp_path / "run", sentences(60)), []

    def respond(call):
        if call.number == 24:
            killed.extend(own_actors())
            for process in killed:
                process.kill()
        return server.hang() if 20 < call.number <= 24 else None

    server.respond = respond
    label_llm(run, model="fake", actors=2, concurrency=4)
    assert len(killed) >= 2 and labels(run) == {"embodied": 12, "neutral": 48}
    assert server.repeats() == {call.prompt for call in server.calls[20:24]} and len(server.calls) == 64


def test_a_bad_key_stops_clearly_and_leaves_the_earlier_table(ray_session, server, tmp_path, monkeypatch):
    import ray

    run = make_run(tmp_path / "run", sentences(50))
    add_table(run, "llm_labels", lambda row: {"label": "neutral"})
    monkeypatch.setenv("MY_KEY", KEY)  # after Ray has started
    server.respond = lambda call: error(401, f"Incorrect API key provided: {call.authorization}")
    result = cli(*command(run, server, "--key-env", "MY_KEY"))
    assert result.exit_code == 1 and "refused the API key (HTTP 401). Check MY_KEY" in result.stderr
    assert "Traceback" not in result.output and KEY not in result.output
    assert server.calls[0].authorization == f"Bearer {KEY}" and len(server.calls) <= 4
    assert labels(run) == {"neutral": 50}
    assert not files_with_key(Path(ray._private.worker._global_node.get_logs_dir_path()))


def files_with_key(folder):
    stored = [path for path in folder.rglob("*") if path.is_file()]
    assert stored
    return [path for path in stored if KEY.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)], ids=["kill", "ctrl-c"]
)
def test_a_stopped_command_repeats_only_requests_in_flight_and_leaves_no_key(
    ray_session, server, tmp_path, stop, status
):
    run, stuck = make_run(tmp_path / "run", sentences(60)), threading.Event()

    def respond(call):
        """It also quotes the key, in a reply and in a refusal."""
        if call.number == 24:
            stuck.set()
        if 20 < call.number <= 24:
            return server.hang()
        return {1: says(call.authorization), 2: error(400, call.authorization)}.get(call.number)

    server.respond = respond
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on ignoring it
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as ray_folder:  # short, for Ray's sockets
        environment = os.environ | {"OPENAI_API_KEY": KEY, "RAY_TMPDIR": ray_folder, "OPENAI_LOG": "debug"}
        process = start_cli(
            *command(run, server, "--concurrency", 4), env=environment, start_new_session=True
        )
        try:
            assert stuck.wait(PATIENCE_SECONDS)
        finally:
            os.killpg(process.pid, stop)
        output = "".join(process.communicate(timeout=PATIENCE_SECONDS))
        assert process.returncode == status and "Traceback" not in output and KEY not in output
        assert server.calls[0].authorization == f"Bearer {KEY}"
        assert not files_with_key(Path(ray_folder)) and not files_with_key(tmp_path)

    assert cli(*command(run, server)).exit_code == 0
    assert server.repeats() == {call.prompt for call in (server.calls[1], *server.calls[20:24])}
    assert labels(run).total() == 60 and not files_with_key(tmp_path)


@pytest.fixture
def real_server(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    serve = [Path(sys.executable).with_name("transformers"), "serve", REAL_MODEL, "--dtype", "float32"]
    with (tmp_path / "server.log").open("w") as log:
        process = subprocess.Popen(
            [*serve, "--host", "127.0.0.1", "--port", str(port)], stdout=log, stderr=log
        )
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not is_listening(port):
            assert process.poll() is None and time.monotonic() < deadline, (
                tmp_path / "server.log"
            ).read_text()
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_real_server(ray_session, real_server, tmp_path):
    """This model is too small to label well. It proves the protocol."""
    run = make_run(tmp_path / "run", sentences(3))
    options = {"base_url": real_server, "max_tokens": 4, "actors": 1}
    done = label_llm(run, model=REAL_MODEL, **options)
    rows = rows_of(run, "llm_labels")
    assert len(rows) == done.settings["usage"]["requests"] == 3
    assert all(row["raw_reply"] and 0 < row["completion_tokens"] <= 4 for row in rows)
    likely = estimate_llm(run, model="other", base_url=real_server).in_all.prompt_tokens
    assert done.settings["usage"]["prompt_tokens"] == pytest.approx(likely, rel=0.3)
    result = cli("label", "llm", run.url, "--model", "other", "--base-url", real_server, "--actors", 1)
    assert result.exit_code == 1 and "does not serve the model 'other'" in result.stderr
