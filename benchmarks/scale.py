"""The rates and the projection in docs/scale.md.

python benchmarks/scale.py DATA/blogs --sentences 2200000
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

from ray_jobs import extract as stage
from ray_jobs.predict import predict
from ray_jobs.session import connect

TARGET_SENTENCES = 1e9
CORES = 2
NODES, CORES_A_NODE, PRICE_A_NODE_HOUR = 20, 8, 0.30
EXAMPLE = Path(__file__).parents[1] / "examples" / "posts.jsonl"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--sentences", type=float, required=True, help="How many the corpus has.")
    arguments = parser.parse_args()
    seconds: Counter[str] = Counter()

    def timed(name: str, step: Callable[..., Any]) -> Callable[..., Any]:
        def call(*given: Any) -> Any:
            start = time.perf_counter()
            result = step(*given)
            seconds[name] += time.perf_counter() - start
            return result

        return call

    connect(num_cpus=CORES)
    with tempfile.TemporaryDirectory() as scratch:
        predict(stage.extract(EXAMPLE, f"{scratch}/warm"))
        with mock.patch.object(stage, "call_on_worker", timed("settle", stage.call_on_worker)):
            run = timed("extract", stage.extract)(arguments.corpus, f"{scratch}/run")
        timed("predict", predict)(run)

    work = {
        "Read and publish": ((seconds["extract"] - seconds["settle"]) * CORES, NODES * CORES_A_NODE),
        "Settle": (seconds["settle"], 1),
        "Predict": (seconds["predict"] * CORES, NODES * CORES_A_NODE),
    }
    total = 0.0
    for name, (core_seconds, cores) in work.items():
        rate = core_seconds / arguments.sentences * 1e6
        core_hours = rate * TARGET_SENTENCES / 1e6 / 3600
        total += core_hours / cores
        print(f"| {name} | {rate:.2f} | {core_hours:.2f} | {cores} | {core_hours / cores * 60:.1f} |")
    print(f"{total * 60:.0f} minutes, ${total * NODES * PRICE_A_NODE_HOUR:.2f}")


if __name__ == "__main__":
    main()
