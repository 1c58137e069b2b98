"""sql and report."""

import codecs
import sys
from pathlib import Path
from typing import Any

import click

from embodied_core.analysis.named import named_queries
from embodied_core.errors import EmbodiedError
from ray_jobs.cli.root import main

FORMATS = ("table", "csv", "json", "parquet")
TABLE_ROWS = 1000

_metadata_option = click.option(
    "--metadata",
    metavar="FILE",
    help="A table of further fields, with a row for each file, document or author.",
)


class _WithQueries(click.Command):
    def format_epilog(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Named queries"):
            formatter.write_dl(
                (
                    name,
                    query.summary + (f" Takes: {', '.join(query.parameters)}." if query.parameters else ""),
                )
                for name, query in named_queries().items()
            )


@main.command(cls=_WithQueries)
@click.argument("run")
@click.argument("query")
@click.argument("settings", metavar="[NAME=VALUE]...", nargs=-1)
@click.option(
    "--format",
    "kind",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="[default: table, or by the ending of --output]",
)
@click.option("-o", "--output", metavar="FILE", help="Write to this file, local or a URL.")
@click.option("--overwrite", is_flag=True, help="Replace the output file if it exists.")
@_metadata_option
@click.option("--gold", metavar="FILE", help="A labelled file, in place of the run's gold labels.")
def sql(
    run: str,
    query: str,
    settings: list[str],
    kind: str | None,
    output: str | None,
    overwrite: bool,
    **tables: Any,
) -> None:
    """Query a run. QUERY is a named query, SQL, or a .sql file.

    \b
    Example:
      embodied sql runs/first rate_by field=gender
      embodied sql runs/first "SELECT sentence, emotion FROM results WHERE embodied" -o found.csv
    """
    from embodied_core.analysis.formats import encode
    from embodied_core.analysis.session import open_session
    from embodied_core.store import files

    kind = kind or (_format_of(output) if output else "table")
    if output and files.exists(output) and not overwrite:
        raise EmbodiedError(f"{output} exists. Name another file, or pass --overwrite.")
    if kind == "parquet" and not output and sys.stdout.isatty():
        raise EmbodiedError("Parquet is not text. Name a file with --output.")
    parameters = _parameters(settings)
    cut = kind == "table" and not output
    with open_session(run, **tables) as session:
        table = session.query(_sql_text(query), parameters, max_rows=TABLE_ROWS + 1 if cut else None)
    if cut and len(table) > TABLE_ROWS:
        table = table.slice(0, TABLE_ROWS)
        session.notes.append(
            f"These are the first {TABLE_ROWS:,} rows. For all, pass --format csv or --output."
        )
    if output:
        # Excel reads a CSV file as UTF-8 only if it starts with this mark.
        files.write_bytes(output, (codecs.BOM_UTF8 if kind == "csv" else b"") + b"".join(encode(table, kind)))
        click.echo(f"Wrote {len(table):,} row(s) to {output}", err=True)
    elif table.num_columns:
        sys.stdout.buffer.writelines(encode(table, kind))
        sys.stdout.buffer.flush()
    for note in session.notes:
        click.echo(note, err=True)


def _format_of(output: str) -> str:
    ending = output.rpartition(".")[2].lower()
    if ending not in FORMATS:
        raise EmbodiedError(f"{output} does not end in .csv, .json or .parquet. Rename it, or pass --format.")
    return ending


def _parameters(settings: list[str]) -> dict[str, str]:
    for setting in settings:
        if "=" not in setting:
            raise EmbodiedError(
                f"{setting!r} is not NAME=VALUE. If it belongs to the SQL, put the SQL in quotes."
            )
    pairs = (setting.partition("=") for setting in settings)
    return {name.lstrip("-").replace("-", "_").lower(): value for name, _, value in pairs}


def _sql_text(query: str) -> str:
    """A file's SQL. A named query's own file stands for its name, so that its parameters are checked."""
    if not query.lower().endswith(".sql") or "\n" in query:
        return query
    if not Path(query).is_file():
        raise EmbodiedError(
            f"There is no file at {query}. Check the path, or give a query's name without .sql."
        )
    from embodied_core.corpus.streams import InputFile, open_text

    with open_text(InputFile(str(Path(query).absolute()), query)) as file:
        text = file.read()
    return next((name for name, named in named_queries().items() if named.sql == text), text)


@main.command()
@click.argument("run")
@click.option("-o", "--output", metavar="FILE", help="Where to write it.  [default: RUN/report.html]")
@click.option("--title", help="The corpus's name.  [default: the run folder's name]")
@click.option(
    "--by", metavar="FIELD", multiple=True, help="Compare the groups of this field. Repeat it for several."
)
@click.option(
    "--cluster",
    metavar="FIELD",
    help="What the intervals take as independent: a field, documents or passages.  [default: authors, if enough]",
)
@_metadata_option
@click.option(
    "--sentences", type=click.IntRange(0, 10_000), default=1000, help="The most sentences to include."
)
@click.option("--no-sentences", is_flag=True, help="Quote nothing, for a corpus that may not be shared.")
def report(no_sentences: bool, sentences: int, **options: Any) -> None:
    """Write a run's report: one HTML file that opens offline.

    \b
    Example:
      embodied report runs/first --by gender --no-sentences -o share.html
    """
    from embodied_core.analysis.report import write_report

    click.echo(write_report(sentences=0 if no_sentences else sentences, **options))
