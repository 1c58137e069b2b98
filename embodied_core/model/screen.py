"""The cascade's first step: a linear model of the nearest words, which dismisses the plain cases."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from embodied_core.mentions.mention import Mention
from embodied_core.model.text import words

_REACH_WORDS = 9
_REACH_CHARS = 120
_MAX_FEATURES = 45_000


def _features(mention: Mention) -> set[str]:
    before = ["", "", *words(mention.before[-_REACH_CHARS:])][-_REACH_WORDS:]
    after = [*words(mention.after[:_REACH_CHARS]), "", ""][:_REACH_WORDS]
    before, after = " ".join(before).lower().split(" "), " ".join(after).lower().split(" ")
    part = mention.body_part
    # Five letters stand in for a stem: "trembling" and "trembled" share their weight.
    near = [word[:5] for word in (*before[-5:], *after[:4])]
    return {
        f"={part}",
        f"{before[-2]} _",
        f"{before[-2]} _{part}",
        f"_{part} {after[0]}",
        f"{' '.join(before[-3:-1])} _{part}",
        *[f"~{stem}" for stem in near],
        *[f"{part}~{stem}" for stem in near],
        *[word[:6] for word in (*before, *after)],
    }


@dataclass(frozen=True)
class Screen:
    weights: dict[str, float]
    intercept: float
    cut: float = 0.0  # a mention below this probability never reaches the network

    @classmethod
    def fit(cls, mentions: Sequence[Mention], p_embodied: np.ndarray) -> "Screen":
        from scipy import sparse
        from sklearn.feature_extraction.text import CountVectorizer
        from sklearn.linear_model import LogisticRegression

        rows = [sorted(_features(mention)) for mention in mentions]
        counts = Counter(feature for row in rows for feature in row)
        vocabulary = [
            feature for feature, count in counts.most_common(_MAX_FEATURES) if count > 1 or len(rows) < 100
        ]
        table = CountVectorizer(analyzer=list, vocabulary=vocabulary).transform(rows)
        # Each row stands twice, weighted by its two labels' probabilities.
        model = LogisticRegression(C=0.5, max_iter=300).fit(
            sparse.vstack([table, table]),
            np.repeat([1, 0], len(rows)),
            np.concatenate([p_embodied, 1 - p_embodied]),
        )
        return cls(
            dict(zip(vocabulary, model.coef_[0].round(3).tolist(), strict=True)), float(model.intercept_[0])
        )

    def rescaled(self, slope: float, intercept: float) -> "Screen":
        weights = {feature: round(slope * weight, 3) for feature, weight in self.weights.items()}
        return Screen(weights, slope * self.intercept + intercept, self.cut)

    def logits(self, mentions: Sequence[Mention]) -> np.ndarray:
        weight = self.weights.get
        sums = [sum([weight(feature, 0.0) for feature in _features(mention)]) for mention in mentions]
        return np.array(sums).round(6) + self.intercept  # a set's order must not show in the last digit
