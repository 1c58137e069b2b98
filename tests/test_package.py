import os
import re
import subprocess
import sys

import click
import pytest
from conftest import EXAMPLE_CORPUS, ROOT, cli

import embodied
from ray_jobs.cli import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def commands(group=main, prefix=()):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, (*prefix, name))
        else:
            yield " ".join((*prefix, name))


def python(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout


def test_the_core_never_imports_ray():
    sources = list((ROOT / "embodied_core").rglob("*.py"))
    assert len(sources) > 50
    assert not [path for path in sources if re.search(r"^\s*(from|import) ray", path.read_text(), re.M)]


def test_help_and_classify_import_nothing_heavy():
    heavy = "print({'ray', 'torch', 'duckdb', 'sklearn', %s} & set(sys.modules))"
    assert python("import sys, ray_jobs.cli;" + heavy % "'numpy'") == "set()\n"
    assert python("import sys, embodied; embodied.classify('My heart raced.');" + heavy % "") == "set()\n"


@pytest.mark.parametrize("command", list(commands()))
def test_every_command_is_documented_and_has_an_example(command):
    assert f"embodied {command}" in MANUAL
    assert f"embodied {command}" in cli(*command.split(), "--help").output.partition("Example")[2]


def test_every_python_name_is_documented_and_exists():
    page = (ROOT / "docs" / "python.md").read_text()
    assert [name for name in dir(embodied) if f"`{name}" not in page or not getattr(embodied, name)] == []


def test_links_between_pages_hold():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert links and [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_base_install_scans_outside_the_checkout(tmp_path):
    """From a wheel, and then from a git URL, in an environment that has no torch."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command):
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    def uv(*arguments):
        done = run(sys.executable, "-m", "uv", *arguments)
        assert done.returncode == 0, done.stderr

    uv("venv", "--python", sys.executable)
    uv("build", "--wheel", "--out-dir", tmp_path, ROOT)
    sources = [next(tmp_path.glob("*.whl")), *([f"git+{ROOT.as_uri()}"] if (ROOT / ".git").exists() else [])]
    command = tmp_path / ".venv" / "bin" / "embodied"
    for number, source in enumerate(sources):
        uv(
            "pip",
            "install",
            "--python",
            ".venv",
            "--compile-bytecode",
            "--reinstall-package",
            "embodied",
            source,
        )
        scan = run(command, "scan", EXAMPLE_CORPUS, "-o", f"run{number}")
        assert scan.returncode == 0, scan.stderr
        assert "<svg" in (tmp_path / f"run{number}" / "report.html").read_text()
        assert "heart" in run(command, "sql", f"run{number}", "body_parts").stdout

    assert run(command.with_name("python"), "-c", "import torch").returncode == 1
    for extra, arguments in (("train", ["train", "-o", "model"]), ("label", ["label", "patterns", "run0"])):
        refusal = run(command, *arguments)
        assert refusal.returncode == 1
        assert len(refusal.stderr.splitlines()) == 1 and f'pip install ".[{extra}]"' in refusal.stderr
