"""Limits on voltage, frequency and flicker, against published points and closed forms."""

import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl.limits import flicker, windows
from powerctl.limits.assessment import assess_rules, assess_saved
from powerctl.limits.readings import BusRecord, Power
from powerctl.scenario.bodies import gather
from powerctl.scenario.limits import Limit
from tests.validation.record import agrees

STEP_S = 0.01
TIME_S = np.arange(60_000) * STEP_S
CHANGES_A_MINUTE = (1, 2, 7, 39, 110)
PST_OF_ONE = {60: (3.181, 2.564, 1.694, 1.040, 0.844), 50: (2.715, 2.191, 1.450, 0.894, 0.722)}
"""By nominal frequency: IEC 61000-4-15's square waves in percent, peak to peak, as recalled."""


def find(values, nominal_hz=60, step_s=STEP_S, **keys):
    names = ("voltage_pu", "meter_voltage_pu", "frequency_hz")
    bus = BusRecord(dict.fromkeys(names, lambda: windows.in_blocks(values)), nominal_hz)
    power = Power.of(np.ones(len(values)), step_s)._replace(bus=bus)
    return assess_rules(power, gather([], {"a": Limit(**keys)}), None)[0]


def square(changes_a_minute, percent, time_s=TIME_S):
    return 1 + percent / 100 * (np.floor(time_s * changes_a_minute / 60 + 0.5) % 2 - 0.5)


@pytest.mark.parametrize("nominal_hz", PST_OF_ONE)
def test_the_flicker_meter_reads_one_at_the_standards_points(nominal_hz):
    for rate, percent in zip(CHANGES_A_MINUTE, PST_OF_ONE[nominal_hz], strict=True):
        found = find(0.97 * square(rate, percent), nominal_hz, kind="flicker", max_pst=0.8)
        agrees("Flicker of the standard's square waves", found["measured"], 1, "Pst", rel=0.05)
        assert (found["verdict"], found["allowed"], found["unit"]) == ("fail", 0.8, "Pst")


def test_the_coarsest_step_that_flicker_takes_still_reads_one():
    time_s = np.arange(0, 600, flicker.COARSEST_STEP_S)
    found = find(square(39, 1.04, time_s), step_s=time_s[1], kind="flicker", max_pst=2)
    assert found["measured"] == approx(1, rel=0.05)


def test_flicker_at_the_end_of_a_long_run_counts():
    time_s = np.arange(150_000) * STEP_S
    found = find(np.where(time_s < 900, 1, square(39, 1.04, time_s)), kind="flicker", max_pst=2)
    assert (found["measured"], found["at_s"]) == (approx(1, rel=0.05), 1500)


@pytest.mark.parametrize(
    ("values", "step_s", "words"),
    [
        (square(39, 1)[:30_000], STEP_S, "it needs 600 s"),
        (square(39, 1), 0.1, "a sample every 0.02 s"),
        (np.ones(60_000), STEP_S, "short_circuit_mva"),
    ],
)
def test_flicker_that_cannot_be_told_is_not_passed(values, step_s, words):
    found = find(values, step_s=step_s, kind="flicker", max_pst=5)
    assert found["verdict"] == "not_assessed" and words in found["reason"]


DIP_HZ = 60 - 0.6 * ((TIME_S >= 10) & (TIME_S < 10.5)) + 0.3 * (TIME_S >= 100)


@pytest.mark.parametrize(
    ("keys", "measured", "allowed", "first_at_s"),
    [
        ({"max_deviation_hz": 0.5}, 0.6, 0.5, 10),
        ({"min_hz": 59.5, "max_hz": 60.5}, 59.4, 59.5, 10),
        ({"min_hz": 59, "max_hz": 60.2}, 60.3, 60.2, 100),
        ({"min_hz": 59.4}, 59.4, 59.4, None),
        ({"min_hz": 59.5, "average_s": 1}, 59.7, 59.5, None),
    ],
)
def test_a_band_gives_the_reading_with_the_least_margin(keys, measured, allowed, first_at_s):
    found = find(DIP_HZ, kind="frequency", **keys)
    assert (found["measured"], found["allowed"]) == approx((measured, allowed))
    assert found["first_at_s"] == first_at_s


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"kind": "voltage"}, "min_pu or max_pu"),
        ({"kind": "voltage", "min_pu": 0.9, "max_deviation_pu": 0.1}, "unclear"),
        ({"kind": "frequency", "min_hz": 61, "max_hz": 59}, "empty"),
        ({"kind": "frequency", "max_mw": 1}, "has no max_mw"),
        ({"kind": "ramp", "window_s": 1, "max_mw": 1, "max_pst": 1}, "has no max_pst"),
        ({"kind": "flicker"}, "max_pst"),
    ],
)
def test_keys_of_another_kind_are_refused(site, keys, words):
    with pytest.raises(powerctl.InputError, match=words):
        site({"limits.a": keys})


