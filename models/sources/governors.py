"""The TGOV1, GAST, GGOV1 and DEGOV1 governors, and the swing equation, per unit of a machine.

Each block is stepped by the implicit midpoint rule, and hands the next its mean over the step. That
is stable for any time constant, and its error falls with the square of the step. Torque is taken
as power. `governor_keys.py` makes the record.
"""

import math

import numpy as np

from powerctl.models.core.arrays import Record, record_type
from powerctl.models.core.compiled import clip, kernel

TGOV1, GAST, GGOV1, DEGOV1 = range(4)
LONGEST_SUBSTEP_S = 0.0025
"""A run's step is cut into substeps no longer than this, so the dynamics do not depend on it."""
LONGEST_DEAD_TIME_S, DEAD_TIME_SLOTS = 0.125, 128  # a substep is at least 1 ms
MOST_ERROR_PU = 0.05  # GGOV1's maxerr
STALL_PU = 0.5
"""The speed's error stops here. No machine runs so far from its speed, and a relay opens first."""

CONSTANTS = """inertia_s droop min_load_share max_load_share ramp_share_per_s t1_s t2_s t3_s t4_s
    t5_s t6_s dead_time_s gain kp ki kturb tpelec_s tact_s tb_s kt""".split()  # noqa: SIM905
_STATES = "reference_pu speed_pu mechanical_pu valve_pu first second third fourth rate_per_s"
_PLAIN = record_type(floats=f"{' '.join(CONSTANTS)} {_STATES}", ints="kind slot")
GOVERNOR = np.dtype([*_PLAIN.descr, ("delayed_pu", np.float64, (DEAD_TIME_SLOTS,))], align=True)
"""A machine's constants and state. `valve_pu` is the valve or throttle, as the power that it will
give. `first` to `fourth` are the states of the other blocks, in the order of the signal.
`speed_pu` is the speed's error, which only `step_machine` keeps."""


@kernel
def settle_governor(unit: Record, power_pu: float) -> None:
    """Put it at rest at the nominal speed, with that power as its reference."""
    power_pu = clip(power_pu, unit.min_load_share, unit.max_load_share)
    unit.reference_pu = unit.mechanical_pu = unit.valve_pu = power_pu
    unit.speed_pu = unit.rate_per_s = 0.0
    at_rest = 0.0 if unit.kind == DEGOV1 else power_pu
    unit.first = unit.second = unit.third = unit.fourth = at_rest
    for slot in range(DEAD_TIME_SLOTS):
        unit.delayed_pu[slot] = power_pu


@kernel
def _lag(state: float, given: float, lag_s: float, step_s: float) -> tuple[float, float]:
    """Step 1 ÷ (1 + sT). Returns its new state, and its mean over the step."""
    if 2.0 * lag_s <= step_s:
        return given, given
    mean = (2.0 * lag_s * state + step_s * given) / (2.0 * lag_s + step_s)
    return 2.0 * mean - state, mean


@kernel
def _move_valve(unit: Record, wanted_pu: float, step_s: float) -> float:
    """Move it as far toward that place as its rate and its stops allow. Returns its mean."""
    before_pu, most_pu = unit.valve_pu, unit.ramp_share_per_s * step_s
    wanted_pu = clip(wanted_pu, before_pu - most_pu, before_pu + most_pu)
    unit.valve_pu = clip(wanted_pu, unit.min_load_share, unit.max_load_share)
    return 0.5 * (before_pu + unit.valve_pu)


@kernel
def _tgov1(unit: Record, speed_pu: float, step_s: float) -> float:
    """P₀ − Δω ÷ R, through the valve's lag T1 and then (1 + sT2) ÷ (1 + sT3)."""
    asked_pu = unit.reference_pu - speed_pu / unit.droop
    valve_pu = _move_valve(unit, _lag(unit.valve_pu, asked_pu, unit.t1_s, step_s)[0], step_s)
    unit.first, lagged_pu = _lag(unit.first, valve_pu, unit.t3_s, step_s)
    return lagged_pu + unit.t2_s / unit.t3_s * (valve_pu - lagged_pu)


@kernel
def _gast(unit: Record, speed_pu: float, step_s: float) -> float:
    """The lesser of P₀ − Δω ÷ R and AT + KT (AT − x), through the valve's lag T1 and the lag T2.

    x stands for the exhaust's temperature, and is the power through the lag T3. AT is the load
    limit.
    """
    hottest_pu = unit.max_load_share + unit.kt * (unit.max_load_share - unit.second)
    asked_pu = min(unit.reference_pu - speed_pu / unit.droop, hottest_pu)
    valve_pu = _move_valve(unit, _lag(unit.valve_pu, asked_pu, unit.t1_s, step_s)[0], step_s)
    unit.first, power_pu = _lag(unit.first, valve_pu, unit.t2_s, step_s)
    unit.second = _lag(unit.second, power_pu, unit.t3_s, step_s)[0]
    return power_pu


