"""A settings file to a list of commands. Each table gives the options of the command of that name."""

import difflib
import re
import shlex
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import click

from embodied_core.errors import EmbodiedError, require_extra
from embodied_core.model.folder import ModelInfo
from embodied_core.model.settings import TrainSettings, candidates
from embodied_core.store import files
from ray_jobs.cli import main
from ray_jobs.progress import console

STAGES = ("extract", "label.patterns", "label.llm", "train", "evaluate", "predict", "report")

_OUTPUTS = ("run", "output", "predictions", "plots_folder")
_KEY_NAME = re.compile(r"(^|[-_])((api)?key|secret|password|token|authorization)$", re.I)
_KEY_VALUE = re.compile(r"^(sk-|Bearer )|://[^/\s]*:[^/\s]*@|[?&](api[-_]?)?key=", re.I)

Table = dict[str, Any]


@dataclass(frozen=True)
class Step:
    stage: str
    arguments: list[str]
    context: click.Context  # the command, with its options parsed

    def __str__(self) -> str:
        return shlex.join(["embodied", *self.stage.split("."), *self.arguments])


def recipe(file: files.PathLike, *, output: files.PathLike | None = None) -> None:
    """Runs the file's stages in the order of `STAGES`. `output` replaces the file's `run`."""
    from ray_jobs.session import check_output

    steps = read_recipe(file, output=output)
    for path in filter(None, {step.context.params.get(name) for step in steps for name in _OUTPUTS}):
        check_output(path)
    for number, step in enumerate(steps, 1):
        console.print(f"[{number}/{len(steps)}] {step}")
        with step.context:
            step.context.command.invoke(step.context)


def read_recipe(file: files.PathLike, *, output: files.PathLike | None = None) -> list[Step]:
    """Checks the whole file, so that a slip in its last table costs no work."""
    try:
        settings = tomllib.loads(files.read_bytes(file).decode("utf-8-sig"))
    except ValueError as error:
        raise EmbodiedError(f"{file} is not valid TOML in UTF-8: {error}") from error
    if name := next(_keys(settings), None):
        raise EmbodiedError(
            f"{file} holds a key, under {name!r}. Settings files get shared and uploaded: remove it, "
            "and set it in the environment, as OPENAI_API_KEY or AWS_SECRET_ACCESS_KEY."
        )
    run = settings.pop("run", None)
    if not isinstance(run := str(output) if output else run, str):
        raise EmbodiedError(f'{file} names no run folder. Put run = "runs/NAME" at its top, or give -o RUN.')
    tables = _tables(settings, file)
    steps, faults = list[Step](), []
    for stage, table in tables:
        try:
            steps.append(_step(stage, table, _linked(stage, run.rstrip("/"), tables, steps)))
            _check(steps[-1], made={step.context.params.get("output") for step in steps} | {run.rstrip("/")})
        except click.ClickException as error:
            faults.append(f"[{stage}] {error.format_message()}")
        except EmbodiedError as error:
            faults.append(f"[{stage}] {error}")
    if faults:
        raise EmbodiedError(f"Mend {file}:\n  " + "\n  ".join(faults))
    return steps


def _keys(value: Any, name: str = "") -> Iterator[str]:
    """The names, never the values, of the settings that look like credentials."""
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from _keys(item, inner)
    elif isinstance(value, list):
        for item in value:
            yield from _keys(item, name)
    elif isinstance(value, str) and (_KEY_NAME.search(name) or _KEY_VALUE.search(value)):
        yield name


def _tables(settings: Table, file: files.PathLike) -> list[tuple[str, Table]]:
    """In the order of work. A stage that is written as [[stage]] runs once for each table."""
    if isinstance(settings.get("label"), dict):
        settings |= {f"label.{name}": table for name, table in settings.pop("label").items()}
    listed = {name: value if isinstance(value, list) else [value] for name, value in settings.items()}
    known = "The tables are " + ", ".join(f"[{stage}]" for stage in STAGES) + "."
    for name, tables in listed.items():
        if name not in STAGES or not all(isinstance(table, dict) for table in tables):
            raise EmbodiedError(f"{file} has {name!r} where a stage's table belongs. {known}")
    if not listed:
        raise EmbodiedError(f"{file} names no stage. {known}")
    return [(stage, table) for stage in STAGES for table in listed.get(stage, [])]


