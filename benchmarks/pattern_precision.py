"""Precision of `label patterns` on the blogs corpus, against model labels.

    python benchmarks/pattern_precision.py RUN           # scores the sample
    python benchmarks/pattern_precision.py RUN --show    # prints the sample's unlabelled mentions

RUN comes from `embodied extract DATA/blogs -o RUN` and `embodied label patterns RUN`.
"""

import argparse
import csv
import hashlib
from pathlib import Path

from scipy.stats import binomtest

from embodied_core.mentions.mention import EMBODIED, Mention
from embodied_core.store.run import Run
from embodied_core.store.shards import as_mentions, read_shard

LABELS = Path(__file__).with_name("pattern_precision.csv")
SAMPLE_SIZE = 200
SEED = "0"


def draw(run: Run) -> list[str]:
    """The matches with the lowest hashes, so that a change of rules leaves most of the sample in place."""
    ids = [id for url in run.shards("pattern_labels") for id in read_shard(url)["mention_id"].to_pylist()]
    return sorted(ids, key=lambda id: hashlib.sha256(f"{SEED}:{id}".encode()).digest())[:SAMPLE_SIZE]


def show(run: Run, ids: list[str]) -> None:
    marked: dict[str, Mention] = {}
    for table in map(read_shard, run.shards("mentions")):
        marked |= dict(zip(table["mention_id"].to_pylist(), as_mentions(table), strict=True))
    for id in ids:
        print(id, marked[id].marked(), sep="\t")


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    cli.add_argument("run", type=Run.open)
    cli.add_argument("--show", action="store_true")
    args = cli.parse_args()
    with LABELS.open() as file:
        labels = {row["mention_id"]: row["model_label"] for row in csv.DictReader(file)}
    sample = draw(args.run)
    missing = [id for id in sample if id not in labels]
    if args.show:
        return show(args.run, missing)
    if missing:
        raise SystemExit(
            f"{len(missing)} of {len(sample)} matches have no label in {LABELS}. List them with --show."
        )
    right = sum(labels[id] == EMBODIED for id in sample)
    low, high = binomtest(right, len(sample)).proportion_ci(method="wilson")
    print(
        f"{right} of {len(sample)} embodied: {right / len(sample):.1%} (95% interval {low:.1%} to {high:.1%})"
    )


if __name__ == "__main__":
    main()
