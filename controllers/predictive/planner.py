"""The linear program behind a plan: the most work within the ceiling, breakers and grid limits.

Its variables are each job's cap and floor, the store's mean power and charge, and a band in which
the meter stays. The store's firmware takes the fast swing, so the plan only leaves it the power to.

Costs are in MJ of GPU work. Breaking a breaker's target, the ceiling or a grid limit costs more
than any work, in that order. Work costs more than burning power, which costs more than storing it.
"""

import numpy as np

from powerctl.controllers.predictive.estimates import ceiling_peak
from powerctl.controllers.predictive.forecast import Forecast, Sum
from powerctl.controllers.predictive.jobs import in_state
from powerctl.controllers.predictive.plan import Plan
from powerctl.controllers.predictive.rules import Band, keep_rule, leak_mw, leak_per_mw
from powerctl.controllers.predictive.schedule import at_ends
from powerctl.controllers.predictive.situation import (
    Situation,
    edges_mw,
    limit_mean_s,
    parts_of_mean,
    seen_levels,
    tray_relief_mw,
)
from powerctl.controllers.program import Program, Term
from powerctl.models.core.arrays import Floats, Ints

LIMIT_COST, CEILING_COST, BREAKER_COST = 5.0, 15.0, 45.0  # of a MW, as if for the whole horizon
RESERVE_COST, SHORT_COST = 4.0, 3.0  # of a MJ in the reserve, and of one that it lacks at the end
FLOW_COST, AWAY_COST, MOVE_COST = 0.005, 0.03, 0.2
"""Of a MJ through the store, of one off its target for the whole horizon, and of moving the meter
by a MW. Together they bring the charge back in about a minute, where there is room."""
WIDTH_WORTH = 0.002  # of a MW of the band, which leaves the setpoint room to correct errors
LONGEST_RESTORE_S, RESTORE_SHARE = 600.0, 0.1
"""Where it costs work, charge is won back in the time that this share of the ceiling would take to
fill the store, but within one horizon at the soonest and that long at the latest."""
COOLING_SHARE = 0.15
"""Cooling may add this share to a change in load, so a plan leaves that much of any room."""
BAND_POWER_SHARE = 0.96
"""The band counts on this share of the inverter, for the same reason."""


