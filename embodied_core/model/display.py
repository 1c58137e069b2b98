"""Predictions and scores as text for a terminal."""

from collections.abc import Sequence
from typing import Any

from embodied_core.analysis.summary import excerpt, printable
from embodied_core.mentions.mention import EMBODIED, NEUTRAL, Mention
from embodied_core.model.card import with_interval

_PARTS_SHOWN = 15


def show_mentions(mentions: Sequence[dict[str, Any]]) -> str:
    lines = [
        f"{EMBODIED if row['embodied'] else NEUTRAL:<9}{row['p_embodied']:.2f}  {row['emotion'] or '':<9}"
        + excerpt(Mention(row["sentence"], row["char_start"], row["char_end"], row["body_part"]))
        for row in mentions
    ]
    return "\n".join(lines) or 'No mentions. A mention is a body part with its possessor, such as "my hands".'


def _headline(scores: dict[str, Any]) -> str:
    parts = [f"{scores['rows']:,} rows, {scores['embodied_rows']:,} embodied"]
    parts += [
        f"{title} {with_interval(scores, name)}"
        for title, name in (("macro F1", "macro_f1"), ("emotion F1", "emotion_f1"))
        if name in scores
    ]
    if "ece" in scores:
        parts.append(f"ECE {scores['ece']:.3f}")
    else:
        parts += [f"recall {value:.1f}" for name, value in scores.items() if name.endswith("_recall")]
    return "; ".join(parts)


def show_training(metrics: dict[str, Any]) -> str:
    lines = []
    for row in metrics["search"]:
        means = [f"{split} {row[split]['macro_f1']:.1f}" for split in ("dev", "test") if row[split]]
        settings = "".join(f"{name}={value} " for name, value in row["settings"].items())
        lines.append(
            f"{settings}macro F1 before calibration, mean of {row['seeds']} seed(s): {', '.join(means)}"
        )
    lines += [
        f"{name} ({scores['split']}): {_headline(scores)}" for name, scores in metrics["scores"].items()
    ]
    return "\n".join(lines)


def show_evaluation(result: dict[str, Any]) -> str:
    measures = ("precision", "recall", "f1")
    classes = [
        (label, [result[f"{label}_{name}"] for name in measures])
        for label in (EMBODIED, NEUTRAL)
        if "ece" in result
    ]
    classes += [(row["emotion"], [row[name] for name in measures]) for row in result.get("by_emotion", [])]
    lines = [_headline(result), "Brackets hold 95% bootstrap intervals."]
    if test := result.get("paired_test"):
        gap = with_interval({"gap": test["difference"], "gap_interval": test["interval"]}, "gap")
        lines.append(f"Macro F1 minus the other model's: {gap}, p = {test['p_value']:.3f}")
    if classes:
        lines += ["", f"{'':<10}{'precision':>10}{'recall':>10}{'F1':>10}"]
        lines += [f"{name:<10}" + "".join(f"{value:>10.1f}" for value in values) for name, values in classes]
    lines += ["", f"{'body part':<10}{'trained on':>12}{'rows':>8}{'embodied':>10}{'F1':>8}"]
    for part in result["by_body_part"][:_PARTS_SHOWN]:
        f1 = "" if part["embodied_f1"] is None else f"{part['embodied_f1']:.1f}"
        lines.append(
            f"{part['body_part']:<10}{part['training_rows']:>12,}{part['rows']:>8,}{part['embodied_rows']:>10,}{f1:>8}"
        )
    if result["worst_errors"]:
        lines += ["", "Worst errors (label, p_embodied):"]
        lines += [
            f"  {row['label']:<9}{row['p_embodied']:.2f}  {row['sentence']}" for row in result["worst_errors"]
        ]
    return "\n".join(map(printable, lines))