@kernel
def _ggov1(unit: Record, speed_pu: float, electrical_pu: float, step_s: float) -> float:
    """The speed path: Kturb (Kp + Ki ÷ s) on the error, the valve's lag Tact, and the lag Tb.

    The error is −Δω − R (Pe ÷ (1 + sTpelec) − P₀). The integral stands still while the demand is
    at a limit. The temperature and acceleration loops are left out.
    """
    unit.first, measured_pu = _lag(unit.first, electrical_pu, unit.tpelec_s, step_s)
    error_pu = -speed_pu - unit.droop * (measured_pu - unit.reference_pu)
    error_pu = unit.kturb * clip(error_pu, -MOST_ERROR_PU, MOST_ERROR_PU)
    gained_pu = unit.ki * error_pu * step_s
    free_pu = unit.kp * error_pu + unit.second + 0.5 * gained_pu
    asked_pu = clip(free_pu, unit.min_load_share, unit.max_load_share)
    unit.second += gained_pu if (free_pu - asked_pu) * error_pu <= 0.0 else 0.0
    valve_pu = _move_valve(unit, _lag(unit.valve_pu, asked_pu, unit.tact_s, step_s)[0], step_s)
    unit.third, power_pu = _lag(unit.third, valve_pu, unit.tb_s, step_s)
    return power_pu


@kernel
def _degov1(unit: Record, speed_pu: float, step_s: float) -> float:
    """The error −Δω − R (throttle − P₀) passes the control box, the actuator and a dead time.

    The box is (1 + sT3) ÷ (1 + sT1 + s²T1T2), and the actuator is
    K (1 + sT4) ÷ (s (1 + sT5)(1 + sT6)).
    """
    half_s, inertia_s2, before_pu = 0.5 * step_s, unit.t1_s * unit.t2_s, unit.valve_pu
    error_pu = -speed_pu - unit.droop * (before_pu + half_s * unit.rate_per_s - unit.reference_pu)
    slope = inertia_s2 * unit.second + half_s * (error_pu - unit.first)
    slope /= inertia_s2 + half_s * (unit.t1_s + half_s)
    boxed = unit.first + (half_s + unit.t3_s) * slope
    unit.first += step_s * slope
    unit.second = 2.0 * slope - unit.second if inertia_s2 > 0.0 else slope
    unit.third, lagged = _lag(unit.third, boxed, unit.t5_s, step_s)
    led = lagged + unit.t4_s / unit.t5_s * (boxed - lagged)
    unit.fourth, driven = _lag(unit.fourth, led, unit.t6_s, step_s)
    unit.slot = (unit.slot + 1) % DEAD_TIME_SLOTS
    unit.delayed_pu[unit.slot] = _move_valve(unit, before_pu + step_s * unit.gain * driven, step_s)
    unit.rate_per_s = (unit.valve_pu - before_pu) / step_s
    back = int(unit.dead_time_s / step_s)
    newer_pu = unit.delayed_pu[(unit.slot - back) % DEAD_TIME_SLOTS]
    older_pu = unit.delayed_pu[(unit.slot - back - 1) % DEAD_TIME_SLOTS]
    return newer_pu + (unit.dead_time_s / step_s - back) * (older_pu - newer_pu)


@kernel
def step_governor(unit: Record, speed_pu: float, electrical_pu: float, step_s: float) -> float:
    """Take a substep, given the speed's error at its middle. Returns the mean mechanical power."""
    if unit.kind == TGOV1:
        unit.mechanical_pu = _tgov1(unit, speed_pu, step_s)
    elif unit.kind == GAST:
        unit.mechanical_pu = _gast(unit, speed_pu, step_s)
    elif unit.kind == GGOV1:
        unit.mechanical_pu = _ggov1(unit, speed_pu, electrical_pu, step_s)
    else:
        unit.mechanical_pu = _degov1(unit, speed_pu, step_s)
    return unit.mechanical_pu


@kernel
def substeps(step_s: float) -> int:
    return math.ceil(step_s / LONGEST_SUBSTEP_S - 1e-9)


@kernel
def swung_pu(speed_pu: float, surplus: float, inertia: float, step_s: float) -> float:
    """Return the speed's error after a time, from 2H dΔω/dt = Pm − Pe.

    `surplus` is Pm − Pe and `inertia` is H, both per unit or both times the rating. There is no
    damping, because a rack's supply draws the same at any frequency.
    """
    return clip(speed_pu + step_s * surplus / (2.0 * inertia), -STALL_PU, STALL_PU)


@kernel
def step_machine(unit: Record, load_pu: float, step_s: float) -> float:
    """Take a machine that carries a load alone through a run's step. Returns its speed's error."""
    count = substeps(step_s)
    each_s = step_s / count
    for _ in range(count):
        middle_pu = swung_pu(
            unit.speed_pu, unit.mechanical_pu - load_pu, unit.inertia_s, each_s / 2
        )
        surplus_pu = step_governor(unit, middle_pu, load_pu, each_s) - load_pu
        unit.speed_pu = swung_pu(unit.speed_pu, surplus_pu, unit.inertia_s, each_s)
    return unit.speed_pu
