"""The coolant loop behind the plates: one a rack with AALC, and one a row with a CDU."""

import math

import numpy as np

from powerctl.models.cooling.chip import Chips, plate_w_k, warm_chip
from powerctl.models.core.arrays import Record, Records, Value, record_type
from powerctl.models.core.compiled import equation, inlined, kernel, span

# Heat and flow are for one of its racks. `drive` is the fans' speed or the valve's opening, `flow`
# a share of the full flow, and `speed` the pumps'. Faults set `pumps_left`, `fans_left` and
# `boosted`. An air-cooled rack has a record of its own, whose stream is the air through it.
LOOP = record_type(
    floats="""
        supply_c return_c sensed_c integral drive flow speed plate_w_k pumps_left fans_left
    """,
    ints="first_rack last_rack row",
    flags="boosted",
)


@equation
def air_heat_w(design: Record, it_w: Value, gpus_w: Value) -> Value:
    """Return the part of a rack's heat that misses the liquid. The GPUs' heat never does."""
    return np.minimum((1 - design.liquid_share) * it_w, it_w - gpus_w)


@equation
def pump_w(design: Record, pumps_left: Value, speed: Value) -> Value:
    """Return the pumps' watts by the affinity law: P = P₀ × the share left × speed³."""
    return design.pump_w * pumps_left * speed * speed * speed


@equation
def plate_conductances_w_k(design: Record, flow: Value) -> tuple[Value, Value]:
    """Return the conductances of the typical plate and of the worst, at a share of full flow.

    A cold plate's UA is constant, and that of a heat sink in air goes as flow^0.8.
    """
    stream_w_k = design.flow_w_k * flow * design.plate_flow_share / design.gpus
    ua_w_k = design.plate_ua_w_k
    if design.film_exponent > 0.0:
        ua_w_k = ua_w_k * flow**design.film_exponent
    return plate_w_k(ua_w_k, stream_w_k), plate_w_k(ua_w_k, design.worst_flow_share * stream_w_k)


@kernel
def turn_pumps(loops: Records, chips: Chips, design: Record, frame_s: float) -> bool:
    """Let each flow follow its pumps with a first-order lag. Returns whether any still moves."""
    lag, moving = -math.expm1(-frame_s / design.coast_s), False
    for loop in loops:
        goal = loop.pumps_left * loop.speed
        if loop.flow != goal:
            moving = True
            gap = goal - loop.flow
            loop.flow = loop.flow + lag * gap if abs(gap) > 1e-4 else goal
            loop.plate_w_k, worst_w_k = plate_conductances_w_k(design, loop.flow)
            for rack in span(loop.first_rack, loop.last_rack):
                chips.worst_w_k[rack] = worst_w_k
    return moving


@inlined
def circulate(
    loop: Record,
    chips: Chips,
    building: Record,
    design: Record,
    constants: tuple[float, float, float, float],
    cooled_w: float,
    sample_s: float,
) -> tuple[float, float]:
    """Step the typical GPUs and the coolant. Returns a rack's heat, and the part that air gets.

    Half of the coolant is on its way back. The other half is past the exchanger and the pumps,
    and `cooled_w` is what the one takes less what the others give.
    """
    carried_w = design.flow_w_k * loop.flow * (loop.return_c - loop.supply_c)
    k_per_j, per_gpu, per_s = 2 / design.loop_j_k, 1 / design.gpus, 1 / sample_s
    supply_c = loop.supply_c + (carried_w - cooled_w) * sample_s * k_per_j
    made_j = liquid_j = air_j = 0.0
    for rack in span(loop.first_rack, loop.last_rack):
        it_j, gpus_j, plate_c = chips.it_j[rack], chips.gpu_j[rack], chips.plate_c[rack]
        gpu_j, taken_j = gpus_j * per_gpu, loop.plate_w_k * (plate_c - loop.supply_c) * sample_s
        chips.die_c[rack], chips.plate_c[rack] = warm_chip(
            constants, chips.die_c[rack], plate_c, gpu_j * per_s, gpu_j - taken_j
        )
        chips.it_j[rack], chips.gpu_j[rack], chips.inlet_c[rack] = 0.0, 0.0, supply_c
        missed_j = air_heat_w(design, it_j, gpus_j)
        made_j, air_j = made_j + it_j, air_j + missed_j
        liquid_j += taken_j * design.gpus + it_j - gpus_j - missed_j

    each = 1 / (loop.last_rack - loop.first_rack)
    loop.return_c += (liquid_j * each - carried_w * sample_s) * k_per_j
    loop.supply_c, building.supply_max_c = supply_c, max(building.supply_max_c, supply_c)
    loop.sensed_c += (supply_c - loop.sensed_c) * sample_s / design.sensor_s
    building.pumps_moving |= loop.flow != loop.pumps_left * loop.speed
    return made_j * each * per_s, air_j * each * per_s
