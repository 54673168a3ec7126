"""The predictive controller: it plans ahead, follows its plan, and falls back to the Dimmer."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from powerctl.controllers import burn_in
from powerctl.controllers.capping import Capping
from powerctl.controllers.predictive.changes import Stairs, changes_of
from powerctl.controllers.predictive.edges import LeakGauge
from powerctl.controllers.predictive.estimates import Estimates
from powerctl.controllers.predictive.fallback import Fallback, eased_setpoint_mw
from powerctl.controllers.predictive.following import (
    Levels,
    cap_lead_s,
    discharging,
    extents,
    follow,
    highest_setpoint_mw,
    is_calm,
    levels_now,
    starting_caps,
)
from powerctl.controllers.predictive.horizon import blocks_of, slowest_window_s
from powerctl.controllers.predictive.jobs import JobModels, in_state
from powerctl.controllers.predictive.plan import Plan
from powerctl.controllers.predictive.planner import Planner
from powerctl.controllers.predictive.replanning import Facts, Premises, facts_of
from powerctl.controllers.predictive.rules import Past, rules_of
from powerctl.controllers.predictive.schedule import block_ends_s, build_schedule
from powerctl.controllers.predictive.sensor import SiteSensor
from powerctl.controllers.predictive.situation import Situation, ceiling_leak_mw
from powerctl.controllers.predictive.store import ChargeObserver, battery_of
from powerctl.controllers.predictive.surprises import Surprises
from powerctl.controllers.program import Unsolved
from powerctl.controllers.settings import ControllerSettings
from powerctl.models.core.arrays import Floats
from powerctl.models.core.signals import Command, Telemetry

OWN_FIELDS = ("meter_setpoint_mw", "gpu_floor_share")
"""What it commands beside the caps."""
SETTLING_PLANS = 8
STEP_CAP_SHARE = 0.005  # a smaller rise of a cap adds next to nothing to the edges
RETURN_POLLS = 4
"""The meter misses load that is on backup. Nothing is learnt until this many polls after that."""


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
        self._fallback, self._sensor, self._stairs = Fallback(), SiteSensor(), Stairs()
        self._jobs: JobModels | None = None
        self._estimates, self._charge = Estimates(), ChargeObserver()
        self._surprises, self._past, self._leak = Surprises(), Past(), LeakGauge()
        self._now: Situation | None = None  # what the plan was made from
        self._known: Facts | None = None  # at the last call
        self._premises: Premises | None = None
        self._return_s: float | None = None  # when the polls will show the whole load again
        self._time_s = self._acted_s = -math.inf  # of the last call, and the last that it answered
        self._calm_until_s = -math.inf  # until then, only a poll or a change needs an answer
        self._rise_s = -math.inf  # when caps that wait for the setpoint may rise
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
            return self._fallback.settle(telemetry, self.settings)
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
        self._time_s, facts = telemetry.time_s, facts_of(telemetry, self.settings)
        if (
            telemetry.poll == self.poll
            and self._time_s < self._calm_until_s
            and facts == self._known
        ):
            return None
        self._acted_s, self._calm_until_s = telemetry.time_s, -math.inf
        if self._known and facts.behind_edges != self._known.behind_edges:
            self._leak.interrupt(forget=True)
        changed, self._known = facts != self._known, facts
        seen = self._look(telemetry)
        jobs = self._jobs
        assert jobs is not None
        self._learn(seen, jobs, first)
        self._charge.take(seen, elapsed_s, jobs.period_s.max())

        self._fallback.watch(telemetry, self.settings, self.shares)
        if first:
            self._open_past(seen)
        surprise = self._surprises.take(seen, jobs, self._period_s)
        reason = surprise or self._blind(seen, jobs) or self._replan(seen, changed)
        if not reason:
            if self._fallback.since_s is not None:
                self.notes.append(("controller_plans", "it follows a plan again"))
            self._fallback.since_s = None
            return self._follow_plan(seen)
        if self._fallback.since_s is None:
            self.notes.append(("controller_fallback", reason))
            self._fallback.since_s = seen.time_s
        self.plan = None
        return self._fall_back(seen, self._fallback.caps(seen.time_s, self.shares, bool(surprise)))

    def keep_off(self, taken: Collection[str]) -> None:
        """Plan without the actuators that others own."""
        # A command for the store's own power counts before any setpoint for the meter.
        overruled = {"meter_setpoint_mw"} if "site_storage_mw" in taken else set()
        self.owns = tuple(each for each in OWN_FIELDS if each not in {*taken, *overruled})

    def released(self) -> Command:
        """Return the command that hands all but the caps back to the firmware."""
        fields: dict[str, Any] = dict.fromkeys(self.owns)
        return Command(**fields)

    def _look(self, telemetry: Telemetry) -> Telemetry:
        """Return the telemetry with any burn-in as a job, and without what it may not command."""
        before, seen = self._layout, self._sensor.corrected(self._follow_layout(telemetry))
        if self._jobs is None:
            self._jobs = JobModels(self.allotment, self.settings.speed_by_cap)
        elif telemetry.layout is not before:
            self._jobs.follow(self.allotment)
        self._estimates.note_layout(seen.time_s, self.allotment)
        self._jobs.follow_demand(seen)
        self._jobs.follow_rests(seen)
        if "meter_setpoint_mw" not in self.owns:
            stores = {name: each for name, each in seen.stores.items() if name != "site_storage"}
            seen = replace(seen, stores=stores)
        return seen

    def _learn(self, telemetry: Telemetry, jobs: JobModels, first: bool) -> None:
        """Take in a new poll. At the first call and after an outage, begin afresh from it."""
        in_force = self.allotment.shares_in_force(telemetry)
        self._estimates.note_caps(telemetry.time_s, in_force)
        if telemetry.utility_lost:
            self._return_s = telemetry.time_s + RETURN_POLLS * telemetry.poll_s
        if returned := self._return_s is not None and telemetry.time_s >= self._return_s:
            self._return_s = None
        if first or returned:
            self.shares, self.plan = in_force, None
            self._estimates.open(telemetry, jobs, in_force)
        elif telemetry.poll != self.poll and self._return_s is None:
            self._estimates.take(telemetry, jobs, self._sensor.quality)
            self._leak.take(telemetry)
            self._past.take(telemetry)
        self.poll = telemetry.poll

    def _blind(self, telemetry: Telemetry, jobs: JobModels) -> str | None:
        if not jobs.mw.any():
            return "no cap acts on the load, and nothing announces it"
        if self._return_s is not None or telemetry.islanded:
            return "the site has no utility, or a part of it is off the mains"
        trough_mw = self._estimates.other_mw[0] + jobs.mw @ jobs.low(self.shares)
        if telemetry.generation_available_mw > trough_mw:
            return "the generators may make more than the load"
        if self.is_stale(telemetry).any():
            return "readings are stale"
        return None

    def _situation(self, telemetry: Telemetry, blocks: int | None = None) -> Situation:
        jobs, keys = self._jobs, self.settings
        assert jobs is not None
        rules = rules_of(telemetry.layout.limits, jobs, keys.limit_share)
        block_s, whole = blocks_of(rules, jobs, keys, self._period_s)
        period_s, window_s = self._period_s, slowest_window_s(rules)
        changes = changes_of(telemetry, jobs, period_s)
        stairs_s = self._stairs.times_s(telemetry.time_s, changes, window_s, period_s)
        times_s = block_ends_s(telemetry, changes, stairs_s, block_s, blocks or whole, period_s)
        schedule = build_schedule(telemetry, jobs, changes, times_s, period_s)
        battery, may_lift = battery_of(telemetry, jobs), "gpu_floor_share" in self.owns
        now = Situation(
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
            discharging=discharging(self.plan, telemetry.time_s + schedule.times_s),
            reach=self._surprises.reach(telemetry, jobs, schedule.times_s) if may_lift else None,
            leak_share=1.0,
        )
        leak_mw = ceiling_leak_mw(now, now.caps)
        return now._replace(leak_share=self._leak.share(telemetry, jobs, leak_mw))

    def _replan(self, telemetry: Telemetry, changed: bool) -> str | None:
        """Make a new plan if one is due. Returns why there is none, if there is none."""
        premises, jobs, plan = self._premises, self._jobs, self.plan
        if premises and jobs and plan and not changed:
            if premises.hold(plan, telemetry, jobs, self._estimates, self._charge.charge_mj):
                return None
        elif premises and not plan and self._unsolved and telemetry.time_s < premises.due_s:
            return self._unsolved
        self._now = now = self._situation(telemetry)
        block_s = blocks_of(now.rules, now.jobs, self.settings, self._period_s)[0]
        self._premises = Premises(now, block_s, self.shares)
        try:
            self.plan, self._unsolved = Planner(now).solve(self.time_limit_s), None
        except Unsolved as error:
            self._unsolved = "the solve was late" if error.late else "the solve failed"
        return self._unsolved

    def _follow_plan(self, telemetry: Telemetry) -> Command:
        plan, now = self.plan, self._now
        assert plan is not None and now is not None
        lead_s = self._period_s + telemetry.layout.cap_delay_s
        caps, floors = follow(plan, now, telemetry.time_s, cap_lead_s(now, lead_s))
        block = int(np.searchsorted(plan.times_s, telemetry.time_s + 1e-6)) - 1
        shares = starting_caps(now, caps, block)
        if floors is not None:  # a floor that holds an idle job up needs a cap as high
            shares = np.where(now.schedule.may_run[block], shares, np.maximum(shares, floors))
        changing = bool(now.schedule.changing(block).any())
        planned_mw = highest_setpoint_mw(plan, now, block, shares)
        room_mw = self._leak.room_mw(telemetry, planned_mw, changing, lead_s)
        if waiting := self._waits(now, shares, room_mw, telemetry.time_s):
            caps, shares = np.minimum(caps, self.shares), np.minimum(shares, self.shares)
        self.shares = shares
        in_s = telemetry.time_s - now.telemetry.time_s
        levels = levels_now(now, block, in_s, caps, floors, self._charge.drift_mw)
        setpoint_mw = levels.setpoint_mw(
            plan, now.battery, block, telemetry.time_s, self._period_s, lead_s
        )
        setpoint_mw = min(setpoint_mw, room_mw)
        self._meter_mw = float(plan.meter_mw[block])
        self._remember(now, block, levels, setpoint_mw, telemetry.time_s)
        # A store that is flat out at the peak lets more than the edges through.
        if (
            changing
            or not now.battery.power_mw
            or setpoint_mw < levels.high_mw - now.battery.power_mw
        ):
            self._leak.interrupt(forget=False)
        else:
            self._leak.note(telemetry.time_s, setpoint_mw, ceiling_leak_mw(now, shares, block))
        if is_calm(plan, now, block, setpoint_mw) and not waiting and room_mw == planned_mw:
            self._calm_until_s = plan.times_s[block + 1] - cap_lead_s(now, lead_s)
        sure = not (now.schedule.may_run[block] & (now.schedule.running[block] < 1)).any()
        sure |= bool(in_state(telemetry, "paused", "stalled").all())
        self._charge.expected_mw = levels.stored_mw(now.battery, setpoint_mw) if sure else None
        return self._commanded(telemetry, floors, setpoint_mw if now.battery.power_mw else None)

    def _waits(self, now: Situation, caps: Floats, room_mw: float, time_s: float) -> bool:
        """Higher caps make higher edges, so the setpoint makes room for them a window before."""
        if not now.battery.power_mw or (caps <= self.shares + STEP_CAP_SHARE).all():
            return False
        slack_mw = self.settings.margin_share * now.telemetry.ceiling_mw / 2
        if (self._setpoint_mw or 0.0) > room_mw + slack_mw:
            self._rise_s = time_s + now.telemetry.layout.ceiling_window_s
        return time_s < self._rise_s - 1e-6

    def _fall_back(self, telemetry: Telemetry, caps: Floats) -> Command:
        """The floor goes back to its firmware, and without grid limits so does the store."""
        now = self._situation(telemetry, blocks=2)
        self.shares, self._charge.expected_mw, self._meter_mw = caps, None, None
        self._leak.distrust()
        floors = np.minimum(now.reach.highest_floor[0], now.jobs.high(caps)) if now.reach else None
        levels = levels_now(now, 0, 0.0, caps, floors, now.drift_mw)
        setpoint_mw = eased_setpoint_mw(now, caps, self._setpoint_mw, self._period_s)
        held_mw = levels.mean_mw if setpoint_mw is None else setpoint_mw
        self._remember(now, 0, levels, held_mw, telemetry.time_s)
        return self._commanded(telemetry, None, setpoint_mw)

    def _open_past(self, telemetry: Telemetry) -> None:
        """Before the first call, the meter is taken to have stood at the mean load."""
        now = self._situation(replace(telemetry, notices=[]), blocks=2)
        floors = self._floors
        if floors is not None:  # a burn-in at 0 s is a job that the settled site did not have
            floors = np.pad(floors, (0, len(self.shares) - len(floors)))
        levels = levels_now(now, 0, 0.0, self.shares, floors, 0.0)
        self._setpoint_mw = self._meter_mw = levels.mean_mw
        self._remember(now, 0, levels, levels.mean_mw, telemetry.time_s - self._period_s)

    def _remember(
        self, now: Situation, block: int, levels: Levels, setpoint_mw: float, time_s: float
    ) -> None:
        if now.rules:
            wary, steady = extents(now, block, self.shares, levels, setpoint_mw)
            self._past.add(time_s, wary, steady, max(each.window_s for each in now.rules))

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
