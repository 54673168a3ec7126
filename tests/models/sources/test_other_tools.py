"""Whole runs beside ANDES 2.0.0, pandapower 3.5.6, SciPy and python-control.

The first two are no dependencies, so their results stand here as numbers. All is per unit, so each
case is scaled to the load of a small site.
"""

import control
import numpy as np
import pytest
from scipy.integrate import solve_ivp

import powerctl
from tests.validation.record import agrees

FLAT = {"jobs.pretrain.swing": 0, "buildings.hall.cooling": "none"}
STEP_S, LASTS_S = 0.01, 40
MIDDLES_S = (np.arange(LASTS_S / STEP_S) + 0.5) * STEP_S  # a row is the mean of its step


def series_of(scenario):
    emulator = powerctl.Emulator(scenario)
    emulator.advance(scenario.run.duration_s)
    return emulator.series()


@pytest.fixture(scope="module")
def load_mw(site):
    return series_of(site(FLAT | {"run.duration_s": 1})).grid_mw[0]


@pytest.fixture(scope="module")
def after_a_step(site, load_mw):
    """One of `count` units trips, so the rest step from `before_pu` by 1 ÷ (count − 1) of that."""

    def frequency_hz(before_pu, count, **keys):
        units = {"count": count, "power_mw": float(load_mw / count / before_pu), **keys}
        island = {"utility.connected": False, "generators.gas": units | {"under_frequency_hz": 0}}
        scenario = site(FLAT | island, {"kind": "generator_trip", "count": 1, "at_s": 0})
        return series_of(scenario).frequency_hz.to_numpy()

    return frequency_hz


@pytest.mark.parametrize(
    ("governor", "nadir_hz", "nadir_s", "expected_hz"),
    [
        ("tgov1", 59.2205, 2.45, [59.9401, 59.7123, 59.4804, 59.2417, 59.5198, 59.7313, 59.7]),
        ("gast", 59.6003, 1.14, [59.9401, 59.7281, 59.6054, 59.6832, 59.6981, 59.7, 59.7]),
    ],
)
def test_a_step_from_70_to_80_percent(after_a_step, governor, nadir_hz, nadir_s, expected_hz):
    hertz = after_a_step(0.7, 8, governor=governor, inertia_s=5)
    got_hz = [hertz.min(), *np.interp([0.1, 0.5, 1, 2, 5, 10, LASTS_S], MIDDLES_S, hertz)]
    case = "Frequency after a load step on TGOV1 and GAST, against ANDES"
    agrees(case, got_hz, [nadir_hz, *expected_hz], "Hz", abs=0.005)
    agrees("Time of that nadir, against ANDES", MIDDLES_S[hertz.argmin()], nadir_s, "s", abs=0.05)


@pytest.mark.parametrize(("inertia_s", "count"), [(5, 6), (2, 6), (5, 4)])
def test_ggov1_in_its_own_valve_units(after_a_step, inertia_s, count):
    load = 0.5 * count / (count - 1)

    def slopes(_, state):
        speed, measured, integral, valve, power = state
        error = np.clip(-speed - 0.04 * (measured - 0.5), -0.05, 0.05)
        demand = 10 * error + integral
        most = 0.2 + 1 / 1.5  # the valve at the load limit
        return [
            (power - load) / (2 * inertia_s),
            (load - measured) / 1.0,
            2 * error * (0.15 < demand < most),
            np.clip((np.clip(demand, 0.15, most) - valve) / 0.5, -0.1, 0.1),
            (1.5 * (valve - 0.2) - power) / 0.1,
        ]

    start = [0, 0.5, 0.2 + 0.5 / 1.5, 0.2 + 0.5 / 1.5, 0.5]
    speed = solve_ivp(slopes, (0, LASTS_S), start, t_eval=MIDDLES_S, rtol=1e-8, atol=1e-10).y[0]
    hertz = after_a_step(0.5, count, governor="ggov1", droop=0.04, inertia_s=inertia_s)
    case = "Frequency after a load step on GGOV1, against SciPy"
    agrees(case, hertz[::20], 60 * (1 + speed[::20]), "Hz", abs=0.005)


NAMES = "inertia_s droop t1_s t2_s t3_s gain t4_s t5_s t6_s dead_time_s".split()  # noqa: SIM905


@pytest.mark.parametrize(
    "constants",
    [
        (0.7, 0.05, 0.2, 0.3, 0.5, 0.8, 1, 0.1, 0.2, 0.01),
        (1, 0, 0.01, 0.02, 0.2, 40, 0.25, 0.009, 0.0384, 0.024),
        (1, 0.05, 0.2, 0, 0.5, 5, 1, 0.1, 0, 0.033),
    ],
)
def test_degov1_as_a_transfer_function(after_a_step, constants):
    inertia_s, droop, t1, t2, t3, gain, t4, t5, t6, dead_s = constants
    s = control.tf("s")
    box = (1 + s * t3) / (1 + s * t1 + s**2 * t1 * t2)
    throttle = control.feedback(
        box * gain * (1 + s * t4) / (s * (1 + s * t5) * (1 + s * t6)), droop
    )
    engine = throttle * control.tf(*control.pade(dead_s, 4))
    loop = control.feedback(1 / (2 * inertia_s * s), engine)
    speed = -0.1 * control.step_response(loop, np.arange(2001) * STEP_S / 2).outputs[1::2]
    keys = dict(zip(NAMES, constants, strict=True)) | {"ramp_share_per_s": 1000}
    hertz = after_a_step(0.5, 6, governor="degov1", **keys)[:1000]
    case = "Frequency after a load step on DEGOV1, against python-control"
    agrees(case, hertz[::5], 60 * (1 + speed[::5]), "Hz", abs=0.005)


@pytest.mark.parametrize(
    ("short_circuit_mva", "case_mw", "expected_pu"),
    [
        (3000, 150, [0.978091, 0.952007]),
        (3000, 105, [0.986235, 0.969296]),
        (750, 150, [0.876947, 0.846299]),
        (750, 105, [0.932319, 0.914082]),
    ],
)
def test_both_sides_of_the_transformer(site, load_mw, short_circuit_mva, case_mw, expected_pu):
    scale = float(load_mw / case_mw)
    utility = {"short_circuit_mva": short_circuit_mva * scale, "transformer_mva": 200 * scale}
    row = series_of(site(FLAT | {"utility": utility, "run.duration_s": 1})).iloc[-1]
    case = "Voltage at the meter and at the site bus, against pandapower"
    agrees(case, [row.meter_voltage_pu, row.voltage_pu], expected_pu, "pu", abs=1e-5)
