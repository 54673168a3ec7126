"""The site's load through the horizon, as linear functions of the caps and the GPU floor."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from powerctl.controllers.predictive.jobs import JobModels
from powerctl.controllers.predictive.schedule import Schedule, at_ends
from powerctl.controllers.program import Program, Term
from powerctl.models.core.arrays import Floats

NEAR_CAPS = (-0.1, -0.03, -0.008, 0.0, 0.008, 0.03, 0.1)
"""The curves are cut into straight pieces at these distances from the present cap. They are then
exact where the cap rests, and jobs that are alike get caps that are alike."""
LEAST_WORTH = 0.15
"""A share of the cap is worth at least this much speed, however flat the table is at its top."""
PRIORITY_WORTH, MOST_TIERS = 8.0, 3
"""Work of the next higher priority counts this many times more, which outweighs any difference
between the slopes of two jobs. More priorities than that share the same range."""
BURN_COST = 0.05


class Sum(NamedTuple):
    """Row by row, a constant in MW and the terms that add to it."""

    constant: Floats
    terms: tuple[Term, ...]

    def times(self, factor: float | Floats) -> tuple[Term, ...]:
        scale = np.reshape(factor, (-1, 1))
        return tuple((scale * coefficient, each) for coefficient, each in self.terms)

    def value(self, solved: Floats) -> Floats:
        parts = ((coefficient * solved[each]).sum(axis=1) for coefficient, each in self.terms)
        return self.constant + sum(parts)


class FloorReach(NamedTuple):
    """What the floor's firmware allows, by [end of a block, job]."""

    highest_floor: Floats
    highest_cap: Floats  # a starting GPU is held down until it reaches the floor


