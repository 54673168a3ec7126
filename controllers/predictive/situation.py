"""All that a plan is made from, and the levels and edges of the load that follow from it."""

from typing import NamedTuple

import numpy as np

from powerctl.controllers.predictive.estimates import Estimates
from powerctl.controllers.predictive.forecast import FloorReach
from powerctl.controllers.predictive.jobs import JobModels
from powerctl.controllers.predictive.rules import Past, Rule, leak_per_mw
from powerctl.controllers.predictive.schedule import Schedule
from powerctl.controllers.predictive.store import Battery
from powerctl.controllers.settings import ControllerSettings
from powerctl.models.core.arrays import Flags, Floats
from powerctl.models.core.signals import Telemetry


class Situation(NamedTuple):
    telemetry: Telemetry
    settings: ControllerSettings
    jobs: JobModels
    estimates: Estimates
    schedule: Schedule
    rules: list[Rule]
    past: Past
    battery: Battery
    charge_mj: float
    drift_mw: float
    caps: Floats
    meter_mw: float | None  # its mean as last planned
    discharging: Flags  # by block, as last planned
    reach: FloorReach | None
    leak_share: float  # of what the swing's edges are expected to put on the meter

    @property
    def other_mw(self) -> float:
        """The site's load apart from its working GPUs, less what its generators carry."""
        return self.estimates.other_mw[0] - self.telemetry.generation_available_mw


def edges_mw(now: Situation, caps: Floats, excused: Flags | np.bool_ = np.False_) -> Floats:
    """Return, by block, the largest step of the load that site storage may have to answer.

    The jobs that are `excused` only swing, and do not fall to idle.
    """
    jobs, schedule = now.jobs, now.schedule
    low, high = jobs.low(caps), jobs.high(caps)
    swing = jobs.swings * (high - low + jobs.overshoot)
    sharp = schedule.sharp * ~excused
    edges = (schedule.may_run * (swing + sharp * (low - jobs.idle))) @ jobs.mw
    return np.minimum(edges, 2 * now.battery.rated_mw)  # from flat out one way to the other


def ceiling_leak_mw(now: Situation, caps: Floats, block: int = 0) -> float:
    """Return how far the model expects a block's edges to take the meter over its setpoint."""
    per_mw = leak_per_mw(now.telemetry.layout.ceiling_window_s, now.battery.lag_s)
    return edges_mw(now, caps)[block] * per_mw


def tray_relief_mw(now: Situation) -> float:
    """Return what the trays take off each side of the swing, however their firmware is tuned."""
    jobs, trays = now.jobs, now.telemetry.stores.get("capacitor")
    if not (trays and jobs.swings.any()):
        return 0.0
    return trays.in_service_share * max(-now.estimates.peak_error_mw(now.telemetry, jobs), 0.0)


def limit_mean_s(now: Situation) -> float:
    """Return the shortest mean of the meter that a grid limit reads."""
    return min((rule.average_s for rule in now.rules), default=0.0)


def parts_of_mean(now: Situation) -> Floats:
    """Return the shares of that mean's time for which a phase may put the store flat out, then 1.

    The firmware answers the load itself, and not its mean. If the load L is out of the store's
    reach for the part c, the mean is (1 − c) × setpoint + c × (L ± the store's power). Of many
    jobs' phases, only the shortest, the median and the longest count, to keep the program small.
    """
    shares = np.ravel(now.jobs.seen_shares(limit_mean_s(now)))
    short = np.sort(shares[(shares > 0) & (shares < 1) & bool(now.battery.power_mw)])
    return np.unique([*short[:1], *short[len(short) // 2 :][:1], *short[-1:], 1.0])


def seen_levels(now: Situation, caps: Floats, part: float = 1.0) -> tuple[Floats, Floats]:
    """Return each job's highest and lowest draw, over that part of the limits' mean."""
    jobs, mean_s = now.jobs, part * limit_mean_s(now)
    (above, below), mean = jobs.seen_shares(mean_s), jobs.mean(caps)
    spike = jobs.overshoot * np.minimum(jobs.overshoot_s / max(mean_s, 1e-9), 1) * bool(now.rules)
    high = mean + above * (jobs.high(caps) - mean + spike)
    return high, mean - below * (mean - jobs.low(caps))
