"""Leads a fork's inference up to a burst and through it, while the other jobs are at their highest.

A burst may come at any point of a long training step or of a log, so it is made to meet the worst.
"""

import math
from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from powerctl.models.core.arrays import Floats
from powerctl.outlook.allowance import allowance_s
from powerctl.outlook.beats import slowest_beat
from powerctl.outlook.future import Future
from powerctl.outlook.threats import Threat, failures

RAMP_S = 900.0
"""For demand to go from none to all. The Dimmer lags such a ramp by about 0.3 % of the job's load,
which is inside its margin."""
SHORT_CYCLE_S = 12.0  # the top of a burst outlasts such a step, wherever it falls in it
MET_THE_HIGHEST = (
    "The peak was made to come while training was at its highest. That errs on the safe side, "
    "since the two may not meet on every day."
)


def slow_cycle_s(future: Future) -> float:
    """Return how long the other jobs take to go through all their loads, or 0 if that is short."""
    spec, jobs = future.plant.spec, future.plant.state.jobs.jobs
    stepping = future.working & np.array([each.steps for each in spec.jobs.values()])
    cycles_s = [*future.traced_s, *(jobs["compute_s"] + jobs["communicate_s"])[stepping]]
    if (beat := slowest_beat(spec, future.working)) and beat.every_s < math.inf:
        cycles_s.append(beat.every_s)
    return float(max(cycles_s)) * (max(cycles_s) > SHORT_CYCLE_S)


def lead_through(future: Future, bursts: dict[int, Floats], busiest: Floats) -> list[Threat]:
    """Run up to each job's burst and through it. Returns what gave way.

    Any wait for the other jobs is at no more than the `busiest` demands, which must hold for good.
    """
    future.hold_rare_checkpoints()
    own, seconds = list(bursts), max(map(len, bursts.values()))
    burst = np.array([np.pad(each, (0, seconds - len(each)), "edge") for each in bursts.values()]).T
    now = future.plant.state.jobs.jobs["demand"][own]
    if not slow_cycle_s(future):
        return _play(future, own, np.vstack([_ramp(now, burst[0]), burst]))
    calm = np.minimum(burst[0], busiest)
    if threats := _play(future, own, _ramp(now, calm)):
        return threats
    burst = np.vstack([_ramp(calm, burst[0]), burst])
    *others_s, last_s = _worst_waits_s(future, own, burst)
    for wait_s in others_s:
        if threats := _play(future.fork(), own, [*[calm] * wait_s, *burst]):
            return threats
    return _play(future, own, [*[calm] * last_s, *burst])


def _play(future: Future, own: list[int], demands: Iterable[Floats]) -> list[Threat]:
    """Give those jobs each demand for a second, until something gives way."""
    for demand in demands:
        future.plant.state.jobs.jobs["demand"][own] = demand
        future.run.advance(1.0)
        if threats := failures(future):
            return threats
    return []


def _ramp(first: Floats, last: Floats) -> Floats:
    """Demand above all that the racks can serve moves no load, so that part takes no time."""
    seconds = RAMP_S * np.abs(np.minimum(last, 1) - np.minimum(first, 1)).max()
    return np.vstack([np.linspace(first.clip(0, 1), last.clip(0, 1), round(seconds)), last])


def _worst_waits_s(future: Future, own: list[int], burst: Floats) -> list[int]:
    """Return the waits that give the highest mean over the ceiling's window, and the most overlap.

    The first is hardest on the meter, and the second on a store or a breaker.
    """
    spec = future.plant.spec
    burst_mw = np.minimum(burst, 1) @ future.plant.state.jobs.jobs["rated_w"][own] / 1e6
    waits = math.ceil(min(slow_cycle_s(future), allowance_s(spec))) + 1
    width = max(round(spec.site.ceiling_window_s), 1)
    burst_mw = np.pad(burst_mw, (0, width), "edge")
    others_mw = _other_load_mw(future.fork(), own, waits + len(burst_mw) - 1)
    ours, theirs = (np.convolve(each, np.ones(width), "valid") for each in (burst_mw, others_mw))
    highest = int(
        np.argmax([(ours + each).max() for each in sliding_window_view(theirs, len(ours))])
    )
    overlap = int(np.correlate(others_mw, np.maximum(burst_mw - np.median(burst_mw), 0)).argmax())
    return [highest] * (abs(highest - overlap) > 1) + [overlap]


def _other_load_mw(scout: Future, own: list[int], seconds: int) -> Floats:
    """Return the load of all the other jobs in each second to come."""
    plant = scout.plant
    names = [name for index, name in enumerate(plant.spec.jobs) if index not in own]
    columns, load_mw = [plant.columns[f"job.{name}.it_mw"] for name in names], np.zeros(seconds)
    for second in range(seconds):
        scout.run.advance(1.0)
        load_mw[second] = plant.ledger.last[columns].sum()
    return load_mw
