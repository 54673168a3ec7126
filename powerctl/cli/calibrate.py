"""`powerctl calibrate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from powerctl import bundled
from powerctl.cli import options, output
from powerctl.cli.trace_options import takes_cap_options, takes_trace_options
from powerctl.traces import TraceOptions
from powerctl.traces.options import CapOptions


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


@takes_cap_options
@takes_trace_options
def calibrate(
    out: Annotated[Path, _option("FILE.toml", "The fitted scenario. Its page goes beside it.")],
    trace_options: TraceOptions,
    cap_options: CapOptions,
    scenario: options.ScenarioName = bundled.DEFAULT,
    caps: Annotated[Path | None, _option("TABLE", "Speed against the GPUs' power cap.")] = None,
    trace: Annotated[Path | None, _option("LOG", "A power log, or a folder of them.")] = None,
    job: Annotated[str | None, _option("NAME", "The job to fit. Default: the first.")] = None,
    scope: Annotated[str | None, _option("gpu|node|site", "What a device of the log is.")] = None,
    limit_w: Annotated[float | None, _option("W", "The full power of a device of the log.")] = None,
    averaging_s: Annotated[
        float | None, _option("S", "What each reading is a mean over; 0 for instant readings.")
    ] = None,
    period_s: Annotated[
        float | None, _option("S", "About how long a step takes, where the log leaves a doubt.")
    ] = None,
    settings: options.Settings = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Fit a scenario to your own power log or cap sweep."""
    from powerctl import calibration
    from powerctl.calibration import wording
    from powerctl.calibration.result import check_outputs
    from powerctl.scenario.overrides import parse_settings

    check_outputs(out, force)
    if trace:
        output.announce_compiling()
    with output.progress_bar("Fitting", 1):
        result = calibration.calibrate(
            scenario,
            caps=caps,
            trace=trace,
            job=job,
            overrides=parse_settings(settings or ()),
            scope=scope,  # type: ignore[arg-type]
            limit_w=limit_w,
            averaging_s=averaging_s,
            period_s=period_s,
            trace_options=trace_options,
            cap_options=cap_options,
        )
    report, found = result.save(out, force), result.findings
    written = f"Scenario: {out}\nMeasured against modelled: {report}"
    if as_json:
        output.warn(result.warnings)
        output.print_json(result.summary())
        output.tell(written)
        return
    output.warn(found.warnings)
    output.print_headline(wording.headline(found), "green" if found.fits else "yellow")
    for rows, head in (
        (wording.fit_rows(found), wording.FIT_HEAD),
        (wording.check_rows(found), wording.CHECK_HEAD),
    ):
        if rows:
            print()
            output.print_table(rows, head)
    for line in wording.undetermined(found):
        print(f"\n{line}")
    print(f"\n{written}")
