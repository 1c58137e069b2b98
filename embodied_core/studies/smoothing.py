"""Label smoothing on few examples (Maratos, Sosea and Caragea): one trial, and the tables."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import f1_score

from embodied_core.evaluation.metrics import calibration_error
from embodied_core.studies import published
from embodied_core.studies.emotion_sets import EmotionSet
from embodied_core.studies.tables import SIGNIFICANCE, Figure, Record, Table, mean, paired_p, show_p, where
from embodied_core.studies.text_model import SingleLabelBert, TextSettings

_MEASURES = {"f1": "Table 1. Weighted F1", "ece": "Table 2. ECE x 100"}
_EEC_MEASURES = {"macro_f1": "Macro F1", "ece": "ECE x 100", "calibrated_ece": "ECE x 100, calibrated on dev"}


@dataclass(frozen=True, kw_only=True)
class FewShotSettings(TextSettings):
    """The paper names only BERT. The rest is usual for it."""

    epochs: int = 10
    learning_rate: float = 3e-5
    batch_size: int = 16
    min_steps: int = 200
    per_class: int = 100
    score_dev: bool = False


def few_shot_trial(data: EmotionSet, settings: FewShotSettings) -> list[Record]:
    """A seed decides the sample, the head's first weights and the batches, so its two arms are a pair."""
    model = SingleLabelBert(data.labels, settings)
    train = data.sample(settings.per_class, settings.seed)
    model.fit([row.text for row in train], data.targets(train))
    records = []
    for split in ("dev", "test") if settings.score_dev else ("test",):
        rows = data.split(split)
        truth = data.targets(rows).argmax(axis=1)
        probabilities = model.probabilities([row.text for row in rows])
        groups = {
            "all": np.ones(len(rows), bool),
            "explicit": np.array([row.explicit is True for row in rows]),
            "implicit": np.array([row.explicit is False for row in rows]),
        }
        records += [
            {"split": split, "group": group, "training_rows": len(train)}
            | class_scores(truth[inside], probabilities[inside])
            for group, inside in groups.items()
            if inside.any()
        ]
    return records


def class_scores(truth: np.ndarray, probabilities: np.ndarray) -> Record:
    """Percentages. ECE compares the likeliest class's probability with how often that class is right."""
    predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    return {
        "rows": len(truth),
        "f1": 100 * float(f1_score(truth, predicted, average="weighted", zero_division=0)),
        "ece": 100 * calibration_error(predicted == truth, confidence),
        "accuracy": 100 * float(np.mean(predicted == truth)),
        "confidence": 100 * float(confidence.mean()),
    }


def choice_table(sets: Sequence[EmotionSet], dev: Sequence[Record]) -> Table:
    rows = [
        {
            "Data": texts.name,
            "Classes": len(texts.labels),
            "Smallest class": f"{min(Counter(row.labels for row in texts.split('train')).values()):,}",
            **{
                f"Smoothing {value:g}": Figure(mean(where(dev, data=texts.name, label_smoothing=value), "f1"))
                for value in dict.fromkeys(record["label_smoothing"] for record in dev)
            },
        }
        for texts in sets
    ]
    title = f"Dev weighted F1 at {dev[0]['per_class']} examples a class, which chooses the value."
    return Table(f"{title} A class with too few training rows gives them all.", rows)


def smoothing_tables(records: Sequence[Record]) -> list[Table]:
    """`records` are test scores, without smoothing and with each set's chosen value."""
    tables = []
    for measure, title in _MEASURES.items():
        blocks = dict.fromkeys((record["data"], record["group"]) for record in records)
        rows = [
            row for data, group in blocks for row in _pair(where(records, data=data, group=group), measure)
        ]
        note = f"by examples a class. † differs from no smoothing at p < {SIGNIFICANCE}, paired over seeds."
        tables.append(Table(f"{title} {note}", rows))
    return tables


def _pair(records: Sequence[Record], measure: str) -> list[Record]:
    first, plain = records[0], where(records, label_smoothing=0)
    smoothed = [record for record in records if record["label_smoothing"]]
    sizes = tuple(sorted({record["per_class"] for record in records}))
    printed = published.SMOOTHING[measure].get(first["data"], {}).get(first["group"], ((), ()))
    rows = []
    for arm, figures in zip((plain, smoothed), printed, strict=True):
        known = dict(zip((*published.SMOOTHING_SIZES, published.SMOOTHING_SIZES), figures, strict=False))
        row = {
            "Data": first["data"],
            "Test rows": f"{first['group']} ({first['rows']:,})",
            "Smoothing": f"{arm[0]['label_smoothing']:g}",
        }
        for size in (*sizes, sizes):
            wanted = {} if size == sizes else {"per_class": size}
            p_value = paired_p(where(plain, **wanted), where(arm, **wanted), measure)
            row[str(size) if wanted else "Mean"] = Figure(
                mean(where(arm, **wanted), measure),
                known.get(size),
                p_value is not None and p_value < SIGNIFICANCE,
            )
        rows.append(row)
    return rows


def eec_table(plain: Sequence[Record], smoothed: Sequence[Record]) -> Table:
    rows = [
        {
            "Measure": title,
            "No smoothing": Figure(mean(plain, measure)),
            f"Smoothing {smoothed[0]['label_smoothing']:g}": Figure(mean(smoothed, measure)),
            "p": show_p(paired_p(plain, smoothed, measure)),
        }
        for measure, title in _EEC_MEASURES.items()
    ]
    return Table(f"Smoothing the EEC, on {plain[0]['rows']:,} test rows. p is paired over seeds.", rows)
