"""The command groups, and the one place where a fault becomes a message."""

import os
from typing import Any

import click

from embodied_core.errors import EmbodiedError


class _Root(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except KeyboardInterrupt:
            click.echo("\nStopped. Finished work is kept: run the same command to go on.", err=True)
            context.exit(130)
        except (BrokenPipeError, click.ClickException, click.exceptions.Exit):
            raise
        except Exception as error:
            message = _explain(error)
            if message is None or os.environ.get("EMBODIED_DEBUG"):
                raise
            raise click.ClickException(message) from error


def _explain(error: Exception) -> str | None:
    from embodied_core.store.files import is_disk_full, is_storage_error

    if isinstance(error, EmbodiedError):
        return str(error)
    if is_disk_full(error):
        return "The disk is full. Finished work is kept: free some space, and run the same command to go on."
    if is_storage_error(error):
        return (
            f"A file could not be read or written: {error}\n"
            "Check the path, its permissions and any credentials, then run the same command to go on."
        )
    return None


@click.group(
    cls=_Root,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110, "show_default": True},
)
@click.version_option(package_name="embodied")
def main() -> None:
    """Find embodied emotion ("my heart raced") in large text collections.

    \b
    Example:
      embodied scan examples/posts.jsonl -o runs/first
    """


@main.group()
def label() -> None:
    """Make weak labels for training, from dependency patterns or an LLM.

    \b
    Example:
      embodied label patterns runs/first
    """
