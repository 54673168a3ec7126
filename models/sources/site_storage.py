"""Site storage: one battery and inverter behind the utility's meter."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from powerctl.models.core.arrays import Flags, Floats, Record, Records, record_type
from powerctl.models.core.commands import Checker, CommandError, Commands
from powerctl.models.core.compiled import clip, equation, inlined, kernel, lag_share
from powerctl.models.core.device import J_PER_MWH, Fields, Opening
from powerctl.models.core.ledger import book
from powerctl.models.core.parameters import Parameters, Source, assumed, key, published
from powerctl.models.core.signals import KEEP, Command, InverterLayout, StoreLayout
from powerctl.models.core.spec import Spec
from powerctl.models.core.storage import (
    NO_TAPER_W,
    Cell,
    StorageOutage,
    Store,
    build_cell,
    cell_flow,
    taper_fall_w,
)

MAX_MARGIN_SHARE = 0.5
"""The margin takes at most this share of the inverter, so a small one has room for the load."""
MAX_SETPOINT_MW = 1e6  # the highest ceiling
FIRMWARE = record_type(
    floats="loss_w mean_w mean_loss_w aim_w margin_w setpoint_w ending_w", flags="opened followed"
)
"""`setpoint_w` is what the inverter is asked for, and `ending_w` its power as the step ends.
`followed` is whether a real inverter only followed a setpoint where the model would form a grid."""
DROOP = record_type(floats="setpoint_w w_per_pu least_w most_w")
"""What it offers the bus in this step: the setpoint less `w_per_pu` × Δω, within those limits."""


class SiteStorage(Parameters):
    """A battery at the utility meter. It exists only if this table does."""

    enabled: bool = key(True, live=True)
    """Switch."""
    energy_mwh: float = assumed(20, (5, 80), ge=1e-6, le=1e5)
    """Usable energy."""
    power_mw: float = assumed(20, (10, 60), ge=1e-6, le=1e5, live=True)
    """Inverter limit, each way."""
    round_trip_efficiency: float = published(0.92, Source.MEGAPACK, ge=0.5, le=1)
    """Out ÷ in."""
    delay_s: float = assumed(0.02, (0.005, 0.1), ge=0, le=10)
    """From a load change or command to the inverter."""
    response_s: float = assumed(0.02, (0.01, 0.1), ge=0, le=10)
    """Time constant of the inverter."""
    current_limit_pu: float = assumed(1.2, (1.1, 1.5), ge=1, le=10)
    """In a dip, the inverter's most current ÷ that of its rating at 1 pu."""
    hold_ceiling: bool = key(True, live=True)
    """Discharge to keep the meter under the ceiling."""
    margin_share: float = assumed(0.02, (0.01, 0.05), ge=0, le=0.5, live=True)
    """How far under the ceiling it aims."""
    smoothing_s: float = assumed(10, (5, 60), ge=0, live=True)
    """Time constant of the mean that it holds the meter to; 0 for none."""
    ramp_mw_per_s: float | None = key(None, gt=0, live=True)
    """Fastest change that it lets the meter see; default: any."""
    target_soc: float = assumed(0.6, (0.4, 0.8), ge=0, le=1, live=True)
    """The charge that it returns to."""
    restore_s: float = assumed(300, (100, 1800), ge=1, live=True)
    """Time constant of that return."""
    restore_power_share: float = assumed(0.25, (0.1, 0.5), gt=0, le=1)
    """The most of the inverter's power that this return may take."""
    loss_mean_s: float = assumed(30, (10, 120), ge=1)
    """Time constant of the mean of its own losses, which it also draws from the meter."""
    taper_s: float = assumed(2, (0.5, 10), ge=0, le=3600)
    """Time over which full power tapers off when it nears full or empty."""
    initial_soc: float | None = key(None, ge=0, le=1)
    """Charge at the start; default: the target."""
    droop: float = assumed(0.01, (0.005, 0.05), ge=1e-4, le=0.4)
    """In an island, the share by which frequency falls as it goes from rest to full power."""
    grid_forming: bool | None = key(None)
    """Whether it can hold an island alone; default: yes with generators or with no utility."""

    def forms_grid(self, spec: Spec) -> bool:
        made_to_island = bool(spec.generators) or spec.is_island
        return made_to_island if self.grid_forming is None else self.grid_forming

    def uses(self, name: str, scenario: Any) -> bool:
        if name == "current_limit_pu":
            return self.enabled and "voltage_dip" in scenario.event_kinds
        if name != "droop":
            return self.enabled
        lost = "utility_loss" in scenario.event_kinds or scenario.is_island
        return self.enabled and lost and bool(scenario.generators or self.forms_grid(scenario))


