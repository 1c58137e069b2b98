"""A corpus that makes three shards, in words that the tiny encoder knows, and ways to compare its runs."""

from pathlib import Path

from conftest import rows_of, write_jsonl
from tiny import easy_rows

from embodied_core.store.run import Run
from embodied_core.store.schemas import TABLES


def write_corpus(folder):
    for seed, ending in enumerate(("jsonl", "ndjson", "json")):  # each format is a group of its own
        sentences = [row.sentence.capitalize() for row in easy_rows(40, seed)]
        sentences.append(f"My hands trembled with fear on day {seed}.")
        posts = [{"id": f"{seed}-{number}", "text": text} for number, text in enumerate(sentences)]
        write_jsonl(folder / f"posts.{ending}", posts)
    return folder


def assert_same_tables(run, clean, stage):
    """The same rows, and no file that a reader of `table/*` would count twice."""
    for table in (name for name, (writer, _) in TABLES.items() if writer == stage):
        assert rows_of(run, table) == rows_of(clean, table)
        assert sorted(map(str, Path(run, table).iterdir())) == sorted(Run.open(run).shards(table))
    assert Run.open(run).require(stage).balance == Run.open(clean).require(stage).balance


def finished_shards(run):
    """Each with what would change if it were written again."""
    paths = [*Path(run).glob("*/part-*.parquet"), *Path(run).glob("_work/staged/*.documents")]
    return {(path, path.stat().st_ino, path.stat().st_mtime_ns) for path in paths}
