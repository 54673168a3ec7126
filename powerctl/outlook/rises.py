"""What is under way beside the events, and must be over before the site's course is clear."""

import numpy as np

from powerctl.models.plant.plant import Plant

SLOW_METER_S = 600.0  # a shorter lag behind the load is over within the usual watch


def rises_s(plant: Plant) -> list[float]:
    """Return how soon each ramp, restart, cut in the ceiling and grace period is over."""
    ceiling, step_s = plant.devices["ceiling"], plant.spec.run.step_s
    ticks = [job.next_tick for job in plant.devices["fleet"].jobs]
    ticks += [each.end_tick for each in ceiling.graces]
    found = [(each - plant.tick) * step_s for each in ticks]
    if (move := ceiling.outlook()).next_mw < move.now_mw:
        found.append(move.in_s)
    if (lag_s := _meter_catches_up_s(plant, move.now_mw)) > SLOW_METER_S:
        found.append(lag_s)
    return [each for each in (*found, *ramps_s(plant)) if 0 < each < np.inf]


def _meter_catches_up_s(plant: Plant, ceiling_mw: float) -> float:
    """Site storage drains for as long as its own ramp holds the meter under the load."""
    keys, firmware = plant.spec.site_storage, plant.devices["site_storage"].state.firmware[0]
    if not (keys and keys.enabled and keys.ramp_mw_per_s):
        return 0.0
    goal_w = min(firmware["mean_w"], ceiling_mw * 1e6 - firmware["margin_w"])
    return float(goal_w - firmware["aim_w"]) / 1e6 / keys.ramp_mw_per_s


def ramps_s(plant: Plant) -> list[float]:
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
