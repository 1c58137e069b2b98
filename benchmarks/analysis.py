"""Each named query and the report at 10 million mentions, as whole commands on two cores.

    embodied scan DATA/blogs -o runs/blogs
    python benchmarks/analysis.py runs/blogs runs/ten-million

The large run repeats the small one, shard by shard, with new ids and authors. It is made once and then reused.
Its labels are copies of predictions: they give the label queries their work, and mean nothing.
"""

import argparse
import math
import resource
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from known_runs import write_run
from measure import EMBODIED, measure

from embodied_core.analysis.named import named_queries
from embodied_core.analysis.session import query
from embodied_core.labeling.gold import write_gold
from embodied_core.store.run import REPORT, Run
from embodied_core.store.shards import read_shard

TABLES = ("documents", "mentions", "predictions")
QUERY_SECONDS, REPORT_SECONDS, REPORT_MB = 5, 30, 5

GOLD = """
    SELECT mention_id, if(embodied, 'embodied', 'neutral') AS label, 'sample' AS sample, 'random' AS drawn_by,
           'test' AS split, sentence
    FROM results ORDER BY md5(mention_id) LIMIT 1000
"""


def copies(small: Run, count: int) -> Iterator[dict[str, pa.Table]]:
    shards = [[read_shard(url) for url in urls] for urls in zip(*map(small.shards, TABLES), strict=True)]
    for copy in range(count):
        for shard in shards:
            tables = {name: renamed(table, copy) for name, table in zip(TABLES, shard, strict=True)}
            predictions = tables["predictions"]
            labels = pa.table(
                {
                    "mention_id": predictions["mention_id"],
                    "label": pc.if_else(predictions["embodied"], "embodied", "neutral"),
                }
            )
            tables["pattern_labels"] = labels.filter(predictions["embodied"])[:10]
            yield tables | ({"llm_labels": labels} if copy == 0 else {})


def renamed(table: pa.Table, copy: int) -> pa.Table:
    for index, name in enumerate(table.column_names):
        if name in ("doc_id", "mention_id", "author"):
            column = pc.binary_join_element_wise(str(copy), table[name].cast(pa.string()), "-")
            table = table.set_column(index, name, column)
    return table


def timed(*arguments: object) -> tuple[float, str]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    result = measure(*EMBODIED, *arguments, cores={0, 1})
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return result.seconds, f"{result.seconds:5.1f} s, {cpu:5.1f} s of CPU, {result.peak_gb:.1f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("small", help="a scan of the blogs")
    parser.add_argument("large", type=Path, help="the folder for the large run")
    parser.add_argument("--mentions", type=int, default=10_000_000)
    parser.add_argument("--only", nargs="*", default=[*named_queries(), "report"], metavar="QUERY")
    options = parser.parse_args()
    small, large = Run.open(options.small), options.large
    if not large.exists():
        count = math.ceil(options.mentions / small.require("extract").balance["mentions"]["kept"])
        run = write_run(large, copies(small, count))
        gold = enumerate(query(small, GOLD).to_pylist())
        write_gold(
            run, "sample", (row | {"mention_id": f"{n % count}-{row['mention_id']}"} for n, row in gold)
        )
    extracted = Run.open(large).require("extract")
    print(
        f"{extracted.balance['mentions']['kept']:,} mentions in {extracted.balance['documents']['kept']:,} documents, "
        f"{len(extracted.shards['mentions']):,} shards a table"
    )
    parameters = {
        "rate_by": ["field=industry"],
        "compare_groups": ["field=gender", "a=female", "b=male"],
        "compare_runs": [f"other_run={small.url}"],
    }
    for name in options.only:
        if name == "report":
            seconds, summary = timed("report", large)
            size = (large / REPORT).stat().st_size / 1e6
            summary, met = f"{summary}, {size:.2f} MB", seconds < REPORT_SECONDS and size < REPORT_MB
        else:
            seconds, summary = timed("sql", large, name, *parameters.get(name, []))
            met = seconds < QUERY_SECONDS
        print(f"{name:<22}{summary}  {'met' if met else 'MISSED'}", flush=True)


if __name__ == "__main__":
    main()
