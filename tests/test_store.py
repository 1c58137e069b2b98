import errno
import json
import os
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pytest
from bucket import bucket  # noqa: F401
from conftest import ROOT, cli
from hypothesis import given
from hypothesis import strategies as st
from nodes import wait_until

from embodied_core.errors import EmbodiedError
from embodied_core.store import files, lock
from embodied_core.store.run import FORMAT, Manifest, Run, shard_name
from embodied_core.store.schemas import TABLES
from embodied_core.store.shards import read_receipts, read_shard, write_shard

A, B = shard_name("a" * 16), shard_name("b" * 16)


@pytest.fixture(params=["disk", "s3", "memory"])
def folder(request, tmp_path):
    if request.param == "s3":
        return f"{request.getfixturevalue('bucket').url}/{uuid.uuid4().hex}"
    return str(tmp_path) if request.param == "disk" else f"memory://{uuid.uuid4().hex}"


def finish(run, stage, table, shard, mentions="first"):
    write_shard(run.path(table, shard), pa.table({"x": [1]}))
    run.finish(
        stage, Manifest(fingerprint="", mentions=mentions, shards={table: [shard]}, settings={}, balance={})
    )


def test_files_behave_alike_everywhere(folder):
    for name in ("a[1].txt", "a1.txt", "sub/b c.txt", "sub2"):
        files.write_bytes(f"{folder}/{name}", name.encode())
    assert files.read_bytes(f"{folder}/sub/b c.txt") == b"sub/b c.txt"
    for name in ("a[1].txt", "sub", "absent"):
        files.remove(f"{folder}/{name}")
    assert files.list_names(folder) == {"a1.txt", "sub2"}
    assert files.list_names(f"{folder}/absent") == set() and files.read_json(f"{folder}/absent") is None


def test_a_shard_and_its_receipt_come_back(folder):
    write_shard(f"{folder}/{A}", pa.table({"x": [1, 2]}), {"kept": 2})
    assert read_shard(f"{folder}/{A}").to_pydict() == {"x": [1, 2]}
    assert read_receipts([f"{folder}/{A}"]) == [{"kept": 2}]


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, fault):
    files.write_bytes(tmp_path / "file", b"old")
    with mock.patch("os.fsync", side_effect=fault), pytest.raises(type(fault)):
        files.write_bytes(tmp_path / "file", b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"file": b"old"}


def test_a_refusal_by_s3_is_never_taken_for_an_absent_file(bucket):  # noqa: F811
    run = Run.create(f"{bucket.url}/refused")
    finish(run, "extract", "mentions", A)
    with bucket.failing(lambda request: "AccessDenied"):
        for ask in (files.exists, files.list_names, files.read_json, files.remove, Run.create, Run.open):
            with pytest.raises(PermissionError):
                ask(run.url)
        result = cli("predict", run.url)
    assert result.exit_code == 1 and "credentials" in result.output
    assert run.shards("mentions") == [run.path("mentions", A)]


def test_a_missing_bucket_or_unknown_scheme_gets_a_message(bucket):  # noqa: F811
    for url, message in (("s3://absent/run", "does not exist"), ("s4://bucket/run", "Cannot open s4://")):
        result = cli("extract", ROOT / "examples" / "posts.jsonl", "-o", url)
        assert result.exit_code == 1 and message in result.output, result.output


def test_a_table_is_given_only_while_whole_and_current(folder):
    run = Run.create(folder)
    finish(run, "extract", "mentions", A)
    finish(run, "predict", "predictions", A)
    assert run.shards("predictions") == [run.path("predictions", A)]
    run.begin("extract")
    with pytest.raises(EmbodiedError, match=r"Extraction .* is unfinished"):
        run.shards("predictions")
    finish(run, "extract", "mentions", B, mentions="second")
    with pytest.raises(EmbodiedError, match="older than the mentions"):
        run.shards("predictions")
    assert run.stored_shards("mentions") == {B}


