"""The report's prose: its headline, its cautions and its methods."""

from pathlib import PurePath
from typing import Any

from embodied_core import __version__
from embodied_core.analysis.report.charts import percent
from embodied_core.analysis.report.facts import Facts, Row
from embodied_core.model.card import with_interval
from embodied_core.model.settings import BUNDLED

_SCOPES = {
    "broad": "a body-part word with a possessor, such as “my hands” or “Anna’s face”",
    "cheer": "a body-part word after my, his or her, in a sentence about one person",
}


def headline(facts: Facts) -> list[tuple[str, str]]:
    """Each figure, and what it is."""
    documents = facts.extracted.balance["documents"].get("kept", 0)
    if not (overall := facts.overall):
        return [("0", f"body-part mentions in {_many(documents, 'document')}")]
    figures = [
        (f"{overall['mentions']:,}", f"body-part mentions in {_many(documents, 'document')}"),
        (f"{overall['embodied']:,}", f"embodied, or {overall['per_million_words']:,.0f} per million words"),
        (percent(overall["rate"]), f"embodied rate, 95% interval {_interval(overall)}"),
    ]
    if corrected := facts.corrected:
        labels = _many(corrected["labelled"], "gold label")
        figures.append(
            (percent(corrected["rate"]), f"corrected by {labels}, 95% interval {_interval(corrected)}")
        )
    return figures


def cautions(facts: Facts) -> list[str]:
    found = list(facts.gold_cautions)
    if lost := facts.extracted.lost:
        found.append(f"This run is incomplete: {_many(len(lost), 'input file')} could not be read in full.")
    if facts.unmatched_metadata:
        found.append(f"No document matches {_many(facts.unmatched_metadata, 'row')} of the metadata.")
    if not facts.overall:
        found.append(
            "No mention was kept. A mention is a body part with its possessor, such as “my hands”, in English."
        )
    elif facts.overall["small"]:
        found.append(
            "This corpus has too few mentions, or too few independent texts, for its rates to say much."
        )
    elif facts.unit == "passages":
        found.append(
            "The intervals rest on passages of 50 sentences. They describe these texts, and say nothing of other "
            "authors or works."
        )
    return found


def paragraphs(facts: Facts) -> list[str]:
    return [f"{_extraction(facts)} {_model(facts.predicted.settings)}", f"{_intervals(facts)} {_bias(facts)}"]


def score_rows(facts: Facts) -> list[list[str]]:
    return [
        [
            f"{PurePath(name).name} ({row['split']})",
            f"{row['rows']:,}",
            with_interval(row, "macro_f1"),
            with_interval(row, "emotion_f1"),
            row.get("note") or "",
        ]
        for name, row in _scores(facts.predicted.settings).items()
    ]


def unit_name(unit: str) -> str:
    return unit if unit in ("authors", "documents", "passages") else f"values of “{unit}”"


def _extraction(facts: Facts) -> str:
    settings, balance = facts.extracted.settings, facts.extracted.balance
    parts = (
        PurePath(settings["body_parts"]).name
        if settings["body_parts"]
        else "the 56 of Zhuang, Jiang and Riloff (2024)"
    )
    words = f" (by {PurePath(settings['sexual_words']).name})" if settings["sexual_words"] else ""
    rare = ", parts in under 0.1% of mention sentences" if settings["drop_rare_parts"] else ""
    documents = _many(balance["documents"].get("kept", 0), "document")
    return (
        f"We analysed {documents} from {_many(settings['files'], 'file')} with "
        f"embodied {__version__}. A mention is {_SCOPES[settings['scope']]} (scope “{settings['scope']}”); the "
        f"body parts are {'those in ' if settings['body_parts'] else ''}{parts}. Repeated documents{rare}, other senses "
        f"of the words and sentences with sexual content{words} were left out, which kept "
        f"{_many(balance['mentions'].get('kept', 0), 'mention')}."
    )


def _scores(settings: dict[str, Any]) -> dict[str, Row]:
    """Those on test rows come first."""
    scores = (settings.get("metrics") or {}).get("scores", {})
    return dict(sorted(scores.items(), key=lambda item: item[1]["split"] != "test"))


def _model(settings: dict[str, Any]) -> str:
    name = (
        "The bundled classifier"
        if settings["model"] == BUNDLED
        else f"The classifier “{PurePath(settings['model']).name}”"
    )
    encoder = (settings.get("metrics") or {}).get("encoder")
    origin = f", fine-tuned from {PurePath(encoder).name}" if encoder else ""
    said = (
        f"{name} (id {settings['model_id']}{origin}) called a mention embodied when its probability reached "
        f"{settings['threshold']:g}."
    )
    scored = [(name, row) for name, row in _scores(settings).items() if "macro_f1" in row]
    if not scored:
        return f"{said} Its accuracy has not been measured."
    name, row = scored[0]
    leaning = "" if row["split"] == "test" else " These rows also set the threshold, so the score leans high."
    return (
        f"{said} On {row['rows']:,} {row['split']} rows ({PurePath(name).name}) its macro F1 is "
        f"{with_interval(row, 'macro_f1')}.{leaning} {row.get('note') or ''}".rstrip(". ")
        + ". Its accuracy on this corpus may differ."
    )


def _intervals(facts: Facts) -> str:
    overall = facts.overall
    if overall and overall["rests_on"] != "mentions":
        clusters = f"{overall['clusters']:,} {unit_name(facts.unit)}"
        basis = f"with the effective sample size reduced for clustering in {clusters}"
    else:
        basis = "that take each mention as independent, as there are too few clusters to do otherwise"
    return (
        f"Rates have 95% Wilson intervals {basis}. A cell is marked † and not ranked if it has fewer than 30 "
        "mentions or 10 clusters, or if a few clusters dominate it. No interval is adjusted for multiple comparisons."
    )


def _bias(facts: Facts) -> str:
    if corrected := facts.corrected:
        return (
            f"A random sample of {_many(corrected['labelled'], 'gold label')}, stratified afterwards by prediction, "
            f"corrects the corpus's rate to {percent(corrected['rate'])} ({_interval(corrected)}). All other figures "
            "count the classifier's predictions, and their intervals leave out its errors."
        )
    return (
        "The figures count the classifier's predictions, and their intervals leave out its errors. An annotated random "
        "sample would correct the rate."
    )


def _interval(row: Row) -> str:
    return f"{percent(row['rate_low'])} to {percent(row['rate_high'])}"


def _many(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
