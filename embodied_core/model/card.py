"""The model card."""

from typing import Any

from embodied_core.model.folder import ModelInfo


def with_interval(scores: dict[str, Any], name: str) -> str:
    if name not in scores:
        return ""
    bounds = scores.get(f"{name}_interval")
    return f"{scores[name]:.1f}" + (f" ({bounds[0]:.1f} to {bounds[1]:.1f})" if bounds else "")


def model_card(info: ModelInfo, metrics: dict[str, Any]) -> str:
    scores = [
        f"| {name} | {row['split']} | {row['rows']:,} | {with_interval(row, 'macro_f1')} "
        f"| {format(row['ece'], '.3f') if 'ece' in row else ''} | {with_interval(row, 'emotion_f1')} "
        f"| {row.get('note', '')} |"
        for name, row in metrics["scores"].items()
    ]
    data = [
        f"| {split} | {', '.join(f'{count:,} {label}' for label, count in sorted(counts.items()))} "
        f"| {'; '.join(info.data['sources'].get(split) or ['held out of the training rows'])} |"
        for split, counts in info.data["rows"].items()
    ]
    emotions = (
        "It also names the likeliest of Ekman's six emotions."
        if info.has_emotions
        else "It names no emotion."
    )
    return "\n".join(
        [
            "# Embodied emotion classifier",
            "",
            "It says whether a body part in English text is involved in an embodied emotion, as Zhuang, Jiang and",
            f"Riloff (2024) define it. {emotions} It was fine-tuned from `{metrics['encoder']}`,",
            "whose terms apply, as do those of the data below. Use it with `embodied predict RUN --model FOLDER`.",
            "",
            "## Scores",
            "",
            f"Of the int8 model at its threshold, {info.threshold:g}, with 95% bootstrap intervals. The calibration, the",
            "threshold and the screen were chosen on dev rows, so dev scores lean high.",
            "",
            "| Rows from | Split | Rows | Macro F1 | ECE | Emotion F1 | Note |",
            "|---|---|---|---|---|---|---|",
            *scores,
            "",
            "![Learning curves](curves.svg)",
            "",
            "## Data",
            "",
            "| Split | Rows | From |",
            "|---|---|---|",
            *data,
            "",
            "## Limits",
            "",
            "Its probabilities hold for text like the dev rows. On other genres, annotate a random sample and correct",
            "the rate. It describes what a text says, and is not fit to judge a person. `model.json` holds the settings",
            "and the training rows for each body part.",
            "",
        ]
    )
