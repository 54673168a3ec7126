"""A GPU's die and cold plate, its thermal governor, and its shutdown."""

import math
from typing import NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats, Record, Value
from powerctl.models.core.compiled import equation, higher, kernel, span, within
from powerctl.models.core.racks import TOO_HOT, Racks

GOVERNED_SHARE = 1.25  # of its limit: more than any rack's offset makes a GPU draw


class Chips(NamedTuple):
    """By rack. The typical GPU carries the rack's heat; the worst one sets its throttle."""

    die_c: Floats
    plate_c: Floats
    worst_die_c: Floats
    worst_plate_c: Floats
    worst_w_k: Floats  # from the worst plate to the coolant, at the present flow
    inlet_c: Floats
    gpu_j: Floats  # made since the last sample, by all of the rack's working GPUs
    it_j: Floats  # and by the whole rack


@equation
def plate_w_k(ua_w_k: float, stream_w_k: Value) -> Value:
    """Return a cold plate's conductance from case to inlet, in W/K.

    G = C (1 − exp(−UA ÷ C)) for a stream of capacity rate C, which is the ε-NTU result for a wall
    at one temperature. It falls to nothing with the flow.
    """
    return stream_w_k * (1 - np.exp(-ua_w_k / np.maximum(stream_w_k, 1e-9)))


@equation
def governed_w(design: Record, plate_c: Value, gain: Value) -> Value:
    """Return the power limit that holds the die at its throttle temperature: (T − plate) ÷ R."""
    allowed_w = (design.throttle_c - plate_c) / (design.junction_k_w * gain)
    return within(allowed_w, design.min_w, design.limit_w)


@kernel
def chip_constants(design: Record, seconds: float) -> tuple[float, float, float, float]:
    """Return the constants that `warm_chip` takes, for a step of that length."""
    lag = -math.expm1(-seconds / design.die_s)
    return lag, design.junction_k_w, design.die_j_k, design.plate_k_j


@kernel
def warm_chip(
    constants: tuple[float, ...], die_c: float, plate_c: float, power_w: float, kept_j: float
) -> tuple[float, float]:
    """Return the temperatures of a die and its plate after one step, in °C.

    The die follows τ dT/dt = plate + R P − T, solved exactly. The plate gains `kept_j`, which is
    what the GPU made less what the coolant took, less what warmed the die.
    """
    lag, junction_k_w, die_j_k, plate_k_j = constants
    rise_k = lag * (plate_c + junction_k_w * power_w - die_c)
    return die_c + rise_k, plate_c + (kept_j - die_j_k * rise_k) * plate_k_j


@kernel
def step_worst(
    chips: Chips, racks: Racks, design: Record, first: int, last: int, frame_s: float
) -> tuple[float, float]:
    """Step each rack's worst GPU for one frame. Returns the hottest die and the hottest plate."""
    constants = chip_constants(design, frame_s)
    hottest_die_c = hottest_plate_c = -273.0
    for rack in span(first, last):
        power_w, plate_c = racks.mean_gpu_w[rack] * racks.gain[rack], chips.worst_plate_c[rack]
        kept_j = (power_w - chips.worst_w_k[rack] * (plate_c - chips.inlet_c[rack])) * frame_s
        # A die follows its own GPU's phases, where a plate is slow enough to feel their mean.
        die_w = higher(power_w, racks.busiest_gpu_w[rack] * racks.gain[rack])
        die_c, plate_c = warm_chip(constants, chips.worst_die_c[rack], plate_c, die_w, kept_j)
        chips.worst_die_c[rack], chips.worst_plate_c[rack] = die_c, plate_c
    for rack in span(first, last):  # in the loop above, these would keep it from vectorising
        hottest_die_c = higher(hottest_die_c, chips.worst_die_c[rack])
        hottest_plate_c = higher(hottest_plate_c, chips.worst_plate_c[rack])
    for rack in span(first, last):
        chips.gpu_j[rack] += racks.mean_gpu_w[rack] * racks.gpu_count[rack] * frame_s
        chips.it_j[rack] += racks.mean_it_w[rack] * frame_s
    return hottest_die_c, hottest_plate_c


@kernel
def protect(chips: Chips, racks: Racks, design: Record, building: Record) -> tuple[bool, bool]:
    """Throttle, shut down and restart a building's racks.

    Returns whether any rack's thermal cap changed, and whether any went off or came back.
    """
    recapped = switched = False
    building.throttled = building.shut_down = 0
    over_air_k = building.cold_c - design.inlet_shutdown_c
    for rack in range(building.first_rack, building.last_rack):
        die_c, was_down = chips.worst_die_c[rack], racks.out[rack] & TOO_HOT != 0
        restart_c = design.throttle_c - design.restart_under_k
        down = die_c > restart_c if was_down else die_c >= design.shutdown_c
        down |= over_air_k >= -design.restart_under_k * was_down
        racks.out[rack] = racks.out[rack] & ~TOO_HOT | TOO_HOT * down
        switched |= down != was_down
        building.shut_down += down
        building.shutdowns += down and not was_down
        cap_w = governed_w(design, chips.worst_plate_c[rack], racks.gain[rack])
        if cap_w >= min(racks.cap_w[rack], racks.uncapped_w[rack]) or down:
            cap_w = design.limit_w
        building.throttled += cap_w < design.limit_w
        recapped |= cap_w != racks.thermal_cap_w[rack]
        racks.thermal_cap_w[rack] = cap_w
    return recapped, switched
