"""The swing's rising edges, which reach the meter until site storage's inverter has answered.

An edge of height ΔP, behind an inverter that lags by τ, lifts a mean over the window W by
ΔP × τ ÷ W. That is called the leak here. The meter's setpoint must be that far under the ceiling.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from powerctl.controllers.predictive.jobs import JobModels
from powerctl.models.core.signals import Telemetry

LEAK_POLLS, LEAST_LEAK_SHARE, MOST_LEAK_SHARE = 400, 0.35, 1.5
"""The leak is the highest of that many polls, within these shares of the model's. Trays can hide
nearly all of it, but one that runs empty under a higher cap makes an edge of about the first."""


class Caution(NamedTuple):
    """How long a leak is watched before it is believed, and the room that is kept on top of it."""

    least_steps: int
    least_room_share: float
    first_room_share: float  # after one training step; it falls as more are watched


ONE_JOB, SEVERAL_JOBS = Caution(2, 0.03, 0.2), Caution(3, 0.3, 3.0)
"""The edges of several jobs may not have met at their worst yet."""
OVER_MODEL_ROOM_SHARE = 0.1  # on a leak that is near the model's, which has every edge at once


class LeakGauge:
    """Measures how far the edges take the meter over its setpoint, against the model."""

    def __init__(self) -> None:
        self._sent: deque[tuple[float, float, float]] = deque()
        self._leaks_mw: deque[tuple[float, float]] = deque(maxlen=LEAK_POLLS)  # seen and modelled
        self._steady_polls = 0  # since a job last changed
        self._held = (-math.inf, 0.0)  # until when, and the highest setpoint

    def note(self, time_s: float, setpoint_mw: float, leak_mw: float) -> None:
        """Note a setpoint in steady training, and the leak that the model expects with it."""
        self._sent.append((time_s, setpoint_mw, leak_mw))

    def interrupt(self, forget: bool) -> None:
        self._sent.clear()
        if forget:
            self._leaks_mw.clear()

    def distrust(self) -> None:
        """A change in the load may have emptied the trays, so the leak must be watched anew."""
        self._sent.clear()
        self._steady_polls = 0

    def room_mw(self, telemetry: Telemetry, room_mw: float, changing: bool, lead_s: float) -> float:
        """Return the highest setpoint, given the plan's, while a job is changing or just after.

        The edge that ends a change stays in the ceiling's window after its notice has gone.
        """
        until_s, held_mw = self._held
        if changing:
            self.distrust()
            self._held = telemetry.time_s + lead_s + telemetry.layout.ceiling_window_s, room_mw
        return min(room_mw, held_mw) if not changing and telemetry.time_s < until_s else room_mw

    def take(self, telemetry: Telemetry) -> None:
        since_s = telemetry.time_s - telemetry.device_age_s[0] - telemetry.poll_s
        since_s -= telemetry.layout.ceiling_window_s
        while len(self._sent) > 1 and self._sent[1][0] <= since_s:
            self._sent.popleft()
        if self._sent and self._sent[0][0] <= since_s:
            _, setpoint_mw, leak_mw = np.max(self._sent, axis=0)
            self._leaks_mw.append((telemetry.meter_peak_mw - setpoint_mw, max(leak_mw, 1e-9)))
            self._steady_polls += 1

    def share(self, telemetry: Telemetry, jobs: JobModels, leak_mw: float) -> float:
        """Return the leak to plan for, as a share of the model's `leak_mw`.

        What a higher cap has added to the edges since a poll is counted in full.
        """
        if not (self._leaks_mw and leak_mw):
            return 1.0
        seen_mw, then_mw = np.array(self._leaks_mw).T
        shares = (seen_mw + np.maximum(leak_mw - then_mw, 0)) / np.maximum(then_mw, leak_mw)
        seen = float(shares.max(initial=1e-9))
        polls = min(len(seen_mw), self._steady_polls)
        steps = polls * telemetry.poll_s / max(jobs.period_s.max(), telemetry.poll_s)
        varied = jobs.swings.sum() > 1 or jobs.traced.any()
        least_steps, least_room, first_room = SEVERAL_JOBS if varied else ONE_JOB
        highest = max((1 + OVER_MODEL_ROOM_SHARE) * seen, 1.0)
        room = max(least_room, first_room / steps) if steps >= least_steps else math.inf
        return min(max((1 + room) * seen, LEAST_LEAK_SHARE), highest, MOST_LEAK_SHARE)
