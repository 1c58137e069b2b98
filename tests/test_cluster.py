"""A head and two worker nodes, Ray's job CLI and an S3 server, all real and all on loopback."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from itertools import count
from pathlib import Path
from urllib.request import Request, urlopen

import jsonschema
import psutil
import pytest
import ray
import yaml
from bucket import PATIENCE_SECONDS, bucket  # noqa: F401
from conftest import ROOT, cli, rows_of
from fake_llm import FakeServer, says
from nodes import Cluster, is_gone, wait_until
from three_shards import assert_same_tables, finished_shards, write_corpus
from tiny import FELT, easy_rows, tiny_encoder

import embodied
from embodied_core.errors import EmbodiedError
from embodied_core.evaluation.labelled import write_labelled
from embodied_core.model.data import TrainingData
from embodied_core.model.settings import TrainSettings
from embodied_core.store.run import Run
from ray_jobs.label_llm import label_llm
from ray_jobs.label_patterns import label_patterns

LLM_KEY = "key-that-only-the-nodes-have"
RECIPE = """
run = "s3://bucket/recipe"
extract.inputs = "s3://bucket/corpus"
label.patterns = {{}}
label.llm = {{ model = "fake", base-url = "{llm}", embodied = 15, neutral = 40, actors = 1 }}
train = {{ encoder = "s3://bucket/encoder", dev = "dev.jsonl", epochs = 2, learning-rate = 0.01 }}
evaluate.file = "dev.jsonl"
predict = {{}}
report = {{}}
"""


def test_cluster_yaml_fits_rays_schema_and_opens_nothing():
    text = (ROOT / "cluster.yaml").read_text()
    settings = yaml.safe_load(text)
    schema = json.loads((Path(ray.__file__).parent / "autoscaler" / "ray-schema.json").read_text())
    jsonschema.validate(settings, schema)
    nodes = settings["available_node_types"]
    assert settings["auth_mode"] == "token" and "0.0.0.0" not in text
    assert all(node["node_config"]["SecurityGroupIds"] for node in nodes.values())
    assert nodes["cpu"]["node_config"]["InstanceMarketOptions"] == {"MarketType": "spot"}
    assert (
        nodes["gpu"]["resources"]["GPU"] and nodes["cpu"]["min_workers"] == nodes["gpu"]["min_workers"] == 0
    )
    assert settings["max_workers"] == nodes["cpu"]["max_workers"] + nodes["gpu"]["max_workers"]
    assert all((ROOT / source).exists() for source in settings["file_mounts"].values())


@pytest.fixture(scope="module")
def llm():
    with FakeServer(lambda call: says("Yes" if re.search("|".join(FELT), call.prompt) else "No")) as server:
        yield server


@pytest.fixture(scope="module")
def head(bucket):  # noqa: F811
    cluster = Cluster({**bucket.environment, "OPENAI_API_KEY": LLM_KEY})
    cluster.bucket = bucket
    try:
        cluster.start_head()
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture
def cluster(head):
    head.start_workers(2)
    return head


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="module")
def clean(ray_session, corpus, tmp_path_factory):
    """What one machine makes when nothing goes wrong."""
    run = embodied.predict(embodied.extract(corpus, tmp_path_factory.mktemp("clean")))
    return label_patterns(run)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy of this one, in which local commands have left more than a job may upload."""
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("embodied", "embodied_core", "ray_jobs", "sql", "examples"):
        shutil.copytree(ROOT / name, folder / name)
    for name in (".gitignore", ".rayignore"):
        shutil.copy(ROOT / name, folder)
    Run.create(folder / "out")
    for name in ("out/notes.txt", "examples/mentions/part-0.parquet", "mine/model.safetensors"):
        (folder / name).parent.mkdir(exist_ok=True)
        with (folder / name).open("wb") as file:
            file.truncate(101 << 20)
    return folder


def test_a_path_that_workers_cannot_see_is_refused_once_one_starts(head, corpus, tmp_path):
    # The nodes share a disk here, but /proc/self leads each process somewhere else.
    driver = head.drive("extract", corpus, "-o", "/proc/self/cwd/run", cwd=tmp_path)
    if not head.workers:
        assert driver.stderr.readline() == "Waiting for a node with a CPU to start\n"
        head.start_workers(1)
    assert "other nodes of the cluster cannot see it" in driver.communicate()[1]
    assert driver.returncode == 1 and not os.listdir(tmp_path)


