"""`powerctl replay` and `powerctl sweep`."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from powerctl import bundled
from powerctl.cli import options, output
from powerctl.cli.trace_options import Combine, Each, grouping, takes_trace_options
from powerctl.errors import InputError
from powerctl.files import new_folder
from powerctl.traces import TraceError, TraceOptions, find_traces, with_flags
from powerctl.traces.options import Grouping

if TYPE_CHECKING:
    from powerctl.batch.items import Item
    from powerctl.batch.results import Batch

MAX_PRINTED_ROWS = 100
Workers = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="Runs at a time. Default: one a core, or Dask thread."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
BatchFolder = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="Name one again to resume. Default: new, in runs/."),
]
Redo = Annotated[bool, typer.Option("--force", help="Run finished items again too.")]


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    """Ctrl-C ends a study with the way to go on."""
    try:
        yield
    except KeyboardInterrupt:
        again = f"run the command again with --out {folder} to do the rest"
        output.tell(f"Interrupted. Finished runs are kept: {again}.")
        raise typer.Exit(130) from None


def sweep(
    vary: Annotated[
        list[str], typer.Option(metavar="KEY=A,B,C", help="A key and its values. Repeatable.")
    ],
    scenario: options.ScenarioName = bundled.DEFAULT,
    out: BatchFolder = None,
    settings: options.Settings = None,
    limits: options.Limits = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    force: Redo = False,
    as_json: options.Json = False,
) -> None:
    """Run every combination of some keys' values, and compare them."""
    from powerctl.batch.sweep import parse_varied, sweep_items
    from powerctl.scenario.overrides import parse_settings

    fixed = settings or []
    varied = parse_varied(vary, parse_settings(fixed))
    items = sweep_items(lambda case: options.load_scenario(scenario, fixed + case, limits), varied)
    title = f"Sweep of {Path(scenario).stem} over {', '.join(varied)}"
    _run(title, items, out or new_folder("sweep"), workers, scheduler, force, as_json)


@takes_trace_options
def replay(
    traces: Annotated[list[Path], typer.Argument(metavar="TRACE...", help="Files or folders.")],
    trace_options: TraceOptions,
    scenario: Annotated[
        str, typer.Option("--scenario", metavar="S", help="A bundled name or a TOML file.")
    ] = "single-job",
    job: Annotated[
        str | None, typer.Option(metavar="NAME", help="The job to drive. Default: the first.")
    ] = None,
    scope: Annotated[
        str | None, typer.Option(metavar="gpu|node|site", help="What a device of the trace is.")
    ] = None,
    limit_w: Annotated[
        float | None, typer.Option(metavar="W", help="A device's full power, for scaling.")
    ] = None,
    loops: Annotated[
        float | None, typer.Option(metavar="N", help="Run for N times each trace's length.")
    ] = None,
    duration_s: Annotated[
        float | None, typer.Option(metavar="S", help="Run for this long, looping if need be.")
    ] = None,
    combine: Combine = False,
    each: Each = False,
    out: BatchFolder = None,
    settings: options.Settings = None,
    limits: options.Limits = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    force: Redo = False,
    as_json: options.Json = False,
) -> None:
    """Drive a job with each measured trace, and compare the runs."""
    from powerctl.batch.replay import early_stop, kept_keys, replay_items
    from powerctl.scenario.overrides import parse_settings
    from powerctl.scenario.validation import check_job

    fixed = [*(settings or []), *([] if duration_s is None else [f"run.duration_s={duration_s}"])]
    if "run.duration_s" not in parse_settings(fixed):
        loops = 1.0 if loops is None else loops
        if not 0 < loops <= 1e6:
            raise InputError(f"--loops is {loops:g}. Give a number above 0, up to a million.")
    elif loops is not None:
        raise InputError("--loops and a duration both give the run's length. Leave one out.")
    loaded = options.load_scenario(scenario, fixed, limits)
    check_job(loaded, job)
    job = job or next(iter(loaded.jobs))
    scaling = {"trace_scope": scope, "trace_limit_w": limit_w}
    keys = trace_options.job_keys() | {k: v for k, v in scaling.items() if v is not None}
    found = _found(traces, grouping(combine, each), trace_options)
    given = {*keys, *(each.removeprefix(f"jobs.{job}.") for each in parse_settings(fixed))}
    output.warn(kept_keys(loaded, job, found, given) + early_stop(loaded, job, given))
    items = replay_items(loaded, job, found, keys, loops, given)
    title = f"Replay on {loaded.name}, job {job}"
    _run(title, items, out or new_folder("replay"), workers, scheduler, force, as_json)


def _found(paths: list[Path], how: Grouping | None, trace_options: TraceOptions) -> list[Path]:
    """The traces, and for each folder a word on how it was taken."""
    if how == "combine" and len(paths) > 1 and not any(map(os.path.isdir, paths)):
        raise InputError("--combine joins a folder's files. Put these in one folder, and name it.")
    traces = []
    for path in paths:
        try:
            found = find_traces([path], how, trace_options)
        except (TraceError, OSError):  # its item fails with the reason, and the others go on
            found = []
        folders = Counter(
            (each.path if each.path.is_dir() else each.path.parent, each.reason)
            for each in found
            if each.reason
        )
        for (folder, reason), count in folders.items():
            taken = "one trace" if count == 1 else f"{count:,} separate traces"
            output.tell(f"{folder}: {taken} ({reason}).")
        traces += [trace.path for trace in found] or [path]
    return list(dict.fromkeys(traces))


def _run(
    title: str,
    items: "list[Item]",
    out: Path,
    workers: int | None,
    scheduler: str | None,
    force: bool,
    as_json: bool,
) -> NoReturn:
    from powerctl.batch.cluster import Cluster
    from powerctl.batch.pool import Pool
    from powerctl.batch.runner import RESUME, run_batch

    if scheduler is None:
        output.announce_compiling()
    make = partial(Pool, workers) if scheduler is None else partial(Cluster, scheduler, workers)
    with output.progress_bar(f"{len(items):,} runs", len(items)) as progress:
        batch = run_batch(title, items, out, make, force=force, progress=progress, tell=output.tell)
    _report(batch, as_json)
    if batch.count("pending"):
        output.tell(f"Interrupted. {RESUME.format(out=out)}")
        raise typer.Exit(130)
    raise typer.Exit(int(batch.count("failed") > 0))


def _report(batch: "Batch", as_json: bool) -> None:
    from powerctl.batch import wording
    from powerctl.batch.items import OVERVIEW, RESULTS
    from powerctl.results.wording import cautions, scalings

    shown = batch.rows[:MAX_PRINTED_ROWS]
    output.warn(
        f"{row.name}: {with_flags(each) if 'trace' in row.varied else each}"
        for row in shown
        if row.summary
        for each in cautions(row.summary)
    )
    for row in shown:
        for note in scalings(row.summary) if row.summary else ():
            output.tell(f"Note: {row.name}: {note}")
    for row in [row for row in batch.rows if row.error][:MAX_PRINTED_ROWS]:
        output.tell(f"Failed: {row.name}: {row.error}")
    places = f"Table: {batch.path / RESULTS}\nReport: {batch.path / OVERVIEW}"
    if as_json:
        output.print_json(batch.records())
        output.tell(places)
        return
    print(f"{wording.headline(batch)}\n")
    output.print_table(map(wording.cells, shown), wording.HEAD)
    if len(batch.rows) > len(shown):
        print(f"and {len(batch.rows) - len(shown):,} more")
    print(f"\n{places}")
