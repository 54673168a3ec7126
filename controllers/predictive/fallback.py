"""What the predictive controller does while it has no plan."""

import numpy as np

from powerctl.controllers.capping import placed
from powerctl.controllers.dimmer import Dimmer
from powerctl.controllers.predictive.horizon import needed_horizon_s, slowest_mw_per_s
from powerctl.controllers.predictive.situation import Situation
from powerctl.controllers.settings import ControllerSettings
from powerctl.models.core.arrays import Floats
from powerctl.models.core.signals import Command, Telemetry

LONGEST_HOLD_S = 60.0
"""After a surprise the load may be low only for now, so no cap rises for up to this long."""
RAMP_SHARE = 0.6  # of the grid limits' rate


class Fallback:
    """The Dimmer's law, aimed at the peaks as a plan is. `since_s` is None while a plan rules."""

    def __init__(self) -> None:
        self.since_s: float | None = None
        self._dimmer = Dimmer()
        self._settings: ControllerSettings | None = None

    def settle(self, telemetry: Telemetry, settings: ControllerSettings) -> Command:
        return self._tuned(settings).settle(telemetry)

    def watch(self, telemetry: Telemetry, settings: ControllerSettings, caps: Floats) -> None:
        """The Dimmer sees every poll, so that its averages are ready when it has to take over."""
        dimmer = self._tuned(settings)
        dimmer.shares = caps.copy()
        dimmer.step(telemetry)

    def caps(self, time_s: float, before: Floats, surprised: bool) -> Floats:
        held = surprised and self.since_s is not None and time_s < self.since_s + LONGEST_HOLD_S
        return np.minimum(self._dimmer.shares, before) if held else self._dimmer.shares

    def _tuned(self, settings: ControllerSettings) -> Dimmer:
        if self._settings is not settings:
            self._settings = settings
            self._dimmer.settings = settings.model_copy(update={"aim": "peak"})
        return self._dimmer


def eased_setpoint_mw(
    now: Situation, caps: Floats, before_mw: float | None, period_s: float
) -> float | None:
    """Return None to leave the store to its firmware, which knows no grid limit.

    Where there is one, the meter is moved toward the load at a rate within it. Nobody knows how
    long a rest will last, so the meter follows that too, or the store might fill.
    """
    telemetry, jobs = now.telemetry, now.jobs
    if not (now.rules and now.battery.power_mw and jobs.mw.any()) or telemetry.islanded:
        return None
    usual = np.where(placed(telemetry), jobs.mean(caps), jobs.idle)
    drawn, rested = np.array([(job.gpu_w, job.rest_share) for job in telemetry.jobs.values()]).T
    usual = np.where(rested > 0, np.minimum(usual, drawn / jobs.limit_w), usual)
    goal_mw = now.other_mw + now.drift_mw + jobs.mw @ usual
    goal_mw += (now.battery.target_mj - now.charge_mj) / needed_horizon_s(now.rules, jobs)
    most_mw = RAMP_SHARE * slowest_mw_per_s(now.rules) * period_s
    before_mw = telemetry.grid_mw if before_mw is None else before_mw
    for rule in now.rules:  # the plan may have used up a limit just before
        low_mw, high_mw = now.past.reach_mw(telemetry.time_s, rule)
        goal_mw = min(max(goal_mw, min(low_mw, before_mw)), max(high_mw, before_mw))
    setpoint_mw = min(max(goal_mw, before_mw - most_mw), before_mw + most_mw)
    return max(min(setpoint_mw, telemetry.ceiling_mw - telemetry.site_storage_margin_mw), 0.0)
