"""When a plan is out of date."""

import math
from typing import NamedTuple

import numpy as np

from powerctl.controllers.predictive.estimates import Estimates
from powerctl.controllers.predictive.jobs import JobModels
from powerctl.controllers.predictive.plan import Plan
from powerctl.controllers.predictive.situation import Situation
from powerctl.controllers.settings import ControllerSettings
from powerctl.models.core.arrays import Floats
from powerctl.models.core.signals import Telemetry

MOVED_SHARE, NOTICE_MOVED_S, ASTRAY_SOC = 0.004, 2.0, 0.02
"""It plans anew when the other loads move by this share of the ceiling, a notice by that time, or
the charge that far from the plan."""
ASTRAY_S = 0.02  # a charge that would carry the ceiling for less than this is not worth a new plan
BLOCKS_A_FREE_PLAN = 3


class Facts(NamedTuple):
    """What calls for a new plan whenever it changes."""

    behind_edges: tuple  # those that also alter the swing's edges
    others: tuple


def facts_of(telemetry: Telemetry, settings: ControllerSettings) -> Facts:
    states = [job.state for job in telemetry.jobs.values()]
    in_service = {name: each.in_service_share for name, each in telemetry.stores.items()}
    notices = [(each.job, each.kind, np.sign(each.in_s)) for each in telemetry.notices]
    supply = telemetry.next_ceiling_mw, telemetry.generation_available_mw
    outage = telemetry.utility_lost, telemetry.islanded
    return Facts((states, in_service), (notices, supply, outage, telemetry.layout, settings))


class Premises:
    """What a plan was made from, and the time by which the next is due."""

    def __init__(self, now: Situation, block_s: float, caps: Floats) -> None:
        # Under grid limits a solve is dear, and a plan that caps nothing lasts longer.
        free = bool(now.rules) and (caps == 1)[now.schedule.may_run[0]].all()
        blocks = math.floor(now.telemetry.time_s / block_s + 1e-6)
        self.due_s = (blocks + (BLOCKS_A_FREE_PLAN if free else 1)) * block_s - 1e-6
        self._capacity_mj = now.battery.capacity_mj
        self._figures = _figures(now.telemetry, now.jobs, now.estimates)

    def hold(
        self,
        plan: Plan,
        telemetry: Telemetry,
        jobs: JobModels,
        estimates: Estimates,
        charge_mj: float,
    ) -> bool:
        """Return whether the plan is still good, given that its facts are unchanged."""
        now_s, doubt = telemetry.time_s, estimates.doubt_mw / (MOVED_SHARE * telemetry.ceiling_mw)
        planned_mj = np.interp(now_s, plan.times_s, plan.store_soc) * self._capacity_mj
        astray_mj = max(ASTRAY_SOC * self._capacity_mj, ASTRAY_S * telemetry.ceiling_mw)
        return bool(
            now_s < self.due_s
            and abs(_figures(telemetry, jobs, estimates) - self._figures).max() < 1 + doubt
            and (not self._capacity_mj or abs(planned_mj - charge_mj) < astray_mj)
            and not any(each.in_s == 0 for each in telemetry.notices)
        )


def _figures(telemetry: Telemetry, jobs: JobModels, estimates: Estimates) -> Floats:
    """Each is scaled so that a move of 1 calls for a new plan."""
    now_s, moved_mw = telemetry.time_s, MOVED_SHARE * telemetry.ceiling_mw
    moving = telemetry.next_ceiling_mw != telemetry.ceiling_mw
    return np.array(
        [
            estimates.other_mw[0] / moved_mw,
            estimates.peak_error_mw(telemetry, jobs) / moved_mw,
            jobs.mw @ jobs.top / moved_mw,
            jobs.mw @ jobs.rest / moved_mw,
            moving * (now_s + telemetry.next_ceiling_in_s) / NOTICE_MOVED_S,
            *((now_s + each.in_s) / NOTICE_MOVED_S for each in telemetry.notices),
        ]
    )
