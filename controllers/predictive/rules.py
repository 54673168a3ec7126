"""The grid limits, as bounds on how far the top of the meter's band may be from its bottom."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from powerctl.controllers.predictive.jobs import JobModels
from powerctl.controllers.program import Program
from powerctl.models.core.arrays import Floats, Ints
from powerctl.models.core.signals import GridLimit, Telemetry

HIGH_PASS_GAIN = 2.0
"""A high-pass filter turns a square wave into spikes each way, which doubles its range."""
SUM_OF_HARMONICS = 2.0
"""A square wave's sinusoids in a wide band add up to about this many times the largest."""
TRAY_EDGE_S = 0.5
"""Trays draw out as much of an edge as they can take over at least this long."""
LEAK_SHARE_OF_LIMIT = 0.35
"""What passes the inverter's delay takes at most this share of a limit, each way. If it is more,
the limit fails whatever the plan."""
MOST_PAST_POINTS = 30


class Rule(NamedTuple):
    """The meter may move by `max_mw` across `window_s`, or for a range across any part of it."""

    max_mw: float
    window_s: float
    is_range: bool
    average_s: float


def rules_of(limits: dict[str, GridLimit], jobs: JobModels, share: float) -> list[Rule]:
    """A filter or a spectrum becomes a range, on the safe side for a square wave."""
    period_s = jobs.period_s[jobs.swings].min(initial=np.inf)
    rules = []
    for limit in limits.values():
        max_mw, window_s = share * limit.max_mw, limit.window_s
        if limit.kind == "spectrum":
            # The nth harmonic of a square wave of height h is at most 2h ÷ πn, zero to peak.
            harmonic = max(limit.low_hz * period_s, 1.0) if period_s < np.inf else 1.0
            max_mw *= math.pi * harmonic / 2 / (SUM_OF_HARMONICS if limit.combine == "sum" else 1)
            window_s = 0.5 / limit.low_hz
        elif limit.low_hz:
            max_mw /= HIGH_PASS_GAIN
        is_range = limit.kind != "ramp" or bool(limit.low_hz or limit.high_hz)
        rules.append(Rule(max_mw, window_s, is_range, limit.average_s))
    return rules


def leak_per_mw(mean_s: float, lag_s: float) -> float:
    """Return the share of a sharp edge that a trailing mean shows, before the inverter answers."""
    return lag_s / max(mean_s, lag_s, 1e-9)


def leak_mw(edge_mw: Floats, mean_s: float, lag_s: float, telemetry: Telemetry) -> Floats:
    """The same in MW, for an edge of which the trays draw out what they can."""
    trays = telemetry.stores.get("capacitor")
    soft_mw = np.zeros_like(edge_mw)
    if trays:
        trays_mw = telemetry.layout.stores["capacitor"].power_mw
        soft_mw = trays.in_service_share * np.minimum(edge_mw, trays_mw)
    hard_mw = edge_mw - soft_mw
    soft_s = max(mean_s, TRAY_EDGE_S)
    return hard_mw * leak_per_mw(mean_s, lag_s) + soft_mw * leak_per_mw(soft_s, lag_s)


class Extent(NamedTuple):
    """The lowest and the highest that the meter may read, and the largest edge of the load."""

    low_mw: float
    high_mw: float
    edge_mw: float


class Past:
    """The band in which the meter has been, and the size of the load's edges, by time.

    A band allows for a rest that may come with no notice. Once a poll shows that no job rested, the
    narrower band of steady training counts for that time, which leaves more of each limit.
    """

    def __init__(self) -> None:
        self._rows: deque[tuple[float, ...]] = deque()
        self._steady_s: list[tuple[float, float]] = []  # the stretches in which no job rested

    def add(self, time_s: float, wary: Extent, steady: Extent, keep_s: float) -> None:
        self._rows.append((time_s, *wary, *steady))
        while len(self._rows) > 1 and self._rows[1][0] < time_s - keep_s:
            self._rows.popleft()

    def take(self, telemetry: Telemetry) -> None:
        """Learn from a new poll."""
        end_s, jobs = telemetry.time_s - telemetry.device_age_s.max(), telemetry.jobs.values()
        if any(job.rest_share > 0 for job in jobs if job.state not in ("waiting", "finished")):
            return
        begin_s, stretches = end_s - telemetry.poll_s, self._steady_s
        if stretches and begin_s <= stretches[-1][1] + 1e-6:
            begin_s = stretches.pop()[0]
        oldest_s = self._rows[0][0] if self._rows else math.inf
        self._steady_s = [*(each for each in stretches if each[1] > oldest_s), (begin_s, end_s)]

    def rows(self, now_s: float, rule: Rule) -> Floats:
        """Return the window before now, as rows of a time from now and an `Extent`.

        The first that was added also stands for any time before it.
        """
        if not self._rows:
            return np.zeros((0, 4))
        rows = np.array(self._rows)
        count = min(max(math.ceil(rule.window_s), 2), MOST_PAST_POINTS)
        times_s, apart_s = np.linspace(-rule.window_s, 0, count, endpoint=False, retstep=True)
        at = np.maximum(np.searchsorted(rows[:, 0] - now_s, times_s + 1e-6) - 1, 0)
        steady = np.zeros(count, np.bool_)
        for first_s, last_s in self._steady_s:
            after = now_s + times_s >= first_s + rule.average_s + apart_s
            steady |= after & (now_s + times_s <= last_s - apart_s)
        return np.column_stack([times_s, np.where(steady[:, None], rows[at, 4:], rows[at, 1:4])])

    def reach_mw(self, now_s: float, rule: Rule) -> tuple[float, float]:
        """Return the lowest and the highest that a rule lets the meter be now."""
        rows = self.rows(now_s, rule)[: None if rule.is_range else 2]
        return (
            rows[:, 2].max(initial=-np.inf) - rule.max_mw,
            rows[:, 1].min(initial=np.inf) + rule.max_mw,
        )


