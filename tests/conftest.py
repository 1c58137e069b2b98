import json
import os
import signal
import subprocess
import sys
from pathlib import Path

os.environ |= {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Only `connect` may start Ray: a default start would look up cloud metadata addresses.
    "RAY_ENABLE_AUTO_CONNECT": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PYTHONPATH": str(Path(__file__).parents[1]),
}
os.environ.pop("RAY_ADDRESS", None)

import pytest
from click.testing import CliRunner
from hypothesis import settings

from ray_jobs.cli import main

# A shell's background job ignores Ctrl-C, and would hand that on to the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).parents[1]
EXAMPLE_CORPUS = ROOT / "examples" / "posts.jsonl"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def ray_session():
    """One real local Ray for all tests."""
    import ray

    from ray_jobs.session import connect

    connect(num_cpus=2)
    yield
    ray.shutdown()


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("EMBODIED_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; set EMBODIED_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def example_run(ray_session, tmp_path_factory):
    """The example corpus, scanned. Copy it before you write to it."""
    from ray_jobs.scan import scan

    return scan(EXAMPLE_CORPUS, tmp_path_factory.mktemp("example") / "run")


def cli(*arguments, input=None):
    """Runs a command in this process. Any exception that is not a message to the user fails the test."""
    return CliRunner().invoke(main, list(map(str, arguments)), input=input, catch_exceptions=False)


def start_cli(*arguments, **options):
    """Runs a command as its own process, with its own Ray."""
    command = [sys.executable, "-m", "ray_jobs", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def rows_of(run, table):
    """A whole table as dicts, in a fixed order."""
    from embodied_core.store.run import Run
    from embodied_core.store.shards import read_shard

    rows = [row for url in Run.open(run).shards(table) for row in read_shard(url).to_pylist()]
    return sorted(rows, key=repr)
