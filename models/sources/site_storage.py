"""Site storage: one battery and inverter behind the utility meter."""

from typing import NamedTuple

import numpy as np

from powerctl.models.core.compiled import (
    Floats,
    Record,
    Records,
    clip,
    kernel,
    lag_share,
    record_type,
)
from powerctl.models.core.parameters import Parameters, key
from powerctl.models.core.storage import Cell, build_cell, cell_flow

RESTORE_POWER_SHARE = 0.25  # of the inverter, so that most is left for the load

# `commanded`: a controller has taken over from the firmware. `outside`: a real device reports the
# power, and `setpoint_w` is what it is asked for. `power_w` is the step's mean, and `ending_w` the
# power as it ends. `held_back_tick` is when a limit or a command last overruled its own law.
STORE = record_type(
    floats="""
        energy_j power_w loss_w mean_w mean_loss_w aim_w margin_w setpoint_w command_w outside_w
        moved_j ending_w free_aim_w
    """,
    ints="outages held_back_tick",
    flags="commanded outside",
)


class SiteStorage(Parameters):
    """A battery at the utility meter. It exists only if this table does."""

    enabled: bool = key(True, "Switch", live=True)
    energy_mwh: float = key(20, "Usable energy", "assumed", ge=1e-6, le=1e5)
    power_mw: float = key(20, "Inverter limit, each way", "assumed", ge=1e-6, le=1e5, live=True)
    round_trip_efficiency: float = key(0.92, "Out ÷ in", "published", ge=0.5, le=1)
    delay_s: float = key(
        0.02, "From a load change or command to the inverter", "assumed", ge=0, le=10
    )
    response_s: float = key(0.02, "Time constant of the inverter", "assumed", ge=0, le=10)
    hold_ceiling: bool = key(True, "Discharge to keep the meter under the ceiling", live=True)
    margin_share: float = key(
        0.02, "How far under the ceiling it aims", "assumed", ge=0, le=0.5, live=True
    )
    smoothing_s: float = key(
        10, "Time constant of the mean that it holds the meter to; 0 for none", "assumed",
        ge=0, live=True,
    )  # fmt: skip
    ramp_mw_per_s: float | None = key(
        None, "Fastest change that it lets the meter see; default: any", gt=0, live=True
    )
    target_soc: float = key(0.6, "The charge that it returns to", "assumed", ge=0, le=1, live=True)
    restore_s: float = key(300, "Time constant of that return", "assumed", ge=1, live=True)
    initial_soc: float | None = key(None, "Charge at the start; default: the target", ge=0, le=1)


class Inverter(NamedTuple):
    on: bool
    cell: Cell
    late_share: float  # the delay's fraction of a step
    respond: float  # the share of its gap that the lag closes in a step
    respond_mean: float  # and on average over that step
    hold_ceiling: bool
    margin_share: float
    follow: float
    follow_loss: float
    ramp_w: float  # in a step
    target_j: float
    restore_per_s: float


class SiteStore(NamedTuple):
    inverter: Inverter
    state: Records
    on_the_way_w: Floats  # a ring of the setpoints inside the delay


def build_inverter(keys: SiteStorage | None, step_s: float) -> Inverter:
    keys = keys or SiteStorage(enabled=False)
    capacity_j = keys.energy_mwh * 3.6e9
    return Inverter(
        on=keys.enabled,
        cell=build_cell(capacity_j, keys.power_mw * 1e6, keys.round_trip_efficiency, step_s),
        late_share=round(keys.delay_s / step_s, 9) % 1,
        respond=lag_share(step_s, keys.response_s),
        respond_mean=1 - keys.response_s / step_s * lag_share(step_s, keys.response_s),
        hold_ceiling=keys.hold_ceiling,
        margin_share=keys.margin_share,
        follow=lag_share(step_s, keys.smoothing_s),
        follow_loss=lag_share(step_s, 30.0),
        ramp_w=(keys.ramp_mw_per_s or 1e12) * 1e6 * step_s,
        target_j=keys.target_soc * capacity_j,
        restore_per_s=1 / keys.restore_s,
    )


def build_site_store(keys: SiteStorage | None, step_s: float) -> SiteStore:
    inverter, state = build_inverter(keys, step_s), np.zeros(1, STORE)
    if keys:
        soc = keys.target_soc if keys.initial_soc is None else keys.initial_soc
        state["energy_j"] = soc * inverter.cell.capacity_j
    state["held_back_tick"] = -(2**60)
    late_ticks = int(round(keys.delay_s / step_s, 9)) if keys else 0
    return SiteStore(inverter, state, np.zeros(late_ticks + 2))


