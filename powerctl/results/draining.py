"""Whether a store is still draining, cycle over cycle, as the run ends."""

from typing import Any

import numpy as np

from powerctl.models.plant import Plant
from powerctl.models.signals import Floats

SHORT_S, LONG_S = 4.0, 40.0
SLOWEST_EMPTYING_S = 7 * 86400.0
# Entries of the event log at which a job's load falls for a while, and at which it comes back.
RESTS = ("checkpoint", "pause_job", "job_interrupted")
WAKES = ("pause_job_end", "job_restart", "replica_rejoin")


def drain_figures(plant: Plant, store: str, soc: Floats) -> dict[str, Any]:
    """Looks over the last few training steps, the last minutes, and the last checkpoints."""
    run, jobs = plant.spec.run, plant.state.workload.jobs
    cycle_s = float((jobs["compute_s"] * jobs["stretch"] + jobs["communicate_s"]).max())
    short = run.period_ticks(max(SHORT_S, 2 * cycle_s))
    long = min(run.period_ticks(max(LONG_S, 3 * cycle_s)), len(soc) // 3)
    views = [(short, short, 0.35, 0), (long, long, 0.1, 0)]
    views += [(*view[:3], back) for view in views if (back := _since_rest(plant, 3 * view[0]))]
    for keys in plant.spec.jobs.values():
        if keys.checkpoint_every_s:
            views.append((long, run.ticks(keys.checkpoint_every_s + keys.checkpoint_s), 0.25, 0))

    target_soc, rate = plant.layout.stores[store].target_soc, 0.0
    for size, lag, evenness, back in views:
        # Site storage's own law restores its charge, unless the ceiling or a command stops it.
        held_back_tick = plant.state.site_store.state["held_back_tick"][0]
        if store != "site_storage" or held_back_tick >= plant.tick - back - lag:
            fall = _fall_per_step(soc[: max(len(soc) - back, 0)], size, lag, evenness, target_soc)
            rate = max(rate, fall / run.step_s)
    draining = rate > 1 / SLOWEST_EMPTYING_S
    return {"draining": draining, "empty_in_s": float(soc[-1] / rate) if draining else None}


def _since_rest(plant: Plant, span: int) -> int:
    """Steps since the last rest began, if it reaches into the last `span` and so hides a drain.

    0 if there is none, or if anything else has happened since.
    """
    run, jobs = plant.spec.run, plant.state.workload.jobs
    reach = span + run.ticks((jobs["checkpoint_s"] + jobs["ramp_s"] + jobs["stagger_s"]).max())
    down = (jobs["working_share"] < 1) & ~jobs["ended"]
    if not plant.log or (plant.tick - run.ticks(plant.log[-1].time_s) > reach and not down.any()):
        return 0
    last = next((each for each in reversed(plant.log) if each.kind not in WAKES), None)
    return plant.tick - run.ticks(last.time_s) if last and last.kind in RESTS else 0


def _fall_per_step(soc: Floats, size: int, lag: int, evenness: float, target_soc: float) -> float:
    """0 unless the mean charge falls through three windows, `lag` apart, that end with the run.

    Each of the two falls must be at least `evenness` of their sum. That sum, and the distance
    under the target, must be more than the charge's own ripple explains.
    """
    if size < 1 or size + 2 * lag > len(soc):
        return 0.0
    windows = [soc[len(soc) - back * lag - size :][:size] for back in (2, 1, 0)]
    first, middle, last = np.average(windows, axis=1, weights=np.hanning(size + 2)[1:-1])
    fall = first - last
    # The calmest window, because a checkpoint in one of them is no ripple.
    ripple = min(np.ptp(each + fall * np.arange(size) / (2 * lag)) for each in windows)
    steady = min(first - middle, middle - last) > evenness * fall
    low = target_soc - last > min(3 * ripple, 0.1)
    return float(fall / (2 * lag)) if steady and low and fall > 0.5 * ripple else 0.0
