"""Turns a plan into what to command at one moment of it."""

from typing import NamedTuple

import numpy as np

from powerctl.controllers.predictive.estimates import ceiling_peak
from powerctl.controllers.predictive.jobs import in_state
from powerctl.controllers.predictive.plan import Plan
from powerctl.controllers.predictive.planner import BAND_POWER_SHARE, COOLING_SHARE
from powerctl.controllers.predictive.rules import Extent, leak_per_mw
from powerctl.controllers.predictive.situation import (
    Situation,
    ceiling_leak_mw,
    edges_mw,
    parts_of_mean,
    seen_levels,
    tray_relief_mw,
)
from powerctl.controllers.predictive.store import Battery, charging_mw, setpoint_for_mw
from powerctl.models.core.arrays import Flags, Floats

CALM_SHARE = 0.002
TRAY_LEAD_S = 12.0
"""Trays smooth a cut in a cap like any fall, so it takes about this long to reach the meter."""


def cap_lead_s(now: Situation, lead_s: float) -> float:
    """Return how early a falling cap is sent. Under grid limits, an early fall is no safer."""
    return lead_s + TRAY_LEAD_S * ("capacitor" in now.telemetry.stores and not now.rules)


def follow(
    plan: Plan, now: Situation, time_s: float, lead_s: float
) -> tuple[Floats, Floats | None]:
    """Return the caps and the floors. A cap that is falling is sent `lead_s` early."""

    def at(by_job: dict[str, Floats], *times_s: float) -> Floats:
        return np.array([np.interp(times_s, plan.times_s, each) for each in by_job.values()])

    between_s = plan.times_s[(plan.times_s > time_s) & (plan.times_s < time_s + lead_s)]
    caps = at(plan.cap_share, time_s, *between_s, time_s + lead_s).min(axis=1)
    floors = at(plan.floor_share, time_s)[:, 0] if plan.floor_share else None
    return caps, floors


def discharging(plan: Plan | None, times_s: Floats) -> Flags:
    """Return whether a plan draws on the store, between each of some times and the next."""
    soc = np.interp(times_s, plan.times_s, plan.store_soc) if plan else np.zeros(len(times_s))
    return np.diff(soc) < 0


def is_calm(plan: Plan, now: Situation, block: int, setpoint_mw: float) -> bool:
    """Return whether one command will do until the next poll, anywhere in a block."""
    ends = slice(block, block + 2)
    shares = (*plan.cap_share.values(), *plan.floor_share.values())
    in_band = plan.meter_low_mw[ends].max() <= setpoint_mw <= plan.meter_high_mw[ends].min()
    return (
        all(abs(each[block + 1] - each[block]) < CALM_SHARE for each in shares)
        and not any(each.in_s == 0 for each in now.telemetry.notices)
        and not now.schedule.ramps_in(block)
        and (in_band or not now.battery.power_mw)
        and plan.ceiling_mw[block + 1] >= plan.ceiling_mw[block]
    )


def highest_setpoint_mw(plan: Plan, now: Situation, block: int, caps: Floats) -> float:
    """A plan's margin is for the edges under the caps that it began with, and caps may rise."""
    grown_mw = ceiling_leak_mw(now, caps, block) - ceiling_leak_mw(now, now.caps, block)
    # A cap that rises from under a job's trough is an edge of its own.
    jobs, per_mw = now.jobs, leak_per_mw(now.telemetry.layout.ceiling_window_s, now.battery.lag_s)
    stepped_mw = (jobs.mw * now.schedule.may_run[block]) @ (jobs.low(caps) - jobs.low(now.caps))
    grown_mw = max(grown_mw, 0.0) + per_mw * max(stepped_mw, 0.0)
    return max(plan.ceiling_mw[block : block + 2].max() - grown_mw, 0.0)


def starting_caps(now: Situation, caps: Floats, block: int = 0) -> Floats:
    """Return the caps to send. A job at its top is uncapped, and a finished one keeps its cap.

    A job that waits gets the cap at which it could start now, so an early start does no harm.
    """
    jobs, telemetry, battery = now.jobs, now.telemetry, now.battery
    idle = ~now.schedule.may_run[block]
    waiting = idle & in_state(telemetry, "waiting")
    caps = np.where(idle & ~waiting, now.caps, caps)
    if waiting.any():
        peak = ceiling_peak(jobs, caps, telemetry.layout.ceiling_window_s)
        load_mw = now.estimates.other_mw + jobs.device_mw @ np.where(idle, jobs.idle, peak)
        room_mw = now.settings.target_share * telemetry.layout.device_rating_mw - load_mw
        room_mw[0] = now.schedule.ceiling_mw[0] + battery.power_mw / 2 - load_mw[0]
        room_mw[0] += telemetry.generation_available_mw
        if now.rules:
            room_mw[0] = min(room_mw[0], (battery.power_mw + min(r.max_mw for r in now.rules)) / 2)
        wanted_mw = jobs.device_mw @ waiting
        rise = (1 - COOLING_SHARE) * room_mw / np.maximum(wanted_mw, 1e-12)
        rises = np.where(jobs.device_mw > 0, rise[:, None], np.inf).min(axis=0)
        caps = np.where(waiting, jobs.idle + rises, caps)
    return np.where(caps >= jobs.top - 1e-6, 1.0, np.maximum(caps, jobs.lowest))


