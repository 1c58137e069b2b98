"""Times `label patterns` beside the same Stanza model on every mention sentence.

    python benchmarks/patterns.py RUN [--every 20]

RUN is an extracted run, which is copied and left as it is. The peer runs one process a core with no Ray, on
every 20th distinct sentence; its parsing time is scaled up and its start-up counted once. `--every 1` times
it whole and compares every label.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple
from typing import Any

from measure import EMBODIED, compare, measure

from embodied_core.labeling.cues import Cues
from embodied_core.labeling.parser import Parser
from embodied_core.labeling.patterns import Match, match
from embodied_core.mentions.mention import Mention
from embodied_core.store.run import Run
from embodied_core.store.shards import as_mentions, kept, read_shard

EVIDENCE = ("pattern", "cue", "masked_sentence", "masked_start", "masked_end")
SENTENCES_A_CALL = 2000

BySentence = list[tuple[str, dict[str, Mention]]]


def parse_everything(sentences: BySentence) -> tuple[float, dict[str, Any]]:
    """The seconds spent after loading, and each mention's evidence or None."""
    os.environ["OMP_NUM_THREADS"] = "1"
    parser, cues = Parser(), Cues.load()
    start, labels = time.perf_counter(), {}
    for first in range(0, len(sentences), SENTENCES_A_CALL):
        batch = sentences[first : first + SENTENCES_A_CALL]
        for (_, mentions), parse in zip(batch, parser.parse([text for text, _ in batch]), strict=True):
            for id, mention in mentions.items():
                found = match(mention, parse, cues)
                labels[id] = (
                    [found.pattern, found.cue, *astuple(found.masked)] if isinstance(found, Match) else None
                )
    return time.perf_counter() - start, labels


def peer(run: Run, every: int) -> None:
    by_sentence: dict[str, dict[str, Mention]] = {}
    for table in (kept(read_shard(url)) for url in run.shards("mentions")):
        for id, mention in zip(table["mention_id"].to_pylist(), as_mentions(table), strict=True):
            by_sentence.setdefault(mention.sentence, {})[id] = mention
    sample, cores = list(by_sentence.items())[::every], os.cpu_count() or 1
    with ProcessPoolExecutor(cores) as pool:
        results = list(pool.map(parse_everything, [sample[core::cores] for core in range(cores)]))
    labels = {id: label for _, part in results for id, label in part.items()}
    json.dump({"seconds": sum(seconds for seconds, _ in results) / cores, "labels": labels}, sys.stdout)


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    cli.add_argument("run", type=Run.open)
    cli.add_argument("--every", type=int, default=20)
    cli.add_argument("--peer", action="store_true", help=argparse.SUPPRESS)
    args = cli.parse_args()
    if args.peer:
        return peer(args.run, args.every)
    with tempfile.TemporaryDirectory() as scratch:
        run = Run.open(
            shutil.copytree(args.run, f"{scratch}/run", ignore=shutil.ignore_patterns("pattern_labels"))
        )
        ours = measure(*EMBODIED, "label", "patterns", run.url)
        rows = [row for url in run.shards("pattern_labels") for row in read_shard(url).to_pylist()]
    theirs = measure(sys.executable, __file__, args.run.url, "--every", args.every, "--peer")
    sample = json.loads(theirs.output)
    labels = {row["mention_id"]: [row[column] for column in EVIDENCE] for row in rows}
    differences = sum(labels.get(id) != label for id, label in sample["labels"].items())
    matches = sum(label is not None for label in sample["labels"].values())
    print(f"label patterns: {ours}; the peer's sample: {theirs}")
    print(f"{differences} of {len(sample['labels']):,} mentions differ; the peer labels {matches}")
    compare("label patterns", ours.seconds, theirs.seconds + sample["seconds"] * (args.every - 1), target=10)


if __name__ == "__main__":
    main()
