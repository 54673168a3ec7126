"""A rack's capacitor tray: cells behind a converter that takes the fast part of the load."""

from typing import NamedTuple, Self

import numpy as np
from pydantic import model_validator

from powerctl.models.core.compiled import Floats, Ints, clip, kernel, lag_share, span
from powerctl.models.core.parameters import Parameters, key

TARGET_SOC = 0.5  # as much room for a drop as for a rise
# The converter derates at this share of V² ÷ R. The cells' own limit is 0.25, at half efficiency.
MAX_DROP_SHARE = 0.15


class Capacitor(Parameters):
    """A capacitor tray in every rack. It exists only if this table does."""

    enabled: bool = key(True, "Switch", live=True)
    energy_kj: float = key(40, "Usable energy between the two voltages", "assumed", ge=1e-3, le=1e6)
    power_kw: float = key(20, "Converter limit, each way", "assumed", ge=1e-3, le=1e4, live=True)
    max_v: float = key(48, "Cell voltage when full", "published", gt=0, le=2000)
    min_v: float = key(24, "Cell voltage when empty", "assumed", gt=0)
    resistance_mohm: float | None = key(
        None,
        "Series resistance; default: what loses 1 % at full power and voltage",
        "assumed",
        gt=0,
    )
    efficiency: float = key(0.985, "Of the converter, one way", "assumed", ge=0.7, le=1)
    smoothing_s: float = key(
        5, "Time constant of the mean that it holds the load to", "assumed", gt=0, live=True
    )
    restore_s: float = key(10, "Time constant of its return to half charge", "assumed", ge=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_v >= self.max_v:
            raise ValueError("the voltage window is empty. Set min_v below max_v.")
        return self


class Tray(NamedTuple):
    on: bool
    capacity_j: float
    power_w: float
    empty_v2_per_ohm: float  # V² ÷ R when empty
    v2_per_ohm_j: float  # and its rise with each joule, from E = ½CV²
    converter_loss: float
    follow: float
    restore_per_s: float
    step_s: float


class Capacitors(NamedTuple):
    tray: Tray
    energy_j: Floats  # above the empty voltage
    mean_w: Floats
    outages: Ints
    moved_j: Floats  # into and out of the cells of the racks stepped together, at the first of them
    wanted_w: Floats


def build_tray(keys: Capacitor | None, step_s: float) -> Tray:
    keys = keys or Capacitor(enabled=False)
    capacity_j, power_w = keys.energy_kj * 1e3, keys.power_kw * 1e3
    farads = 2 * capacity_j / (keys.max_v**2 - keys.min_v**2)
    ohms = keys.resistance_mohm / 1e3 if keys.resistance_mohm else 0.01 * keys.max_v**2 / power_w
    return Tray(
        on=keys.enabled,
        capacity_j=capacity_j,
        power_w=power_w,
        empty_v2_per_ohm=keys.min_v**2 / ohms,
        v2_per_ohm_j=2 / (farads * ohms),
        converter_loss=1 / keys.efficiency - 1,
        follow=lag_share(step_s, keys.smoothing_s),
        restore_per_s=1 / keys.restore_s,
        step_s=step_s,
    )


def build_capacitors(keys: Capacitor | None, step_s: float, racks: int) -> Capacitors:
    tray = build_tray(keys, step_s)
    energy_j = np.full(racks, TARGET_SOC * tray.capacity_j)
    return Capacitors(
        tray, energy_j, np.zeros(racks), np.zeros(racks, np.int64), np.zeros(racks), np.zeros(racks)
    )


@kernel
def tray_flow(tray: Tray, energy_j: float, wanted_w: float) -> tuple[float, float]:
    """Terminal power (positive out) and loss, within the converter's and the cells' limits.

    With x = P R ÷ V², the cells lose I²R = P (x + 2x² + 5x³ + ...): the series of the exact root.
    """
    v2_per_ohm = tray.empty_v2_per_ohm + tray.v2_per_ohm_j * energy_j
    limit_w = min(tray.power_w, MAX_DROP_SHARE * v2_per_ohm)
    power_w = clip(wanted_w, -limit_w, limit_w)
    x = power_w / v2_per_ohm
    loss_share = abs(x) * (1.0 + x * (2.0 + 5.0 * x)) + tray.converter_loss
    per_step = 1.0 / tray.step_s
    room_w = (tray.capacity_j - energy_j) * per_step
    power_w = clip(power_w, -room_w, energy_j * per_step * (1.0 - loss_share))
    return power_w, abs(power_w) * loss_share


@kernel
def step_capacitors(
    capacitors: Capacitors, bus_w: Floats, first: int, last: int
) -> tuple[float, float, float]:
    """Returns the racks' total terminal power, loss and stored energy."""
    tray, wanted_w = capacitors.tray, capacitors.wanted_w
    # The law and the cells each get a loop: one long chain of sums would leave the core idle.
    for rack in span(first, last):
        load_w = bus_w[rack]
        mean_w = capacitors.mean_w[rack] + tray.follow * (load_w - capacitors.mean_w[rack])
        restore_w = (TARGET_SOC * tray.capacity_j - capacitors.energy_j[rack]) * tray.restore_per_s
        in_service = (capacitors.outages[rack] == 0) & (load_w > 0.0)
        wanted_w[rack] = min(load_w - mean_w - restore_w, load_w) if in_service else 0.0
        capacitors.mean_w[rack] = mean_w
    total_w = lost_w = stored_j = moved_w = 0.0
    for rack in span(first, last):
        power_w, loss_w = tray_flow(tray, capacitors.energy_j[rack], wanted_w[rack])
        energy_j = capacitors.energy_j[rack] - (power_w + loss_w) * tray.step_s
        capacitors.energy_j[rack] = energy_j
        # Counting its own loss as load keeps the tray centred on half charge.
        capacitors.mean_w[rack] += tray.follow * loss_w
        bus_w[rack] -= power_w
        total_w += power_w
        lost_w += loss_w
        stored_j += energy_j
        moved_w += abs(power_w + loss_w)
    capacitors.moved_j[first] += moved_w * tray.step_s
    return total_w, lost_w, stored_j
