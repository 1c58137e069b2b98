"""A run's report: one HTML file that needs nothing else."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from embodied_core.analysis.report import body_map, methods
from embodied_core.analysis.report.facts import Facts, gather
from embodied_core.analysis.report.figures import csv_url, sections
from embodied_core.analysis.session import open_session
from embodied_core.errors import EmbodiedError
from embodied_core.store import files
from embodied_core.store.run import REPORT, Run

_TEMPLATES = Path(__file__).parent / "templates"
_SIGNATURE = b'<meta name="generator" content="embodied">'


def write_report(
    run: files.PathLike,
    *,
    output: files.PathLike | None = None,
    title: str | None = None,
    by: str | Sequence[str] = (),
    cluster: str | None = None,
    metadata: files.PathLike | None = None,
    sentences: int = 1000,
) -> str:
    """Writes the report, by default as RUN/report.html, and gives its URL.

    `by` names the fields whose groups to compare; by default those with a few repeated values are taken.
    `cluster` is what the intervals take as independent: "documents", "passages" or a field.
    The page holds at most `sentences` sentences. With 0 it quotes nothing from the corpus.
    """
    run = Run.open(run)
    url = run.path(REPORT) if output is None else files.absolute(output)
    _check_replaceable(url)
    predicted = run.require("predict")
    with open_session(run, metadata=metadata) as session:
        facts = gather(session, [by] if isinstance(by, str) else by, cluster, max(sentences, 0))
    if run.manifest("predict") != predicted:
        raise EmbodiedError(f"{run.url} changed while the report was made. Run: embodied report {run.url}")
    page = _render(facts, title or run.url.rpartition("/")[2])
    files.write_bytes(url, page.encode(errors="replace"))
    return url


def _check_replaceable(url: str) -> None:
    fs, path = files.locate(url)
    if fs.exists(path) and not (fs.isfile(path) and _SIGNATURE in fs.cat_file(path, end=200)):
        raise EmbodiedError(
            f"{url} exists, and is not a report. Move it, or name another file with --output."
        )


def _render(facts: Facts, title: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.globals |= {"symmetric": body_map.symmetric, "colour_tables": body_map.COLOUR_TABLES}
    script = (_TEMPLATES / "script.js").read_text("utf-8")
    maps = body_map.maps(facts)
    values: dict[str, Any] = {
        "title": title,
        "facts": facts,
        "headline": methods.headline(facts),
        "cautions": methods.cautions(facts),
        "maps": maps,
        "map_csv": csv_url(facts.cells),
        "data": body_map.page_data(facts, maps),
        "sections": sections(facts),
        "methods": methods.paragraphs(facts),
        "scores": methods.score_rows(facts),
        "style": (_TEMPLATES / "style.css").read_text("utf-8"),
        "script": script,
        # The page may run this script alone, and fetch nothing.
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return environment.get_template("page.html").render(values)