class Planner:
    def __init__(self, now: Situation) -> None:
        self._now, self._program = now, Program()
        jobs, schedule = now.jobs, now.schedule
        self._load = load = Forecast(
            self._program, jobs, schedule, now.caps, now.settings.floor_share, now.reach
        )
        self._ends, self._blocks = len(schedule.times_s), len(schedule.block_s)
        self._dearest = load.dearest * schedule.times_s[-1]  # a MW through the whole horizon
        self._waiting = 1 - jobs.busy(now.caps)  # the share of the floor's lift that is drawn
        self._mean = self._by_block(jobs.mean(load.corners), self._waiting)
        self._edges_mw = at_ends(edges_mw(now, now.caps))
        self._add_store()
        self._keep_ceiling()
        self._keep_breakers()
        self._band = self._keep_rules() if now.rules else None

    def solve(self, time_limit_s: float | None) -> Plan:
        """Raises Unsolved."""
        now, load, battery = self._now, self._load, self._now.battery
        solved = self._program.solve(now.settings.max_iterations, time_limit_s)
        load_mw, store_mw = self._mean.value(solved), solved[self._out] - solved[self._into]
        load_mw, store_mw = (np.append(each, each[-1]) for each in (load_mw, store_mw))
        floors, band = load.floors_in(solved), self._band
        return Plan(
            times_s=now.telemetry.time_s + now.schedule.times_s,
            meter_mw=load_mw - store_mw,
            meter_low_mw=solved[band.low] if band else np.zeros(self._ends),
            meter_high_mw=solved[band.high] if band else self._ceiling_mw,
            ceiling_mw=self._ceiling_mw,
            load_mw=load_mw + now.telemetry.generation_available_mw,
            store_mw=store_mw,
            store_soc=solved[self._charge] / (battery.capacity_mj or 1),
            cap_share=dict(zip(now.jobs.names, load.caps_in(solved).T, strict=True)),
            floor_share={} if floors is None else dict(zip(now.jobs.names, floors.T, strict=True)),
        )

    def _by_block(self, level: Floats, lifted: Floats) -> Sum:
        jobs = self._load.by_block(level, lifted)
        return jobs._replace(constant=jobs.constant + self._now.other_mw + self._now.drift_mw)

    def _excess(self, count: int, cost: float) -> Ints:
        return self._program.variables(count, 0, cost=cost)

    def _add_store(self) -> None:
        now, program, battery = self._now, self._program, self._now.battery
        block_s, horizon_s = now.schedule.block_s, now.schedule.times_s[-1]
        self._out, self._into = (
            program.variables(self._blocks, 0, battery.power_mw, FLOW_COST * block_s) for _ in "io"
        )
        self._charging: tuple[Term, ...] = (1, self._into), (-1, self._out)
        self._charge = charge = program.variables(self._ends, 0, battery.capacity_mj)
        if not battery.power_mw:
            return
        begin_mj = min(max(now.charge_mj, 0.0), battery.capacity_mj)
        program.require((1, charge[:1]), low=begin_mj, high=begin_mj)
        flows = (block_s / battery.one_way, self._out), (-block_s * battery.one_way, self._into)
        program.require((1, charge[1:]), (-1, charge[:-1]), *flows, low=0, high=0)

        dearest = self._load.dearest
        # A store that is in its reserve already need only not go further.
        lowest_mj = min(battery.reserve_mj, begin_mj)
        highest_mj = max(battery.capacity_mj - battery.reserve_mj, begin_mj)
        inside = self._excess(self._ends, RESERVE_COST * dearest)
        program.require((1, charge), (1, inside), low=lowest_mj)
        program.require((1, self._fullest(begin_mj)), (-1, inside), high=highest_mj)
        away = program.variables(self._blocks, 0, cost=AWAY_COST * block_s / horizon_s)
        program.require((1, charge[1:]), (1, away), low=battery.target_mj)
        program.require((1, charge[1:]), (-1, away), high=battery.target_mj)

        filling_s = battery.capacity_mj / (RESTORE_SHARE * now.telemetry.ceiling_mw)
        restored = min(horizon_s / min(filling_s, LONGEST_RESTORE_S), 1.0)
        goal_mj = begin_mj + restored * (battery.target_mj - begin_mj)
        program.require((1, charge[-1:]), (1, self._excess(1, SHORT_COST * dearest)), low=goal_mj)

        meter = program.variables(self._blocks)
        same_mw = -self._mean.constant
        program.require(*self._mean.terms, *self._charging, (-1, meter), low=same_mw, high=same_mw)
        self._meter = meter
        up, down = (self._excess(self._blocks, MOVE_COST) for _ in "ud")
        moves = (1, meter[1:]), (-1, meter[:-1]), (-1, up[1:]), (1, down[1:])
        program.require(*moves, low=0, high=0)
        if now.meter_mw is not None:
            first = (1, meter[:1]), (-1, up[:1]), (1, down[:1])
            program.require(*first, low=now.meter_mw, high=now.meter_mw)

    def _fullest(self, begin_mj: float) -> Ints:
        """Return the charge at each end, without losses that a real store would not have.

        The program could make room by charging and discharging at once. Here each block has one
        efficiency, for the way that the last plan went. If that is wrong, the charge is too high.
        """
        now, program = self._now, self._program
        fullest = program.variables(self._ends)
        kept_s = now.schedule.block_s * now.battery.one_way ** np.where(now.discharging, -1, 1)
        program.require((1, fullest[:1]), low=begin_mj, high=begin_mj)
        flows = (kept_s, self._out), (-kept_s, self._into)
        program.require((1, fullest[1:]), (-1, fullest[:-1]), *flows, low=0, high=0)
        return fullest

    def _keep_ceiling(self) -> None:
        """The peak must fit with the store flat out, and the store must get its charge between."""
        now, program, load, jobs = self._now, self._program, self._load, self._now.jobs
        telemetry, battery = now.telemetry, now.battery
        window_s = telemetry.layout.ceiling_window_s
        # What has been measured holds only for the jobs that ran then, in steady training.
        same = (load.may_run == load.may_run[0]).all(axis=1)
        same &= ~(load.may_run & load.may_rest).any(axis=1)
        edges = self._edges_mw * np.where(same, now.leak_share, max(now.leak_share, 1))
        ceiling_mw = now.schedule.ceiling_mw * (1 - now.settings.margin_share)
        self._ceiling_mw = ceiling_mw = ceiling_mw - edges * leak_per_mw(window_s, battery.lag_s)
        excess = self._excess(self._ends, CEILING_COST * self._dearest)

        level = ceiling_peak(jobs, load.corners, window_s)
        lifted = self._waiting * (1 - jobs.seen_shares(window_s)[0])
        error_mw = now.estimates.peak_error_mw(telemetry, jobs)
        room_mw = ceiling_mw + battery.power_mw - now.other_mw - now.estimates.doubt_mw
        running = in_state(telemetry, "running")
        drawn = np.where(running, ceiling_peak(jobs, now.caps, window_s), jobs.idle)
        room_mw -= COOLING_SHARE * np.maximum(room_mw - error_mw - jobs.mw @ drawn, 0)
        unsteady_mw = np.where(same, 0.0, max(-error_mw, 0.0))  # a change may empty the trays
        must_fit: list[tuple[Floats, Floats, Floats | float]]
        must_fit = [(level, lifted, error_mw + unsteady_mw)]
        if error_mw < 0:  # trays take no more than the whole swing, so the mean must fit too
            must_fit.append((jobs.mean(load.corners), self._waiting, 0.0))
        for each, lift, over_mw in must_fit:
            peak = load.at_ends(each, lift, load.may_run)
            program.require(*peak.terms, (-1, excess), high=room_mw - over_mw - peak.constant)
        if not battery.power_mw:
            return
        lowest_mw = np.minimum(ceiling_mw[:-1], ceiling_mw[1:])
        program.require((1, self._meter), (-1, excess[1:]), high=lowest_mw)
        duty, peak = self._duty(), self._by_block(level, lifted)
        most_mw = duty * (lowest_mw - error_mw - peak.constant) + (1 - duty) * battery.power_mw
        program.require(*self._charging, *peak.times(duty), (-1, excess[1:]), high=most_mw)

    def _duty(self) -> Floats:
        """Return, by block, the share of the time that a load of two levels spends at the higher.

        It is 0 where a job changes, which leaves only the inverter's own limit on the store.
        """
        jobs, caps, running = self._now.jobs, self._now.caps, self._now.schedule.running
        swing_mw = running * (jobs.swings * jobs.mw * (jobs.high(caps) - jobs.low(caps)))
        duty = swing_mw @ jobs.busy(caps) / np.maximum(swing_mw.sum(axis=1), 1e-9)
        return duty * (running % 1 == 0).all(axis=1)

    def _keep_breakers(self) -> None:
        """Of the devices that feed the same GPUs of each job, only the fullest needs a row."""
        now, jobs = self._now, self._now.jobs
        room_mw = now.settings.target_share * now.telemetry.layout.device_rating_mw
        room_mw = room_mw - now.estimates.other_mw
        highest = jobs.top if now.reach else jobs.mean(jobs.top)
        tight = (jobs.device_mw @ highest > room_mw) & jobs.device_mw.any(axis=1)
        tight[0] = False
        if not tight.any():
            return
        kinds, kind = np.unique(jobs.device_mw[tight], axis=0, return_inverse=True)
        least_mw = np.full(len(kinds), np.inf)
        np.minimum.at(least_mw, kind.ravel(), room_mw[tight])
        load = self._load.on_devices(kinds)
        # A MW over one device stands for as much over each of its like.
        alike = np.repeat(jobs.mw.sum() / kinds.sum(axis=1), self._ends)
        excess = self._program.variables(len(alike), 0, cost=BREAKER_COST * self._dearest * alike)
        most_mw = np.repeat(least_mw, self._ends) - load.constant
        self._program.require(*load.terms, (-1, excess), high=most_mw)

    def _keep_rules(self) -> Band:
        """The band holds whatever the store cannot take of the load, and the meter's mean."""
        now, program, jobs = self._now, self._program, self._now.jobs
        telemetry, battery, schedule = now.telemetry, now.battery, now.schedule
        highest_mw = now.estimates.other_mw[0] + 2 * jobs.mw.sum() + battery.rated_mw
        low = program.variables(self._ends, 0, cost=WIDTH_WORTH)
        high = program.variables(self._ends, 0, highest_mw, cost=-WIDTH_WORTH)
        excess = self._excess(self._ends, LIMIT_COST * self._dearest)
        band = Band(schedule.times_s, low, high, excess)
        program.require((1, high), (-1, low), low=0)
        for edge in (low, high):
            up, down = (self._excess(self._blocks, MOVE_COST / 4) for _ in "ud")
            program.require((1, edge[1:]), (-1, edge[:-1]), (-1, up), (1, down), low=0, high=0)

        charging = ((sign, each[:, None]) for sign, each in self._charging)
        meter = self._mean._replace(terms=(*self._mean.terms, *charging))
        program.require(*meter.terms, *_halves(high, -1.0), high=-meter.constant)
        program.require(*meter.terms, *_halves(low, -1.0), low=-meter.constant)
        for part in parts_of_mean(now):
            self._cover_load(band, meter, part)

        # Cooling follows a step late. A store hides that, and otherwise the limits leave room.
        covered = battery.power_mw / (COOLING_SHARE * jobs.mw @ (jobs.top - jobs.idle) + 1e-9)
        share = 1 - COOLING_SHARE * max(1 - covered, 0) * bool(telemetry.cooling)
        for rule in now.rules:
            past = now.past.rows(telemetry.time_s, rule)
            past[:, 3] = leak_mw(past[:, 3], rule.average_s, battery.lag_s, telemetry)
            leak = leak_mw(self._edges_mw, rule.average_s, battery.lag_s, telemetry)
            keep_rule(program, band, rule._replace(max_mw=share * rule.max_mw), leak, past)
        return band

    def _cover_load(self, band: Band, meter: Sum, part: float) -> None:
        """Widen the band by what the store cannot take, for one of `parts_of_mean`."""
        now, program, load, battery = self._now, self._program, self._load, self._now.battery
        above, below = now.jobs.seen_shares(part * limit_mean_s(now))
        tops, bottoms = seen_levels(now, load.corners, part)
        lifted = self._waiting * (1 - above), self._waiting + below * (1 - self._waiting)
        base_mw, relief_mw = now.other_mw + now.drift_mw, tray_relief_mw(now)
        relief = relief_mw * (load.may_run != load.may_rest).all(axis=1) * load.may_run.any(axis=1)
        reach_mw = BAND_POWER_SHARE * battery.power_mw + relief
        duty = self._duty()
        low_duty = (1 - duty) * (duty > 0)
        # With the sign 1 these rows are for the top of the band, and with -1 for its bottom.
        for sign, edge, other, level, lift, counted, spent in (
            (1, band.high, band.low, tops, lifted[0], now.schedule.most, duty),
            (-1, band.low, band.high, bottoms, lifted[1], now.schedule.least, low_duty),
        ):
            # At each end, the setpoint may be as far away as the band's other edge.
            far = load.at_ends(level, lift, counted)
            terms = *far.times(sign * part), (sign * (1 - part), other), (-sign, edge)
            program.require(*terms, high=part * (reach_mw - sign * (base_mw + far.constant)))
            far = self._by_block(level, lift)
            over_mw = sign * far.constant - relief_mw
            if part < 1:  # through a block, the band's edge is tied to the meter's mean
                beyond = self._beyond_mean(part, 1 - self._waiting if sign > 0 else self._waiting)
                terms = *far.times(sign * beyond), *meter.times(sign * (1 - beyond))
                most_mw = beyond * (BAND_POWER_SHARE * battery.power_mw - over_mw)
                most_mw -= sign * (1 - beyond) * meter.constant
                program.require(*terms, *_halves(edge, -sign), high=most_mw)
            elif battery.power_mw:  # the store must get its mean power in the other phase
                terms = (sign, self._into), (-sign, self._out), *far.times(sign * spent)
                most_mw = (1 - spent) * battery.power_mw - spent * over_mw
                program.require(*terms, *_halves(edge, -sign * spent), high=most_mw)

    def _beyond_mean(self, part: float, phase: Floats) -> Floats:
        """Return, by block, how far a limit's mean goes from the meter's mean toward its extreme.

        The meter's mean has that extreme in it already, for the share d of the time in which all
        jobs are in one phase. That leaves (part − d) ÷ (1 − d). `phase` is each job's own share.
        """
        swings = (self._now.schedule.running > 0) & self._now.jobs.swings
        together = np.where(swings, phase, 1.0).prod(axis=1)
        return np.maximum(part - together, 0) / np.maximum(1 - together, 1e-9)


def _halves(edge: Ints, factor: float | Floats) -> tuple[Term, Term]:
    """Return the terms for the mean of a band's edge over each block, times a factor."""
    return (factor / 2, edge[:-1]), (factor / 2, edge[1:])
