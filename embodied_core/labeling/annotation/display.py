"""What `annotate` prints."""

from embodied_core.labeling.annotation.agreement import Agreement
from embodied_core.labeling.annotation.exporting import Exported
from embodied_core.labeling.annotation.importing import Imported, SampleStatus
from embodied_core.labeling.annotation.samples import RANDOM
from embodied_core.mentions.mention import EMBODIED, NEUTRAL


def show_export(result: Exported) -> str:
    how = "at random" if result.drawn_by == RANDOM else "by uncertainty, so only to train on"
    lines = [
        f"Sample {result.sample}: {result.mentions:,} mentions in {result.sentences:,} sentences, drawn {how}."
    ]
    if not result.is_new:
        lines.append("It was drawn earlier with the same settings. For new sentences, give another --seed.")
    elif result.sentences < result.sentences_wanted:
        lines.append(f"The run has no more sentences to draw; {result.sentences_wanted:,} were asked for.")
    lines += [f"Wrote {path}" for path in result.written]
    lines += [f"Left {path} as it is" for path in result.kept]
    return "\n".join(lines)


def show_import(result: Imported) -> str:
    lines = [f"{path} has no labels yet." for path in result.blank]
    lines += [line for sample in result.samples for line in _sample_lines(sample)]
    if result.splits:
        lines.append(f"Gold labels in {result.folder}, and in CHEER's format under cheer/:")
    for name, counts in result.splits.items():
        embodied, neutral = counts.get(EMBODIED, 0), counts.get(NEUTRAL, 0)
        lines.append(f"  {name + '.jsonl':<12}{embodied:>6,} embodied {neutral:>6,} neutral")
    if result.to_adjudicate:
        lines.append(f"To adjudicate, fill in {' and '.join(result.to_adjudicate)}, and run this again.")
    for sample in result.samples:
        if sample.is_waiting:
            lines.append(
                f"Until its disputed and skipped rows are settled, {sample.name} gives no test rows and no "
                "labels to `embodied sql`: without them it is no random sample. --accept-open uses it as it is."
            )
    return "\n".join(lines)


def _sample_lines(sample: SampleStatus) -> list[str]:
    people = ", ".join(f"{name} {rows:,}" for name, rows in sample.labelled_by.items())
    counts = {
        "settled": sample.settled,
        "of them adjudicated": sample.adjudicated,
        "of them with the emotion in dispute": sample.disputed_emotions,
        "disputed": sample.disputed,
        "skipped": sample.skipped,
        "not reached": sample.mentions - sample.settled - sample.disputed - sample.skipped,
    }
    return [
        f"Sample {sample.name}: {sample.mentions:,} mentions; labelled by {people or 'the adjudicator'}",
        *map(_agreement_line, sample.agreement),
        "  " + ", ".join(f"{rows:,} {text}" for text, rows in counts.items() if rows),
    ]


def _agreement_line(pair: Agreement) -> str:
    kappa = "undefined, as all answers are the same" if pair.kappa is None else f"{pair.kappa:.2f}"
    return (
        f"  {' and '.join(pair.annotators)} agree on {pair.agreed:,} of {pair.rows:,} {pair.on}s: "
        f"Cohen's kappa {kappa}"
    )
