"""Brings every job of a site to its highest load at once, and holds those that would leave it.

A job with short steps opens while it computes, and is back at that peak every few seconds. A log,
or a job with long steps, may rest for minutes. A site that had lost its job would then look just
like the undisturbed one. Such jobs are held at their peak, where caps still act on them.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from powerctl.batch.variants import variant
from powerctl.engine.emulator import Emulator
from powerctl.models.core.arrays import Floats
from powerctl.models.core.samples import highest_stretch
from powerctl.models.loads.measured import MeasuredShape
from powerctl.models.loads.workload import NEVER_S
from powerctl.scenario.model import Scenario

PEAK_S = 0.5
"""A disturbance begins where the load is highest over this long, since stores then last least."""
LONGEST_STEP_S, LEAST_COMPUTE_SHARE = 30.0, 0.25
"""A job with longer steps, or with less computing in them, is too seldom at its peak."""
SHORT_PEAK_S, SHORT_PEAK_SHARE = 0.1, 0.02
CAPPED_SHARE = 0.98  # of its uncapped draw, under which a rack counts as capped
HUNTING_SHARE = 0.05  # of the cap, which moves the load by less than a code allows
DRAINED_SHARE = 0.02
SLOWEST_LOG_S = 1.0  # slower readings mix a training step's peak with its trough

Notes = dict[str, dict[str, Any]]


def opened_at_work(scenario: Scenario, shapes: dict[str, MeasuredShape], notes: Notes) -> Scenario:
    """Open each log at the busiest stretch that has its peak. The plant settles on that stretch."""
    keys: dict[str, Any] = {}
    for name, shape in shapes.items():
        peak = _peak_sample(shape.level, shape.interval_s)
        width = max(round(shape.opening_s / shape.interval_s), 1) + 1
        first = max(peak + 1 - width, 0)
        first += highest_stretch(shape.level[first : peak + width], width)
        from_s = (scenario.jobs[name].trace_from_s or 0.0) + first * shape.interval_s
        # The scale may have come from a reading in the part that is now skipped.
        keys[f"jobs.{name}.trace_limit_w"] = notes[name]["limit_w"]
        keys[f"jobs.{name}.trace_from_s"] = from_s
    return variant(scenario, keys)


def hold_at_peaks(site: Emulator) -> list[str]:
    """Hold those jobs of a site that has yet to run, and return their names."""
    workload, held = site.plant.state.jobs, []
    for (name, keys), job in zip(site.in_force.jobs.items(), workload.jobs, strict=True):
        seldom = keys.period_s > LONGEST_STEP_S or keys.compute_share < LEAST_COMPUTE_SHARE
        if keys.trace:
            level = workload.traces[job["trace_first"] :][: job["trace_count"]]
            peak = _peak_sample(level, float(job["trace_interval_s"]))
            job["trace_position"] = min(peak, len(level) - 1.001)  # at its end it would start again
            job["trace_interval_s"] = NEVER_S
        elif keys.requests:
            job["demand_held"] = True
        elif keys.steps and seldom:
            job["left_s"] = job["compute_s"] = NEVER_S
        else:
            continue
        held.append(name)
    return held


def peak_warnings(held: list[str], notes: Notes) -> list[str]:
    found = [
        f"jobs.{name} is held at its highest load over {PEAK_S:g} s through every case, so that "
        "each dip meets that load and the recovery is judged against it. Stores get no troughs to "
        "recharge in."
        for name in held
    ]
    return found + [
        f"jobs.{name}.trace: its readings resolve only {note['resolution_s']:.3g} s, which may "
        "hide the peak of a training step. The dips then meet too low a load, and a pass may be "
        "wrong. Use a faster log."
        for name, note in notes.items()
        if note["resolution_s"] > 1.05 * SLOWEST_LOG_S
    ]


def short_peak_warnings(shapes: dict[str, MeasuredShape]) -> Iterator[str]:
    """A store's power limit acts within a dip that is far shorter than PEAK_S."""
    for name, shape in shapes.items():
        level, width = shape.level, max(round(SHORT_PEAK_S / shape.interval_s), 1)
        first = highest_stretch(level, width)
        held = level[_peak_sample(level, shape.interval_s)]
        if (peak := level[first : first + width].mean()) > (1 + SHORT_PEAK_SHARE) * held:
            yield (
                f"jobs.{name}.trace has a shorter peak, {first * shape.interval_s:,.2f} s in, "
                f"that no case meets. It is at {peak:.0%} of full power, against the {held:.0%} "
                "that is held, so a pass may be wrong. Try a voltage_dip there in a run."
            )


def capped_warnings(site: Emulator) -> Iterator[str]:
    """The site's peak is when a controller caps hardest, so it is not each rack's peak."""
    scenario, racks = site.in_force, site.plant.racks
    if scenario.controller.kind in ("none", "static"):
        return
    capped = racks.cap_w < CAPPED_SHARE * racks.uncapped_w
    if names := [name for at, name in enumerate(scenario.jobs) if capped[racks.job == at].any()]:
        yield (
            f"The controller caps {', '.join(names)} as the cases begin. Those racks draw more "
            "whenever the site has room, and their own stores may then fall short. To try that, "
            "pass --set controller.kind=none."
        )


def hunting_warnings(undisturbed: Emulator) -> Iterator[str]:
    """A dip shifts the hunt, and the two copies are then capped at different times."""
    cap_w = undisturbed.series()["gpu_cap_mean_w"].to_numpy()
    fall_w = (np.maximum.accumulate(cap_w) - cap_w).max()
    rise_w = (cap_w - np.minimum.accumulate(cap_w)).max()
    if min(fall_w, rise_w) > HUNTING_SHARE * cap_w.max():
        yield (
            f"Even with no dip, the controller moves the mean cap up and down between "
            f"{cap_w.min():,.0f} and {cap_w.max():,.0f} W. A dip can put it out of step with the "
            "undisturbed copy, so a recovery may read long and a failure may be wrong. To judge "
            "the equipment alone, pass --set controller.kind=none."
        )


def draining_warnings(undisturbed: Emulator) -> Iterator[str]:
    """The cases begin within seconds of the opening, so each store has its opening charge."""
    series, scenario = undisturbed.series(), undisturbed.in_force
    rows = scenario.run.period_ticks(max(each.period_s for each in scenario.jobs.values()))
    for store in ("rack_battery", "site_storage"):
        soc = series[f"{store}_soc"].to_numpy()
        first, last = (each.max() for each in (soc[:rows], soc[-rows:]))
        if last < first - DRAINED_SHARE:
            yield (
                f"Even with no dip, the charge of {store} falls from {first:.0%} to {last:.0%} in "
                f"{undisturbed.time_s:,.0f} s. The cases meet its opening charge, so a pass may be "
                f"wrong. Set {store}.initial_soc to where a long run leaves it."
            )


def peak_row(load: Floats, interval_s: float) -> int:
    """Return where the highest mean over `PEAK_S` begins."""
    return highest_stretch(load, _peak_width(interval_s))


def _peak_sample(level: Floats, interval_s: float) -> int:
    """Return the lowest sample of the peak that is not under the peak's mean."""
    first = peak_row(level, interval_s)
    peak = level[first : first + _peak_width(interval_s)]
    return first + int(np.where(peak >= peak.mean() - 1e-9, peak, np.inf).argmin())


def _peak_width(interval_s: float) -> int:
    return max(round(PEAK_S / interval_s), 1)
