"""Scales a job's measured trace into the shape that drives its racks."""

import math
from dataclasses import fields
from typing import Any

import numpy as np

from powerctl.engine.scaling import scaling
from powerctl.engine.trace_caveats import blurred_tips, cut_troughs, hidden_peak, seam, unseen_swing
from powerctl.errors import InputError
from powerctl.limits.assessment import rules_of
from powerctl.limits.logs import growing_gaps, longest_gap_s
from powerctl.limits.readings import GAP_INTERVALS, coarsest_interval_s
from powerctl.models.loads.job import Job
from powerctl.models.loads.measured import MeasuredShape
from powerctl.scenario.limits import Limit
from powerctl.scenario.model import Scenario
from powerctl.traces import Trace, TraceError, TraceOptions, read_trace, with_keys

LARGEST_NODE_W = 1e6
OUTLIER = 1.2
GROSS_LOAD = (
    "The log is taken as the site's whole load. The scenario's generators supply part of it, so "
    "the meter reads less than the log. If the log was taken while they ran, their output is "
    "subtracted twice: add it to the log, or remove them from the scenario."
)


def load_shapes(scenario: Scenario) -> tuple[dict[str, MeasuredShape], dict[str, dict[str, Any]]]:
    """By job with a trace: its shape, and a note for `trace_figures` and `trace_warnings`."""
    shapes, notes = {}, {}
    for name, job in scenario.jobs.items():
        if job.trace is None:
            continue
        place = f"{scenario.source}: jobs.{name}"
        try:
            trace = read_trace(job.trace, trace_options(job))
        except TraceError as error:
            raise InputError(f"{place}.trace: {with_keys(str(error))}") from None
        shapes[name], notes[name] = _scaled(trace, job, place)
        notes[name] |= scaling(trace, scenario, name, notes[name])
        notes[name]["warnings"] += _too_slow(trace, scenario)
        start_s = job.start_s or 0
        notes[name]["gaps"] = [
            (start_s + from_s, gap_s)
            for from_s, gap_s in growing_gaps(trace)
            if gap_s > GAP_INTERVALS * trace.resolution_s
        ]
        seams = seam(shapes[name], scenario, name)
        notes[name]["warned_from_s"] = dict.fromkeys(seams, start_s + shapes[name].pass_s + 1e-6)
        notes[name]["warnings"] += cut_troughs(shapes[name], scenario, name) + seams
        for caveat in (hidden_peak, unseen_swing, blurred_tips):
            notes[name]["warnings"] += caveat(shapes[name], scenario, name)
        if shapes[name].scope == "site":
            _refuse_other_loads(scenario, job, place)
            notes[name]["warnings"] += _unread_inside(scenario, name)
            notes[name]["warnings"] += [GROSS_LOAD] * any(
                each.output_mw for each in scenario.generators.values()
            )
    return shapes, notes


def trace_warnings(notes: dict[str, dict[str, Any]], duration_s: float = math.inf) -> list[str]:
    """Leave out the warnings of what a run of that length does not reach."""
    return [
        f"jobs.{name}.trace: {each}"
        for name, note in notes.items()
        for each in note["warnings"]
        if note["warned_from_s"].get(each, -math.inf) < duration_s
    ]


def trace_figures(note: dict[str, Any], duration_s: float) -> dict[str, Any]:
    """Return what the summary of a run of that length says of a job's log."""
    figures = {key: note[key] for key in note if key not in ("warnings", "warned_from_s", "gaps")}
    gap_s = longest_gap_s(note["gaps"], duration_s)
    return figures | ({"gap_s": gap_s} if gap_s else {})


def trace_options(job: Job) -> TraceOptions:
    names = (field.name for field in fields(TraceOptions))
    return TraceOptions(**{name: getattr(job, f"trace_{name}") for name in names})


def _refuse_other_loads(scenario: Scenario, job: Job, place: str) -> None:
    for found, what in (
        (len(scenario.jobs) > 1, "the other jobs"),
        (job.mtbi_gpu_h, "the job's mtbi_gpu_h or preset"),
        (scenario.maintenance, "the maintenance"),
    ):
        if found:
            fix = f"Remove {what}, or use the scope gpu or node."
            raise InputError(f"{place}.trace_scope: a site trace is the whole load. {fix}")


