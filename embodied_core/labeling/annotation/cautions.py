"""What anyone who uses a run's gold labels must be told."""

from embodied_core.labeling.annotation.agreement import is_waiting, verdicts
from embodied_core.labeling.annotation.samples import RANDOM, load_samples
from embodied_core.store.run import Run


def gold_cautions(run: Run) -> list[str]:
    found, mentions = [], run.require("extract").mentions
    for sample in load_samples(run):
        if is_waiting(sample, verdicts(sample)):
            found.append(
                f"The gold labels of {sample.name} are left out until its disputed and skipped rows are settled."
            )
        elif sample.drawn_by == RANDOM and sample.votes and sample.settings["mentions"] != mentions:
            found.append(
                f"The mentions were extracted anew after {sample.name} was drawn. If text was added, those gold "
                "labels say nothing of it, and the corrected rate may be wrong."
            )
    return found
