"""The one progress display, on stderr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    SpinnerColumn,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def progress(title: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes how much is done. A log gets a line every half minute."""
    bar = Progress(
        SpinnerColumn(finished_text="✓"),
        TextColumn("{task.description:<10}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=console,
        disable=not console.is_terminal,
    )
    total = total or 1
    bar.add_task(title, total=total)
    task = bar.tasks[0]
    logged_at = 0.0

    def update(done: float) -> None:
        nonlocal logged_at
        bar.update(task.id, completed=done)
        if not console.is_terminal and done < total and (task.elapsed or 0) > logged_at + 30:
            logged_at = task.elapsed or 0
            console.print(f"{title}: {done / total:.0%}")

    with bar:
        yield update
        update(total)
    if not console.is_terminal:
        console.print(f"{title}: done in {task.elapsed:.1f} s")
