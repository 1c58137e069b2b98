"""experiment supervision, prompting, baselines and smoothing."""

from collections.abc import Callable
from dataclasses import fields
from importlib import import_module
from typing import Any

import click

from embodied_core.errors import require_extra
from embodied_core.labeling.llm.settings import Limits, Server
from embodied_core.model.settings import PAPER
from ray_jobs.cli.label_llm import llm
from ray_jobs.cli.root import main
from ray_jobs.cli.scan import encoding_option

Decorator = Callable[[Any], Any]


def _options(*options: Decorator) -> Decorator:
    def add(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def _file(name: str, help: str) -> Decorator:
    return click.option(f"--{name}", metavar="FILE", required=True, help=help)


def _seeds(default: int, help: str) -> Decorator:
    return click.option("--seeds", type=click.IntRange(1), default=default, help=help)


_output = click.option(
    "-o", "--output", metavar="DIR", required=True, help="The folder that stores the trials."
)
_gold = _file("gold", "Trusted labels to learn from.")
_dev = _file("dev", "Labelled mentions to choose on.")
_test = _file("test", "Labelled mentions to report on.")
_test_rows = click.option(
    "--test-rows",
    type=click.IntRange(1),
    help="Score a fixed random sample of this many rows.  [default: all]",
)
# Left unset unless given, so that the study's own setting, or its search, decides.
_training = _options(
    click.option("--encoder", default=PAPER.encoder, help="A Hugging Face encoder, or a folder."),
    click.option("--epochs", type=int, help="Passes over the rows."),
    click.option("--learning-rate", type=float, help="At its peak."),
    click.option("--batch-size", type=int, help="Rows a step."),
    click.option("--max-length", type=int, help="Tokens a row."),
    click.option("--dropout", type=float, help="In place of the encoder's own."),
    click.option("--group-by-length", is_flag=True, default=None, help="Batch rows of like length: quicker."),
)


def _run(study: str, extra: str, options: dict[str, Any]) -> None:
    require_extra(extra)
    run = getattr(import_module(f"ray_jobs.experiments.{study}"), study)
    tables = run(**{name: value for name, value in options.items() if value not in (None, ())})
    click.echo("\n\n".join(map(str, tables)))
    click.echo("\nFigures in brackets are the paper's, on its own data and models.")


@main.group()
def experiment() -> None:
    """Run one of the papers' studies, and print its table beside the published figures.

    Defaults are the papers' full settings, which need a GPU. The same command again resumes.

    \b
    Example:
      embodied experiment smoothing my-texts.csv -o runs/studies
    """


@experiment.command()
@_options(_output, _gold, _dev, _test)
@click.option("--patterns", metavar="RUN|FILE", required=True, help="Pattern labels.")
@click.option("--llm", metavar="RUN|FILE", required=True, help="An LLM's labels, embodied and neutral.")
@click.option(
    "--llm-positives",
    type=click.IntRange(1),
    default=7000,
    help="The LLM's embodied rows to use; twice must exist.",
)
@_seeds(3, "Trials for each choice of settings.")
@_training
@click.option("--weak-weight", type=float, help="λ in L = L_gold + λ·L_weak.")
@click.option("--no-context", "use_context", flag_value=False, default=None, help="Read the sentence alone.")
def supervision(**options: Any) -> None:
    """Train the classifier on patterns, an LLM's labels, gold labels and their mixes (Tables 5 to 7).

    With gold labels, the epochs, learning rate and λ are searched on the dev rows unless you give them.

    \b
    Example:
      embodied experiment supervision --gold cheer/train.json --dev cheer/dev.json \\
        --test cheer/test.json --patterns runs/first --llm runs/first -o runs/studies
    """
    _run("supervision", "train", options)


@experiment.command()
@_options(_output, _test)
@click.option("--gold", metavar="FILE", help="Labelled rows to draw demonstrations from.")
@click.option(
    "--model", "models", metavar="NAME", multiple=True, required=True, help="A served model; repeat it."
)
@click.option(
    "--base-url",
    "base_urls",
    metavar="URL",
    multiple=True,
    help="One server, or one for each model.  [default: OPENAI_BASE_URL, or OpenAI]",
)
@click.option(
    "--key-env",
    "key_envs",
    metavar="NAME",
    multiple=True,
    default=[Server.key_env],
    help="The variable that holds the key, or one for each model.",
)
@click.option(
    "--prompt",
    "prompts",
    metavar="paper|plain|FILE",
    multiple=True,
    default=["paper"],
    help="A wording; repeat it.",
)
@click.option("--shots", type=int, multiple=True, help="Demonstrations; repeat it.  [default: 0, 4, 8, 16]")
@_seeds(3, "Draws of each number of demonstrations.")
@_test_rows
def prompting(**options: Any) -> None:
    """Ask LLMs to label the test rows, with and without demonstrations (Tables 4 and 11).

    This sends the test sentences and the demonstrations to the server. Replies are cached.

    \b
    Example:
      embodied experiment prompting --model qwen3 --base-url http://localhost:8000/v1 \\
        --gold cheer/train.json --test cheer/test.json --max-requests 30000 -o runs/studies
    """
    _run("prompting", "label", options)


_SHARED = {field.name for settings in (Server, Limits) for field in fields(settings)} - {
    "model",
    "base_url",
    "key_env",
}
prompting.params += [option for option in llm.params if option.name in _SHARED]


@experiment.command()
@_options(_output, _dev, _test)
@click.option(
    "--train",
    nargs=2,
    multiple=True,
    metavar="MODEL DATA",
    help="Train ge-bert, or the model in a Python file, on an emotion set; repeat it.",
)
@click.option(
    "--classifier",
    "classifiers",
    metavar="NAME|DIR",
    multiple=True,
    help="A Hugging Face classifier; repeat it.",
)
@click.option(
    "--polarity", metavar="NAME|DIR", multiple=True, help="One for event phrases alone, as Aff-BERT."
)
@click.option("--neutral", metavar="LABEL", multiple=True, help="A classifier's own name for no emotion.")
@click.option("--multi-label", is_flag=True, help="The classifiers pick any number of labels.")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    default=0.5,
    help="From here a multi-label model's label is on.",
)
@click.option("--parser", metavar="DIR|stanford", help="For event phrases.  [default: the bundled parser]")
@_seeds(1, "Trials for each model that is trained.")
@_training
@encoding_option
def baselines(**options: Any) -> None:
    """Try emotion classifiers on mentions, through four kinds of input (Table 10).

    \b
    Example:
      embodied experiment baselines --train ge-bert data/goemotions --train studies/spanemo.py data/semeval \\
        --dev cheer/dev.json --test cheer/test.json -o runs/studies
    """
    _run("baselines", "train", options)