class Band(NamedTuple):
    """The variables for the meter's lowest and highest, at the ends of the blocks."""

    times_s: Floats
    low: Ints
    high: Ints
    excess: Ints  # by which a rule is broken


def keep_rule(program: Program, band: Band, rule: Rule, leak: Floats, past: Floats) -> None:
    """Hold the band to a rule. `past` has rows of time, lowest, highest and leak.

    The band's edges are straight between the ends of blocks, so the largest move across the window
    begins or ends at one of those.
    """
    times_s, window_s = band.times_s, rule.window_s
    most_leak_mw = LEAK_SHARE_OF_LIMIT * rule.max_mw
    leak = np.minimum(leak, most_leak_mw)
    ends_s = np.unique(np.round(np.concatenate([times_s, times_s + window_s]), 6))
    ends_s = ends_s[(ends_s >= window_s - 1e-6) & (ends_s <= times_s[-1])]
    begins_s = ends_s - window_s
    if rule.is_range:
        apart_s = np.subtract.outer(times_s, times_s)
        later, earlier = np.nonzero((apart_s >= 0) & (apart_s < window_s - 1e-6))
        begins_s, ends_s = np.append(begins_s, times_s[earlier]), np.append(ends_s, times_s[later])
    (before, at_before), (after, at_after) = _between(times_s, begins_s), _between(times_s, ends_s)
    room_mw = rule.max_mw - np.interp(begins_s, times_s, leak) - np.interp(ends_s, times_s, leak)
    excess = (-after, band.excess[at_after])
    rises = (after, band.high[at_after]), (-before, band.low[at_before])
    falls = (before, band.high[at_before]), (-after, band.low[at_after])
    for terms in (rises, falls):
        program.require(*terms, excess, high=room_mw)
    if not len(past):
        return

    past_s, past_leak = past[:, 0], np.minimum(past[:, 3], most_leak_mw)
    lowest_mw, highest_mw = past[:, 1] - past_leak, past[:, 2] + past_leak
    if rule.is_range:
        lowest_mw = np.minimum.accumulate(lowest_mw[::-1])[::-1]
        highest_mw = np.maximum.accumulate(highest_mw[::-1])[::-1]
    ends_s = np.unique(np.append(past_s + window_s, times_s[times_s < window_s]))
    ends_s = ends_s[ends_s <= times_s[-1]]
    after, at_after = _between(times_s, ends_s)
    room_mw, over = rule.max_mw - np.interp(ends_s, times_s, leak), band.excess[at_after]
    lowest_mw = np.interp(ends_s - window_s, past_s, lowest_mw)
    highest_mw = np.interp(ends_s - window_s, past_s, highest_mw)
    program.require((after, band.high[at_after]), (-after, over), high=lowest_mw + room_mw)
    program.require((after, band.low[at_after]), (after, over), low=highest_mw - room_mw)


def _between(times_s: Floats, at_s: Floats) -> tuple[Floats, Ints]:
    """Return the weights and the indices of the two ends between which each time lies."""
    first = np.clip(np.searchsorted(times_s, at_s, "right") - 1, 0, len(times_s) - 2)
    along = np.clip((at_s - times_s[first]) / (times_s[first + 1] - times_s[first]), 0, 1)
    return np.column_stack([1 - along, along]), np.column_stack([first, first + 1])
