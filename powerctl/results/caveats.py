"""What a reader should know before trusting a run's figures."""

from collections.abc import Iterator

from powerctl.models.loads.job import LOW_COMPUTE_SHARE
from powerctl.models.plant.plant import Plant
from powerctl.results.backup_caveats import backup_warnings
from powerctl.results.demand_caveats import demand_warnings
from powerctl.results.limit_caveats import untried_rejections, untried_warnings
from powerctl.results.log_caveats import blurred_log_warnings
from powerctl.results.platform_caveats import platform_warnings
from powerctl.results.shortfall import shortfall_warnings
from powerctl.results.speed_caveats import (
    deep_cap_warnings,
    idle_job_warnings,
    unbound_cap_warnings,
)
from powerctl.results.supply_caveats import supply_warnings
from powerctl.scenario.model import Scenario

LEAST_WINDOWS = 2
OPENING_STEP_SHARE = 0.03


def run_warnings(plant: Plant, scenario: Scenario) -> list[str]:
    found = [*dict.fromkeys(deep_cap_warnings(plant)), *idle_job_warnings(plant)]
    lowest_share = plant.state.jobs.jobs["lowest_share"].min()
    found += [
        f"The controller asked for {field} past its range, and got the range's end."
        for field in sorted(plant.clipped)
    ]
    if fallbacks := [each for each in plant.log if each.kind == "controller_fallback"]:
        times = "once" if len(fallbacks) == 1 else f"{len(fallbacks):,} times, first"
        found.append(
            f"The predictive controller fell back to the Dimmer's law {times} at "
            f"{fallbacks[0].time_s:,g} s, because {fallbacks[0].detail}."
        )
    found += _shape_warnings(scenario, capped=lowest_share < 1)
    found += _uncounted_waits(plant, scenario)
    found += blurred_log_warnings(plant, scenario)
    found += _opening_steps(plant, scenario)
    found += untried_warnings(plant, scenario)
    found += untried_rejections(plant, scenario)
    found += unbound_cap_warnings(plant, scenario)
    found += demand_warnings(plant)
    found += platform_warnings(plant, scenario)
    found += backup_warnings(plant, scenario)
    found += supply_warnings(plant, scenario)
    jobs = zip(scenario.jobs, plant.state.jobs.jobs, strict=True)
    if scenario.hil and (real := [name for name, job in jobs if job["was_outside"]]):
        found.append(
            "A real device cannot be run ahead. So whether the site is sustained is judged on the "
            f"modelled load of {', '.join(real)}, and not on the measured one. Run for longer to "
            "see what that does to the stores."
        )
    if scenario.hil and scenario.hil.commands:
        found.append(
            "hil.commands plays back recorded commands, which do not react to a changed scenario."
        )
    late = sum(
        event.at_s is not None and event.at_s >= scenario.run.duration_s
        for event in scenario.events
    )
    if late:
        found.append(
            f"The run ended before {late} of its events. Raise run.duration_s to see them."
        )
    found += [
        f"{table}.{name} starts at {keys.start_s:,g} s, after the run, so neither the figures nor "
        f"the verdict include {what}. Raise run.duration_s, or lower its start_s."
        for table, what in (("jobs", "its load"), ("maintenance", "it"))
        for name, keys in getattr(scenario, table).items()
        if (keys.start_s or 0) >= scenario.run.duration_s
    ]
    began = {each.target for each in plant.log if each.kind == "maintenance"}
    found += [
        f"maintenance.{each.target} never took a rack out, because {each.detail}. So neither the "
        "figures nor the verdict include it. Leave more racks out of the jobs, as spares."
        for each in plant.log
        if each.kind == "maintenance_stop" and each.target not in began
    ]
    if any(each.kind == "set_overridden" for each in plant.log):
        found.append(
            "site.ceiling_mw was set while a ceiling event was in force, which overrides it until "
            "that event ends. To move the ceiling at once, use another ceiling event."
        )
    if skipped := sorted({each.detail for each in plant.log if each.kind == "event_skipped"}):
        found.append(
            f"A site trace is the load as measured, so these events did not happen: "
            f"{', '.join(skipped)}. To apply them, use the scope gpu or node."
        )
    window_s = scenario.site.ceiling_window_s
    if scenario.run.duration_s < LEAST_WINDOWS * window_s:
        found.append(
            f"site.ceiling_window_s is {window_s:g} s, so the verdict rests largely on the opening "
            "load, at which the meter is taken to have stood before the run. Raise run.duration_s "
            f"to at least {LEAST_WINDOWS * window_s:g}."
        )
    elif _over_only_as_it_opens(plant):
        found.append(
            f"The meter was over the ceiling only in the first {window_s:g} s, whose mean rests "
            "partly on a level load before a trace begins. That can overstate a trace that opens "
            "on a peak. To leave it out, give the job a start_s."
        )
    found += [
        f"jobs.{job.name} has no checkpoints, so a restart loses all its work since the run "
        "began. Set its checkpoint_every_s."
        for job in plant.devices["fleet"].jobs
        if job.keys.checkpoint_every_s is None and job.restarts and not job.keys.serves
    ]
    met = plant.exposure.until(max(plant.time_s, scenario.run.duration_s))
    return found + shortfall_warnings(plant.scenario, met)


