"""How far annotators agree, and which label each row ends with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from embodied_core.labeling.annotation.samples import RANDOM, Sample
from embodied_core.mentions.mention import Example


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """Of two annotators, before adjudication. `kappa` is None if both gave one same answer throughout."""

    annotators: tuple[str, str]
    on: str  # label or emotion
    rows: int
    agreed: int
    kappa: float | None


@dataclass(frozen=True, kw_only=True)
class Verdicts:
    """Row ids. Rows below the last one that anybody labelled are in none of these."""

    settled: dict[str, Example]
    disputed: list[str]
    skipped: list[str]
    disputed_emotions: list[str]  # settled as embodied, with no emotion


def agreements(sample: Sample) -> list[Agreement]:
    found = []
    for on in ("label", "emotion"):
        for first, second in combinations(sorted(sample.votes), 2):
            one, other = sample.votes[first], sample.votes[second]
            answers = ((getattr(one[key], on), getattr(other[key], on)) for key in one.keys() & other.keys())
            if pairs := [pair for pair in answers if all(pair)]:
                agreed = sum(a == b for a, b in pairs)
                found.append(
                    Agreement(
                        annotators=(first, second), on=on, rows=len(pairs), agreed=agreed, kappa=kappa(pairs)
                    )
                )
    return found


def kappa(pairs: Sequence[tuple[str, str]]) -> float | None:
    """Cohen's."""
    first, second = zip(*pairs, strict=True)
    observed = sum(a == b for a, b in pairs) / len(pairs)
    expected = sum(first.count(answer) * second.count(answer) for answer in set(first)) / len(pairs) ** 2
    return None if expected == 1 else (observed - expected) / (1 - expected)


def verdicts(sample: Sample) -> Verdicts:
    """An adjudicator's decision stands. Otherwise all who labelled a row must agree: no majority decides."""
    result = Verdicts(settled={}, disputed=[], skipped=[], disputed_emotions=[])
    blank: list[str] = []
    for key, row in sample.rows.items():
        decision, votes = sample.decisions.get(key), sample.votes_on(key).values()
        labels = {decision.label} if decision else {vote.label for vote in votes}
        if not labels:
            blank.append(key)
            continue
        result.skipped.extend(blank)
        blank.clear()
        if len(labels) > 1:
            result.disputed.append(key)
            continue
        emotions = {vote.emotion for vote in votes if vote.emotion and vote.label in labels}
        if decision and decision.emotion:
            emotions = {decision.emotion}
        if len(emotions) > 1:
            result.disputed_emotions.append(key)
        result.settled[key] = replace(
            row, label=labels.pop(), emotion=emotions.pop() if len(emotions) == 1 else None
        )
    return result


def is_waiting(sample: Sample, found: Verdicts) -> bool:
    """Disputed and skipped rows are the hard ones: without them, the rest is no random sample."""
    return sample.drawn_by == RANDOM and bool(found.disputed or found.skipped) and not sample.accepts_open