class Inverter(NamedTuple):
    on: bool
    in_service: Flags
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
    most_restore_w: float
    fall_w: float  # of a taper, in a step
    forming: bool
    droop_w_per_pu: float
    most_w_per_pu: float  # of the bus's voltage
    command: tuple[bool, float]  # whether a controller has taken over, and its power
    measured: tuple[bool, float]  # whether a real inverter reports, and its power
    setpoint: tuple[bool, float]  # whether a controller says what the meter is to read, and what


class SiteStore(NamedTuple):
    setting: Inverter
    places: tuple[int, ...]
    energy_j: Floats
    moved_j: Floats
    firmware: Records
    droop: Records
    on_the_way_w: Floats  # a ring of the setpoints inside the delay
    lead_ticks: int  # the meter is judged on a trailing mean, so it heeds a cut this early


class SiteBattery(Store):
    name, label = "site_storage", "Site storage"
    commands = ("site_storage_mw", "site_storage_measured_mw", "meter_setpoint_mw")

    class Tables(Parameters):
        site_storage: SiteStorage | None = None

    def build(self, spec: Spec) -> SiteStore:
        inverter, firmware = self.in_force(spec, (), {}), np.zeros(1, FIRMWARE)
        keys = self.keys or SiteStorage(initial_soc=0, delay_s=0)
        soc = keys.target_soc if keys.initial_soc is None else keys.initial_soc
        ring = np.zeros(int(round(keys.delay_s / spec.run.step_s, 9)) + 2)
        lead_ticks = len(ring) + spec.run.period_ticks(spec.site.ceiling_window_s)
        energy_j = np.array([soc * inverter.cell.capacity_j])
        records = firmware, np.zeros(1, DROOP)
        return SiteStore(inverter, self.places, energy_j, np.zeros(1), *records, ring, lead_ticks)

    def in_force(self, spec: Spec, events: Sequence[StorageOutage], commands: Commands) -> Inverter:
        keys, step_s = spec.site_storage or SiteStorage(enabled=False), spec.run.step_s
        capacity_j, power_w = keys.energy_mwh * J_PER_MWH, keys.power_mw * 1e6
        cell = build_cell(capacity_j, power_w, keys.round_trip_efficiency, step_s)
        asked_mw, measured_mw, meter_mw = (commands.get(f, {}).get(None) for f in self.commands)
        return Inverter(
            on=keys.enabled,
            in_service=np.array(
                [all(each.target not in (None, "site", self.name) for each in events)]
            ),
            cell=cell,
            late_share=round(keys.delay_s / step_s, 9) % 1,
            respond=lag_share(step_s, keys.response_s),
            respond_mean=1 - keys.response_s / step_s * lag_share(step_s, keys.response_s),
            hold_ceiling=keys.hold_ceiling,
            margin_share=keys.margin_share,
            follow=lag_share(step_s, keys.smoothing_s),
            follow_loss=lag_share(step_s, keys.loss_mean_s),
            ramp_w=(keys.ramp_mw_per_s or 1e12) * 1e6 * step_s,
            target_j=keys.target_soc * cell.capacity_j,
            restore_per_s=1 / keys.restore_s,
            most_restore_w=keys.restore_power_share * cell.power_w,
            fall_w=taper_fall_w(power_w, keys.taper_s, step_s),
            forming=keys.forms_grid(spec),
            droop_w_per_pu=power_w / keys.droop,
            most_w_per_pu=power_w * keys.current_limit_pu,
            command=(asked_mw is not None, (asked_mw or 0.0) * 1e6),
            measured=(measured_mw is not None, (measured_mw or 0.0) * 1e6),
            setpoint=(meter_mw is not None, max(meter_mw or 0.0, 0.0) * 1e6),
        )

    def settle(self, opening: Opening) -> None:
        super().settle(opening)
        inverter, firmware, power_w = self.setting, self.state.firmware[0], 0.0
        ceiling_w, load_w = self.spec.site.ceiling_mw * 1e6, opening.load_w
        now = self.shared.devices["bus"].state.now[0]
        if now["islanded"]:
            ceiling_w = min(ceiling_w, now["available_w"])
        else:
            load_w -= now["available_w"]
        firmware["mean_w"] = firmware["aim_w"] = load_w
        firmware["margin_w"] = margin_w(inverter, ceiling_w)
        if now["islanded"] and not now["inertia_j"]:
            power_w = load_w
        elif inverter.on and inverter.hold_ceiling and self.stored_j() > 0:
            over_w = load_w - (ceiling_w - firmware["margin_w"])
            power_w = min(max(over_w, 0.0), inverter.cell.power_w)
        self.shared.ledger.last[self.places[0]] = power_w
        opening.supplied_w += power_w

    def check(self, command: Command, checker: Checker) -> None:
        for field in self.commands:
            if (value := getattr(command, field)) is not KEEP and value is not None:
                if not self.keys:
                    raise CommandError(f"{field} is set, but the scenario has no [site_storage].")
                most_mw = self.keys.power_mw
                ends = (0, MAX_SETPOINT_MW) if field == "meter_setpoint_mw" else (-most_mw, most_mw)
                checker.number(field, value, *ends)

    def layout(self) -> Fields:
        if not (keys := self.keys):
            return super().layout()
        lag_s, efficiency = keys.delay_s + keys.response_s, keys.round_trip_efficiency
        return super().layout() | {"inverter": InverterLayout(lag_s, keys.taper_s, efficiency)}

    def size(self) -> StoreLayout:
        return StoreLayout(self.keys.energy_mwh, self.keys.power_mw, self.keys.target_soc)

    def read(self, polled: Fields) -> Fields:
        return super().read(polled) | {
            "site_storage_setpoint_mw": self.state.firmware["setpoint_w"].item() / 1e6,
            "site_storage_margin_mw": self.state.firmware["margin_w"].item() / 1e6,
        }


