"""The named queries: plain SQL files, whose opening comment says what each gives and takes."""

import difflib
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from embodied_core.errors import EmbodiedError

_PACKAGE = Path(__file__).parents[1]
SQL_FOLDER = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"
SETUP = SQL_FOLDER / "setup.sql"


@dataclass(frozen=True)
class NamedQuery:
    name: str
    sql: str

    @property
    def summary(self) -> str:
        return self.sql.partition("\n")[0].removeprefix("-- ")

    @property
    def parameters(self) -> dict[str, str]:
        """Each name and its description, from the lines that start with `-- @`."""
        return dict(re.findall(r"^-- @(\w+) +(.*)", self.sql, re.M))

    def check(self, given: Collection[str]) -> None:
        unknown = [f"has no parameter {name!r}" for name in given if name not in self.parameters]
        missing = [
            f"needs {name}=..."
            for name, description in self.parameters.items()
            if description.endswith("Required.") and name not in given
        ]
        if faults := unknown + missing:
            takes = "".join(f"\n  {name:<10} {text}" for name, text in self.parameters.items())
            raise EmbodiedError(f"{self.name} {faults[0]}. It takes{':' + takes if takes else ' none.'}")


@cache
def named_queries() -> dict[str, NamedQuery]:
    paths = sorted(set(SQL_FOLDER.glob("*.sql")) - {SETUP}, key=lambda path: path.stem)
    return {path.stem: NamedQuery(path.stem, path.read_text("utf-8")) for path in paths}


def find_named(text: str) -> NamedQuery | None:
    """None for SQL. A single word is never SQL, so it must be a name."""
    name = text.strip().lower().replace("-", "_")
    if not re.fullmatch(r"\w*", name):
        return None
    if name in named_queries():
        return named_queries()[name]
    nearest = difflib.get_close_matches(name, named_queries(), n=1)
    hint = f"Did you mean {nearest[0]}? " if nearest else ""
    raise EmbodiedError(f"There is no named query {text!r}. {hint}Choose from: {', '.join(named_queries())}.")
