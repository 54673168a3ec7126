"""What commands print. Results go to stdout; progress and warnings go to stderr."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from powerctl.cli import stdout
from powerctl.files import to_json
from powerctl.limits import wording as limit_wording
from powerctl.results import wording

if TYPE_CHECKING:
    from rich.console import Console


def console(stderr: bool = False) -> "Console":
    """Markup is off, so that users' names print as they are."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def print_json(value: Any) -> None:
    print(to_json(value), file=stdout.for_answer(), flush=True)


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        tell(f"Warning: {message}")


def print_table(rows: Iterable[Sequence[Any]], head: Sequence[str] = ()) -> None:
    from rich.table import Table

    table = Table(*head, box=None, show_header=bool(head), pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    for column in table.columns:
        column.overflow = "fold"
    out = console()
    out.width = out.width if out.is_terminal else 200  # a pipe has no edge to wrap at
    with out.capture() as captured:
        out.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_headline(words: str, colour: str) -> None:
    console().print(words, style=f"bold {colour}", soft_wrap=True)


def print_findings(findings: list[dict[str, Any]]) -> None:
    """Without the last column, the method, which is too long for a terminal's table."""
    print_table((row[:-1] for row in limit_wording.rows(findings)), limit_wording.HEAD[:-1])


def print_summary(summary: dict[str, Any]) -> None:
    colour = "red" if not summary["holds"] else "green" if summary["sustained"] else "yellow"
    print_headline(wording.headline(summary), colour)
    for reason in wording.reasons(summary):
        print(reason)
    print()
    if summary["limits"]:
        print_findings(summary["limits"])
        for each in summary["limits"]:
            if note := limit_wording.filter_note(each):
                print(f"{each['name']}: {note}.")
        print()
    assumed = f"{len(summary['assumed'])} keys stand at assumed defaults; the report lists them"
    print_table([*wording.figures(summary), *wording.details(summary), ("Assumed", assumed)])


def print_run(summary: dict[str, Any], folder: Path, as_json: bool) -> None:
    warn(summary["warnings"])
    for note in wording.scalings(summary):
        tell(f"Note: {note}")
    if as_json:
        print_json(summary)
        tell(f"Report: {folder / 'report.html'}")
    else:
        print_summary(summary)
        print(f"\nReport: {folder / 'report.html'}")


@contextmanager
def progress_bar(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes how much is done. Users' own prints go to stderr meanwhile."""
    from rich.progress import (
        BarColumn,
        Progress,
        TaskProgressColumn,
        TextColumn,
        TimeRemainingColumn,
    )

    out = console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    with (
        redirect_stdout(sys.stderr),
        Progress(*columns, console=out, transient=True, disable=not out.is_terminal) as bar,
    ):
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)


def announce_compiling() -> None:
    from powerctl.models.core.compiled import cache_folder, is_cached

    if cache_folder() is None:
        fix = "Set POWERCTL_CACHE_DIR to a writable folder to keep them."
        tell(f"Compiling the plant's kernels, which takes a minute or two. {fix}")
    elif not is_cached():
        tell(
            "Compiling the plant's kernels. This takes a minute or two, and is kept for next time."
        )
