"""The generators' state and kernels: beside the utility, and in an island.

The units of one table move alike, so a table has one governor, per unit of one machine. All
machines on the bus turn at one speed.
"""

from typing import NamedTuple

from powerctl.models.core.arrays import Record, Records, record_type
from powerctl.models.core.compiled import clip, kernel
from powerctl.models.sources.governors import (
    STALL_PU,
    settle_governor,
    step_governor,
    substeps,
    swung_pu,
)

GROUP = record_type(
    floats="""unit_w dispatch_w restore_per_s under_hz over_hz trip_delay_s outside_s trip_hz
    peak_pu opening_pu""",
    ints="in_service running",
    flags="tripped opening",
)
"""The units of one table. Those `in_service` are `running` while the bus is live, unless their
frequency relay has `tripped`, which is for the rest of the run. `opening` asks for the governor
to be settled at `opening_pu`, which only compiled code can do without compiling it again."""


class Station(NamedTuple):
    units: Records  # by table, a GOVERNOR
    groups: Records


@kernel
def has_units(station: Station) -> bool:
    """Return whether any generator is fit to run."""
    fit = False
    for group in station.groups:
        fit |= group.in_service > 0 and not group.tripped
    return fit


@kernel
def switch_generators(station: Station, now: Record) -> None:
    """At a frame boundary, count the units that run, and add up what they offer the bus.

    A unit that comes back joins with no load, and takes its share as fast as its governor can.
    Beside the utility, those that run make up the dispatch of those that do not, if they can.
    """
    now.inertia_j = now.available_w = 0.0
    for index in range(len(station.groups)):
        unit, group = station.units[index], station.groups[index]
        running = group.in_service if now.live and not group.tripped else 0
        if group.opening:
            settle_governor(unit, group.opening_pu)
            group.opening = False
        elif running > group.running:
            reference_pu = unit.reference_pu
            settle_governor(unit, unit.mechanical_pu * group.running / running)
            unit.reference_pu = reference_pu
        group.running, rated_w = running, running * group.unit_w
        if running > 0 and not now.islanded:
            wanted_pu = group.dispatch_w / rated_w
            unit.reference_pu = clip(wanted_pu, unit.min_load_share, unit.max_load_share)
        now.inertia_j += rated_w * unit.inertia_s
        now.available_w += rated_w * (unit.max_load_share if now.islanded else unit.reference_pu)


@kernel
def _mechanical_w(station: Station) -> float:
    total_w = 0.0
    for index in range(len(station.groups)):
        group = station.groups[index]
        total_w += group.running * group.unit_w * station.units[index].mechanical_pu
    return total_w


@kernel
def _govern(station: Station, speed_pu: float, rise_per_s: float, step_s: float) -> float:
    """Take each governor through a substep. Returns the mechanical power of all, in watts."""
    for index in range(len(station.groups)):
        unit, group = station.units[index], station.groups[index]
        if group.running > 0:
            electrical_pu = unit.mechanical_pu - 2.0 * unit.inertia_s * rise_per_s
            step_governor(unit, speed_pu, electrical_pu, step_s)
            group.peak_pu = max(group.peak_pu, electrical_pu)
    return _mechanical_w(station)


@kernel
def follow_utility(station: Station, now: Record, step_s: float) -> float:
    """Return the generators' output over a step, in watts, while the utility sets their speed."""
    if now.inertia_j == 0.0 or not now.live:
        return 0.0
    count, total_w = substeps(step_s), 0.0
    for _ in range(count):
        total_w += _govern(station, now.speed_pu, 0.0, step_s / count)
    return total_w / count


@kernel
def _droop_w(now: Record, surplus_w: float, droop: Record, step_s: float) -> float:
    """Return site storage's power, at the speed that this very power leads to after `step_s`.

    Its loop can be faster than a substep, so P = P₀ − K Δω and the swing are solved together.
    """
    per_w = step_s / (2.0 * now.inertia_j)
    speed_pu = now.speed_pu + per_w * (surplus_w + droop.setpoint_w)
    speed_pu /= 1.0 + per_w * droop.w_per_pu
    return clip(droop.setpoint_w - droop.w_per_pu * speed_pu, droop.least_w, droop.most_w)


@kernel
def swing_island(
    station: Station, now: Record, droop: Record, load_w: float, step_s: float
) -> float:
    """Move an island's frequency through a step. Returns site storage's mean power, in watts.

    2 Σ(H S) dΔω/dt = Σ Pm + storage − load. With `restore_s`, a table's reference moves at
    −Δω ÷ (R restore_s). With no generator, the store carries the load at Δω = −load ÷ K.
    """
    if now.inertia_j == 0.0:
        given_w = clip(load_w, droop.least_w, droop.most_w)
        now.speed_pu = now.mean_speed_pu = -given_w / droop.w_per_pu
        return given_w
    count, total_w, total_pu = substeps(step_s), 0.0, 0.0
    each_s, mechanical_w = step_s / count, _mechanical_w(station)
    for _ in range(count):
        before_pu, surplus_w = now.speed_pu, mechanical_w - load_w
        surplus_w += _droop_w(now, surplus_w, droop, each_s / 2)
        middle_pu = swung_pu(before_pu, surplus_w, now.inertia_j, each_s / 2)
        mechanical_w = _govern(station, middle_pu, surplus_w / (2.0 * now.inertia_j), each_s)
        given_w = _droop_w(now, mechanical_w - load_w, droop, each_s)
        now.speed_pu = swung_pu(before_pu, mechanical_w + given_w - load_w, now.inertia_j, each_s)
        total_w += given_w
        total_pu += 0.5 * (before_pu + now.speed_pu)
    now.mean_speed_pu = total_pu / count
    for index in range(len(station.groups)):
        unit, group = station.units[index], station.groups[index]
        if group.running > 0:
            moved_pu = unit.reference_pu - now.mean_speed_pu * group.restore_per_s * step_s
            unit.reference_pu = clip(moved_pu, unit.min_load_share, unit.max_load_share)
    return total_w / count


@kernel
def watch_frequency(station: Station, now: Record, step_s: float) -> bool:
    """Time the frequency relays. Returns whether one tripped; its breaker opens with the frame."""
    tripping = False
    for group in station.groups:
        inside = group.under_hz <= now.frequency_hz <= group.over_hz
        outside = now.live and group.running > 0 and not inside
        group.outside_s = group.outside_s + step_s if outside else 0.0
        late = group.outside_s >= group.trip_delay_s - 1e-9 or abs(now.speed_pu) >= STALL_PU
        if outside and late and not group.tripped:
            group.tripped, group.trip_hz, tripping = True, now.frequency_hz, True
    return tripping
