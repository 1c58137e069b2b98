"""annotate export and annotate import."""

import json
from dataclasses import asdict
from typing import Any

import click

from ray_jobs.cli.root import main
from ray_jobs.cli.scan import encoding_option


@main.group()
def annotate() -> None:
    """Have people label a sample, to test, correct or adapt the model.

    \b
    Example:
      embodied annotate export runs/first -o sheets --annotators ana,ben
      embodied annotate import runs/first sheets -o gold
    """


@annotate.command()
@click.argument("run")
@click.option("-o", "--output", metavar="DIR", required=True, help="The folder for the spreadsheets.")
@click.option("-n", "--sentences", default=200, help="How many to draw. Each of their mentions is a row.")
@click.option(
    "--by",
    type=click.Choice(["random", "uncertainty"], case_sensitive=False),
    default="random",
    help="Only a random sample can test a model or correct a rate.",
)
@click.option("--annotators", metavar="N|NAME,...", default="2", help="Each gets a sheet of the same rows.")
@click.option("--seed", default=0, help="Another seed draws new sentences.")
def export(**options: Any) -> None:
    """Draw sentences, and write a spreadsheet for each annotator.

    \b
    Example:
      embodied annotate export runs/first -o sheets --sentences 300 --annotators ana,ben
    """
    from embodied_core.labeling.annotation.display import show_export
    from embodied_core.labeling.annotation.exporting import export_sheets

    click.echo(show_export(export_sheets(**options)))


@annotate.command("import")
@click.argument("run")
@click.argument("sheets", metavar="SHEET_OR_FOLDER...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="DIR", help="The folder for the gold files.  [default: RUN/gold]")
@click.option("--split", metavar="TRAIN:DEV:TEST", help="Shares of a random sample.  [default: 40:20:40]")
@click.option(
    "--accept-open", is_flag=True, help="Use a random sample without its disputed and skipped rows."
)
@encoding_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def import_(as_json: bool, **options: Any) -> None:
    """Read filled sheets, report agreement, and write gold labels.

    Disagreements are listed in a sheet of their own. Fill it in, and run the same command again.

    \b
    Example:
      embodied annotate import runs/first sheets -o gold
    """
    from embodied_core.labeling.annotation.display import show_import
    from embodied_core.labeling.annotation.importing import import_sheets

    result = import_sheets(**options)
    click.echo(json.dumps(asdict(result), indent=1) if as_json else show_import(result))