def test_new_predictions_take_away_the_old_report(tmp_path):
    run = Run.create(tmp_path)
    (tmp_path / "report.html").touch()
    run.begin("label patterns")
    assert (tmp_path / "report.html").exists()
    run.begin("predict")
    assert not (tmp_path / "report.html").exists()


@given(st.sets(st.from_regex(r"(part-)?[a-f0 .*\[]{1,16}\w(\.parquet)?", fullmatch=True).filter(str.isascii)))
def test_tidying_removes_only_what_a_stage_wrote(names):
    run = Run.create(f"memory://{uuid.uuid4().hex}")
    for name in (*names, A, B, f".half{files.PARTIAL_SUFFIX}"):
        files.write_bytes(run.path("mentions", name), b"")
    run.keep_only("mentions", [A])
    assert files.list_names(run.path("mentions")) == {*names, A}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("run.json", '{"mine": 1}', "another program's"),
        ("run.json", json.dumps({"embodied_run_format": FORMAT + 1}), "newer release"),
        ("run.json", '{"embodied_run_format"', "not valid JSON"),
        ("mentions", "mine", "already holds 'mentions'"),
    ],
)
def test_a_folder_that_is_not_ours_is_left_alone(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(EmbodiedError, match=message):
        Run.create(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: content}


def test_only_a_new_folder_is_hidden_from_git(tmp_path):
    Run.create(tmp_path / "run")
    Run.create(tmp_path)
    assert [path.parent.name for path in tmp_path.rglob(".gitignore")] == ["run"]


def test_rivals_never_hold_the_lock_together(folder):
    together, inside, counts = threading.Barrier(3), [], []

    def compete(_):
        together.wait()
        while True:
            try:
                with lock.locked(folder):
                    inside.append(1)
                    time.sleep(0.05)
                    counts.append(len(inside))
                    return inside.pop()
            except EmbodiedError as refusal:
                assert "Another command" in str(refusal)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(compete, range(3)))
    assert counts == [1, 1, 1] and not files.list_names(f"{folder}/_lock")


def test_a_killed_holder_frees_the_lock_at_once(tmp_path):
    program = (
        "import sys; from embodied_core.store.lock import locked\nwith locked(sys.argv[1]): input('held\\n')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(EmbodiedError, match=f"process {holder.pid}"), lock.locked(str(tmp_path)):
            pass
        holder.kill()
        holder.wait()
    with lock.locked(str(tmp_path)):
        assert len(os.listdir(tmp_path / "_lock")) == 1


def test_another_machines_claim_lasts_while_it_is_fresh(tmp_path):
    def claim(seen):
        holder = {"machine": {"host": "far"}, "pid": 1, "started": 0, "seen": seen}
        files.write_json(tmp_path / "_lock" / ("0" * 32), holder)

    claim(time.time() + 3600)
    with pytest.raises(EmbodiedError, match="process 1 on far"), lock.locked(str(tmp_path)):
        pass
    claim(time.time() - lock.EXPIRY_SECONDS)
    with lock.locked(str(tmp_path)):
        assert "0" * 32 not in os.listdir(tmp_path / "_lock")


def test_the_holder_keeps_its_claim_fresh(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "HEARTBEAT_SECONDS", 0.01)
    with lock.locked(str(tmp_path)):
        (claim,) = (tmp_path / "_lock").glob("[!.]*")
        first = files.read_json(claim)["seen"]
        wait_until(lambda: files.read_json(claim)["seen"] > first)
    assert not os.listdir(tmp_path / "_lock")


def test_the_manual_names_every_column():
    sections = Path(ROOT, "docs", "run-folder.md").read_text().split("\n### ")
    for table, (_, schema) in TABLES.items():
        (section,) = (text for text in sections if text.startswith(f"`{table}`"))
        assert [name for name in schema.names if f"`{name}`" not in section] == []
