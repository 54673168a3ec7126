"""Judges a site with inference twice: with demand as it is, and then at its peak.

The peak may be hours away. A fork first waits out the events that end before it. It is then led
there by a slow ramp, goes through the hardest burst, and stays at the busiest quarter of an hour.
All jobs peak together.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.outlook.coming_demand import as_demand_comes
from powerctl.outlook.future import Future, Window
from powerctl.outlook.judge import MOST_LONG_EVENTS, judge
from powerctl.outlook.leading import MET_THE_HIGHEST, lead_through, slow_cycle_s
from powerctl.outlook.outlook import Outlook
from powerctl.outlook.pace import too_slow
from powerctl.outlook.peaks import BUSIEST_S, Peak, peak_of
from powerctl.outlook.threats import (
    Threat,
    at_once,
    failures,
    put_off,
    uncut_failures,
)

IN_A_BURST = 0.01  # by which demand is over the level of the busiest quarter of an hour
AT_THE_PEAK = "Inference was tried at its peak demand, in the weather of the end of the run."
BUSY_THROUGHOUT = (
    "An event lasts too long to be played as demand comes, so it was tried at its busiest demand "
    "throughout. That errs on the safe side. To see it as it is, raise run.duration_s past it."
)
NOT_AGAIN = (
    "Events that end before that peak were not tried at it. To size for an outage or a fault at "
    "the peak, set run.start_time so that the event comes then."
)


def varying_demands(fork: Any) -> dict[int, Floats]:
    """Return the samples of each demand that moves, by the index of its job."""
    workload = fork.plant.state.jobs
    jobs = workload.jobs
    return {
        int(job["index"]): samples
        for job in jobs[jobs["serves"] & jobs["scheduled"] & ~jobs["ended"]]
        if np.ptp(samples := workload.demands[job["demand_first"] :][: job["demand_count"]]) > 1e-9
    }


def _peaks(fork: Any, within_s: float = math.inf) -> dict[int, Peak]:
    jobs, demands = fork.plant.state.jobs.jobs, varying_demands(fork).items()
    return {index: peak_of(jobs[index], each, fork.time_s, within_s) for index, each in demands}


def _largest(fork: Any, peaks: dict[int, Peak]) -> Peak:
    return peaks[max(peaks, key=lambda index: fork.plant.state.jobs.jobs["rated_w"][index])]


def _busiest(peaks: dict[int, Peak]) -> Floats:
    return np.array([each.busiest for each in peaks.values()])


def judge_with_demand(fork: Any) -> Outlook:
    """Return the outlook, as `judge` does."""
    if not (peaks := _peaks(fork)):
        return judge(fork)
    untouched = Future(fork.fork())
    burst_s, in_the_burst = _finish_burst(fork, peaks)
    fork.plant.state.jobs.jobs["demand_held"] = True
    later, now = fork.fork(), judge(fork).after(burst_s)
    # A burst may bring these sooner than the present demand does.
    if threats := in_the_burst or put_off(now.threats, burst_s):
        threats, unseen = as_demand_comes(untouched, threats)
        return now._replace(threats=threats).doubting(unseen)
    lead, largest = Future(later), _largest(fork, peaks).after(burst_s)
    # An event that is over before the peak of the day has a peak of its own.
    ends_s = [each for each in lead.ends_s() if each < largest.in_s][:MOST_LONG_EVENTS]
    notes = [AT_THE_PEAK, MET_THE_HIGHEST * bool(slow_cycle_s(lead))]
    notes.append(BUSY_THROUGHOUT * bool(lead.ends_s()))
    notes.append(
        NOT_AGAIN * any(_misses(each, largest, later.time_s) for each in later.scenario.events)
    )
    every_s = None if lead.ends_s() else largest.every_s
    for end_s in ends_s:
        own = _peaks(later, end_s)
        then = _at_high_demand(lead.fork(), own, _largest(later, own), now, repeats=False)
        now = now.with_backup_of(then)
        if then.threats:
            break
    else:
        then = _at_high_demand(lead, peaks, largest, now, repeats=True)
    threats, unseen = as_demand_comes(untouched, put_off(then.threats, burst_s), every_s)
    return then.with_backup_of(now)._replace(
        threats=threats,
        doubts=[*now.doubts, *then.doubts, *notes, *unseen],
        note=then.note or now.note,
        rarely_over=now.rarely_over,
        fails_on_meeting=now.fails_on_meeting or then.fails_on_meeting,
    )


def _misses(event: Any, peak: Peak, time_s: float) -> bool:
    """Return whether an event passes with no peak in it. The peak's time counts from `time_s`."""
    if event.kind == "set" or not event.duration_s:
        return False
    begun_s, ended_s = event.moments_s()
    return (time_s + peak.in_s - begun_s) % peak.every_s > ended_s - begun_s


