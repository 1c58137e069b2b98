"""LLMs as classifiers, with and without demonstrations (Tables 4 and 11): the scores, and the table."""

from collections.abc import Sequence

from embodied_core.errors import EmbodiedError
from embodied_core.evaluation.metrics import label_scores
from embodied_core.labeling.llm.answers import FAILED
from embodied_core.labeling.llm.labeller import Labelling
from embodied_core.mentions.mention import EMBODIED, Example
from embodied_core.studies import published
from embodied_core.studies.tables import (
    Figure,
    Record,
    Table,
    always_neutral,
    label_figures,
    mean,
    spread,
    where,
)

SHOTS = (0, 4, 8, 16)


def answer_scores(rows: Sequence[Example], result: Labelling) -> Record:
    """A reply that is neither yes nor no counts as neutral. A row with no reply gives no score at all."""
    answers = [result.answers.get(index) for index in range(len(rows))]
    replied = [answer for answer in answers if answer and answer.outcome != FAILED]
    if len(replied) < len(rows):
        capped = "" if all(answers) else " The cap on requests or on spending was reached."
        raise EmbodiedError(
            f"{len(rows) - len(replied):,} of a trial's {len(rows):,} rows got no reply.{capped} "
            "The other replies are cached: run the same command to go on."
        )
    return {
        "rows": len(rows),
        **label_scores([row.embodied for row in rows], [answer.label == EMBODIED for answer in replied]),
        "unanswered": 100 * sum(answer.label is None for answer in replied) / len(rows),
    }


def prompting_table(records: Sequence[Record], test: Sequence[Example]) -> Table:
    rows = []
    for model, prompt, shots in dict.fromkeys((one["model"], one["prompt"], one["shots"]) for one in records):
        trials = where(records, model=model, prompt=prompt, shots=shots)
        peer = _peer(model)
        figures = published.PROMPTING.get((peer, shots))
        rows.append(
            {
                "Model": model,
                "Prompt": prompt,
                "Shots": shots,
                **label_figures(trials, figures),
                "SD": spread(trials),
                "Unanswered %": Figure(mean(trials, "unanswered")),
                "Paper's model": peer if figures else "",
            }
        )
    title = f"Tables 4 and 11. Prompting, on {len(test):,} test rows. An unanswered row counts as neutral."
    return Table(title, [*rows, always_neutral(test)])


def _peer(model: str) -> str:
    """The paper's model of that name, or else its best."""
    return next((peer for peer, _ in published.PROMPTING if _letters(peer) in _letters(model)), "GPT-3.5")


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