@equation
def margin_w(inverter: Inverter, ceiling_w: float) -> float:
    """Return how far under the ceiling the firmware aims."""
    wanted_w = min(inverter.margin_share * ceiling_w, MAX_MARGIN_SHARE * inverter.cell.power_w)
    return wanted_w if inverter.on and inverter.hold_ceiling else 0.0


@kernel
def meter_aim_w(site: SiteStore, load_w: float, least_w: float, ceiling_w: float) -> float:
    """Return what the firmware wants the meter to read, in watts. The store makes up the rest.

    The aim is mean load + mean loss + (target − E) ÷ restore_s. Its change in a step is limited to
    the ramp rate, and then it is kept a margin under the ceiling. The law is our own.

    `load_w` is net of any generators beside the utility, and the aim exports no more than they
    make. In an island the aim is for the generators' output in place of the meter.

    A controller's setpoint takes the place of all that, unless it is over the ceiling.
    """
    inverter, store = site.setting, site.firmware[0]
    store.mean_w += inverter.follow * (load_w - store.mean_w)
    store.mean_loss_w += inverter.follow_loss * (store.loss_w - store.mean_loss_w)
    most_w = inverter.most_restore_w
    restore_w = (inverter.target_j - site.energy_j[0]) * inverter.restore_per_s + store.mean_loss_w
    aim_w = max(store.mean_w + clip(restore_w, -most_w, most_w), least_w)
    aim_w = clip(aim_w, store.aim_w - inverter.ramp_w, store.aim_w + inverter.ramp_w)
    store.margin_w = margin_w(inverter, ceiling_w)
    commanded, setpoint_w = inverter.setpoint
    if commanded and setpoint_w <= ceiling_w:
        return setpoint_w
    aim_w = setpoint_w if commanded else aim_w
    return min(aim_w, ceiling_w - store.margin_w) if inverter.hold_ceiling else aim_w


@kernel
def can_form(site: SiteStore, load_w: float) -> bool:
    """Return whether it could carry that load alone. A real inverter's power is not ours to set."""
    inverter = site.setting
    able = inverter.on and inverter.in_service[0] and inverter.forming
    able &= load_w <= inverter.cell.power_w or not site.firmware[0].opened  # still settling
    return able and site.energy_j[0] > 0.0 and not inverter.measured[0]


