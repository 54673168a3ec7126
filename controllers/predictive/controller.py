"""The predictive controller: it plans ahead, follows its plan, and falls back to the Dimmer."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from powerctl.controllers import burn_in
from powerctl.controllers.capping import Capping, placed
from powerctl.controllers.dimmer import Dimmer
from powerctl.controllers.predictive.estimates import Estimates
from powerctl.controllers.predictive.following import (
    Levels,
    follow,
    is_calm,
    levels_now,
    starting_caps,
)
from powerctl.controllers.predictive.horizon import blocks_of, needed_horizon_s, slowest_mw_per_s
from powerctl.controllers.predictive.jobs import JobModels
from powerctl.controllers.predictive.plan import Plan
from powerctl.controllers.predictive.planner import Planner, Situation, edges_mw
from powerctl.controllers.predictive.rules import Past, leak_per_mw, rules_of
from powerctl.controllers.predictive.schedule import build_schedule
from powerctl.controllers.predictive.store import ChargeObserver, LeakGauge, battery_of
from powerctl.controllers.predictive.surprises import Surprises
from powerctl.controllers.program import Unsolved
from powerctl.controllers.settings import ControllerSettings
from powerctl.models.core.arrays import Floats
from powerctl.models.core.signals import Command, Telemetry

OWN_FIELDS = ("meter_setpoint_mw", "gpu_floor_share")
"""What it commands beside the caps."""
SETTLING_PLANS, BLOCKS_A_FREE_PLAN = 8, 3
MOVED_SHARE, NOTICE_MOVED_S, ASTRAY_SOC = 0.004, 2.0, 0.02
"""It plans anew when the other loads move by this share of the ceiling, a notice by that time, or
the charge that far from the plan."""
LONGEST_HOLD_S = 60.0
"""After a surprise the load may be low only for now, so no cap rises for up to this long."""
RETURN_POLLS = 4
"""The meter misses load that is on backup. Nothing is learnt until this many polls after that."""
FALLBACK_RAMP_SHARE = 0.6  # of the grid limits' rate


class Predictive(Capping):
    """`plan` is its latest plan, or None while it has fallen back. `notes` says when and why.

    `owns` names the fields of `OWN_FIELDS` that it may send. `time_limit_s` is the wall time after
    which a solve is late. Without one, only `max_iterations` makes it so, and runs repeat.
    """

    def __init__(self, settings: ControllerSettings | None = None) -> None:
        super().__init__(settings)
        self.plan: Plan | None = None
        self.notes: list[tuple[str, str]] = []  # a kind and a detail each, for the event log
        self.owns: tuple[str, ...] = OWN_FIELDS
        self.time_limit_s: float | None = None
        self._dimmer = Dimmer()
        self._dimmer_settings: ControllerSettings | None = None
        self._jobs: JobModels | None = None
        self._estimates, self._charge = Estimates(), ChargeObserver()
        self._surprises, self._past, self._leak = Surprises(), Past(), LeakGauge()
        self._now: Situation | None = None  # what the plan was made from
        self._known: Any = None  # the facts at the last call
        self._figures: Floats = np.zeros(0)  # and the figures for the plan
        self._fell_back_s: float | None = None
        self._return_s: float | None = None  # when the polls will show the whole load again
        self._retry_s = self._time_s = self._acted_s = self._calm_until_s = -math.inf
        self._period_s, self._settled = self.settings.period_s, 0
        self._setpoint_mw: float | None = None
        self._meter_mw: float | None = None
        self._floors: Floats | None = None
        self._unsolved: str | None = None  # why the last solve gave no plan

    def settle(self, telemetry: Telemetry) -> Command:
        """Before a run: one move toward the caps and the floor of steady training."""
        seen = replace(self._look(telemetry), notices=[], next_ceiling_mw=telemetry.ceiling_mw)
        if (
            self._settled < SETTLING_PLANS
            and self._jobs
            and self._jobs.mw.any()
            and not seen.islanded
        ):
            self._settled += 1
            self.shares = self.allotment.shares_in_force(seen)
            self._estimates.open(seen, self._jobs, self.shares)
            now = self._situation(seen)
            self._now = now = now._replace(charge_mj=now.battery.target_mj)
            try:
                self.plan = Planner(now).solve(None)
            except Unsolved:
                self.plan = None
        if self.plan is None or self._now is None:
            return self._fallback_dimmer().settle(telemetry)
        # The middle of the horizon is free of what its two ends do to the charge.
        caps, floors = follow(
            self.plan, self._now, self.plan.times_s[len(self.plan.times_s) // 2], 0
        )
        self.shares = starting_caps(self._now, caps)
        return self._commanded(seen, floors, None)

    def step(self, telemetry: Telemetry) -> Command | None:
        first, elapsed_s = self._time_s == -math.inf, telemetry.time_s - self._acted_s
        if not first and telemetry.time_s > self._time_s:
            self._period_s = telemetry.time_s - self._time_s
        self._time_s, facts = telemetry.time_s, self._facts(telemetry)
        if (
            telemetry.poll == self.poll
            and self._time_s < self._calm_until_s
            and facts == self._known
        ):
            return None
        self._acted_s, self._calm_until_s = telemetry.time_s, -math.inf
        if self._known and facts[:2] != self._known[:2]:
            self._leak.interrupt(forget=True)
        changed, self._known = facts != self._known, facts
        seen = self._look(telemetry)
        jobs, in_force = self._jobs, self.allotment.shares_in_force(seen)
        assert jobs is not None
        self._estimates.note_caps(seen.time_s, in_force)
        if seen.utility_lost:
            self._return_s = seen.time_s + RETURN_POLLS * seen.poll_s
        returned = self._return_s is not None and seen.time_s >= self._return_s
        if first or returned:
            self.shares, self.plan = in_force, None
            self._return_s = None if returned else self._return_s
            self._estimates.open(seen, jobs, in_force)
        elif telemetry.poll != self.poll and self._return_s is None:
            self._estimates.take(seen, jobs)
            self._leak.take(seen)
        self.poll = telemetry.poll
        self._charge.take(seen, elapsed_s, jobs.period_s.max())

        # The Dimmer sees every poll, so that its averages are ready when it has to take over.
        dimmer = self._fallback_dimmer()
        dimmer.shares = self.shares.copy()
        dimmer.step(telemetry)
        if first:
            self._open_past(seen)
        surprise = self._surprises.take(seen, jobs, self._period_s)
        reason = surprise or self._blind(seen, jobs) or self._replan(seen, changed)
        if not reason:
            if self._fell_back_s is not None:
                self.notes.append(("controller_plans", "it follows a plan again"))
            self._fell_back_s = None
            return self._follow_plan(seen)
        if self._fell_back_s is None:
            self.notes.append(("controller_fallback", reason))
            self._fell_back_s = seen.time_s
        self.plan, caps = None, dimmer.shares
        if surprise and seen.time_s < self._fell_back_s + LONGEST_HOLD_S:
            caps = np.minimum(caps, self.shares)
        return self._fall_back(seen, caps)

    def released(self) -> Command:
        """Return the command that hands all but the caps back to the firmware."""
        fields: dict[str, Any] = dict.fromkeys(self.owns)
        return Command(**fields)

    def _look(self, telemetry: Telemetry) -> Telemetry:
        """Return the telemetry with any burn-in as a job, and without what it may not command."""
        before, seen = self._layout, self._follow_layout(telemetry)
        if self._jobs is None:
            self._jobs = JobModels(self.allotment, self.settings.speed_by_cap)
        elif telemetry.layout is not before:
            self._jobs.follow(self.allotment)
        self._jobs.follow_demand(seen)
        if "meter_setpoint_mw" not in self.owns:
            stores = {name: each for name, each in seen.stores.items() if name != "site_storage"}
            seen = replace(seen, stores=stores)
        return seen

    def _fallback_dimmer(self) -> Dimmer:
        """It aims at the peaks, as a plan does."""
        if self._dimmer_settings is not self.settings:
            self._dimmer_settings = self.settings
            self._dimmer.settings = self.settings.model_copy(update={"aim": "peak"})
        return self._dimmer

    def _blind(self, telemetry: Telemetry, jobs: JobModels) -> str | None:
        if not jobs.mw.any():
            return "no cap acts on the load, and nothing announces it"
        if self._return_s is not None or telemetry.islanded:
            return "the site has no utility, or a part of it is off the mains"
        if telemetry.generation_available_mw > self._estimates.other_mw[0] + jobs.mw @ jobs.low(
            self.shares
        ):
            return "the generators may make more than the load"
        if (telemetry.device_age_s > telemetry.poll_s + self.settings.stale_s).any():
            return "readings are stale"
        return None

    def _situation(self, telemetry: Telemetry, blocks: int | None = None) -> Situation:
        jobs, keys = self._jobs, self.settings
        assert jobs is not None
        rules = rules_of(telemetry.layout.limits, jobs, keys.limit_share)
        block_s, whole = blocks_of(rules, jobs, keys, self._period_s)
        schedule = build_schedule(telemetry, jobs, block_s, blocks or whole, self._period_s)
        battery, may_lift = battery_of(telemetry, jobs), "gpu_floor_share" in self.owns
        return Situation(
            telemetry=telemetry,
            settings=keys,
            jobs=jobs,
            estimates=self._estimates,
            schedule=schedule,
            rules=rules,
            past=self._past,
            battery=battery,
            charge_mj=self._charge.charge_mj,
            drift_mw=self._charge.drift_mw if battery.power_mw else 0.0,
            caps=jobs.high(self.shares),
            meter_mw=self._meter_mw,
            reach=self._surprises.reach(telemetry, jobs, schedule.times_s) if may_lift else None,
            leak_share=self._leak.share(telemetry, jobs),
        )

    def _facts(self, telemetry: Telemetry) -> tuple:
        """Return what calls for a new plan whenever it changes."""
        return (
            [job.state for job in telemetry.jobs.values()],
            {name: each.in_service_share for name, each in telemetry.stores.items()},
            [(each.job, each.kind, each.in_s < 0) for each in telemetry.notices],
            (telemetry.next_ceiling_mw, telemetry.generation_available_mw),
            (telemetry.utility_lost, telemetry.islanded),
            telemetry.layout,
            self.settings,
        )

    def _replan(self, telemetry: Telemetry, changed: bool) -> str | None:
        """Make a new plan if one is due. Returns why there is none, if there is none."""
        now_s, ceiling_mw = telemetry.time_s, telemetry.ceiling_mw
        capacity_mj = self._now.battery.capacity_mj if self._now else 0.0
        soc = self._charge.charge_mj / capacity_mj if capacity_mj else 0.0
        moving = telemetry.next_ceiling_mw != ceiling_mw
        assert self._jobs is not None
        moved_mw = MOVED_SHARE * ceiling_mw
        figures = np.array(
            [
                self._estimates.other_mw[0] / moved_mw,
                self._estimates.peak_error_mw(telemetry, self._jobs) / moved_mw,
                self._jobs.mw @ self._jobs.top / moved_mw,
                moving * (now_s + telemetry.next_ceiling_in_s) / NOTICE_MOVED_S,
                *((now_s + each.in_s) / NOTICE_MOVED_S for each in telemetry.notices),
            ]
        )
        if (
            self.plan
            and now_s < self._retry_s
            and not changed
            and abs(figures - self._figures).max() < 1 + self._estimates.doubt_mw / moved_mw
            and abs(np.interp(now_s, self.plan.times_s, self.plan.store_soc) - soc) < ASTRAY_SOC
            and not any(each.in_s == 0 for each in telemetry.notices)
        ):
            return None
        if self.plan is None and now_s < self._retry_s and self._unsolved:
            return self._unsolved
        self._now = now = self._situation(telemetry)
        block_s = blocks_of(now.rules, now.jobs, self.settings, self._period_s)[0]
        # Under grid limits a solve is dear, and a plan that caps nothing lasts longer.
        free = bool(now.rules) and (self.shares == 1)[now.schedule.may_run[0]].all()
        blocks = BLOCKS_A_FREE_PLAN if free else 1
        self._retry_s = (math.floor(now_s / block_s + 1e-6) + blocks) * block_s - 1e-6
        self._figures = figures
        try:
            self.plan, self._unsolved = Planner(now).solve(self.time_limit_s), None
        except Unsolved as error:
            self._unsolved = "the solve was late" if error.late else "the solve failed"
        return self._unsolved

    def _follow_plan(self, telemetry: Telemetry) -> Command:
        plan, now = self.plan, self._now
        assert plan is not None and now is not None
        lead_s = self._period_s + telemetry.layout.cap_delay_s
        caps, floors = follow(plan, now, telemetry.time_s, lead_s)
        block = int(np.searchsorted(plan.times_s, telemetry.time_s + 1e-6)) - 1
        self.shares = starting_caps(now, caps, block)
        if floors is not None:  # a floor that holds an idle job up needs a cap as high
            lifted = np.maximum(self.shares, floors)
            self.shares = np.where(now.schedule.may_run[block], self.shares, lifted)
        levels = levels_now(now, block, caps, floors, self._charge.drift_mw)
        setpoint_mw = levels.setpoint_mw(plan, now.battery, block, telemetry.time_s, lead_s)
        self._meter_mw = float(plan.meter_mw[block])
        self._remember(now, block, levels, setpoint_mw, telemetry.time_s)
        self._gauge_leak(now, block, levels, setpoint_mw, telemetry.time_s)
        if is_calm(plan, now, block, setpoint_mw):
            self._calm_until_s = plan.times_s[block + 1] - lead_s
        sure = not (now.schedule.may_run[block] & (now.schedule.running[block] < 1)).any()
        sure |= all(job.state in ("paused", "stalled") for job in telemetry.jobs.values())
        self._charge.expected_mw = levels.stored_mw(now.battery, setpoint_mw) if sure else None
        return self._commanded(telemetry, floors, setpoint_mw if now.battery.power_mw else None)

    def _gauge_leak(
        self, now: Situation, block: int, levels: Levels, setpoint_mw: float, time_s: float
    ) -> None:
        """A store that is flat out at the peak lets more than the edges through."""
        schedule, battery = now.schedule, now.battery
        changing = (schedule.may_run[block] & schedule.may_rest[block]).any()
        if changing or not battery.power_mw or setpoint_mw < levels.high_mw - battery.power_mw:
            return self._leak.interrupt(forget=False)
        edge_mw = min(edges_mw(now, self.shares)[block], 2 * battery.rated_mw)
        per_mw = leak_per_mw(now.telemetry.layout.ceiling_window_s, battery.lag_s)
        self._leak.note(time_s, setpoint_mw, per_mw * edge_mw)

    def _fall_back(self, telemetry: Telemetry, caps: Floats) -> Command:
        """The floor and the store go back to their firmware, which knows no grid limit.

        So where there is one, the meter is moved toward the usual load at a rate within it.
        """
        now = self._situation(telemetry, blocks=2)
        self.shares, self._charge.expected_mw, self._meter_mw = caps, None, None
        jobs, setpoint_mw = now.jobs, None
        self._leak.interrupt(forget=False)
        levels = levels_now(now, 0, caps, None, now.drift_mw)
        if now.rules and now.battery.power_mw and jobs.mw.any() and not telemetry.islanded:
            usual = np.where(placed(telemetry), jobs.mean(caps), jobs.idle)
            goal_mw = now.other_mw + now.drift_mw + jobs.mw @ usual
            goal_mw += (now.battery.target_mj - now.charge_mj) / needed_horizon_s(now.rules, jobs)
            most_mw = FALLBACK_RAMP_SHARE * slowest_mw_per_s(now.rules) * self._period_s
            before_mw = telemetry.grid_mw if self._setpoint_mw is None else self._setpoint_mw
            setpoint_mw = min(max(goal_mw, before_mw - most_mw), before_mw + most_mw)
            highest_mw = telemetry.ceiling_mw - telemetry.site_storage_margin_mw
            setpoint_mw = max(min(setpoint_mw, highest_mw), 0.0)
        held_mw = levels.mean_mw if setpoint_mw is None else setpoint_mw
        self._remember(now, 0, levels, held_mw, telemetry.time_s)
        return self._commanded(telemetry, None, setpoint_mw)

    def _open_past(self, telemetry: Telemetry) -> None:
        """Before the first call, the meter is taken to have stood at the mean load."""
        now = self._situation(replace(telemetry, notices=[]), blocks=2)
        levels = levels_now(now, 0, self.shares, self._floors, 0.0)
        self._setpoint_mw = self._meter_mw = levels.mean_mw
        self._remember(now, 0, levels, levels.mean_mw, telemetry.time_s - self._period_s)

    def _remember(
        self, now: Situation, block: int, levels: Levels, setpoint_mw: float, time_s: float
    ) -> None:
        if now.rules:
            edge_mw = min(edges_mw(now, self.shares)[block], 2 * now.battery.rated_mw)
            low_mw, high_mw = levels.band_mw(now.battery, setpoint_mw)
            self._past.add(
                time_s, low_mw, high_mw, edge_mw, max(each.window_s for each in now.rules)
            )

    def _commanded(
        self, telemetry: Telemetry, floors: Floats | None, setpoint_mw: float | None
    ) -> Command:
        self._setpoint_mw, self._floors = setpoint_mw, floors
        fields: dict[str, Any] = {}
        if "site_storage" in telemetry.layout.stores:
            fields["meter_setpoint_mw"] = setpoint_mw
        if telemetry.layout.gpu_floor:
            names = [name for name in telemetry.jobs if name != burn_in.NAME]
            shares = None if floors is None else dict(zip(names, floors.tolist(), strict=False))
            fields["gpu_floor_share"] = shares
        return replace(
            self._command(telemetry), **{name: fields[name] for name in fields if name in self.owns}
        )
