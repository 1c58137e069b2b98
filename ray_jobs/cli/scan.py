"""scan, extract and predict."""

from collections.abc import Callable
from typing import Any

import click

from embodied_core.mentions.settings import DATE_ORDERS, SCOPES
from ray_jobs.cli.root import main

model_option = click.option("--model", metavar="DIR", help="A model folder.  [default: the bundled model]")
encoding_option = click.option("--encoding", help="The files' encoding, if it is guessed wrongly.")
_gpus_option = click.option(
    "--gpus", type=click.IntRange(0), help="GPUs to predict on.  [default: all that Ray has]"
)

_EXTRACT_OPTIONS = [
    click.argument("inputs", metavar="INPUT...", nargs=-1, required=True),
    click.option("-o", "--output", metavar="RUN", required=True, help="The run folder, local or a URL."),
    click.option(
        "--scope",
        type=click.Choice(SCOPES, case_sensitive=False),
        default="broad",
        help="cheer is the paper's: my, his or her, and one person.",
    ),
    click.option(
        "--text-column", metavar="NAME", help="The field that holds the text.  [default: text, body, ...]"
    ),
    encoding_option,
    click.option("--lines", is_flag=True, help="Each line of a plain text file is a document."),
    click.option(
        "--date-order",
        type=click.Choice(DATE_ORDERS, case_sensitive=False),
        help="How to read a date such as 01/02/2004.",
    ),
    click.option("--body-parts", metavar="FILE", help="Your own body parts, one a line."),
    click.option("--drop-rare-parts", is_flag=True, help="Exclude parts in under 0.1% of mention sentences."),
    click.option("--sexual-words", metavar="FILE", help="Your own list, or a LIWC .dic file."),
]


def _extract_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_EXTRACT_OPTIONS):
        command = option(command)
    return command


@main.command()
@_extract_options
@model_option
@_gpus_option
def scan(**options: Any) -> None:
    """Extract, predict and report: the main job.

    INPUT is a file, a folder or a glob, local or a URL. Run the same command again to resume, or to take in new files.

    \b
    Example:
      embodied scan posts/ books/*.txt -o runs/first
    """
    from ray_jobs.scan import scan

    _conclude(scan(**options))


@main.command()
@_extract_options
def extract(**options: Any) -> None:
    """Find the body-part mentions in a corpus.

    \b
    Example:
      embodied extract posts.csv -o runs/first --scope cheer --text-column body
    """
    from ray_jobs.extract import extract

    _conclude(extract(**options))


@main.command()
@click.argument("run")
@model_option
@_gpus_option
def predict(**options: Any) -> None:
    """Classify the mentions of a run.

    \b
    Example:
      embodied predict runs/first --model models/mine
    """
    from ray_jobs.predict import predict

    click.echo(_summary(predict(**options)))


def _summary(run: Any) -> str:
    from embodied_core.analysis.summary import summarize

    return summarize(run)


def _conclude(run: Any) -> None:
    click.echo(_summary(run))
    if run.require("extract").lost:
        raise click.ClickException(
            "The run is incomplete: some input could not be read. Mend it, and run again."
        )
