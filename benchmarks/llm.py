"""`label llm` against a server on loopback: how much of a rate limit it uses, and what a kill repeats.

python benchmarks/llm.py [--seconds 130]
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from fake_llm import FakeServer, busiest, sentences
from made_runs import make_run
from measure import EMBODIED

ACTORS, REPLY_SECONDS, TARGET = 4, 0.2, 0.95
KILL_AFTER, KILL_MENTIONS = 400, 600


def start(run: Path, server: FakeServer, limit: int) -> subprocess.Popen[bytes]:
    options = ["--base-url", server.url, "--actors", ACTORS, "--rpm", limit, "--max-requests", 10**9]
    command = [*EMBODIED, "label", "llm", run, "--model", "fake", "--embodied", 10**9, *options]
    return subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, start_new_session=True)


def finish(process: subprocess.Popen[bytes]) -> None:
    if process.wait():
        sys.exit("label llm failed")


def rate(run: Path, limit: int, seconds: float) -> None:
    make_run(run, sentences(round(limit * seconds / 60)), per_shard=2500)
    with FakeServer(lambda call: time.sleep(REPLY_SECONDS)) as server:
        finish(start(run, server, limit))
    times = [call.time for call in server.calls]
    per_minute = (len(times) - 1) / (times[-1] - times[0]) * 60
    verdict = "met" if per_minute >= TARGET * limit and busiest(times, 60) <= limit else "MISSED"
    print(
        f"Rate: {len(times):,} requests at {per_minute:,.0f} a minute, {per_minute / limit:.1%} of {limit:,}; "
        f"busiest minute {busiest(times, 60):,}, busiest second {busiest(times, 1)} "
        f"(target {TARGET:.0%} and never over: {verdict})"
    )


def kill(run: Path, limit: int) -> None:
    """A request is in flight until its reply is stored, which is a moment after the server has sent it."""
    make_run(run, sentences(KILL_MENTIONS))
    with FakeServer(lambda call: time.sleep(REPLY_SECONDS)) as server:
        process = start(run, server, limit)
        while len(server.calls) < KILL_AFTER and process.poll() is None:
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
        killed_at = time.monotonic()
        process.wait()
        finish(start(run, server, limit))
    repeats = server.repeats()
    ages = [killed_at - call.time for call in server.calls if call.attempt == 1 and call.prompt in repeats]
    waiting = sum(age < REPLY_SECONDS for age in ages)
    print(
        f"Kill after {KILL_AFTER} of {KILL_MENTIONS}: {len(ages)} repeated, of which {waiting} had no reply "
        f"yet; the oldest was sent {max(ages, default=0):.2f} s before the kill"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=130, help="how long to run at the limit")
    parser.add_argument("--limit", type=int, default=6000, help="requests a minute")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rate(Path(folder, "rate"), arguments.limit, arguments.seconds)
        kill(Path(folder, "kill"), arguments.limit)
