"""What is under way in a plant, and must be over before the site's course is clear."""

import math

from powerctl.models.core.queue import Rank
from powerctl.models.loads.fleet.pool import Repair
from powerctl.models.plant.plant import Plant

SLOW_METER_S = 600.0  # a shorter lag behind the load is over within the usual watch


def next_change_s(plant: Plant) -> float:
    """Return how soon the next thing that is under way comes to its end, or else infinity.

    That is an event, its notice, ramp or grace period, a job's restart or ramp, a repair that a
    job waits for, a maintenance train's work, or the wait of a switch, a chiller or a relay.
    """
    fleet = plant.devices["fleet"]
    short = any(job.active and not job.up.all() for job in fleet.jobs)
    ticks = [
        each.tick
        for each in plant.queue.records
        if each.rank in (Rank.NOTICE, Rank.END) or (short and isinstance(each.item, Repair))
    ]
    trains = (e for e in fleet.trains if short or not plant.spec.maintenance[e.name].repeat)
    ticks += [each.next_tick for each in trains if each.held is not None]
    ticks.append(plant.devices["dip_counter"].next_tick)
    due_s = (min(ticks) - plant.tick) * plant.spec.run.step_s
    moving_s = plant.devices["ceiling"].outlook().in_s or math.inf
    chillers_s = plant.devices["cooling"].chillers_due_s().min()
    return min(due_s, moving_s, chillers_s, _relay_s(plant), *_waits_s(plant))


def rises_s(plant: Plant) -> list[float]:
    """Return how soon each of `_waits_s`, a cut in the ceiling and a slow meter's rise is over."""
    found = _waits_s(plant)
    if (move := plant.devices["ceiling"].outlook()).next_mw < move.now_mw:
        found.append(move.in_s)
    if (lag_s := _meter_catches_up_s(plant, move.now_mw)) > SLOW_METER_S:
        found.append(lag_s)
    return [each for each in found if 0 < each < math.inf]


def _waits_s(plant: Plant) -> list[float]:
    """Return how soon each job's restart or ramp, grace period and switch's wait is over."""
    ticks = [job.next_tick for job in plant.devices["fleet"].jobs]
    ticks += plant.devices["intake"].next_switch_ticks().tolist()
    ticks += [each.end_tick for each in plant.devices["ceiling"].graces]
    return [(each - plant.tick) * plant.spec.run.step_s for each in ticks] + _ramps_s(plant)


def _relay_s(plant: Plant) -> float:
    """Return how soon a generator's relay trips, if the frequency stays outside its band."""
    groups = plant.devices["generators"].state.groups
    timing = groups[(groups["outside_s"] > 0) & ~groups["tripped"]]
    return float((timing["trip_delay_s"] - timing["outside_s"]).min(initial=math.inf))


def _meter_catches_up_s(plant: Plant, ceiling_mw: float) -> float:
    """Site storage drains for as long as its own ramp holds the meter under the load."""
    keys, firmware = plant.spec.site_storage, plant.devices["site_storage"].state.firmware[0]
    if not (keys and keys.enabled and keys.ramp_mw_per_s):
        return 0.0
    goal_w = min(firmware["mean_w"], ceiling_mw * 1e6 - firmware["margin_w"])
    return float(goal_w - firmware["aim_w"]) / 1e6 / keys.ramp_mw_per_s


def _ramps_s(plant: Plant) -> list[float]:
    """Return how soon each job that is on its way up gets to its full load."""
    jobs, floors = plant.state.jobs.jobs, plant.devices["gpu_floor"].state
    found, working = [], floors.setting.on & (plant.racks.working_gpus > 0)
    for job in jobs[jobs["scheduled"] & ~(jobs["paused"] | jobs["ended"] | jobs["stalled"])]:
        left_s = (1 - job["envelope"]) * (job["ramp_s"] + job["stagger_s"])
        if job["under_floor"] and (own := working & (plant.racks.job == job["index"])).any():
            short_share = floors.setting.share - floors.share[own].min()
            limit_w = plant.state.jobs.platforms["limit_w"][plant.racks.platform[own]].max()
            left_s = max(left_s, short_share * limit_w / plant.spec.gpu_floor.ramp_up_w_per_s)
        found += [float(left_s)] * bool(left_s > 0)
    return found