@kernel
def margin_w(inverter: Inverter, ceiling_w: float) -> float:
    """How far under the ceiling it aims. A small inverter does not spend itself on the margin."""
    if not (inverter.on and inverter.hold_ceiling):
        return 0.0
    return min(inverter.margin_share * ceiling_w, 0.5 * inverter.cell.power_w)


@kernel
def meter_aim_w(inverter: Inverter, store: Record, load_w: float, ceiling_w: float) -> float:
    """The firmware: what the meter should read. The store makes up the difference."""
    store.mean_w += inverter.follow * (load_w - store.mean_w)
    store.mean_loss_w += inverter.follow_loss * (store.loss_w - store.mean_loss_w)
    most_w = RESTORE_POWER_SHARE * inverter.cell.power_w
    restore_w = (inverter.target_j - store.energy_j) * inverter.restore_per_s + store.mean_loss_w
    store.free_aim_w = max(store.mean_w + clip(restore_w, -most_w, most_w), 0.0)
    aim_w = clip(store.free_aim_w, store.aim_w - inverter.ramp_w, store.aim_w + inverter.ramp_w)
    store.margin_w = margin_w(inverter, ceiling_w)
    return min(aim_w, ceiling_w - store.margin_w) if inverter.hold_ceiling else aim_w


@kernel
def step_site_store(site: SiteStore, load_w: float, ceiling_w: float, fed: bool, tick: int) -> None:
    inverter, store, ring = site.inverter, site.state[0], site.on_the_way_w
    store.aim_w = meter_aim_w(inverter, store, load_w, ceiling_w)
    wanted_w = store.command_w if store.commanded else load_w - store.aim_w
    store.setpoint_w = clip(wanted_w, -inverter.cell.power_w, inverter.cell.power_w)
    ring[tick % len(ring)] = store.setpoint_w
    if tick == 0:  # the inverter was following this load before the run began
        store.ending_w = store.setpoint_w
        for slot in range(len(ring)):
            ring[slot] = store.setpoint_w
    limited = store.aim_w < store.free_aim_w or store.setpoint_w > wanted_w
    if store.commanded or store.outside or limited:
        store.held_back_tick = tick
    # The delay is not rounded, or a coarse step would hide the edge that passes before it acts.
    later_w, late_w = ring[(tick + 1) % len(ring)], ring[(tick + 2) % len(ring)]
    gap_w = late_w + inverter.late_share * (later_w - late_w) - store.ending_w
    wanted_w = store.ending_w + inverter.respond_mean * gap_w
    store.ending_w += inverter.respond * gap_w
    if store.outside:
        wanted_w = store.outside_w
    # It follows the grid: it cannot run as an island.
    if not (inverter.on and fed and store.outages == 0):
        wanted_w = store.ending_w = 0.0
    store.power_w, store.loss_w = cell_flow(inverter.cell, store.energy_j, wanted_w, 0.0)
    if store.outside or store.power_w != wanted_w:
        store.ending_w = store.power_w
    store.energy_j -= (store.power_w + store.loss_w) * inverter.cell.step_s
    store.moved_j += abs(store.power_w + store.loss_w) * inverter.cell.step_s


def spare_recharge_w(
    site: SiteStore, soc: Floats, power_w: Floats, grid_w: Floats, ceiling_w: float
) -> float:
    """How much more the cells would gain over this stretch, were they all but empty.

    The lower its charge, the higher the firmware aims the meter. That counts only while the
    ceiling and the inverter leave room.
    """
    inverter, cell, store = site.inverter, site.inverter.cell, site.state[0]
    if store["commanded"] or store["outside"]:
        return 0.0
    most_w = RESTORE_POWER_SHARE * cell.power_w
    ripple = soc - np.linspace(soc[0], soc[-1], len(soc))
    now_w, lowest_w = (
        min((inverter.target_j - each * cell.capacity_j) * inverter.restore_per_s, most_w)
        for each in (soc.mean(), ripple.mean() - ripple.min())
    )
    room_w = ceiling_w - store["margin_w"] - grid_w if inverter.hold_ceiling else np.inf
    more_w = np.clip(np.minimum(room_w, power_w + cell.power_w), 0, max(lowest_w - now_w, 0))
    more_w[power_w >= 0.999 * cell.power_w] = 0  # it is asked for more than that already
    return float(more_w.mean() * (1 - cell.in_loss))