def _at_high_demand(
    lead: Future, peaks: dict[int, Peak], largest: Peak, now: Outlook, repeats: bool
) -> Outlook:
    """Try the peak and then the steepest rise, which come when those of the `largest` job do."""
    spec, in_s, watched_s = lead.plant.spec, largest.in_s, now.watched_s
    lags = spec.controller.kind not in ("none", "static") or spec.generators
    lead.resume_checkpoints()
    rising = lead.fork() if lags else None
    lead.wait_out(in_s)
    if on_the_way := uncut_failures(lead):
        return now._replace(threats=on_the_way).after(lead.elapsed_s)
    # An event that lasts through this peak is over by the next, and either may be the harder.
    next_s = in_s + largest.every_s * repeats
    again = lead.fork() if lead.next_change_s() < next_s - lead.elapsed_s else None
    waited_s, end_s = lead.uncut_s(lead.elapsed_s), lead.next_end_s()
    then = _at_the_peak(lead, peaks, now)
    if then.threats and in_s + then.threats[0].in_s > end_s:
        in_s = waited_s  # it takes the demand before the peak too, or the event would end first
    if again and not then.threats:
        in_s, watched_s = next_s, watched_s + then.watched_s
        again.wait_out(in_s)
        then = _at_the_peak(again, peaks, then)
    threats = then.threats
    if rising and not threats:
        threats = at_once(_at_the_steepest_rise(rising, peaks, in_s := largest.steepest_in_s))
        watched_s += rising.elapsed_s
    timed = [each._replace(at_peak=True) for each in put_off(threats, in_s)]
    return then._replace(threats=timed).after(watched_s)


def _finish_burst(fork: Any, peaks: dict[int, Peak]) -> tuple[float, list[Threat]]:
    """If the run ends in a burst, go on to its end. Returns how long that took, and any threats."""
    jobs, levels = fork.plant.state.jobs.jobs, _busiest(peaks)

    def in_a_burst() -> bool:
        return bool((jobs["demand"][list(peaks)] > levels + IN_A_BURST).any())

    if not in_a_burst():
        return 0.0, []
    future, windows = Future(fork), list[Window]()
    future.hold_rare_checkpoints()
    while in_a_burst() and future.elapsed_s < BUSIEST_S and not failures(future):
        windows.append(future.watch())
    slow = (each for each in too_slow(future, windows) if each.in_s <= future.elapsed_s)
    future.resume_checkpoints()
    return future.elapsed_s, [*failures(future), *slow]


def _at_the_peak(lead: Future, peaks: dict[int, Peak], before: Outlook) -> Outlook:
    """Return the outlook from the peak on. `before` is the one that came before it."""
    threats = lead_through(lead, {at: each.burst for at, each in peaks.items()}, _busiest(peaks))
    lead_s = lead.elapsed_s
    if threats:
        before = before.with_backup_of(Outlook.of(lead, threats))
        return before._replace(threats=at_once(threats), watched_s=lead_s)
    lead.resume_checkpoints()
    then = judge(lead.run, at_peak=True).with_backup_of(before)
    threats = then.threats or list(_unserved(lead.run, peaks))
    return then._replace(threats=threats, marginal=before.marginal or then.marginal).after(lead_s)


def _unserved(fork: Any, indices: Iterable[int]) -> Iterator[Threat]:
    """Bursts are lost wherever they are over the capacity that a job has at its busiest."""
    workload, names = fork.plant.state.jobs, list(fork.plant.spec.jobs)
    for job in workload.jobs[list(indices)]:
        demand = workload.demands[job["demand_first"] :][: job["demand_count"]]
        least = fork.plant.spec.jobs[name := names[job["index"]]].min_throughput
        if np.minimum(demand, job["capacity"]).sum() < (least - 1e-9) * demand.sum():
            yield Threat("throughput", name, 0.0)


def _at_the_steepest_rise(future: Future, peaks: dict[int, Peak], in_s: float) -> list[Threat]:
    """A controller or a generator that follows the peak may lag a lower burst that is steeper."""
    future.wait_out(in_s)
    rises = {index: each.steepest for index, each in peaks.items()}
    return lead_through(future, rises, _busiest(peaks))