def test_a_run_fails_on_a_dip_and_says_so_in_its_units(site, tmp_path):
    dip = {"kind": "voltage_dip", "at_s": 2, "duration_s": 0.5, "voltage_pu": 0.85}
    keys = {"limits.volts": {"kind": "voltage", "min_pu": 0.9}, "run.duration_s": 5}
    result = powerctl.run(site(keys, dip))
    (failure,) = result.summary["failures"]
    assert failure["at_s"] == 2 and "0.85 pu where 0.9 pu is allowed" in failure["detail"]
    result.save(tmp_path / "run")
    assert "0.85 pu" in (tmp_path / "run" / "report.html").read_text()
    other = gather([], {"wide": Limit(kind="voltage", max_deviation_pu=0.2)})
    (found,) = assess_saved(powerctl.open_run(tmp_path / "run"), other)
    assert (found["verdict"], found["measured"]) == ("pass", approx(0.15))


def test_a_deviation_is_not_worded_as_the_voltage_itself(site):
    dip = {"kind": "voltage_dip", "at_s": 2, "duration_s": 0.5, "voltage_pu": 0.85}
    keys = {"limits.volts": {"kind": "voltage", "max_deviation_pu": 0.1}, "run.duration_s": 5}
    (failure,) = powerctl.run(site(keys, dip)).summary["failures"]
    assert "worst deviation of 0.15 pu where 0.1 pu is allowed" in failure["detail"]


def flicker_of(site, keys, step_s, max_pst):
    limit = {"kind": "flicker", "max_pst": max_pst, "window_s": 20}
    keys = keys | {"limits.f": limit, "run.step_s": step_s, "run.duration_s": 20}
    return powerctl.run(site(keys, exact=False)).summary["limits"][0]


@pytest.mark.slow
@pytest.mark.parametrize(("step_s", "clear_share"), [(0.02, 1.75), (0.01, 1.2)])
def test_flicker_that_a_finer_step_would_fail_does_not_pass(site, step_s, clear_share):
    keys = {"utility.short_circuit_mva": 40, "site_storage.power_mw": 1}
    fine_pst = flicker_of(site, keys, 0.001, 100)["measured"]
    assert "too near" in flicker_of(site, keys, step_s, 0.99 * fine_pst)["reason"]
    assert flicker_of(site, keys, step_s, clear_share * fine_pst)["verdict"] == "pass"


@pytest.mark.parametrize("interval_s", [0.02, 0.05])
@pytest.mark.slow
def test_flicker_is_not_passed_on_what_the_lines_between_a_logs_readings_hide(
    site, tmp_path, interval_s
):
    def with_log(every_s, max_pst):
        time_s = np.arange(0, 100, every_s)
        rows = np.c_[time_s, 8e6 + 9e5 * np.sin(2 * np.pi * 8 * time_s + 0.3)]
        np.savetxt(path := tmp_path / "log.csv", rows, "%.3f", ",", header="time_s,power_w")
        keys = {"jobs.pretrain": {"trace": str(path), "trace_scope": "site"}}
        return flicker_of(site, keys | {"utility.short_circuit_mva": 150}, 0.005, max_pst)

    true_pst = with_log(0.005, 100)["measured"]
    assert "finer log" in with_log(interval_s, 0.99 * true_pst)["reason"]
    assert with_log(interval_s, 3 * true_pst)["verdict"] == "pass"


@pytest.mark.slow
def test_flicker_of_very_short_training_steps_needs_the_finest_time_step(site):
    keys = {"utility.short_circuit_mva": 150, "jobs.pretrain.period_s": 0.2, "capacitor": {}}
    assert "Lower run.step_s to 0.001" in flicker_of(site, keys, 0.005, 100)["reason"]
    assert flicker_of(site, keys, 0.001, 100)["verdict"] == "pass"


def test_flicker_is_not_passed_on_a_stiff_grid_behind_a_transformer(site):
    assert "stiff" in flicker_of(site, {"utility.transformer_mva": 10}, 0.01, 1)["reason"]