def test_a_job_needs_the_token(cluster, checkout):
    job = cluster.submit(checkout, "--help", RAY_AUTH_TOKEN="wrong")
    assert job.returncode == 1 and "Authentication" in job.stdout, job.stdout


def test_a_job_whose_output_would_vanish_fails_before_it_works(cluster, checkout):
    job = cluster.submit(checkout, "scan", "examples/posts.jsonl", "-o", "runs/first")
    assert job.returncode == 1 and "would vanish with it" in job.stdout, job.stdout
    assert "Extract" not in job.stdout and "Traceback" not in job.stdout


def test_one_job_runs_the_recipe_on_s3_as_one_machine_would(
    cluster, checkout, corpus, clean, encoder, llm, tmp_path
):
    s3 = cluster.bucket
    s3.upload(corpus, "corpus")
    s3.upload(encoder, "encoder")
    write_labelled(checkout / "dev.jsonl", easy_rows(40, 7))
    (checkout / "tiny.toml").write_text(RECIPE.format(llm=llm.url))
    job = cluster.submit(checkout, "recipe", "tiny.toml")
    assert job.returncode == 0 and "[7/7] embodied report" in job.stdout, job.stdout
    assert {call.authorization for call in llm.calls} == {f"Bearer {LLM_KEY}"}

    writes, requests = len(s3.stored), len(llm.calls)
    again = cluster.submit(checkout, "recipe", "tiny.toml")
    assert again.returncode == 0 and len(llm.calls) == requests, again.stdout
    assert not [key for key in s3.stored[writes:] if not re.search("/_lock/|plan.json|report.html", key)]

    run, local = (
        s3.download("s3://bucket/recipe", tmp_path / "run"),
        shutil.copytree(clean, tmp_path / "local"),
    )
    label_llm(local, model="fake", base_url=llm.url, embodied=15, neutral=40, actors=1)
    embodied.predict(local, model=run / "model")
    assert len(rows_of(run, "predictions")) == 123 and len(rows_of(run, "llm_labels")) >= 55
    for stage in ("extract", "label patterns", "label llm", "predict"):
        assert_same_tables(run, local, stage)
    assert "<svg" in (run / "report.html").read_text()

    listing = Request(f"{cluster.api}/api/jobs/", headers={"Authorization": f"Bearer {cluster.token}"})
    with urlopen(listing) as jobs:
        seen = b"".join([jobs.read(), job.stdout.encode(), *(p.read_bytes() for p in run.rglob("*.json*"))])
    assert b"tiny.toml" in seen
    assert not re.search(f"{LLM_KEY}|{s3.environment['AWS_SECRET_ACCESS_KEY']}".encode(), seen)


def break_in_every_way(cluster, arguments, pattern, *, after, kill_worker=True):
    """Each fault strikes as one file is being written. That it is tried again shows that the stage went on."""
    with cluster.bucket.holding(pattern, after=after) as next_writer:
        driver = cluster.drive(*arguments)
        if kill_worker:
            next_writer(driver).kill()
        writer = next_writer(driver)
        assert writer.pid != driver.pid
        cluster.kill_node_of(writer)
        writer = next_writer(driver)
        driver.kill()
        driver.wait()
        wait_until(lambda: is_gone(writer))

        driver = cluster.drive(*arguments)
        writer = next_writer(driver)
        os.killpg(driver.pid, signal.SIGINT)
        said = driver.communicate(timeout=PATIENCE_SECONDS)[1]
        assert driver.returncode == 130, said
        assert [line for line in said.splitlines() if line and not line.endswith("%")] == [
            "Stopped. Finished work is kept: run the same command to go on."
        ]
        wait_until(lambda: is_gone(writer))


