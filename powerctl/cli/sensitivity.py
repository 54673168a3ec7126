"""`powerctl sensitivity`."""

from typing import Annotated, Any

import typer

from powerctl import bundled
from powerctl.cli import batches, options, output, ranges
from powerctl.files import new_folder

MAX_PRINTED_ROWS = 15


def sensitivity(
    figure: Annotated[
        str,
        typer.Option("--on", metavar="FIGURE", help="A dotted name in a run's summary."),
    ],
    scenario: options.ScenarioName = bundled.DEFAULT,
    vary: ranges.Vary = None,
    with_assumed: ranges.WithAssumed = False,
    samples: Annotated[
        int | None, typer.Option(metavar="N", help="Also vary all together, in N runs.")
    ] = None,
    out: batches.BatchFolder = None,
    settings: options.Settings = None,
    limits: options.Limits = None,
    workers: batches.Workers = None,
    scheduler: batches.Scheduler = None,
    force: batches.Redo = False,
    as_json: options.Json = False,
) -> None:
    """Rank the assumptions by their effect on one figure."""
    loaded = options.load_scenario(scenario, settings, limits)
    varied, folder = ranges.parse_ranges(vary), out or new_folder(f"{loaded.name}-sensitivity")

    from powerctl.batch.pool import usable_cores
    from powerctl.uncertainty import page, study

    if scheduler is None:
        output.announce_compiling()
    with batches.resumable(folder), output.progress_bar(f"Varying {loaded.name}", 1) as progress:
        answer = study.sensitivity(
            loaded,
            figure,
            vary=varied,
            with_assumed=with_assumed,
            samples=samples,
            out=folder,
            workers=workers if scheduler else workers or usable_cores(),
            scheduler=scheduler,
            overwrite=force,
            progress=progress,
            tell=output.tell,
        )
    output.warn(answer["warnings"])
    output.tell(f"Report: {folder / page.REPORT}")
    if as_json:
        output.print_json(answer)
    else:
        _print(answer)
    raise typer.Exit(int(answer["failed_runs"] > 0))


def _print(answer: dict[str, Any]) -> None:
    from powerctl.uncertainty import wording

    output.print_headline(wording.headline(answer), "default")
    print(wording.scope(answer))
    if rows := wording.moving(answer):
        print()
        output.print_table(
            (wording.cells(answer, row) for row in rows[:MAX_PRINTED_ROWS]), wording.HEAD
        )
        if rest := len(answer["keys"]) - len(rows[:MAX_PRINTED_ROWS]):
            idle = len(answer["keys"]) - len(rows)
            print(f"The report has the other {rest:,}, of which {idle:,} had no effect.")
    if answer["samples"]:
        print()
        output.print_table(wording.sample_rows(answer))
    print(f"\n{answer['advice']}")