@experiment.command()
@click.argument("data", nargs=-1)
@_output
@click.option(
    "--emolex", metavar="FILE", help="EmoLex's word-level file, to tell explicit from implicit texts."
)
@click.option("--mapping", metavar="FILE", help="Your labels' EmoLex emotions: label and emotion columns.")
@click.option("--eec", nargs=3, metavar="GOLD DEV TEST", help="Also study the embodied emotion classifier.")
@click.option(
    "--size",
    "sizes",
    type=int,
    multiple=True,
    help="Examples a class; repeat it.  [default: 10, 25, 50, 100]",
)
@click.option(
    "--value",
    "values",
    type=float,
    multiple=True,
    help="A smoothing value to try on dev rows; repeat it.  [default: 0.05, 0.1, 0.2, 0.3]",
)
@click.option("--choose-at", type=int, default=25, help="The value is chosen at the size nearest to this.")
@_seeds(5, "Pairs of trials for each size.")
@_test_rows
@_training
@click.option("--min-steps", type=click.IntRange(0, 1000), help="Add epochs to reach this.  [default: 200]")
@encoding_option
def smoothing(**options: Any) -> None:
    """Train on few examples with and without label smoothing (the second paper's Tables 1 and 2).

    Each DATA is the folder of GoEmotions, ISEAR, EmoInt or EmpatheticDialogues, or your own table with
    text and label columns.

    \b
    Example:
      embodied experiment smoothing data/goemotions my-texts.csv --emolex emolex.txt -o runs/studies
    """
    _run("smoothing", "train", options)
