"""`powerctl margins`."""

import filecmp
from pathlib import Path
from typing import Annotated

import typer

from powerctl import bundled
from powerctl.cli import options, output
from powerctl.cli.endings import blaming_controller
from powerctl.errors import writing
from powerctl.files import new_folder, refuse_existing, to_json, write_text

REPORT, PLOTS, FIGURES = "report.html", "margins.html", "margins.json"


def margins(
    scenario: options.ScenarioName = bundled.DEFAULT,
    out: options.OutFolder = None,
    settings: options.Settings = None,
    limits: options.Limits = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 unless all are stable.")] = False,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Give the control loops' stability margins, with Bode and step plots."""
    loaded = options.load_scenario(scenario, settings, limits)
    folder: Path = out or new_folder(f"{loaded.name}-margins")
    pages, figures = _pages(folder), folder / FIGURES
    report = pages[0]
    for path in (*pages, figures):
        refuse_existing(path, force)

    from powerctl.engine.shapes import load_shapes, trace_warnings
    from powerctl.margins import page, wording
    from powerctl.margins.loops import find_loops

    output.announce_compiling()
    with blaming_controller(), output.progress_bar("Linearising", 1):
        loops, absent = find_loops(loaded)
        found = {name: loop.margins() for name, loop in loops.items()}
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    text = page.margins_html(loaded.name, loops, absent, found)
    for path in pages:
        write_text(path, text)
    write_text(figures, to_json(found) + "\n")

    output.warn(trace_warnings(load_shapes(loaded)[1]))
    for line in wording.left_out(absent):
        output.tell(line)
    if as_json:
        output.print_json(found)
        output.tell(f"Plots: {report}")
    else:
        output.print_table(wording.rows(found), wording.HEAD)
        notes = (f"{name}: {loop.note}" for name, loop in loops.items())
        print("", *notes, f"\nPlots: {report}", sep="\n")
    raise typer.Exit(int(strict and bool(wording.troubled(found))))


def _pages(folder: Path) -> list[Path]:
    """Return where the page goes. A report.html of something else, such as a run, is left alone."""
    report, plots = folder / REPORT, folder / PLOTS
    ours = not report.exists() or (plots.exists() and filecmp.cmp(report, plots, shallow=False))
    return [report, plots] if ours else [plots]
