"""Site storage as the controller sees it: what it can do, and where its charge is."""

from collections import deque
from typing import NamedTuple

import numpy as np

from powerctl.controllers.predictive.jobs import JobModels
from powerctl.models.core.signals import Telemetry

RESERVE_SHARE, MOST_RESERVE_SHARE = 0.04, 0.4
"""A plan keeps this much of the store free at each end for its own errors, beside the room for the
swing and the taper. A store that would need more than the second share is planned at less power."""
CHARGE_FOLLOW_S, MOST_DRIFT_SHARE = 12.0, 0.1
LEAK_POLLS, LEAK_PERIODS, LEAK_ROOMS = 100, (3, 8), (1.1, 1.4)
"""The leak is the highest of that many polls, once so many steps have been watched, times a factor
for room. The pairs are for one job and for several."""
LEAST_LEAK_SHARE, MOST_LEAK_SHARE = 0.1, 1.5


class Battery(NamedTuple):
    """Site storage as a plan may use it. With none in service, every field is 0."""

    power_mw: float = 0.0
    rated_mw: float = 0.0
    capacity_mj: float = 0.0
    reserve_mj: float = 0.0
    target_mj: float = 0.0
    one_way: float = 1.0  # its efficiency
    lag_s: float = 0.0


def battery_of(telemetry: Telemetry, jobs: JobModels) -> Battery:
    reading, inverter = telemetry.stores.get("site_storage"), telemetry.layout.inverter
    if not (reading and reading.in_service_share and inverter):
        return Battery()
    size = telemetry.layout.stores["site_storage"]
    capacity_mj, period_s = size.energy_mwh * 3600, jobs.period_s
    # Flattening a square wave moves ΔP × D × (1 − D) × T, half of it each way from the mean.
    duty = jobs.compute_share
    swing_mj = jobs.mw @ ((jobs.top - jobs.trough) * duty * (1 - duty) * period_s) / 2
    used_mw = min(size.power_mw, jobs.mw @ (jobs.top - jobs.idle))
    taper_s = inverter.taper_s * used_mw / size.power_mw

    def needed_mj(power_mw: float) -> float:
        return min(swing_mj, power_mw * period_s.max() / 4) + power_mw * taper_s / 2

    most_mj = (MOST_RESERVE_SHARE - RESERVE_SHARE) * capacity_mj
    power_mw = size.power_mw
    if needed_mj(used_mw) > most_mj:
        powers_mw = np.linspace(0, used_mw, 33)
        power_mw = float(np.interp(most_mj, [needed_mj(each) for each in powers_mw], powers_mw))
    reserve_mj = RESERVE_SHARE * capacity_mj + min(needed_mj(used_mw), most_mj)
    target_mj = min(max(size.target_soc * capacity_mj, reserve_mj), capacity_mj - reserve_mj)
    one_way = inverter.round_trip_efficiency**0.5
    return Battery(
        power_mw, size.power_mw, capacity_mj, reserve_mj, target_mj, one_way, inverter.lag_s
    )


class ChargeObserver:
    """Follows the charge without the swing's ripple, and finds the load that the model lacks.

    That load is the store's losses in the swing, any bias of the sensors, and the model's errors.
    This is a critically damped observer of dE/dt = expected power − drift.
    """

    def __init__(self) -> None:
        self.charge_mj = self.drift_mw = 0.0
        self.expected_mw: float | None = None  # into the cells; None while nobody can say

    def take(self, telemetry: Telemetry, elapsed_s: float, period_s: float) -> None:
        """`period_s` is that of the slowest swing."""
        if (reading := telemetry.stores.get("site_storage")) is None:
            return
        charge_mj = reading.soc * telemetry.layout.stores["site_storage"].energy_mwh * 3600
        if self.expected_mw is None:
            self.charge_mj = charge_mj
            return
        follow_s = max(CHARGE_FOLLOW_S, 2 * period_s, 2 * elapsed_s)
        self.charge_mj += (self.expected_mw - self.drift_mw) * elapsed_s
        error_mj = charge_mj - self.charge_mj
        self.charge_mj += error_mj * elapsed_s / follow_s
        most_mw = MOST_DRIFT_SHARE * telemetry.device_mw[0]
        drift_mw = self.drift_mw - error_mj * elapsed_s / (2 * follow_s) ** 2
        self.drift_mw = min(max(drift_mw, -most_mw), most_mw)


class LeakGauge:
    """Measures how far the swing's edges take the meter over its setpoint, against the model."""

    def __init__(self) -> None:
        self._sent: deque[tuple[float, float, float]] = deque()
        self._shares: deque[float] = deque(maxlen=LEAK_POLLS)

    def note(self, time_s: float, setpoint_mw: float, leak_mw: float) -> None:
        """Note a setpoint in steady training, and the leak that the model expects with it."""
        self._sent.append((time_s, setpoint_mw, leak_mw))

    def interrupt(self, forget: bool) -> None:
        self._sent.clear()
        if forget:
            self._shares.clear()

    def take(self, telemetry: Telemetry) -> None:
        since_s = telemetry.time_s - telemetry.device_age_s[0] - telemetry.poll_s
        since_s -= telemetry.layout.ceiling_window_s
        while len(self._sent) > 1 and self._sent[1][0] <= since_s:
            self._sent.popleft()
        if self._sent and self._sent[0][0] <= since_s:
            _, setpoint_mw, leak_mw = np.max(self._sent, axis=0)
            self._shares.append((telemetry.meter_peak_mw - setpoint_mw) / max(leak_mw, 1e-9))

    def share(self, telemetry: Telemetry, jobs: JobModels) -> float:
        watched_s, period_s = len(self._shares) * telemetry.poll_s, jobs.period_s.max()
        seen = max(self._shares, default=1.0)
        # The edges of several jobs, or of a trace, may not have met at their worst yet.
        varied = jobs.swings.sum() > 1 or jobs.traced.any()
        with_room = min(LEAK_ROOMS[int(varied)] * seen, max(LEAK_ROOMS[0] * seen, 1.0))
        least = LEAST_LEAK_SHARE if watched_s >= LEAK_PERIODS[int(varied)] * period_s else 1.0
        return min(max(with_room, least), MOST_LEAK_SHARE)


def charging_mw(
    setpoint_mw: float | np.ndarray, high_mw: float, mean_mw: float, low_mw: float, power_mw: float
) -> np.ndarray:
    """Return a store's mean charging power as it holds the meter under a load of two levels."""
    duty = (mean_mw - low_mw) / (high_mw - low_mw) if high_mw > low_mw + 1e-9 else 0.5
    at_high = np.clip(setpoint_mw - high_mw, -power_mw, power_mw)
    return duty * at_high + (1 - duty) * np.clip(setpoint_mw - low_mw, -power_mw, power_mw)


def setpoint_mw(
    wanted_mw: float, high_mw: float, mean_mw: float, low_mw: float, power_mw: float
) -> float:
    """Return the setpoint at which `charging_mw` is as wanted."""
    corners_mw = np.sort(np.add.outer([low_mw, high_mw], [-power_mw, power_mw]).ravel())
    # The slight slope picks the middle of a stretch in which the store is flat out both ways.
    charges_mw = charging_mw(corners_mw, high_mw, mean_mw, low_mw, power_mw)
    return float(np.interp(wanted_mw, charges_mw + 1e-3 * (corners_mw - mean_mw), corners_mw))
