"""`powerctl size`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from powerctl import bundled
from powerctl.cli import batches, options, output, ranges
from powerctl.cli.endings import blaming_controller
from powerctl.errors import InputError, writing
from powerctl.files import new_folder


def size(
    scenario: options.ScenarioName = bundled.DEFAULT,
    find: Annotated[str | None, typer.Option(metavar="KEY", help="The key to search.")] = None,
    between: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="Its range.")
    ] = None,
    largest: Annotated[
        bool, typer.Option("--largest", help="Find the largest value, not the smallest.")
    ] = False,
    most_work: Annotated[
        bool, typer.Option("--most-work", help="Find the value at which the jobs do the most work.")
    ] = False,
    storage: Annotated[
        bool, typer.Option("--storage", help="Find site storage's MW and MWh together.")
    ] = False,
    job: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="With --storage, what starts and stops. Default: each job."
        ),
    ] = None,
    seeds: Annotated[
        int, typer.Option(metavar="N", min=1, max=1000, help="Hold for N seeds, from run.seed up.")
    ] = 1,
    tolerance: Annotated[
        float, typer.Option(metavar="SHARE", help="How near the answer is to a value that fails.")
    ] = 0.01,
    confidence: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Hold in this share of the sampled assumptions."),
    ] = None,
    samples: Annotated[
        int | None, typer.Option(metavar="N", help="With --confidence. Default: 100 or more.")
    ] = None,
    vary: ranges.Vary = None,
    with_assumed: ranges.WithAssumed = False,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Save the report and the runs here.")
    ] = None,
    settings: options.Settings = None,
    limits: options.Limits = None,
    workers: batches.Workers = None,
    scheduler: batches.Scheduler = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Find the least or most of something at which the site holds and is sustained."""
    if storage and (find or between or largest or most_work):
        raise InputError(
            "--storage finds its own two keys. Leave out --find, --between, --largest, --most-work."
        )
    if not storage and not (find and between):
        raise InputError("Nothing to size. Pass --find KEY --between LOW HIGH, or --storage.")
    if largest and most_work:
        raise InputError("--largest and --most-work ask for different values. Pass one.")
    if job and not storage:
        raise InputError("--job applies to the cases of --storage. Leave it out.")
    if not 1e-6 <= tolerance <= 0.05:
        raise InputError(f"--tolerance is {tolerance:g}. Give a share from 0.000001 to 0.05.")
    loaded = options.load_scenario(scenario, settings, limits)
    if confidence is not None:  # it needs its folder from the start, to be able to resume
        out = out or new_folder(f"{loaded.name}-size")
    elif out is not None:
        _claim(out, force)

    from powerctl.batch.pool import usable_cores
    from powerctl.sizing import page, size_key, size_storage, wording
    from powerctl.sizing.assurance import Confidence

    varied = ranges.parse_ranges(vary)
    asked = Confidence.asked(loaded, confidence, samples, varied, with_assumed)
    output.announce_compiling()
    jobs = len([job] if job else loaded.jobs)
    expected_runs = (60 + 40 * jobs if storage else 16 + 16 * most_work) * seeds
    common: dict[str, Any] = {
        "seeds": seeds,
        "tolerance": tolerance,
        "out": out,
        "overwrite": force,
    }
    if asked:
        expected_runs += asked.samples * seeds * (6 + 6 * jobs if storage else 4)
        common |= {"confidence": confidence, "samples": samples, "tell": output.tell}
        common |= {"vary": varied, "with_assumed": with_assumed}
    # A plain search of one key is often over before other processes would have started.
    usual = usable_cores() if (asked or storage) and not scheduler else None
    common |= {"scheduler": scheduler, "workers": workers or usual}
    with (
        batches.resumable(out) if asked and out else nullcontext(),
        blaming_controller(),
        output.progress_bar(f"Sizing {loaded.name}", expected_runs) as progress,
    ):
        common["progress"] = lambda runs: progress(min(runs, expected_runs - 1))
        if find and between:
            answer = size_key(
                loaded, find, *between, largest=largest, most_work=most_work, **common
            )
        else:
            answer = size_storage(loaded, job=job, **common)

    found = answer["power_mw" if storage else "value"] is not None
    output.warn(answer["warnings"])
    lines = (
        wording.storage_lines(answer) if storage else wording.key_lines(answer, largest, most_work)
    )
    headline, rows = lines
    if as_json:
        output.print_json(answer)
    else:
        output.print_headline(headline, "green" if found else "red")
        print()
        output.print_table([*rows, ("Runs", answer["runs"])])
        if len(cases := wording.case_rows(answer)) > 1:
            print()
            output.print_table(cases, wording.CASES_HEAD[: len(cases[0])])
    folder = out or new_folder(f"{loaded.name}-size")
    if out is None:
        page.write_report(folder, loaded.name, answer, lines)
    output.tell(f"Report: {folder / page.REPORT}")
    raise typer.Exit(int(not found))


def _claim(out: Path, force: bool) -> None:
    """Before the search, so that its answer is not lost to a folder that cannot take it."""
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        if any(out.iterdir()) and not force:
            raise InputError(f"{out}: not empty. Choose another folder, or pass --force.")