class Levels(NamedTuple):
    """The load behind site storage: as it is expected to swing, and as far as it may go."""

    high_mw: float
    mean_mw: float
    low_mw: float
    parts: Floats  # as `parts_of_mean`; the next three have a value for each
    highest_mw: Floats
    lowest_mw: Floats
    troughs_mw: Floats  # the lowest, if the jobs run as they are expected to
    drift_mw: float  # which all of those levels include

    @property
    def swing_mw(self) -> tuple[float, float, float]:
        return self.high_mw, self.mean_mw, self.low_mw

    def setpoint_mw(
        self, plan: Plan, battery: Battery, block: int, time_s: float, hold_s: float, lead_s: float
    ) -> float:
        """Return the setpoint that gives the planned mean, within the band and the ceiling.

        It stands for `hold_s`, so it also heeds any corner of the band within that time. A stair
        that came a moment late would put off each later one by a whole window.
        """
        saturates = battery.rated_mw < self.high_mw - self.low_mw
        wanted_mw = -plan.store_mw[block] if saturates else plan.meter_mw[block] - self.mean_mw
        aim_mw = setpoint_for_mw(wanted_mw, *self.swing_mw, battery.rated_mw)
        if battery.power_mw < battery.rated_mw:  # it has too little energy for more
            aim_mw = max(aim_mw, self.high_mw - battery.power_mw)
        low_mw, high_mw = (
            np.interp(time_s, plan.times_s, each)
            for each in (plan.meter_low_mw, plan.meter_high_mw)
        )
        corners = (plan.times_s > time_s + 1e-6) & (plan.times_s < time_s + hold_s - 1e-6)
        aim_mw = plan.meter_low_mw[corners].max(initial=aim_mw)
        aim_mw = plan.meter_high_mw[corners].min(initial=aim_mw)
        # Where a short phase puts the store flat out, the setpoint keeps clear of the band's edge.
        part, power_mw = self.parts[:-1], BAND_POWER_SHARE * battery.power_mw
        least_mw = (low_mw - part * (self.lowest_mw[:-1] + power_mw)) / (1 - part)
        most_mw = (high_mw - part * (self.highest_mw[:-1] - power_mw)) / (1 - part)
        aim_mw = min(max([aim_mw, *least_mw]), most_mw.min(initial=np.inf))
        ceiling_mw = np.interp([time_s, time_s + lead_s], plan.times_s, plan.ceiling_mw).min()
        return float(max(min(max(aim_mw, low_mw), high_mw, ceiling_mw), 0.0))

    def band_mw(self, battery: Battery, setpoint_mw: float) -> tuple[float, float]:
        """Return the lowest and the highest that the meter may read under a setpoint."""
        power_mw = BAND_POWER_SHARE * battery.power_mw
        far_mw = np.array([self.lowest_mw, self.highest_mw])
        off_mw = np.clip(setpoint_mw, far_mw - power_mw, far_mw + power_mw) - setpoint_mw
        low_mw, high_mw = setpoint_mw + self.parts * off_mw
        return float(low_mw.min()), float(high_mw.max())

    def stored_mw(self, battery: Battery, setpoint_mw: float) -> float:
        """Return the power into the cells under a setpoint, were there no drift."""
        power_mw = float(charging_mw(setpoint_mw, *self.swing_mw, battery.rated_mw))
        into_mw = power_mw * battery.one_way if power_mw > 0 else power_mw / battery.one_way
        return into_mw + self.drift_mw


def levels_now(
    now: Situation, block: int, in_s: float, caps: Floats, floors: Floats | None, drift_mw: float
) -> Levels:
    """`in_s` is a time in the block, from when the situation was taken."""
    jobs, schedule = now.jobs, now.schedule
    most, least = schedule.shares_at(block, in_s)
    parts, mean, idle = parts_of_mean(now), jobs.mean(caps), jobs.rest
    high, low = np.swapaxes([seen_levels(now, caps, each) for each in parts], 0, 1)
    if floors is not None:
        lift = np.maximum(np.minimum(floors, caps) - jobs.low(caps), 0.0)
        mean, idle = mean + (1 - jobs.busy(caps)) * lift, np.maximum(idle, floors)
        low, high = np.minimum(low + lift, mean), np.maximum(high, mean)
    drift_mw *= bool(now.battery.power_mw)
    running, base_mw = schedule.running[block], now.other_mw + drift_mw

    def total_mw(level: Floats, share: np.ndarray) -> Floats:
        return base_mw + (idle + share * (level - idle)) @ jobs.mw

    mean_mw, relief_mw = float(total_mw(mean, running)), tray_relief_mw(now)
    sure_mw = relief_mw * (schedule.may_run[block] != schedule.may_rest[block]).all()
    troughs_mw = np.minimum(total_mw(low, running) + relief_mw, mean_mw)
    return Levels(
        high_mw=max(total_mw(high, running)[-1] - relief_mw, mean_mw),
        mean_mw=mean_mw,
        low_mw=troughs_mw[-1],
        parts=parts,
        highest_mw=np.maximum(total_mw(high, most) - sure_mw, mean_mw),
        lowest_mw=np.minimum(total_mw(low, least) + sure_mw, mean_mw),
        troughs_mw=troughs_mw,
        drift_mw=drift_mw,
    )


def extents(
    now: Situation, block: int, caps: Floats, levels: Levels, setpoint_mw: float
) -> tuple[Extent, Extent]:
    """Return how far the meter may go under a setpoint, and how far if no job turns out to rest."""
    jobs, schedule = now.jobs, now.schedule
    wary = Extent(*levels.band_mw(now.battery, setpoint_mw), edges_mw(now, caps)[block])
    doubted = jobs.rests_unannounced & (schedule.running[block] == 1)
    if not doubted.any() or (schedule.changing(block) & ~doubted).any():
        return wary, wary
    band_mw = levels._replace(lowest_mw=levels.troughs_mw).band_mw(now.battery, setpoint_mw)
    return wary, Extent(*band_mw, edges_mw(now, caps, doubted)[block])
