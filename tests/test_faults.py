"""Faults on one machine. tests/test_cluster.py kills workers, nodes and drivers in each stage."""

import errno
import os
import shutil
import signal
import time
from pathlib import Path
from unittest import mock

import psutil
import pytest
from bucket import PATIENCE_SECONDS, bucket  # noqa: F401
from conftest import cli, rows_of, start_cli, write_jsonl
from nodes import is_gone, kill_group, wait_until
from three_shards import assert_same_tables, finished_shards, write_corpus

import embodied
from embodied_core.errors import EmbodiedError
from embodied_core.store.run import Run
from ray_jobs import extract as extract_stage
from ray_jobs import session, shards

pytestmark = pytest.mark.usefixtures("ray_session")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="module")
def clean(ray_session, corpus, tmp_path_factory):
    return embodied.predict(embodied.extract(corpus, tmp_path_factory.mktemp("clean")))


def test_a_second_command_is_refused_and_ctrl_c_leaves_nothing_running(bucket, corpus, clean, tmp_path):  # noqa: F811
    url = f"{bucket.url}/run"
    first_use = {**os.environ, "HOME": str(tmp_path)}
    with bucket.holding(r"\.documents$", after=2) as next_writer:
        driver = start_cli("scan", corpus, "-o", url, env=first_use, start_new_session=True)
        try:
            next_writer(driver)
            for command in (["extract", corpus, "-o", url], ["predict", url], ["label", "patterns", url]):
                second = cli(*command)
                assert second.exit_code == 1
                assert f"(process {driver.pid} on" in second.output or "unfinished" in second.output
            started = psutil.Process(driver.pid).children(recursive=True)
            os.killpg(driver.pid, signal.SIGINT)
            printed, said = driver.communicate(timeout=PATIENCE_SECONDS)
        finally:
            kill_group(driver)
        wait_until(lambda: all(map(is_gone, started)))
    assert (driver.returncode, printed) == (130, "")
    assert [line[:8] for line in said.splitlines() if line and not line.endswith("%")] == ["Stopped."]

    run = bucket.download(url, tmp_path / "run")
    assert not (run / "_lock").exists()
    assert_same_tables(embodied.extract(corpus, run), clean, "extract")


def fill_disk(monkeypatch, title):
    """Writes fail as on a full disk, with the file begun, while a worker does the last item of this step."""
    map_items = shards.map_items

    def failing(work, items, **options):
        last = items[-1] if items else None

        def work_until_full(item):
            if options["title"] != title or item != last:
                return work(item)
            with mock.patch("os.fsync", side_effect=OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))):
                return work(item)

        return map_items(work_until_full, items, **options)

    for module in (shards, extract_stage):
        monkeypatch.setattr(module, "map_items", failing)


@pytest.mark.parametrize("title", ["Extract", "Settle", "Predict"])
def test_a_full_disk_fails_clearly_and_a_rerun_loses_nothing(corpus, clean, tmp_path, title):
    with pytest.MonkeyPatch.context() as patch:
        fill_disk(patch, title)
        result = cli("scan", corpus, "-o", tmp_path)
    assert result.exit_code == 1 and "The disk is full" in result.output
    with pytest.raises(EmbodiedError, match="unfinished"):
        Run.open(tmp_path).shards("predictions")

    before = finished_shards(tmp_path)
    embodied.predict(embodied.extract(corpus, tmp_path))
    assert before and before < finished_shards(tmp_path)
    for stage in ("extract", "predict"):
        assert_same_tables(tmp_path, clean, stage)


@pytest.mark.parametrize("how", ["task", "actor", "single step"])
def test_work_that_always_kills_its_worker_ends_with_a_message(monkeypatch, tmp_path, how):
    def die(item=None):
        (tmp_path / str(os.getpid())).touch()
        os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr(shards, "MAX_ATTEMPTS", 1)
    with pytest.raises(EmbodiedError, match="lack of memory"):
        if how == "single step":
            shards.call_on_worker(die)
        else:
            shards.map_items(die, [1], title="Die", actors=int(how == "actor"))
    assert len(os.listdir(tmp_path)) == 1


def test_a_pool_grows_to_the_cpus_that_it_finds(monkeypatch, tmp_path):
    def wait_for_another(item):
        (tmp_path / str(os.getpid())).touch()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while len(os.listdir(tmp_path)) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        return os.getpid()

    monkeypatch.setattr(shards, "cluster_count", lambda resource: 1)  # as if the second came later
    assert len(set(shards.map_items(wait_for_another, range(3), title="Meet", actors=8))) == 2


def test_a_lost_or_damaged_shard_is_never_passed_over(corpus, clean, tmp_path):
    run = Run.open(shutil.copytree(clean, tmp_path / "run"))
    damaged = Path(run.shards("mentions")[0])
    damaged.write_bytes(damaged.read_bytes()[:100])
    shutil.rmtree(run.path("predictions"))
    assert f"{damaged} is damaged. Delete it" in cli("predict", run.url).output
    damaged.unlink()
    with pytest.raises(EmbodiedError, match="unfinished"):
        run.shards("mentions")
    embodied.predict(embodied.extract(corpus, run))
    for stage in ("extract", "predict"):
        assert_same_tables(run, clean, stage)


def test_a_changed_file_leaves_no_stale_rows_and_the_others_alone(corpus, tmp_path):
    corpus = shutil.copytree(corpus, tmp_path / "corpus")
    run = embodied.predict(embodied.extract(corpus, tmp_path / "run"))
    before = finished_shards(run)
    write_jsonl(corpus / "posts.json", [{"id": "new", "text": "My heart raced."}])
    embodied.predict(embodied.extract(corpus, run))
    assert len(before & finished_shards(run)) == 2 * 4  # staged, documents, mentions and predictions
    fresh = embodied.predict(embodied.extract(corpus, tmp_path / "fresh"))
    for stage in ("extract", "predict"):
        assert_same_tables(run, fresh, stage)


def test_twenty_thousand_tiny_files_make_twenty_shards(tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    for number in range(20_000):
        (corpus / f"{number}.txt").write_text("My heart raced.")
    run = embodied.extract(corpus, tmp_path / "run")
    assert len(run.shards("mentions")) == 20
    assert len({row["mention_id"] for row in rows_of(run, "mentions")}) == 20_000


def test_what_ray_cannot_do_is_refused_at_once(corpus, monkeypatch):
    assert "in this process only" in cli("extract", corpus, "-o", "memory://run").output
    monkeypatch.setattr(session, "cluster_count", lambda resource: 0)
    with pytest.raises(EmbodiedError, match="no GPU on this machine"):
        shards.map_items(print, [1], title="GPU", actors=1, gpus=1)
    monkeypatch.setenv("RAY_ADDRESS", "http://127.0.0.1:8265")
    monkeypatch.setattr(session.ray, "is_initialized", lambda: False)
    with pytest.raises(EmbodiedError, match="ray job submit"):
        session.connect()
