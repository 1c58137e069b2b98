"""A seeded run whose every row the test knows, and the statistics worked out again without SQL."""

import datetime
import math
import random
import re
import sys
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from conftest import ROOT
from scipy import stats

from embodied_core.labeling.gold import write_gold
from embodied_core.mentions.mention import EMOTIONS
from embodied_core.store.run import Run
from embodied_core.store.schemas import DOCUMENTS, MENTIONS, PREDICTIONS

sys.path.append(str(ROOT / "benchmarks"))
from known_runs import write_run

PARTS = {"eye": 10, "heart": 6, "hand": 4, "knee": 0.1}
POSSESSORS = ("my", "my", "her", "Anna's", "Tom's")


@dataclass
class Known:
    run: Run
    documents: list  # the kept ones
    rows: list  # each kept mention, with its prediction and its document's fields


def store(folder, documents, mentions, **labels):
    """In two shards. Each mention carries its prediction."""

    def table(rows, schema):
        return pa.Table.from_pylist(rows, schema)

    fields = pa.Table.from_pylist(
        [{k: v for k, v in row.items() if k not in DOCUMENTS.names} for row in documents]
    )
    shards = [
        {
            "documents": table(documents[half::2], pa.schema([*DOCUMENTS, *fields.schema])),
            "mentions": table(mentions[half::2], MENTIONS),
            "predictions": table(
                [row for row in mentions[half::2] if not row.get("excluded_by")], PREDICTIONS
            ),
        }
        for half in (0, 1)
    ]
    shards[0] |= {
        name: pa.table({"mention_id": list(given), "label": pa.array(given.values(), pa.string())})
        for name, given in labels.items()
    }
    return write_run(folder, shards)


def make_known(folder, *, authors=40, documents_each=None, mentions_each=(0, 7), seed=0, **fields):
    draw = random.Random(seed)
    documents, mentions = [], []
    for author in range(authors):
        tendency = draw.betavariate(2, 5)
        for number in range(documents_each or (30 if author < 2 else draw.randint(1, 12))):
            document = {
                "doc_id": f"a{author}-{number}",
                "source": f"texts/a{author}-{number}.txt",
                "words": draw.randint(20, 400),
                "date": draw.choice([None, *(datetime.date(2003, month, 9) for month in (1, 11, 12))]),
                "excluded_by": "duplicate" if number == 5 else None,
                "author": f"a{author}",
                "gender": ("female", "male")[author % 2],
                "age": 20 + author % 10,
            } | {name: values[author % len(values)] for name, values in fields.items()}
            documents.append(document)
            for index in range(draw.randint(*mentions_each)):
                (part,) = draw.choices(list(PARTS), list(PARTS.values()))
                embodied = draw.random() < tendency
                leaning = {"eye": "sadness", "heart": "fear"}.get(part) if draw.random() < 0.5 else None
                row = mention(
                    f"Then {draw.choice(POSSESSORS)} [{part}] moved {len(mentions)} times.",
                    document["doc_id"],
                    7 * index,
                )
                row |= {
                    "position": draw.randrange(17) / 16,
                    "excluded_by": document["excluded_by"]
                    or (None if draw.random() < 0.95 else "not_body_part"),
                    "embodied": embodied,
                    "p_embodied": (draw.random() + embodied) / 2,
                    "emotion": (leaning or draw.choice(EMOTIONS)) if embodied else None,
                }
                mentions.append(row)
    kept = {row["doc_id"]: row for row in documents if not row["excluded_by"]}
    rows = [row | kept[row["doc_id"]] for row in mentions if not row["excluded_by"]]
    return Known(store(folder, documents, mentions), list(kept.values()), rows)


def mention(marked, doc_id, index=0, emotion="joy", **more):
    """From a sentence such as "My [heart] raced.". With no emotion it is neutral."""
    before, word, after = re.fullmatch(r"(.*?)\[(\w+)\](.*)", marked, re.S).groups()
    return {
        "mention_id": f"{doc_id}:{index}:{len(before)}",
        "doc_id": doc_id,
        "body_part": word.lower().removesuffix("s"),
        "sentence": before + word + after,
        "char_start": len(before),
        "char_end": len(before + word),
        "context": ["It was late."],
        "possessor": before.split()[-1].lower(),
        "sentence_index": index,
        "position": 0.5,
        "embodied": emotion is not None,
        "p_embodied": 0.9 if emotion else 0.1,
        "emotion": emotion,
    } | more


def store_sentences(folder, sentences, **labels):
    """Each is a document, and a marked sentence or a pair of one and its emotion."""
    pairs = [(item, "joy") if isinstance(item, str) else item for item in sentences]
    documents = [{"doc_id": f"d{n}", "source": "posts.txt", "words": 10} for n in range(max(len(pairs), 1))]
    return store(
        folder,
        documents,
        [mention(text, f"d{n}", 0, emotion) for n, (text, emotion) in enumerate(pairs)],
        **labels,
    )


def add_gold(run, rows, label_of, *, sample="first", drawn_by="random", split="test"):
    details = {"sample": sample, "drawn_by": drawn_by, "split": split}
    write_gold(
        run,
        sample,
        (
            {"mention_id": row["mention_id"], "sentence": row["sentence"], "label": label_of(row), **details}
            for row in rows
        ),
    )


def grouped(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[key(row) if callable(key) else row[key]].append(row)
    return groups


def interval(rows, cluster="author", outcome=lambda row: row["embodied"]):
    """Wilson's limits as the roots of their quadratic, at the sample size that the clusters leave."""
    members = grouped(rows, cluster).values()
    n, y = (
        np.array([len(group) for group in members]),
        np.array([sum(map(outcome, group)) for group in members]),
    )
    rate, weights = y.sum() / n.sum(), n / n.sum()
    quantile, effect = stats.norm.ppf(0.975), 1
    if len(n) >= 10:
        quantile = stats.t.ppf(0.975, 1 / np.sum(weights**2))
        if 0 < rate < 1:
            # Each residual's expected square, were the clusters' rates independent with one variance.
            expected = np.sum(weights**2 * ((1 - weights) ** 2 + np.sum(weights**2) - weights**2))
            variance = np.sum((weights * (y / n - rate)) ** 2) * np.sum(weights**2) / expected
            effect = max(1, variance / (rate * (1 - rate) / n.sum()))
    k = quantile**2 * effect / n.sum()
    low, high = sorted(np.roots([1 + k, -(2 * rate + k), rate**2]).real)
    return {
        "mentions": int(n.sum()),
        "embodied": int(y.sum()),
        "rate": rate,
        "rate_low": low,
        "rate_high": high,
        "clusters": len(n),
        "small": bool(len(n) < 10 or n.sum() < 30 or 1 / np.sum(weights**2) < 5),
    }


def reaches(estimate):
    return estimate["rate"] - estimate["rate_low"], estimate["rate_high"] - estimate["rate"]


def newcombe(a, b, correlation=0):
    (a_down, a_up), (b_down, b_up), difference = reaches(a), reaches(b), a["rate"] - b["rate"]
    return {
        "difference": difference,
        "difference_low": difference - math.sqrt(a_down**2 + b_up**2 - 2 * correlation * a_down * b_up),
        "difference_high": difference + math.sqrt(a_up**2 + b_down**2 - 2 * correlation * a_up * b_down),
    }
