"""Runs written straight into the store, so that a test can choose each shard, prediction and label."""

import re

import pyarrow as pa

from embodied_core.store.files import fingerprint
from embodied_core.store.run import Manifest, Run, shard_key, shard_name
from embodied_core.store.schemas import MENTIONS, TABLES
from embodied_core.store.shards import kept, read_shard, write_shard

PARTS = {"heart": "heart", "hands": "hand", "eyes": "eye", "knee": "knee"}


def spelled(number):
    """A word that no other number gives."""
    return "".join("bcdfgjklmp"[int(digit)] + "a" for digit in str(number))


def make_run(folder, sentences, *, per_shard=50, context=("It was late.",)):
    """Each sentence is a document. A mention in one that says "excluded" is not kept."""
    run, names, total = Run.create(folder), [], 0
    for first in range(0, max(len(sentences), 1), per_shard):
        rows = [
            {
                "mention_id": f"d{number}:1:{found.start()}",
                "doc_id": f"d{number}",
                "body_part": PARTS[found[0]],
                "sentence": sentence,
                "char_start": found.start(),
                "char_end": found.end(),
                "context": list(context),
                "sentence_index": 1,
                "excluded_by": "other_sense" if "excluded" in sentence else None,
            }
            for number, sentence in enumerate(sentences[first : first + per_shard], first)
            for found in re.finditer("|".join(PARTS), sentence)
        ]
        names.append(shard_name(fingerprint(rows)))
        table = pa.Table.from_pylist(rows, MENTIONS)
        write_shard(run.path("mentions", names[-1]), table)
        total += len(kept(table))
    key, balance = fingerprint(names), {"mentions": {"kept": total}}
    run.finish(
        "extract",
        Manifest(fingerprint=key, mentions=key, shards={"mentions": names}, settings={}, balance=balance),
    )
    return run


def add_table(run, table, row_of, **settings):
    """`row_of` gives a kept mention's other columns, or None for no row."""
    extracted, names = run.require("extract"), []
    for source in extracted.shards["mentions"]:
        mentions = kept(read_shard(run.path("mentions", source))).to_pylist()
        rows = [{"mention_id": item["mention_id"], **row} for item in mentions if (row := row_of(item))]
        names.append(shard_name(shard_key(source), fingerprint(rows)))
        write_shard(run.path(table, names[-1]), pa.Table.from_pylist(rows, TABLES[table][1]))
    manifest = Manifest(
        fingerprint="", mentions=extracted.mentions, shards={table: names}, settings=settings, balance={}
    )
    run.finish(TABLES[table][0], manifest)
