"""How often the named queries' 95% intervals hold the true value, in simulated corpora.

    python benchmarks/coverage.py [RUN]

Each line stands on many corpora, stored as one run and told apart by a field. With RUN, one more line draws
its authors from that run.
"""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from known_runs import write_run

from embodied_core.analysis.session import Session, open_session, query
from embodied_core.labeling.gold import write_gold
from embodied_core.mentions.mention import EMOTIONS

RATE = 0.08


@dataclass(frozen=True)
class Coverage:
    ours: float
    naive: float | None  # of an interval that ignores the clusters, or the classifier's errors


class Corpora:
    """Authors of very unequal sizes. Each array has an item for each mention."""

    def __init__(self, count: int, authors: int, *, spread: float = 1.3, size: float = 8, sizes: Any = None):
        self.random = np.random.default_rng(0)
        self.count, self.authors = count, authors
        if sizes is None:
            sizes = np.ceil(self.random.lognormal(np.log(size), spread, count * authors)).astype(int)
        self.author = np.repeat(np.arange(count * authors), sizes)
        self.corpus = self.author // authors

    def tendencies(self, rate: float, correlation: float) -> np.ndarray:
        """Each author has a rate of their own, with this correlation between their mentions."""
        strength = 1 / max(correlation, 1e-9) - 1
        return self.random.beta(rate * strength, (1 - rate) * strength, self.count * self.authors)[
            self.author
        ]

    def chance(self, p: Any) -> np.ndarray:
        return self.random.random(len(self.author)) < p

    @contextmanager
    def stored(
        self, embodied: np.ndarray, gold: Any = (), emotion: Any = None, **columns: Any
    ) -> Iterator[Session]:
        def names(numbers: np.ndarray) -> pa.Array:
            return pa.array(numbers).cast(pa.string())

        authors, ids = np.arange(self.count * self.authors), names(np.arange(len(self.author)))
        mentions = {"mention_id": ids, "doc_id": names(self.author), "sentence": pa.repeat("", len(ids))}
        tables = {
            "documents": {"doc_id": names(authors), "author": authors, "corpus": authors // self.authors},
            "mentions": mentions | {name: names(column) for name, column in columns.items()},
            "predictions": {"mention_id": ids, "embodied": embodied}
            | ({} if emotion is None else {"emotion": emotion}),
        }
        with tempfile.TemporaryDirectory() as folder:
            run = write_run(folder, [{name: pa.table(table) for name, table in tables.items()}])
            write_gold(run, "sample", gold)
            with open_session(run) as session:
                yield session


def holds(table: pa.Table, name: str, truth: Any) -> float:
    low, high = (table[f"{name}_{end}"].to_numpy() for end in ("low", "high"))
    return float(np.mean((low <= truth) & (truth <= high)))


def rate_coverage(corpora: Corpora, embodied: np.ndarray, truth: float) -> Coverage:
    with corpora.stored(embodied) as session:
        table = session.query("rate_by", {"field": "corpus"})
    error = np.sqrt(truth * (1 - truth) / table["mentions"].to_numpy())
    return Coverage(
        holds(table, "rate", truth), float(np.mean(abs(table["rate"].to_numpy() - truth) <= 1.96 * error))
    )


def rates(count: int, authors: int, correlation: float, rate: float = RATE, **shape: float) -> Coverage:
    corpora = Corpora(count, authors, **shape)
    return rate_coverage(corpora, corpora.chance(corpora.tendencies(rate, correlation)), rate)


def real_authors(count: int, authors: int, run: str) -> Coverage:
    real = query(
        run, "SELECT count(*) AS n, count(*) FILTER (embodied) AS y FROM results GROUP BY author ORDER BY ALL"
    )
    n, y = real["n"].to_numpy(), real["y"].to_numpy()
    drawn = np.random.default_rng(0).integers(len(n), size=count * authors)
    corpora = Corpora(count, authors, sizes=n[drawn])
    place = np.arange(len(corpora.author)) - (np.cumsum(n[drawn]) - n[drawn])[corpora.author]
    return rate_coverage(corpora, place < y[drawn][corpora.author], y.sum() / n.sum())


def differences(count: int, authors: int, *, shared: bool) -> Coverage:
    """Group a's rate is one and a half times group b's. Its authors are b's too, or others."""
    corpora = Corpora(count, authors)
    in_a = corpora.chance(0.5) if shared else corpora.author % 2 == 0
    embodied = corpora.chance(corpora.tendencies(1.5 * RATE, 0.05) / np.where(in_a, 1, 1.5))
    with corpora.stored(embodied, body_part=corpora.corpus, possessor=in_a) as session:
        table = session.query("compare_groups", {"field": "possessor", "a": "true", "b": "false"})[1:]
    variance = sum(
        rate * (1 - rate) / table[f"mentions_{side}"].to_numpy()
        for side, rate in (("a", 1.5 * RATE), ("b", RATE))
    )
    naive = abs(table["difference"].to_numpy() - RATE / 2) <= 1.96 * np.sqrt(variance)
    return Coverage(holds(table, "difference", RATE / 2), float(np.mean(naive)))


def log_odds(count: int, authors: int) -> Coverage:
    """Six parts lean each to one emotion. A third of the time an author falls back on a pet expression."""
    corpora = Corpora(count, authors, size=3)
    random, size = corpora.random, len(corpora.author)

    def expressions(size: int) -> np.ndarray:
        part = random.integers(6, size=size)
        return np.stack([part, np.where(random.random(size) < 0.25, part, random.integers(6, size=size))])

    pets = expressions(count * authors)[:, corpora.author]
    part, emotion = np.where(corpora.chance(1 / 3), pets, expressions(size))
    leaning, other = 0.25 + 0.75 / 6, 0.75 / 6

    def logit(p: float) -> float:
        return np.log(p / (1 - p))

    found = []
    with corpora.stored(np.ones(size, bool), emotion=np.array(EMOTIONS)[emotion], body_part=part) as session:
        session.query("CREATE TEMP TABLE corpora AS FROM outcomes")
        for number in range(count):
            session.query(f"CREATE OR REPLACE TEMP VIEW outcomes AS FROM corpora WHERE corpus = {number}")
            found.append(session.query("emotion_by_body_part"))
    table = pa.concat_tables(found)
    own = [EMOTIONS[int(row["body_part"])] == row["emotion"] for row in table.to_pylist()]
    truth = np.where(own, logit(leaning) - logit(other), logit(other) - logit((leaning + 4 * other) / 5))
    return Coverage(holds(table, "log_odds", truth), None)


def corrected(count: int, authors: int, labels: int) -> Coverage:
    """The classifier finds 60% of the embodied mentions, and flags 1% of the others."""
    corpora = Corpora(count, authors)
    truth = corpora.chance(corpora.tendencies(RATE, 0.03))
    predicted = corpora.chance(np.where(truth, 0.6, 0.01))
    drawn = np.flatnonzero(corpora.chance(labels / np.bincount(corpora.corpus)[corpora.corpus]))
    gold = (
        {
            "mention_id": str(row),
            "label": "embodied" if truth[row] else "neutral",
            "drawn_by": "random",
            "sentence": "",
        }
        for row in drawn
    )
    with corpora.stored(predicted, gold) as session:
        tables = [session.query(name, {"field": "corpus"}) for name in ("corrected_rate", "rate_by")]
    return Coverage(*(holds(table, "rate", RATE) for table in tables))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", nargs="?", help="a scan of a corpus with an author field")
    parser.add_argument("--corpora", type=int, default=1000)
    options = parser.parse_args()
    count = options.corpora
    lines = {
        "Rate, 100 authors, no correlation": lambda: rates(count, 100, 0),
        "Rate, 100 authors, correlation 0.05": lambda: rates(count, 100, 0.05),
        "Rate, 15 authors, correlation 0.05": lambda: rates(count, 15, 0.05, size=30),
        "Rate, 30 equal authors, correlation 0.05": lambda: rates(count, 30, 0.05, size=40, spread=0),
        "Rate of 1%, 100 authors, correlation 0.02": lambda: rates(count, 100, 0.02, 0.01),
        "Difference, 100 authors in two groups": lambda: differences(count, 100, shared=False),
        "Difference, 100 authors in both groups": lambda: differences(count, 100, shared=True),
        "Log odds, 200 authors": lambda: log_odds(count // 20, 200),
        "Corrected rate, 100 labels": lambda: corrected(count, 100, 100),
        "Corrected rate, 300 labels": lambda: corrected(count, 100, 300),
    }
    if options.run:
        lines["Rate, 200 authors of the run"] = lambda: real_authors(count, 200, options.run)
    for title, simulate in lines.items():
        result = simulate()
        naive = "" if result.naive is None else f"  (naive {result.naive:.1%})"
        print(f"{title:<44}{result.ours:.1%}{naive}", flush=True)


if __name__ == "__main__":
    main()
