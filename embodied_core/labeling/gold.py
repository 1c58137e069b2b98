"""People's labels, stored in the run. They have no manifest, as no rerun may delete them."""

from collections.abc import Iterable, Mapping

import pyarrow as pa

from embodied_core.store.files import fingerprint
from embodied_core.store.run import Run, shard_name
from embodied_core.store.shards import read_shard, write_shard

TABLE = "gold_labels"
GOLD_LABELS = pa.schema(
    dict.fromkeys(("mention_id", "label", "emotion", "sample", "drawn_by", "split", "sentence"), pa.string())
)


def write_gold(run: Run, sample: str, rows: Iterable[Mapping[str, str | None]]) -> None:
    """Replaces the labels of one sample."""
    url = run.path(TABLE, shard_name(fingerprint(sample)))
    write_shard(url, pa.Table.from_pylist(list(rows), GOLD_LABELS))


def read_gold(run: Run) -> list[dict[str, str]]:
    shards = sorted(run.stored_shards(TABLE))
    return [row for name in shards for row in read_shard(run.path(TABLE, name)).to_pylist()]
