"""classify, train, evaluate and download."""

import json
import sys
from typing import Any

import click

from embodied_core.mentions.settings import SCOPES
from embodied_core.model.settings import PRESETS, TrainSettings
from ray_jobs.cli.root import main
from ray_jobs.cli.scan import encoding_option, model_option

_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@main.command()
@click.argument("text", required=False)
@model_option
@click.option("--scope", type=click.Choice(SCOPES, case_sensitive=False), default="broad")
@_json_option
def classify(text: str | None, as_json: bool, **options: Any) -> None:
    """Classify the mentions in one text, or in standard input.

    \b
    Example:
      embodied classify "Terrified, I bandaged my ankle while my heart pounded."
    """
    from embodied_core.model.classify import classify
    from embodied_core.model.display import show_mentions

    if text is None and sys.stdin.isatty():
        raise click.UsageError("Give a text, or pipe one in.")
    mentions = classify(sys.stdin.read() if text in (None, "-") else text, **options)
    click.echo(json.dumps(mentions, indent=1) if as_json else show_mentions(mentions))


def _setting(name: str, kind: Any, help: str) -> Any:
    """Left unset unless given, so that the preset decides."""
    flag = f"--{name.replace('_', '-')}"
    default = getattr(TrainSettings, name)
    shown = "" if default is None else f"  [default: {default}]"
    if kind is bool:
        return click.option(f"{flag}/--no-{flag[2:]}", default=None, show_default=False, help=help + shown)
    return click.option(flag, type=kind, help=help + shown)


@main.command()
@click.option("-o", "--output", metavar="DIR", required=True, help="The model folder to write.")
@click.option("--gold", metavar="FILE", multiple=True, help="Trusted labels.")
@click.option(
    "--weak", metavar="FILE|RUN", multiple=True, help="Weak labels, or a run that has label tables."
)
@click.option(
    "--dev", metavar="FILE", multiple=True, help="Naturally sampled rows to choose and calibrate on."
)
@click.option("--test", metavar="FILE", multiple=True, help="Rows to report on.")
@click.option(
    "--emotions", metavar="FILE", multiple=True, help="Rows that teach only emotions, as CHEER-Ekman's."
)
@click.option(
    "--positives",
    type=click.Choice(["patterns", "llm", "both"]),
    default="both",
    help="Which of a run's embodied labels to use.",
)
@click.option("--preset", type=click.Choice(PRESETS), default="default", help="paper is its Appendix D.")
@click.option(
    "--seeds", type=click.IntRange(1), help="Trials for each choice of settings.  [default: 1; paper: 3]"
)
@click.option("--workers", type=click.IntRange(1), help="Data-parallel workers.  [default: one a GPU, or 1]")
@_setting("encoder", str, "A Hugging Face encoder, a folder, or a model folder.")
@_setting("epochs", int, "Passes over the rows.")
@_setting("learning_rate", float, "At its peak.  [default: 0.04 / the encoder's width]")
@_setting("batch_size", int, "Rows a step, over all workers.")
@_setting("weak_weight", float, "λ in L = L_gold + λ·L_weak.")
@_setting("label_smoothing", float, "The share of each target that is made uniform.")
@_setting("max_length", int, "Tokens of sentence and context.")
@_setting("use_context", bool, "Read the preceding sentences.")
@_setting("frozen_layers", int, "Lowest layers to leave as they are.")
@_setting("dropout", float, "In place of the encoder's own.")
@_setting("screen", bool, "Put a cheap first model before the network.")
@_setting("precision", click.Choice(["auto", "fp32"]), "auto is bf16 where the hardware has it.")
@_setting("checkpoint_steps", int, "Steps between checkpoints.")
@_setting("seed", int, "The first seed.")
def train(**options: Any) -> None:
    """Train a classifier on gold labels, weak labels or both.

    \b
    Example:
      embodied train --gold gold/train.jsonl --dev gold/dev.jsonl --weak runs/first -o models/mine
    """
    from embodied_core.errors import require_extra

    require_extra("train")
    from embodied_core.model.display import show_training
    from ray_jobs.train import train

    metrics = train(**{name: value for name, value in options.items() if value is not None})
    click.echo(f"{show_training(metrics)}\nModel: {options['output']}")


@main.command()
@click.argument("file")
@model_option
@click.option("--against", metavar="DIR", help='A second model, or "bundled", for a paired test.')
@click.option("--predictions", metavar="OUT", help="Write each row's prediction, as JSON Lines.")
@click.option(
    "--plots", "plots_folder", metavar="DIR", help="Write the reliability and body-part plots, as SVG."
)
@encoding_option
@_json_option
def evaluate(as_json: bool, **options: Any) -> None:
    """Score a model on a labelled file.

    \b
    Example:
      embodied evaluate gold/test.jsonl --model models/mine --against bundled --plots plots
    """
    from embodied_core.evaluation.evaluate import evaluate
    from embodied_core.model.display import show_evaluation

    result = evaluate(**options)
    click.echo(json.dumps(result, indent=1) if as_json else show_evaluation(result))


@main.command("download-cheer")
@click.argument("folder")
@click.option(
    "--from", "source", metavar="URL", help="A mirror's folder.  [default: the authors' repository]"
)
def download_cheer(folder: str, source: str | None) -> None:
    """Download CHEER, the paper's human-labelled data, from its authors.

    \b
    Example:
      embodied download-cheer data/cheer
    """
    from embodied_core.evaluation.cheer import CHEER_URL, download_cheer

    for path, rows in download_cheer(folder, source=source or CHEER_URL).items():
        click.echo(f"{path}: {rows:,} rows")
