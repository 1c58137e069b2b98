"""label patterns."""

from typing import Any

import click

from ray_jobs.cli.root import label


@label.command()
@click.argument("run")
@click.option(
    "--parser",
    metavar="DIR|stanford",
    help="A Stanza folder, or stanford to download Stanford's models.  [default: the bundled parser]",
)
@click.option("--nouns", metavar="FILE", help="Emotion nouns: one a line, or the MPQA lexicon.")
@click.option("--adverbs", metavar="FILE", help="Emotion adverbs: one a line, or WordNet-Affect's table.")
def patterns(**options: Any) -> None:
    """Label mentions such as "my hands shook with fear" as embodied.

    \b
    Example:
      embodied label patterns runs/first
    """
    from ray_jobs.label_patterns import label_patterns

    run = label_patterns(**options)
    balance = run.require("label patterns").balance
    outcomes = dict(balance.get("mentions", {}))
    total, embodied = sum(outcomes.values()), outcomes.pop("embodied", 0)
    click.echo(f"Labelled {embodied:,} of {total:,} mentions as embodied.")
    for title, counts in (("Patterns", balance.get("patterns")), ("No label", outcomes)):
        if counts:
            ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
            click.echo(f"{title}: " + ", ".join(f"{name} {count:,}" for name, count in ranked))
    click.echo(f"Table: {run.path('pattern_labels')}")