def _linked(stage: str, run: str, tables: list[tuple[str, Table]], earlier: list[Step]) -> Table:
    """What joins the stages, unless a table says otherwise."""
    if stage == "extract":
        return {"output": run}
    if stage == "train":
        labelled = any(name.startswith("label.") for name, _ in tables)
        return {"output": f"{run}/model", "weak": [run] if labelled else []}
    linked = {} if stage == "evaluate" else {"run": run}
    trained = [step.context.params["output"] for step in earlier if step.stage == "train"]
    return linked | ({"model": trained[-1]} if trained and stage in ("evaluate", "predict") else {})


def _step(stage: str, table: Table, linked: Table) -> Step:
    command: Any = main
    for word in stage.split("."):
        command = command.commands[word]
    by_name = {name: parameter for parameter in command.params for name in _names(parameter)}
    options, positional = [], []
    for name, value in (linked | {name.lower().replace("_", "-"): v for name, v in table.items()}).items():
        if name not in by_name:
            close = difflib.get_close_matches(name, by_name, 1)
            fix = f"Did you mean {close[0]!r}?" if close else f"The options are {', '.join(by_name)}."
            raise EmbodiedError(f"There is no option {name!r}. {fix}")
        if isinstance(by_name[name], click.Argument):
            positional += _words(by_name[name], value)
        else:
            options += _words(by_name[name], value)
    dashed = any(word.startswith("-") for word in positional)
    arguments = [*options, "--", *positional] if dashed else [*positional, *options]
    return Step(stage, arguments, command.make_context(stage, list(arguments)))


def _names(parameter: click.Parameter) -> list[str]:
    return [name.lstrip("-").replace("_", "-") for name in parameter.opts if len(name) > 2]


def _words(parameter: click.Parameter, value: Any) -> list[str]:
    """The value as it would be typed."""
    name = max(_names(parameter), key=len)
    if isinstance(parameter, click.Option) and parameter.is_flag:
        if not isinstance(value, bool):
            raise EmbodiedError(f"{name} takes true or false, without quotes.")
        return [f"--{name}"] if value else parameter.secondary_opts[:1]
    if isinstance(value, list) and not (parameter.multiple or parameter.nargs == -1):
        raise EmbodiedError(f"{name} takes one value, not a list.")
    values = value if isinstance(value, list) else [value]
    if any(isinstance(item, bool | list | dict) for item in values):
        raise EmbodiedError(f"{name} takes a number, or text in quotes.")
    prefix = f"--{name}=" if isinstance(parameter, click.Option) else ""
    return [f"{prefix}{item}" for item in values]


def _check(step: Step, *, made: set[str | None]) -> None:
    """What a command would find only when its turn came. `made` holds the folders that the recipe writes."""
    options = step.context.params
    for parameter in step.context.command.params:
        kinds = (parameter.metavar or parameter.human_readable_name).split("|")  # as in plain|paper|FILE
        if "FILE" in kinds:
            value = options[str(parameter.name)]
            for path in value if isinstance(value, tuple) else [value]:
                if path and path not in {*made, *kinds} and not files.exists(path):
                    raise EmbodiedError(f"Nothing is at {path}. Paths start from the current folder.")
    if step.stage.startswith("label."):
        require_extra("label")
    if step.stage == "train":
        require_extra("train")
        given = {field.name: options.get(field.name) for field in fields(TrainSettings)}
        fixed = {name: value for name, value in given.items() if value is not None}
        candidates(options["preset"], gold=False, weak=False, **fixed)
    if step.stage in ("evaluate", "predict") and options["model"] not in {None, *made}:
        ModelInfo.read(options["model"])
