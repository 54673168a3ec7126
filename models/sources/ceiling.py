"""The ceiling at the utility's meter, and the events that move it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats, Record, Records, record_type
from powerctl.models.core.clock import NEVER_TICK
from powerctl.models.core.commands import Commands
from powerctl.models.core.compiled import clip, inlined, kernel
from powerctl.models.core.device import Device, Fields
from powerctl.models.core.events import Event
from powerctl.models.core.ledger import Channel
from powerctl.models.core.parameters import REQUIRED, YEAR_S, Parameters, SpecError, key
from powerctl.models.core.queue import Rank
from powerctl.models.core.spec import Site, Spec

MOVE = record_type(floats="from_w to_w grace_w", ints="start_tick ramp_ticks")
"""The ceiling moves from `from_w` to `to_w` over `ramp_ticks`, starting at `start_tick`. The meter
is judged against `grace_w` where that is higher."""
PRESENT, COMING = range(2)  # the move in force, and the next that is announced


class Ceiling(Event):
    """The utility moves the ceiling. `duration_s` counts from when the notice runs out."""

    kind: Literal["ceiling"]
    ceiling_mw: float = key(REQUIRED, gt=0, le=1e6)
    """The new ceiling."""
    notice_s: float = key(0, ge=0, le=YEAR_S)
    """From the announcement at at_s until it moves."""
    ramp_s: float = key(0, ge=0, le=YEAR_S)
    """How long it takes to move, and to move back."""
    grace_s: float = key(0, ge=0, le=YEAR_S)
    """How long after the notice the old ceiling counts."""

    def check(self, spec: Spec) -> None:
        if self.target not in (None, "site"):
            raise SpecError("target", "the ceiling belongs to the whole site. Leave target out.")

    def moments_s(self) -> list[float]:
        begun_s, *ended_s = (each + self.notice_s + self.ramp_s for each in super().moments_s())
        return [begun_s + max(self.grace_s - self.ramp_s, 0.0), *ended_s]

    def replaces(self, other: Event) -> bool:
        return isinstance(other, Ceiling) and not (self.notice_s or other.notice_s)


class Grace(NamedTuple):
    """A time in which the meter is still judged against the ceiling from before an order."""

    first_tick: int
    end_tick: int
    ceiling_mw: float


def with_grace(
    graces: list[Grace], order: Ceiling, old_mw: float, tick: int, spec: Spec
) -> list[Grace]:
    """Return the grace periods once an order has taken effect at this tick.

    Raising the ceiling does not shorten an earlier period. A second cut starts a new one, with
    which the first ends at the latest. A grace period also ends with its order.
    """
    latest = tick + spec.run.ticks(order.grace_s)
    if order.ceiling_mw < old_mw:
        graces = [each._replace(end_tick=min(each.end_tick, latest)) for each in graces]
    end = min(latest, tick + spec.run.period_ticks(order.duration_s or YEAR_S))
    return [*graces, Grace(tick, end, old_mw)]


class Orders(NamedTuple):
    ceiling_mw: float  # where the latest order, or else the site's own key, puts the ceiling
    own_mw: float
    in_effect: list[Ceiling]
    announced: list[tuple[int, int, float]]  # the first tick, the ramp's ticks, and the ceiling


class Course(NamedTuple):
    moves: Records
    place: int


class Outlook(NamedTuple):
    now_mw: float
    next_mw: float
    in_s: float  # until it is there
    ramp_s: float  # the last part of that time, in which it moves


class UtilityCeiling(Device):
    name, events, channels = "ceiling", (Ceiling,), (Channel("ceiling_mw"),)

    class Tables(Parameters):
        site: Site

    def build(self, spec: Spec) -> Course:
        self.setting = self.in_force(spec, (), {})
        self.graces: list[Grace] = []
        level_w = spec.site.ceiling_mw * 1e6
        return Course(np.array([(level_w, level_w, 0, 0, 0)] * 2, MOVE), self.places[0])

    def in_force(self, spec: Spec, events: Sequence[Ceiling], commands: Commands) -> Orders:
        ticks, in_effect = spec.run.ticks, [each for each in events if not each.notice_s]
        announced = [
            (ticks(each.at_s or 0) + ticks(each.notice_s), ticks(each.ramp_s), each.ceiling_mw)
            for each in events
            if each.notice_s
        ]
        announced.sort(key=lambda move: move[0])
        counting = in_effect[-1] if in_effect else spec.site
        return Orders(counting.ceiling_mw, spec.site.ceiling_mw, in_effect, announced)

    def follow(self, setting: Orders) -> None:
        """A new order moves the ceiling along its ramp, and moves it back likewise as it ends."""
        shared, before, now_mw = self.shared, self.setting, self.outlook().now_mw
        self.setting, counting, to_w = setting, setting.in_effect[-1:], setting.ceiling_mw * 1e6
        if is_new := counting and counting[0] not in before.in_effect:
            self._grant_grace(counting[0], now_mw)
        if counting and setting.own_mw != before.own_mw:
            shared.note("set_overridden", None, "a ceiling event counts before site.ceiling_mw")
        orders = counting if is_new else before.in_effect[-1:]
        if setting.ceiling_mw != before.ceiling_mw or counting != before.in_effect[-1:]:
            ramp_ticks = shared.spec.run.ticks(orders[0].ramp_s) if orders else 0
            self.state.moves[PRESENT] = now_mw * 1e6, to_w, 0, shared.tick, ramp_ticks
        start, ramp, next_mw = [*setting.announced, (NEVER_TICK, 0, setting.ceiling_mw)][0]
        self.state.moves[COMING] = to_w, next_mw * 1e6, 0, start, ramp
        self.handle(None)

    def _grant_grace(self, order: Ceiling, old_mw: float) -> None:
        shared = self.shared
        self.graces = with_grace(self.graces, order, old_mw, shared.tick, self.spec)
        for end in sorted({each.end_tick for each in self.graces}):
            shared.queue.add(end, Rank.SENSORS, self.name)

    def handle(self, item: None) -> None:
        """End the grace periods that have run out."""
        self.graces = [each for each in self.graces if each.end_tick > self.shared.tick]
        grace_mw = max((each.ceiling_mw for each in self.graces), default=0)
        self.state.moves["grace_w"][PRESENT] = grace_mw * 1e6

    def outlook(self) -> Outlook:
        """Return the ceiling now, and the first cut ahead, or else the first move."""
        run, tick = self.spec.run, self.shared.tick
        from_w, to_w, _, start, ramp = self.state.moves.item(PRESENT)
        now_mw = to_w / 1e6
        ahead = [(at + ticks, mw, ticks) for at, ticks, mw in self.setting.announced]
        if tick < start + ramp:
            now_mw = (from_w + (tick - start + 1) / (ramp + 1) * (to_w - from_w)) / 1e6
            ahead.insert(0, (start + ramp, to_w / 1e6, start + ramp - tick))
        if not ahead:
            return Outlook(now_mw, now_mw, 0.0, 0.0)
        at, next_mw, ramp = min(ahead, key=lambda move: (move[1] >= now_mw, move[0]))
        return Outlook(now_mw, next_mw, run.seconds(at - tick), run.seconds(ramp))

    def read(self, polled: Fields) -> Fields:
        fields = "ceiling_mw", "next_ceiling_mw", "next_ceiling_in_s", "next_ceiling_ramp_s"
        return dict(zip(fields, self.outlook(), strict=True))

    def figures(self) -> Fields:
        return {"ceiling_mw": self.outlook().now_mw}


@kernel
def ceiling_w(ceiling: Record, tick: int) -> float:
    along = clip((tick - ceiling.start_tick + 1) / (ceiling.ramp_ticks + 1), 0.0, 1.0)
    moving_w = ceiling.from_w + along * (ceiling.to_w - ceiling.from_w)
    return ceiling.to_w if along >= 1.0 else moving_w


@kernel
def lowest_ahead_w(moves: Records, tick: int, lead_ticks: int) -> float:
    soon = tick + lead_ticks
    lowest_w = min(ceiling_w(moves[PRESENT], tick), ceiling_w(moves[PRESENT], soon))
    if soon >= moves[COMING].start_tick:
        return min(lowest_w, ceiling_w(moves[COMING], soon))
    return lowest_w


@inlined
def step_ceiling(course: Course, tick: int, values: Floats) -> float:
    """Book the ceiling. Returns what the meter may read, which a grace period can raise."""
    values[course.place] = ceiling_w(course.moves[PRESENT], tick)
    return max(values[course.place], course.moves[PRESENT].grace_w)
