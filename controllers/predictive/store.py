"""Site storage as the controller sees it: what it can do, and where its charge is."""

from typing import NamedTuple

import numpy as np

from powerctl.controllers.predictive.jobs import JobModels, in_state
from powerctl.models.core.signals import Telemetry

RESERVE_SHARE, MOST_RESERVE_SHARE = 0.04, 0.4
"""A plan keeps this much of the store free at each end for its own errors, beside the room for the
swing and the taper. A store that would need more than the second share is planned at less power."""
UNANNOUNCED_REST_S, LEAST_TARGET_SOC = 15.0, 0.35
"""Under grid limits, a checkpoint with no notice goes into the store. So its charge is kept low
enough to take one of that length, but no lower than that."""
CHARGE_FOLLOW_S, MOST_DRIFT_SHARE = 12.0, 0.1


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
    running = in_state(telemetry, "running")
    if telemetry.layout.limits and (running & jobs.rests_unannounced).any():
        fall_mw = (jobs.mw * running * jobs.rests_unannounced) @ (jobs.mean(jobs.top) - jobs.idle)
        roomy_mj = capacity_mj - reserve_mj - min(fall_mw, power_mw) * UNANNOUNCED_REST_S
        target_mj = min(target_mj, max(roomy_mj, LEAST_TARGET_SOC * capacity_mj, reserve_mj))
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


def charging_mw(
    setpoint_mw: float | np.ndarray, high_mw: float, mean_mw: float, low_mw: float, power_mw: float
) -> np.ndarray:
    """Return a store's mean charging power as it holds the meter under a load of two levels."""
    duty = (mean_mw - low_mw) / (high_mw - low_mw) if high_mw > low_mw + 1e-9 else 0.5
    at_high = np.clip(setpoint_mw - high_mw, -power_mw, power_mw)
    return duty * at_high + (1 - duty) * np.clip(setpoint_mw - low_mw, -power_mw, power_mw)


def setpoint_for_mw(
    wanted_mw: float, high_mw: float, mean_mw: float, low_mw: float, power_mw: float
) -> float:
    """Return the setpoint at which `charging_mw` is as wanted."""
    corners_mw = np.sort(np.add.outer([low_mw, high_mw], [-power_mw, power_mw]).ravel())
    # The slight slope picks the middle of a stretch in which the store is flat out both ways.
    charges_mw = charging_mw(corners_mw, high_mw, mean_mw, low_mw, power_mw)
    return float(np.interp(wanted_mw, charges_mw + 1e-3 * (corners_mw - mean_mw), corners_mw))