class Forecast:
    """Adds the caps and the floor to a program, with the worth of the work as their cost."""

    def __init__(
        self,
        program: Program,
        jobs: JobModels,
        schedule: Schedule,
        caps: Floats,
        shared_floor: float,
        reach: FloorReach | None,
    ) -> None:
        self.jobs, self.schedule, self.caps = jobs, schedule, caps
        self.may_run, self.may_rest = at_ends(schedule.may_run), at_ends(schedule.may_rest)
        near = np.add.outer(NEAR_CAPS, caps)
        floors = np.where(jobs.has_floor, jobs.lowest, shared_floor)
        corners = [jobs.lowest, jobs.trough, jobs.top, floors, *near]
        self.corners = np.sort(np.clip(corners, jobs.lowest, jobs.top), axis=0)  # [corner, job]
        widths = np.diff(self.corners, axis=0)
        self._piece, self._job = np.nonzero(widths > 1e-9)
        self._widths = widths[self._piece, self._job]

        half_s = schedule.block_s[:, None] / 2
        self._running_s = _to_ends(schedule.running * half_s)
        worth = self._worth(floors)
        self.dearest = float(worth.max(initial=1.0))  # of a MJ
        # A job that only may run, or is paused, keeps what cap there is room for.
        counted_s = (self._running_s + 0.1 * _to_ends(schedule.may_run * half_s))[:, self._job]
        most = self.may_run[:, self._job] * self._widths
        if reach:
            starts = self.corners[self._piece, self._job]
            most = np.clip(reach.highest_cap[:, self._job] - starts, 0.0, most)
        cost = -counted_s * worth * jobs.mw[self._job]
        self.pieces = program.variables(most.size, 0, most.ravel(), cost.ravel()).reshape(
            most.shape
        )
        self.lifts = self._add_floor(program, reach, half_s) if reach else None

    def at_ends(self, level: Floats, lifted: Floats, counted: np.ndarray) -> Sum:
        """Return the jobs' load at each end. The share `counted` of each draws a level, by [corner,
        job], plus the share `lifted` of the floor's lift. The remainder rests, on the floor."""
        weight, resting = counted * self.jobs.mw, (1 - counted) * self.jobs.mw
        constant = weight @ level[0] + resting @ self.jobs.rest
        terms: list[Term] = [(weight[:, self._job] * self._slopes(level), self.pieces)]
        if self.lifts is not None:
            terms += [(weight * lifted, self.lifts[0]), (resting, self.lifts[1])]
        return Sum(constant, tuple(terms))

    def by_block(self, level: Floats, lifted: Floats) -> Sum:
        """The same as a mean over each block, for the jobs as they are expected to run."""
        mw, running = self.jobs.mw, self.schedule.running
        constant = (running * level[0] + (1 - running) * self.jobs.rest) @ mw
        parts = [((running * mw)[:, self._job] * self._slopes(level), self.pieces)]
        if self.lifts is not None:
            parts += [(running * mw * lifted, self.lifts[0]), ((1 - running) * mw, self.lifts[1])]
        ends = (slice(None, -1), slice(1, None))
        return Sum(constant, tuple((c / 2, each[end]) for c, each in parts for end in ends))

    def on_devices(self, device_mw: Floats) -> Sum:
        """Return the mean load of devices at each end, with every job that may run running.

        `device_mw` is by [device, job], and the rows go by device and then by end.
        """
        jobs, level = self.jobs, self.jobs.mean(self.corners)
        weight = (device_mw[:, None] * self.may_run).reshape(-1, len(jobs.mw))
        whole = np.repeat(device_mw, len(self.may_run), axis=0)
        again = (len(device_mw), 1)
        terms: list[Term] = [
            (weight[:, self._job] * self._slopes(level), np.tile(self.pieces, again))
        ]
        if self.lifts is not None:
            terms += [(weight * (1 - jobs.busy(self.caps)), np.tile(self.lifts[0], again))]
            terms += [(whole - weight, np.tile(self.lifts[1], again))]
        return Sum(weight @ level[0] + (whole - weight) @ jobs.idle, tuple(terms))

    def caps_in(self, solved: Floats) -> Floats:
        """Return the caps, by [end, job].

        A job that has stopped keeps its last. One that fell would be sent early, and pull the GPUs
        under their floor.
        """
        caps = self.jobs.lowest + solved[self.pieces] @ np.eye(len(self.jobs.mw))[self._job]
        last_run = np.maximum.accumulate(self.may_run * np.arange(len(caps))[:, None])
        return np.take_along_axis(caps, last_run, axis=0)

    def floors_in(self, solved: Floats) -> Floats | None:
        if self.lifts is None:
            return None
        jobs, (over_trough, over_idle) = self.jobs, solved[self.lifts]
        # A floor runs straight between two ends, so a lift must start from the level that it lifts.
        lifted = over_trough > 1e-6
        lifted = at_ends(lifted[:-1] | lifted[1:]) & self.may_run
        running = (jobs.low(self.caps_in(solved)) + over_trough) * lifted
        return np.maximum(running, jobs.idle + over_idle)

    def _slopes(self, level: Floats) -> Floats:
        return np.diff(level, axis=0)[self._piece, self._job] / self._widths

    def _worth(self, floors: Floats) -> Floats:
        """Return what each piece is worth. It falls from piece to piece, so they fill in order.

        Over a job's trough, a watt of cap adds less than a watt of mean load, so the work for each
        watt of load jumps up there. The concave envelope bridges that jump, and is exact elsewhere.
        """
        jobs, ranks = self.jobs, np.unique(self.jobs.priority, return_inverse=True)[1]
        tiers = ranks * min((MOST_TIERS - 1) / max(ranks.max(), 1), 1)
        under_floor = self.corners[self._piece + 1, self._job] <= floors[self._job] + 1e-9
        tier = np.where(under_floor & ranks.any(), tiers.max() + 1, tiers[self._job])
        worth = np.maximum(self._slopes(jobs.speed(self.corners)), LEAST_WORTH)
        worth *= PRIORITY_WORTH**tier
        load = np.maximum(self._slopes(jobs.mean(self.corners)), 1e-3)
        for job in range(len(jobs.mw)):
            own = self._job == job
            if not own.any():
                continue
            weights = load[own] * self._widths[own]
            per_load = isotonic_regression(
                worth[own] / load[own], weights=weights, increasing=False
            ).x
            falling = np.minimum.accumulate(per_load * load[own])
            worth[own] = falling * (1 - 1e-3 * np.arange(own.sum()))
        return worth

    def _add_floor(self, program: Program, reach: FloorReach, half_s: Floats) -> np.ndarray:
        """Return the floor's lift above a running job's trough, and above a resting job's idle."""
        jobs, shape = self.jobs, self.may_run.shape
        highest = np.minimum(reach.highest_floor, jobs.top)
        resting_s = _to_ends((1 - self.schedule.running) * half_s)
        burnt_s = np.array([self._running_s * (1 - jobs.busy(self.caps)), resting_s]) + 0.01
        most = [self.may_run * (highest - jobs.trough), self.may_rest * (highest - jobs.idle)]
        cost = BURN_COST * burnt_s * jobs.mw
        lifts = program.variables(cost.size, 0, np.maximum(most, 0).ravel(), cost.ravel())
        over_trough, over_idle = lifts = lifts.reshape(2, *shape)
        cap, low = self._slopes(self.corners), self._slopes(jobs.low(self.corners))
        for job in range(shape[1]):
            own, runs = self._job == job, self.may_run[:, job]
            pieces, lowest = self.pieces[runs][:, own], jobs.low(jobs.lowest)[job]
            # The floor is under the cap, and it is one floor, whether the job runs or rests.
            to_cap = ((low - cap)[None, own], pieces), (1, over_trough[runs, job])
            program.require(*to_cap, high=jobs.lowest[job] - lowest)
            to_floor = (-low[None, own], pieces), (-1, over_trough[runs, job])
            program.require(*to_floor, (1, over_idle[runs, job]), high=lowest - jobs.idle[job])
        return lifts


def _to_ends(by_block: Floats) -> Floats:
    """Give each end the sum of the blocks on its two sides."""
    return np.pad(by_block, ((0, 1), (0, 0))) + np.pad(by_block, ((1, 0), (0, 0)))