def _unread_inside(scenario: Scenario, job: str) -> list[str]:
    """A log of the meter does not say where in the site its load is."""
    unread = [f"jobs.{job}.buildings"] * bool(scenario.jobs[job].buildings)
    unread += [
        f"buildings.{name}.{rating}"
        for name, building in scenario.buildings.items()
        for rating in ("rating_mw", "switchboard_rating_mw", "row_rating_kw")
        if getattr(building, rating)
    ]
    words = (
        "A log of the site's meter is shared among all the buildings, and no breaker inside them "
        f"is checked, so these keys have no effect: {', '.join(unread)}. To check them, use a log "
        "of node or GPU power."
    )
    return [words] * bool(unread)


def _scaled(trace: Trace, job: Job, place: str) -> tuple[MeasuredShape, dict[str, Any]]:
    scope, warnings = job.trace_scope or trace.scope or "node", list(map(with_keys, trace.warnings))
    peak_w = max(each.power_w.max() for each in trace.by_device)
    if not (job.trace_scope or trace.scope) and peak_w > LARGEST_NODE_W:
        warnings.append(
            f"The trace was taken as a node's, but one device draws {peak_w / 1e6:,.3g} MW. "
            'trace_scope = "site" is probably meant (in replay, --scope site). To use only its '
            'shape, set the scope "node".'
        )
    if scope == "site" and trace.scope in ("gpu", "node"):
        warnings.append(
            f"It is a log of {trace.scope} power, but it was taken as the whole site's meter, "
            f'unscaled. If that is not meant, set the scope "{trace.scope}".'
        )
    if trace.power_w.min() < 0:
        fix = "Add back what was generated or discharged on site, so that the log is the load."
        raise InputError(f"{place}.trace: it exports, and no load can be negative. {fix}")
    level, limit_w = trace.power_w, None
    if scope != "site":
        device_w = trace.power_w / trace.devices
        limit_w = job.trace_limit_w or trace.limit_w or float(device_w.max())
        if limit_w <= 0:
            raise InputError(f"{place}.trace: it never draws power. Check its power column.")
        if device_w.max() > 1.001 * limit_w:
            warnings.append(
                f"The trace peaks at {device_w.max():,.0f} W a device and is cut off at its limit "
                f"of {limit_w:,.0f} W. Raise trace_limit_w to keep its peaks."
            )
        usual_w = float(np.percentile(device_w, 99, method="lower"))
        if not (job.trace_limit_w or trace.limit_w) and limit_w > OUTLIER * usual_w:
            warnings.append(
                f"The trace is scaled to its peak of {limit_w:,.0f} W a device, but 99 % of it is "
                f"at {usual_w:,.0f} W or less. If that peak is a fault, the load is understated: "
                "set trace_limit_w (in replay, --limit-w)."
            )
        level = np.clip(device_w / limit_w, 0, 1)
    interval_s = trace.duration_s / (len(trace.time_s) - 1)
    note = {"format": trace.format, "scope": scope, "limit_w": limit_w, "warnings": warnings}
    note |= {"devices": trace.devices, "resolution_s": trace.resolution_s, "interval_s": interval_s}
    if scope == "site" and trace.may_export:
        note["may_export"] = True
    return MeasuredShape(np.array(level, float), interval_s, scope), note


def _too_slow(trace: Trace, scenario: Scenario) -> list[str]:
    """The run's steps are fine enough for any limit, but cannot bring back what a log missed."""
    needs_s = {
        name: coarsest_interval_s(rule)
        for name, rule in rules_of(scenario).items()
        if isinstance(rule, Limit) and trace.resolution_s > coarsest_interval_s(rule) * (1 + 1e-6)
    }
    if not needs_s:
        return []
    cause = "averaged over" if trace.averaging_s > trace.interval_s else "sampled only every"
    return [
        f"The trace is {cause} {trace.resolution_s:.3g} s, too slow to show the swing that these "
        f"limits ask about: {', '.join(needs_s)}. None can pass; they need a reading every "
        f"{min(needs_s.values()):.2g} s or less."
    ]
