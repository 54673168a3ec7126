"""The ceiling that the utility's orders add up to. The latest to take effect counts."""

import math
from typing import TYPE_CHECKING, NamedTuple

from powerctl.models.core.clock import Run
from powerctl.models.core.compiled import Records
from powerctl.models.sources.meter import COMING, PRESENT

if TYPE_CHECKING:
    from powerctl.models.distribution.events import Ceiling

NEVER_TICK = 2**60


class Outlook(NamedTuple):
    now_mw: float
    next_mw: float
    in_s: float  # until it is there
    ramp_s: float  # the last part of that time, in which it moves


class Grace(NamedTuple):
    order: "Ceiling"
    old_mw: float
    end_tick: int


class CeilingPlan:
    def __init__(self, moves: Records, run: Run, base_mw: float) -> None:
        self._moves, self._run, self._base_mw = moves, run, base_mw
        self._announced: list[tuple[int, Ceiling]] = []  # by the tick at which each takes effect
        self._in_force: list[Ceiling] = []
        self._graces: list[Grace] = []
        self.next_tick: float = math.inf  # at which `act` is due
        self._tell_kernel()

    def announce(self, order: "Ceiling", tick: int) -> None:
        self._announced.append((tick + self._run.ticks(order.notice_s), order))
        self._announced.sort(key=lambda each: each[0])
        self.act(tick)

    def act(self, tick: int) -> None:
        """Put in force the orders whose notice has run out, and end the graces that have."""
        while self._announced and self._announced[0][0] <= tick:
            order = self._announced.pop(0)[1]
            self._in_force.append(order)
            self._grant_grace(order, tick)
            self._move(tick, order.ceiling_mw, order.ramp_s)
        self._graces = [each for each in self._graces if each.end_tick > tick]
        self._tell_kernel()

    def withdraw(self, order: "Ceiling", tick: int) -> None:
        self.act(tick)
        counted = self._in_force[-1:]
        self._announced = [each for each in self._announced if each[1] is not order]
        self._in_force = [each for each in self._in_force if each is not order]
        self._graces = [each for each in self._graces if each.order is not order]
        if counted and counted[0] is order:
            back_mw = self._in_force[-1].ceiling_mw if self._in_force else self._base_mw
            self._move(tick, back_mw, order.ramp_s)
        self._tell_kernel()

    def set_base(self, base_mw: float, tick: int) -> None:
        """The site's own ceiling, which counts while no order does."""
        if base_mw != self._base_mw and not self._in_force:
            self._move(tick, base_mw)
            self._tell_kernel()
        self._base_mw = base_mw

    def outlook(self, tick: int) -> Outlook:
        """Of several moves ahead, it gives the first cut, or else the first."""
        from_w, to_w, _, start, ramp = self._moves.item(PRESENT)
        now_mw, ahead = to_w / 1e6, []
        if tick < start + ramp:
            now_mw = (from_w + (tick - start + 1) / (ramp + 1) * (to_w - from_w)) / 1e6
            ahead.append((start + ramp, to_w / 1e6, start + ramp - tick))
        for at, order in self._announced:
            ramp = self._run.ticks(order.ramp_s)
            ahead.append((at + ramp, order.ceiling_mw, ramp))
        if not ahead:
            return Outlook(now_mw, now_mw, 0.0, 0.0)
        at, next_mw, ramp = min(ahead, key=lambda move: (move[1] >= now_mw, move[0]))
        return Outlook(now_mw, next_mw, self._run.seconds(at - tick), self._run.seconds(ramp))

    def _grant_grace(self, order: "Ceiling", tick: int) -> None:
        """A further cut ends earlier graces with its own. A raise leaves them be."""
        old_mw, end_tick = self.outlook(tick).now_mw, tick + self._run.ticks(order.grace_s)
        if order.ceiling_mw < old_mw:
            self._graces = [g._replace(end_tick=min(g.end_tick, end_tick)) for g in self._graces]
        self._graces.append(Grace(order, old_mw, end_tick))

    def _move(self, tick: int, to_mw: float, ramp_s: float = 0) -> None:
        from_w = self.outlook(tick).now_mw * 1e6
        self._moves[PRESENT] = from_w, to_mw * 1e6, 0, tick, self._run.ticks(ramp_s)

    def _tell_kernel(self) -> None:
        """Of the grace, and of the next move too, because site storage looks a little ahead."""
        self._moves["grace_w"][PRESENT] = max((g.old_mw * 1e6 for g in self._graces), default=0)
        goal_w = self._moves["to_w"][PRESENT]
        self._moves[COMING] = goal_w, goal_w, 0, NEVER_TICK, 0
        self.next_tick = min((each.end_tick for each in self._graces), default=math.inf)
        if self._announced:
            at, order = self._announced[0]
            ramp = self._run.ticks(order.ramp_s)
            self._moves[COMING] = goal_w, order.ceiling_mw * 1e6, 0, at, ramp
            self.next_tick = min(self.next_tick, at)
