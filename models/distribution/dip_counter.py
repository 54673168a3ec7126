"""The site's count of voltage dips, which moves its load to backup when they come too often."""

import math
from typing import NamedTuple

import numpy as np

from powerctl.models.core.arrays import Ints, Records, record_type
from powerctl.models.core.clock import NEVER_TICK
from powerctl.models.core.compiled import inlined
from powerctl.models.core.device import Device, Fields
from powerctl.models.core.queue import Rank
from powerctl.models.core.spec import Spec
from powerctl.models.distribution.ride_through import RideThrough

COUNT = record_type(
    floats="dip_pu clear_pu",
    ints="window_ticks transfer_ticks dips cleared_tick back_tick",
    flags="in_dip transferred",
)


class Counter(NamedTuple):
    now: Records
    began: Ints  # a ring of the ticks of the latest dips; empty if they never cause a transfer


class DipCounter(Device):
    """Its keys are in `[ride_through]`."""

    name = "dip_counter"

    def build(self, spec: Spec) -> Counter:
        keys, run, now = spec.ride_through or RideThrough(), spec.run, np.zeros(1, COUNT)
        now["dip_pu"], now["window_ticks"] = keys.dip_pu, run.ticks(keys.dip_window_s)
        now["transfer_ticks"] = run.period_ticks(keys.transfer_s) if keys.transfer_s else NEVER_TICK
        now["clear_pu"], now["cleared_tick"] = keys.dip_pu + keys.dip_hysteresis_pu, -1
        self._transferred = False
        self._first_s: float | None = None
        return Counter(now, np.full(keys.dips_to_transfer or 0, -NEVER_TICK))

    @property
    def next_tick(self) -> float:
        """When a transfer that is under way will end."""
        now = self.state.now[0]
        ends = now["transferred"] and now["back_tick"] < NEVER_TICK
        return float(now["back_tick"]) if ends else math.inf

    def observe(self) -> None:
        now, shared, keys = self.state.now[0], self.shared, self.spec.ride_through
        was, self._transferred = self._transferred, bool(now["transferred"])
        if self._transferred and not was:
            self._first_s = shared.time_s if self._first_s is None else self._first_s
            dips = f"{keys.dips_to_transfer} dips under {keys.dip_pu:g} pu"
            detail = f"{dips} in {keys.dip_window_s:g} s took every building off the mains"
            shared.note("dip_transfer", None, detail)
            if keys.transfer_s:  # which makes that tick a frame boundary
                shared.queue.add(int(now["back_tick"]), Rank.CAPS, self.name)
        elif was and not self._transferred:
            shared.note("dip_transfer_end", None, "the buildings may use the mains again")

    def figures(self) -> Fields:
        dips = int(self.state.now["dips"][0])
        return {"ride_through": {"dips": dips, "transferred_at_s": self._first_s}}


@inlined
def count_dips(counter: Counter, voltage_pu: float, tick: int) -> bool:
    """Follow the bus as a frame opens. Returns whether the site has just left or rejoined it.

    A dip that begins at the very tick at which another ends is the same dip, at a new depth.
    """
    now, began = counter.now[0], counter.began
    was, in_dip = now.transferred, voltage_pu < (now.clear_pu if now.in_dip else now.dip_pu)
    now.transferred = was and tick < now.back_tick
    if now.in_dip and not in_dip:
        now.cleared_tick = tick
    elif in_dip and not now.in_dip and tick != now.cleared_tick:
        now.dips += 1
        if len(began):
            began[now.dips % len(began)] = tick
            if tick - began[(now.dips + 1) % len(began)] <= now.window_ticks:
                now.transferred, now.back_tick = True, tick + now.transfer_ticks
    now.in_dip = in_dip
    return now.transferred != was