@kernel
def hand_over(site: SiteStore, aim_w: float) -> None:
    """As an island opens or closes, start the aim from what its new supply carries now."""
    if site.firmware[0].opened:
        site.firmware[0].mean_w = site.firmware[0].aim_w = aim_w


@kernel
def ask_site_storage(site: SiteStore, now: Record, ceiling_w: float, fed: bool, tick: int) -> None:
    """Fill in its offer to the bus `now`. The setpoint has passed a delay and a first-order lag.

    In an island it adds −Δω × power ÷ droop. A grid-forming inverter is a voltage source, and does
    so at once. One that follows the grid measures the frequency, so that passes the delay too.
    A real inverter cannot feel our frequency, so its setpoint has the droop in it.
    """
    inverter, store, ring = site.setting, site.firmware[0], site.on_the_way_w
    (commanded, command_w), (measured, measured_w) = inverter.command, inverter.measured
    load_w, droop = now.load_w - now.generation_w, site.droop[0]
    store.aim_w = meter_aim_w(site, load_w, -max(now.generation_w, 0.0), ceiling_w)
    if now.islanded and now.inertia_j == 0.0:
        store.mean_w = store.aim_w = 0.0  # where generators that come back will start
    wanted_w = command_w if commanded else load_w - store.aim_w
    store.followed |= measured and inverter.forming and (now.islanded or not fed)
    if now.islanded and (measured or not inverter.forming):
        wanted_w -= inverter.droop_w_per_pu * now.speed_pu
    store.setpoint_w = clip(wanted_w, -inverter.cell.power_w, inverter.cell.power_w)
    ring[tick % len(ring)] = store.setpoint_w
    if not store.opened:  # the inverter was following this load before the run began
        store.ending_w, store.opened = store.setpoint_w, True
        for slot in range(len(ring)):
            ring[slot] = store.setpoint_w
    # The delay is not rounded, or a coarse step would hide the edge that passes before it acts.
    later_w, late_w = ring[(tick + 1) % len(ring)], ring[(tick + 2) % len(ring)]
    gap_w = late_w + inverter.late_share * (later_w - late_w) - store.ending_w
    wanted_w = measured_w if measured else store.ending_w + inverter.respond_mean * gap_w
    store.ending_w += inverter.respond * gap_w
    working = inverter.on and fed and inverter.in_service[0]
    if not working:
        wanted_w = store.ending_w = 0.0
        store.setpoint_w = 0.0 if measured else store.setpoint_w  # or a real one would deliver
    most_w = inverter.most_w_per_pu * now.voltage_pu
    cell, energy_j = inverter.cell, site.energy_j[0]
    fall_w = NO_TAPER_W if measured else inverter.fall_w  # a real inverter has its own taper
    droop.setpoint_w = cell_flow(cell, energy_j, clip(wanted_w, -most_w, most_w), 0.0, fall_w)[0]
    droop.least_w = droop.most_w = droop.setpoint_w
    if measured or droop.setpoint_w != wanted_w:
        store.ending_w = droop.setpoint_w
    droop.w_per_pu = inverter.droop_w_per_pu
    if now.islanded and working and inverter.forming and not measured:
        droop.least_w = cell_flow(cell, energy_j, -cell.power_w, 0.0, fall_w)[0]
        droop.most_w = cell_flow(cell, energy_j, cell.power_w, 0.0, fall_w)[0]


@inlined
def step_site_storage(site: SiteStore, wanted_w: float, values: Floats) -> float:
    """Give a power that is within its offer, and return it."""
    inverter, store = site.setting, site.firmware[0]
    power_w, store.loss_w = cell_flow(inverter.cell, site.energy_j[0], wanted_w, 0.0, NO_TAPER_W)
    site.energy_j[0] -= (power_w + store.loss_w) * inverter.cell.step_s
    site.moved_j[0] += abs(power_w + store.loss_w) * inverter.cell.step_s
    soc = site.energy_j[0] * inverter.on / inverter.cell.capacity_j
    book(values, site.places, (power_w, store.loss_w, soc))
    return power_w


@inlined
def most_alone_w(site: SiteStore) -> float:
    """Return the most that it can give in this step, while it holds an island alone."""
    cell = site.setting.cell
    return cell_flow(cell, site.energy_j[0], cell.power_w, 0.0, site.setting.fall_w)[0]
