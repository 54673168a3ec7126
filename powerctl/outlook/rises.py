"""What is under way beside the events, and will leave the site less room once it is complete."""

import numpy as np

from powerctl.models.plant.plant import Plant


def rises_s(plant: Plant) -> list[float]:
    """Return how soon each ramp, restart, cut in the ceiling and grace period is over."""
    ceiling, step_s = plant.devices["ceiling"], plant.spec.run.step_s
    ticks = [job.next_tick for job in plant.devices["fleet"].jobs]
    ticks += [each.end_tick for each in ceiling.graces]
    found = [(each - plant.tick) * step_s for each in ticks]
    if (move := ceiling.outlook()).next_mw < move.now_mw:
        found.append(move.in_s)
    return [each for each in (*found, *ramps_s(plant)) if 0 < each < np.inf]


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
