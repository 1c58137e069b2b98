"""The EEC under each kind of supervision (Tables 5 to 7): the conditions, one trial, and the table."""

from collections.abc import Sequence
from dataclasses import replace

from scipy.special import expit

from embodied_core.errors import EmbodiedError
from embodied_core.evaluation.calibration import fit_calibration
from embodied_core.evaluation.metrics import calibration_error, label_scores
from embodied_core.labeling.weak import mix
from embodied_core.mentions.mention import Example
from embodied_core.model.data import TrainingData, apart
from embodied_core.model.settings import PAPER, TrainSettings
from embodied_core.model.trial import Trial
from embodied_core.studies import published
from embodied_core.studies.tables import Record, Table, best, label_figures, spread, where
from embodied_core.studies.text_model import device

PAPER_LLM_POSITIVES = 7000


def conditions(
    gold: TrainingData, patterns: Sequence[Example], llm: Sequence[Example], *, llm_positives: int
) -> dict[str, TrainingData]:
    """No weak row repeats a gold sentence. Without gold, the dev rows are held out from the weak ones."""
    labelled = [*gold.gold, *gold.dev, *gold.test]
    patterns, llm = apart((row for row in patterns if row.embodied), labelled), apart(llm, labelled)
    if not patterns:
        raise EmbodiedError("There are no pattern labels apart from the gold rows. Label a larger corpus.")
    if (found := sum(row.embodied for row in llm)) < 2 * llm_positives:
        raise EmbodiedError(
            f"The LLM's labels hold {found:,} embodied rows, and twice {llm_positives:,} are needed. "
            f"Label more mentions, or give --llm-positives {max(found // 2, 1)} or fewer."
        )
    weak = {
        "patterns": mix(patterns, llm, positives="patterns"),
        "LLM": mix(patterns, llm, positives="llm", llm_positives=llm_positives),
        "LLM x 2": mix(patterns, llm, positives="llm", llm_positives=2 * llm_positives),
        "patterns + LLM": mix(patterns, llm, llm_positives=llm_positives),
    }
    chosen = {name: TrainingData(weak=rows, test=gold.test) for name, rows in weak.items()} | {"gold": gold}
    chosen |= {
        f"gold + {name}": replace(gold, weak=weak[name]) for name in ("patterns + LLM", "LLM", "patterns")
    }
    return {name: data.checked(PAPER.validation_rows) for name, data in chosen.items()}


def eec_trial(data: TrainingData, settings: TrainSettings) -> list[Record]:
    """Scored as the paper scores, by the likelier label. ECE is also given as `train` would calibrate it."""
    trial = Trial(data, settings, device())
    list(trial.loop.run())
    splits = {"dev": data.dev, "test": data.test}
    margins = {split: trial.logits(rows)[:, :2] @ [-1, 1] for split, rows in splits.items()}
    truth = {split: [row.embodied for row in rows] for split, rows in splits.items()}
    slope, intercept = fit_calibration(margins["dev"], truth["dev"])  # type: ignore[arg-type]
    return [
        {
            "split": split,
            "rows": len(margin),
            "training_rows": len(data.training),
            "embodied_training_rows": sum(row.embodied for row in data.training),
            **label_scores(truth[split], margin > 0),
            "ece": 100 * calibration_error(truth[split], expit(margin)),
            "calibrated_ece": 100 * calibration_error(truth[split], expit(slope * margin + intercept)),
        }
        for split, margin in margins.items()
    ]


def supervision_table(records: Sequence[Record]) -> Table:
    """Each condition reports the settings whose mean dev macro F1 is highest."""
    rows = []
    for condition in dict.fromkeys(record["condition"] for record in records):
        choice = best(where(records, condition=condition, split="dev"), "choice", "macro_f1")
        tests = where(records, condition=condition, split="test", choice=choice)
        rows.append(
            {
                "Trained on": condition,
                "Rows": f"{tests[0]['training_rows']:,}",
                "Embodied": f"{tests[0]['embodied_training_rows']:,}",
                **label_figures(tests, published.SUPERVISION[condition]),
                "SD": spread(tests),
                "Epochs, rate, λ": choice,
            }
        )
    return Table(
        f"Tables 5 to 7. The EEC on {tests[0]['rows']:,} test rows. SD is macro F1's over seeds.", rows
    )
