"""What a scan prints when it ends. It reads the manifests and only a few shards, however large the run."""

import re
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from embodied_core.mentions.mention import Mention
from embodied_core.store import files
from embodied_core.store.run import REPORT, Run
from embodied_core.store.shards import as_mentions, kept, read_shard

_SHOWN = 5
_SHARDS_FOR_EXAMPLES = 4


def summarize(run: Run) -> str:
    extracted, predicted = run.require("extract"), run.manifest("predict")
    balance = extracted.balance
    lines = [
        *_funnel("Documents", balance["documents"], balance["failures"]),
        *_funnel("Mentions", balance["mentions"], {}),
    ]
    mentions = balance["mentions"].get("kept", 0)
    if not mentions:
        lines += [
            "",
            'No mentions were kept. A mention is a body part with its possessor, such as "my hands", in English.',
        ]
    elif predicted:
        embodied = predicted.balance["mentions"].get("embodied", 0)
        lines.append(f"{'Embodied':<10}{embodied:>12,}  {embodied / mentions:.1%} of the kept mentions")
        parts = Counter(predicted.balance.get("embodied_parts", {})).most_common(2 * _SHOWN)
        if parts:
            lines += [
                "",
                "Top body parts: " + ", ".join(f"{part} {count:,}" for part, count in parts),
                "",
                *_examples(run),
            ]
    if balance["failures"]:
        lines += ["", "Could not be read (all are in the failures table):", *_failures(run)]
    if extracted.lost:
        lines += [
            "",
            f"INCOMPLETE: {len(extracted.lost):,} file(s) were lost, wholly or in part.",
            *(f"  {loss}" for loss in extracted.lost[:_SHOWN]),
        ]
    lines += ["", f"Tables: {run.url}"]
    if files.exists(run.path(REPORT)):
        lines.append(f"Report: {run.path(REPORT)}")
    return "\n".join(map(printable, lines))


def printable(text: str) -> str:
    """Corpus text must not reach a terminal as control codes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _funnel(name: str, outcomes: dict[str, int], failures: dict[str, int]) -> list[str]:
    lines = [f"{name:<10}{sum(outcomes.values()) + sum(failures.values()):>12,}"]
    for verb, reasons in (("excluded", outcomes), ("failed", failures)):
        lines += [
            f"{-count:>22,}  {verb}: {reason}"
            for reason, count in Counter(reasons).most_common()
            if reason != "kept"
        ]
    return [*lines, f"{'  kept':<10}{outcomes.get('kept', 0):>12,}"]


def _failures(run: Run) -> list[str]:
    rows = read_shard(run.shards("failures")[0]).slice(0, _SHOWN).to_pylist()
    return [f"  {row['source']}, record {row['record']}: {row['detail']}" for row in rows]


def _examples(run: Run) -> list[str]:
    """The surest short sentence for each of a few body parts."""
    shards = list(zip(run.shards("mentions"), run.shards("predictions"), strict=True))[:_SHARDS_FOR_EXAMPLES]
    examples: dict[str, str] = {}
    for mentions_url, predictions_url in shards:
        predictions = read_shard(predictions_url)
        order = pc.sort_indices(predictions, [("p_embodied", "descending")])[:200]
        rows: pa.Table = kept(read_shard(mentions_url)).take(order)
        for mention, prediction in zip(as_mentions(rows), predictions.take(order).to_pylist(), strict=True):
            if prediction["embodied"]:
                examples.setdefault(
                    mention.body_part, f"  {prediction['emotion'] or '':<9}{excerpt(mention)}"
                )
            if len(examples) == _SHOWN:
                return list(examples.values())
    return list(examples.values())


def excerpt(mention: Mention, reach: int = 45) -> str:
    before = (
        mention.before if len(mention.before) <= reach else "…" + mention.before[-reach:].partition(" ")[2]
    )
    after = mention.after if len(mention.after) <= reach else mention.after[:reach].rpartition(" ")[0] + "…"
    return printable(f"{before}[{mention.word}]{after}")
