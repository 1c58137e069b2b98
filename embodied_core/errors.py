"""The one root exception, and the message for a missing extra."""

from importlib.util import find_spec

EXTRAS = {
    "label": ("openai", "stanza"),
    "train": ("torch", "transformers", "onnx"),
    "s3": ("s3fs",),
}


class EmbodiedError(Exception):
    """A fault that the user can mend. The message gives the fact, the likely cause and the fix."""


def has_extra(extra: str) -> bool:
    return all(find_spec(module) for module in EXTRAS[extra])


def require_extra(extra: str) -> None:
    if not has_extra(extra):
        raise EmbodiedError(
            f'This needs the "{extra}" extra. In your clone of embodied, run: pip install ".[{extra}]"'
        )