@pytest.mark.parametrize("stage", ["extract", "predict", "label patterns"])
def test_a_stage_outlives_a_worker_a_node_its_driver_and_ctrl_c(cluster, corpus, clean, tmp_path, stage):
    s3, name = cluster.bucket, stage.replace(" ", "-")
    if stage == "extract":
        command, url, shard = ["extract", corpus, "-o"], f"{s3.url}/{name}", r"\.documents$"
    else:
        url = s3.upload(embodied.extract(corpus, tmp_path / "extracted").url, name)
        command, shard = stage.split(), r"(predictions|labels)/part-"
    break_in_every_way(cluster, [*command, url], shard, after=2)

    with pytest.raises(EmbodiedError, match="unfinished"):
        Run.open(url).require(stage)
    assert list(Counter(s3.written(f"{url}/.*{shard}")).values()) == [1, 1]
    run = s3.download(url, tmp_path / "run")
    before = finished_shards(run)
    assert cli(*command, run).exit_code == 0
    assert before < finished_shards(run)
    assert_same_tables(run, clean, stage)


def test_training_outlives_a_node_its_driver_and_ctrl_c(cluster, ray_session, encoder, tmp_path):
    from embodied_core.model.trial import Trial

    s3, data = cluster.bucket, TrainingData(gold=easy_rows(40, 1), dev=easy_rows(20, 2))
    command = ["train", "--encoder", encoder, "--epochs", 3, "--dropout", 0, "--precision", "fp32"]
    for split in ("gold", "dev"):
        write_labelled(tmp_path / f"{split}.jsonl", getattr(data, split))
        command += [f"--{split}", tmp_path / f"{split}.jsonl"]
    url = f"{s3.url}/model"
    break_in_every_way(cluster, [*command, "-o", url], r"_trials/\w+/model\.", after=0, kill_worker=False)

    assert "is not a model folder" in cli("classify", "My heart raced.", "--model", url).output
    checkpoints = {key.rpartition("/")[0] for key in s3.written(f"{url}/.*/checkpoint_\\d.*/")}
    assert (
        2 <= len(checkpoints) <= 4
    )  # Ray notes one late, so a restart may redo the second epoch, never the first
    model = s3.download(url, tmp_path / "model")
    assert cli(*command, "-o", model).exit_code == 0
    unbroken = Trial(data, TrainSettings(encoder=encoder, epochs=3, dropout=0, precision="fp32"))
    list(unbroken.run())
    epochs = json.loads((model / "metrics.json").read_text())["epochs"]
    assert [row["loss"] for row in epochs] == pytest.approx([row["loss"] for row in unbroken.loop.history])


def test_s3_errors_are_retried_or_fail_the_job_and_lose_nothing(cluster, corpus, clean, tmp_path):
    s3 = cluster.bucket
    command = ["extract", s3.upload(corpus, "corpus"), "-o", url := f"{s3.url}/errors"]
    with s3.failing(lambda request: "AccessDenied" if request.path.endswith("posts.ndjson") else None):
        driver = cluster.drive(*command)
        said = driver.communicate()[1]
    assert driver.returncode == 1 and "could not be read or written" in said and "Traceback" not in said
    assert Run.open(url).manifest("extract") is None

    requests, troubles = count(), {5: "InternalError", 25: "SlowDown"}
    with s3.failing(lambda request: troubles.get(next(requests) % 40)):
        driver = cluster.drive(*command)
        said = driver.communicate()[1]
    assert driver.returncode == 0 and next(requests) > 80, said
    assert_same_tables(s3.download(url, tmp_path / "run"), clean, "extract")


def test_work_for_a_gpu_waits_for_its_node(head):
    """The GPU is only declared to Ray."""
    program = (
        "import os; from ray_jobs.shards import map_items;"
        "print(map_items(lambda _: os.environ['CUDA_VISIBLE_DEVICES'], 'ab', title='GPU', actors=1, gpus=1))"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], env=head.driver_environment, **pipes) as driver:
        try:
            assert driver.stderr.readline() == "Waiting for a node with a GPU to start\n"
            head.start_workers(len(head.workers) + 1, "--num-gpus=1")
            printed, said = driver.communicate(timeout=PATIENCE_SECONDS)
        finally:
            driver.kill()
    assert printed == "['0', '0']\n", said
    head.kill_node_of(psutil.Process(head.workers[-1].pid).children()[0])