def _shape_warnings(scenario: Scenario, capped: bool) -> Iterator[str]:
    for name, job in scenario.jobs.items():
        if job.trace is not None or job.serves:
            continue
        if phase_s := job.blurred_phase_s(scenario.run.step_s):
            yield (
                f"jobs.{name} has a phase of {phase_s:.3g} s, too short for run.step_s. Its energy "
                "is right, but its swing and peaks are understated."
            )
        if capped and job.compute_share < LOW_COMPUTE_SHARE and not job.speed_by_cap:
            yield (
                f"jobs.{name} computes for only {job.compute_share:.0%} of a step, yet slows under "
                "a cap as much as the platform's table says. That overstates the cost of a cap, "
                "and can make its mean load rise. Give the job a speed_by_cap of its own."
            )


def _uncounted_waits(plant: Plant, scenario: Scenario) -> Iterator[str]:
    """A measured load has no phases that could be lengthened or stopped."""
    for (name, keys), job in zip(scenario.jobs.items(), plant.state.jobs.jobs, strict=True):
        if plant.metered or not (job["was_outside"] or job["trace_count"]):
            continue
        waits = ["the wait for the fibre between its buildings"] * bool(job["fibre_share"])
        if keys.pauses_for_checkpoints and keys.checkpoint_every_s:
            waits.append("its checkpoints")
        if waits:
            source = "a real device" if job["was_outside"] else "a log"
            yield (
                f"jobs.{name} follows {source}, so its load and goodput leave out "
                f"{' and '.join(waits)}. To count that, use a generated job."
            )


def _opening_steps(plant: Plant, scenario: Scenario) -> Iterator[str]:
    """The plant settles before any device has answered, so it settles at the modelled load."""
    loads_mw = plant.devices["jobs"].opening_loads_w() / 1e6
    for (name, keys), (settled_mw, real_mw) in zip(scenario.jobs.items(), loads_mw, strict=True):
        if keys.start_s is None and abs(real_mw - settled_mw) > OPENING_STEP_SHARE * settled_mw:
            yield (
                f"The run opened with jobs.{name} at its modelled mean of {settled_mw:.3g} MW, but "
                f"its real device then made it {real_mw:.3g} MW. The meter, the stores and the "
                "generators took that as a step, which the figures and the verdict include. To "
                "avoid it, give the job the device's compute_level and swing, or a start_s."
            )


def _over_only_as_it_opens(plant: Plant) -> bool:
    """The steps of a generated job are carried back before the run, but a trace's cannot be."""
    meter, record = plant.state.meter, plant.state.meter.record[0]
    early = 0 < record["over_first_tick"] <= len(meter.window_w) - record["over_ticks"]
    return bool(early and plant.state.jobs.jobs["trace_count"].any())
