"""Patterns of the keys that cannot have changed a run, whatever their plausible values.

A threshold that was never reached is not among them, since another value might have been.
"""

from collections.abc import Iterator

import numpy as np

from powerctl.controllers.settings import BUILT_IN
from powerctl.models.cooling.events import Fault
from powerctl.models.core.spec import SUPPLY_EVENTS
from powerctl.models.distribution.ride_through import NORMAL_PU
from powerctl.models.plant.plant import Plant
from powerctl.scenario.model import Scenario

# A trace of the site's meter has all of these in it already.
_MEASURED = (
    *("cooling.*", "weather.*", "losses.*", "fabric.*", "platforms.*", "gpu.*", "gpu_floor.*"),
    *("buildings.*.network_share", "jobs.*.skew_s", "jobs.*.busy_level"),
    *("*capacitor.*", "*rack_battery.*", "breakers.row_*", "breakers.switchboard_*"),
    *("buildings.*.racks_per_row", "buildings.*.rows_per_switchboard"),
)
# These say only how much is left when some machines fail.
_OF_FAULTS = (
    *("cooling.pump_droop_share", "cooling.hall.fan_banks", "cooling.facility.*_pumps"),
    *("cooling.facility.cooler_fans", "cooling.facility.chillers"),
)
# These entries of the log tell of jobs and of the ceiling. No equipment fails in them.
_ROUTINE = {
    *("checkpoint", "job_start", "job_stop", "pause_job", "pause_job_end"),
    *("ceiling", "ceiling_end", "telemetry_loss", "telemetry_loss_end", "end_missed"),
}
_OF_CAPPING = ("gain", "step_down_w", "step_up_w", "floor_share", "cap_to_share", "uncap_*")
_OF_A_UPS_ON_BATTERY = ("low_pu", "high_pu", "restart_delay_s", "walk_in_s")
_OF_A_DISCHARGE = ("energy_kwh", "power_kw", "charge_kw", "round_trip_efficiency")


def never_read(scenario: Scenario) -> Iterator[str]:
    """Yield those that the scenario's other keys put out of use."""
    if not any(job.steps for job in scenario.jobs.values()):
        yield from ("gpu.repay_s", "gpu.overshoot_*")
    if not any(isinstance(each, Fault) for each in scenario.events):
        yield from _OF_FAULTS
    for name, job in scenario.jobs.items():
        if not job.synchronised:
            yield from (f"jobs.{name}.{each}" for each in ("jitter_share", "round_trips"))


def unused_in_run(scenario: Scenario, plant: Plant, controller: str) -> Iterator[str]:
    """Yield those that only matter when something happens which never did."""
    happened = {each.kind for each in plant.log}
    if plant.metered:
        yield from _MEASURED
    yield from _of_control(scenario, plant, controller, happened)
    yield from _of_speed(scenario, plant)
    if "heat_shutdown" not in happened:
        yield "cooling.restart_under_k"
    yield from _of_backup(plant, happened)
    for name, job in zip(scenario.jobs, plant.state.jobs.jobs, strict=True):
        if not job["ramping_s"] and job["running_s"] > plant.time_s - scenario.run.step_s / 2:
            yield f"jobs.{name}.ramp_s"
    if not happened - _ROUTINE:
        yield from ("cooling.facility.chiller_restart_s", "cooling.coast_s", "fleet.*")
        yield from (f"jobs.*.{each}" for each in ("restart_s", "rejoin_s"))
    if not (happened or any(job.trace for job in scenario.jobs.values())):
        yield from ("gpu_floor.ramp_*", "gpu_floor.hold_s")
    tree, feeds = plant.state.tree, plant.state.feeds.breakers
    if (tree.peak_w <= tree.rating_w)[1:].all() and (feeds["peak_w"] <= feeds["rating_w"]).all():
        yield "breakers.*"
    if not (happened - _ROUTINE or plant.state.rack_battery.moved_j.any()):
        yield from (f"*rack_battery.{each}" for each in _OF_A_DISCHARGE)


def _of_backup(plant: Plant, happened: set[str]) -> Iterator[str]:
    bus = plant.state.bus.now[0]
    if plant.metered and not plant.spec.feeds:
        yield "breakers.*"
    if happened & {*SUPPLY_EVENTS, "voltage_collapse", "island_blackout", "feeds_lost"}:
        return
    yield "site.support_on_backup"
    if bus["voltage_min_pu"] >= NORMAL_PU:
        yield from ("ride_through.*", "buildings.*.standby.*")
        yield from (f"buildings.*.ups.{each}" for each in _OF_A_UPS_ON_BATTERY)


def _of_control(
    scenario: Scenario, plant: Plant, controller: str, happened: set[str]
) -> Iterator[str]:
    capped = (plant.state.jobs.jobs["lowest_share"] < 1).any()
    commanded = plant.commands or scenario.hil
    if "set" not in happened and (
        (controller == "static" and not scenario.hil)
        or (controller == "none" and not (capped or commanded))
    ):
        yield from ("controller.*", "sensors.*")
    if plant.metered and controller in BUILT_IN and not commanded:
        yield from ("controller.*", "sensors.*")  # they only cap, and no cap acts on such a trace
    if not capped:
        yield from ("gpu.cap_delay_s", *(f"controller.{each}" for each in _OF_CAPPING))
    if controller == "static" and not (happened or commanded):
        yield "gpu.cap_delay_s"  # a run opens with its cap in force
    if "ceiling" not in happened:
        yield "controller.lookahead_s"
    keys, sensors = scenario.controller, scenario.sensors
    soonest_stale_s = min(keys.stale_s, *keys.plausible("stale_s") or ())
    silenced = happened & {"telemetry_loss", "set"} or scenario.hil or sensors.loss_share
    if not silenced and sensors.delay_s < soonest_stale_s:
        yield from ("controller.stale_s", "controller.safe_cap_share")


def _of_speed(scenario: Scenario, plant: Plant) -> Iterator[str]:
    """A speed table is read only while something holds a job under its limit."""
    held = scenario.gpu_floor is not None or plant.state.cooling.site["throttled_s"].any()
    slowed = (plant.state.jobs.jobs["lowest_share"] < 1) | bool(held)
    for name in np.array(list(scenario.jobs))[~slowed]:
        yield from (f"jobs.{name}.busy_level", f"jobs.{name}.capacity_by_cap")
    reads_it = slowed & [not job.speed_table for job in scenario.jobs.values()]
    moves = any(each.kind.startswith(("job_interrupted", "maintenance")) for each in plant.log)
    for kind, name in enumerate(scenario.platforms_used()):
        on_it = plant.racks.job[plant.racks.platform == kind]
        if not reads_it[slice(None) if moves else on_it[on_it >= 0]].any():
            yield f"platforms.{name}.speed_by_cap"
