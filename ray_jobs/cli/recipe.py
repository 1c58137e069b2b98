"""recipe."""

import click

from ray_jobs.cli.root import main


@main.command()
@click.argument("file")
@click.option("-o", "--output", metavar="RUN", help="The run folder, in place of the file's.")
@click.option("--dry-run", is_flag=True, help="Check the file and print its commands.")
def recipe(file: str, output: str | None, dry_run: bool) -> None:
    """Run the stages in a TOML settings file, and skip those that are finished.

    Each table gives the options of the command of that name: [extract], [label.patterns], [label.llm],
    [train], [evaluate], [predict] and [report].

    \b
    Example:
      embodied recipe examples/paper.toml -o s3://my-bucket/paper
    """
    from ray_jobs.recipe import read_recipe, recipe

    if dry_run:
        click.echo("\n".join(map(str, read_recipe(file, output=output))))
    else:
        recipe(file, output=output)
