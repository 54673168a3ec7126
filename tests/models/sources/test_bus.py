"""The site bus's voltage, dips and collapse."""

import math

import numpy as np
import pytest
from pytest import approx

import powerctl

FLAT = {"jobs.pretrain.swing": 0, "run.duration_s": 2}
TRANSFORMER = {"utility.transformer_mva": 3}


def dip(voltage_pu, at_s=0.53, duration_s=0.06):
    return {"kind": "voltage_dip", "voltage_pu": voltage_pu, "at_s": at_s, "duration_s": duration_s}


def run(scenario):
    emulator = powerctl.Emulator(scenario)
    emulator.advance(scenario.run.duration_s)
    return emulator.result(look_ahead=False)


@pytest.mark.parametrize("voltage_pu", [0, 0.4, 1.15])
def test_a_dip_needs_no_utility_table_and_lasts_exactly_its_steps(site, voltage_pu):
    series = run(site(FLAT, dip(voltage_pu))).timeseries
    assert series.voltage_pu.tolist() == [1] * 53 + [voltage_pu] * 6 + [1] * 141
    assert (series.frequency_hz == 60).all() and (series.generation_mw == 0).all()


@pytest.mark.parametrize("voltage_pu", [0, 0.02, 0.3, 0.7, 0.9, 1.2])
def test_a_dip_is_the_voltage_at_the_meter_and_never_a_collapse(site, voltage_pu):
    result = run(site(FLAT | TRANSFORMER | {"utility.short_circuit_mva": 30}, dip(voltage_pu)))
    row = result.timeseries.iloc[53]
    assert row.meter_voltage_pu == voltage_pu and 0 <= row.voltage_pu <= voltage_pu
    assert "voltage_collapse" not in set(result.events.kind)
    if row.voltage_pu > 0:  # Kirchhoff's law across the transformer, with the current limited
        current = row.grid_mw / 3 * complex(1, -math.tan(math.acos(0.98)))
        current *= min(1 / row.voltage_pu, 1.5)
        impedance = complex(0.003, math.sqrt(0.12**2 - 0.003**2))
        assert abs(row.voltage_pu + impedance * current) == approx(voltage_pu, abs=1e-9)


def test_controllers_see_a_dip_and_an_excursion_at_their_own_tick(site):
    emulator = powerctl.Emulator(site(FLAT | {"utility.frequency_hz": 50}))
    emulator.advance(0.53)
    emulator.inject(dip(0.5))
    emulator.inject({"kind": "frequency_excursion", "frequency_hz": 48.5, "duration_s": 1})
    emulator.act()
    assert (emulator.telemetry().voltage_pu, emulator.telemetry().frequency_hz) == (0.5, 48.5)
    emulator.advance(2)
    assert emulator.series().frequency_hz.tolist() == [50] * 53 + [48.5] * 100 + [50] * 47


def test_a_load_past_the_nose_is_a_named_failure(site):
    weaker = {"kind": "set", "key": "utility.short_circuit_mva", "value": 2, "at_s": 1}
    result = run(site(FLAT | {"utility.short_circuit_mva": 30, "site.power_factor": 1}, weaker))
    failure = result.summary["failures"][0]
    assert (failure["kind"], failure["at_s"]) == ("voltage_collapse", 1.1)  # as its frame ends
    assert f"at most {2 / (2 * (1 + 1 / math.hypot(1, 10))):.4g} MW" in failure["detail"]
    assert np.isfinite(result.timeseries.to_numpy()).all()
    assert (result.timeseries.voltage_pu[100:] == 0).all()


def test_a_site_that_opens_past_the_nose_collapses_at_once(site):
    failure = run(site(FLAT | {"utility.short_circuit_mva": 2})).summary["failures"][0]
    assert (failure["kind"], failure["at_s"]) == ("voltage_collapse", 0.1)
