"""`powerctl check`."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from powerctl.cli import options, output
from powerctl.cli.trace_options import Combine, takes_trace_options
from powerctl.errors import InputError
from powerctl.limits import wording
from powerctl.results.wording import headline, reasons
from powerctl.traces import TraceOptions, find_traces, read_trace

if TYPE_CHECKING:
    from powerctl.limits.readings import Power

FROM_A_RUN = (
    "This CSV came from a run, but does not say whether that run followed a log or had a coarse "
    "step. Either can make a limit read too low here, so check the run's folder instead."
)


@takes_trace_options
def check(
    source: Annotated[
        Path, typer.Argument(metavar="TRACE|RUN_DIR", help="A power trace, or a run folder.")
    ],
    trace_options: TraceOptions,
    limits: options.Limits = None,
    rating_mw: Annotated[
        float | None,
        typer.Option(metavar="MW", help="For limits that are a share. Default: a run's ceiling."),
    ] = None,
    combine: Combine = False,
    as_json: options.Json = False,
) -> None:
    """Check a power series against grid limits. Exit 1 unless all pass."""
    from powerctl.engine.folder import SERIES, SUMMARY
    from powerctl.engine.result import open_run
    from powerctl.limits import assessment
    from powerctl.limits.choosing import choose
    from powerctl.scenario.bodies import bundled_bodies, gather

    if rating_mw is not None and not 0 < rating_mw <= 1e6:
        raise InputError(f"--rating-mw {rating_mw:g}: out of range. Use above 0, up to 1,000,000.")
    bodies, tables = choose(limits or ())
    rules = gather(bodies, tables)
    if any(os.path.exists(source / name) for name in (SUMMARY, SERIES)):  # noqa: PTH110
        if combine or trace_options != TraceOptions():
            fix = "Leave them out, or check the CSV that `powerctl export` writes."
            raise InputError(f"{source}: a run folder takes no trace options. {fix}")
        result = open_run(source)
        power = assessment.saved_power(result)
        output.tell(" ".join([f"{source}: {headline(result.summary)}", *reasons(result.summary)]))
        output.warn(result.summary["warnings"])
        if not rules:
            bodies, rules = result.scenario.site.grid_rules, assessment.rules_of(result.scenario)
        else:
            output.warn(assessment.added_rule_warnings(result, rules))
        assess = partial(assessment.assess_saved, result)
    else:
        power = _trace_power(source, trace_options, combine)
        assess = partial(assessment.assess_rules, power)
    if not rules:
        names = ", ".join(bundled_bodies())
        raise InputError(f"--limits: missing. Name a limits file, or one of: {names}.")

    output.warn(assessment.blurred_ramps(power, rules))
    findings = assess(rules, rating_mw)
    if as_json:
        output.print_json(findings)
    else:
        output.print_findings(findings)
        notes = [f"{row[0]}: {row[-1]}." for row in wording.rows(findings)]
        print("", *notes, "", *wording.sources(bodies), wording.SCREENING, sep="\n")
    raise typer.Exit(int(any(each["verdict"] != "pass" for each in findings)))


def _trace_power(path: Path, trace_options: TraceOptions, combine: bool) -> "Power":
    from powerctl.limits.logs import power_of
    from powerctl.traces.columns.formats import OWN

    found = find_traces([path], "combine" if combine else None, trace_options)
    if len(found) != 1:
        fix = "Name one of them, or pass --combine to add them up."
        raise InputError(f"{path}: holds {len(found)} separate traces. {fix}")
    trace = read_trace(found[0].path, trace_options)
    if trace.may_export and trace.format == OWN:  # whose meter has no faults
        trace = read_trace(found[0].path, replace(trace_options, sign="both"))
    output.tell(
        f"{path}: {trace.format}, {trace.devices:,} device(s), {trace.duration_s:,g} s at "
        f"{trace.interval_s:.3g} s, mean {trace.mean_w / 1e6:,.4g} MW"
    )
    if trace_options.from_s:
        output.tell(
            f"Times count from --from-s, which is {trace_options.from_s:,g} s into the log."
        )
    output.warn([*trace.warnings, *[FROM_A_RUN] * (trace.format == OWN)])
    return power_of(trace)
