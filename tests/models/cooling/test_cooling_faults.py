"""Faults, and what passes between heat, power and control."""

import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl.errors import InputError

FLAT = {"jobs.pretrain.swing": 0, "run.step_s": 0.1, "run.duration_s": 300}
WET = {"buildings.hall.cooling": "facility"}
HOT = FLAT | WET | {"weather.dry_bulb_c": 40, "run.step_s": 1, "run.duration_s": 3000}


def run(site, keys, *events, controller=None):
    result = powerctl.run(site(FLAT | keys, *events), controller)
    first_s = result.events.groupby("kind").time_s.min().to_dict()
    return result.timeseries.set_index("time_s"), first_s, result.summary


@pytest.mark.parametrize("keys", [{}, WET, {"run.step_s": 0.01, "run.duration_s": 40}])
@pytest.mark.parametrize("kind", ["pump_failure", "leak"])
def test_without_pumps_gpus_throttle_in_seconds_then_shut_down(site, keys, kind):
    series, first_s, summary = run(site, keys, {"kind": kind, "at_s": 5})
    assert 5 <= first_s["throttle"] - 5 <= 8
    assert first_s["throttle"] < first_s["heat_shutdown"] < 35
    assert series.it_mw[first_s["heat_shutdown"] - 0.5 :].iloc[0] < 0.5 * series.it_mw.iloc[0]
    assert series.it_mw.iloc[-1] == 0 and np.isfinite(series.to_numpy()).all()
    assert (summary["holds"], summary["failures"][0]["kind"]) == (False, "heat_shutdown")
    assert (summary["heat_shutdowns"], summary["gpu_max_c"]) == (16, approx(92, abs=0.2))


@pytest.mark.parametrize("swing", [0, 0.35])
def test_without_fans_it_takes_minutes(site, swing):
    keys = {"jobs.pretrain.swing": swing}
    _, first_s, _ = run(site, keys, {"kind": "fan_failure"})
    assert 60 <= first_s["throttle"] <= 180


def test_a_background_job_is_as_hot_as_those_of_its_gpus_that_compute(site):
    """Its racks draw their mean, but each GPU is at its peak for part of the time."""
    keys = {"jobs.pretrain.preset": "background", "jobs.pretrain.swing": 0.35}
    series = run(site, keys, {"kind": "pause_job", "at_s": 100})[0].gpu_max_c
    assert series[0] == approx(series[99], abs=0.05)
    in_step = run(site, {"jobs.pretrain.swing": 0.35}, {"kind": "pause_job", "at_s": 100})[0]
    assert series[99] == approx(in_step.gpu_max_c.max(), abs=1.5)  # the plate's ripple is left out
    assert series.iloc[-1] == approx(in_step.gpu_max_c.iloc[-1], abs=0.1)

    series, first_s, _ = run(site, keys, {"kind": "fan_failure"})
    assert series.gpu_max_c[first_s["throttle"] :].iloc[0] == approx(87, abs=0.1)


def test_one_hot_row_slows_its_whole_job_and_no_other(site):
    keys = {
        "buildings.hall.racks": 24,
        "jobs.pretrain.racks": 16,
        "jobs.other": {"racks": 8, "swing": 0},
    }
    fault = {"kind": "fan_failure", "target": "hall/row-1", "count": 10}
    end = run(site, keys | {"run.duration_s": 900}, fault)[0].iloc[-1]
    assert (end.throttled_racks, end.gpu_max_c) == (8, approx(87, abs=0.05))
    assert end["job.pretrain.throughput"] < 0.98 and end["job.other.throughput"] == 1


def test_racks_restart_once_their_pumps_have_cooled_them(site):
    series, first_s, _ = run(site, {}, {"kind": "pump_failure", "duration_s": 60})
    assert 60 < first_s["heat_shutdown_end"] < 90
    assert series.gpu_max_c.loc[first_s["heat_shutdown_end"]] <= 87 - 15


@pytest.mark.parametrize(
    ("keys", "count", "rise"),
    [
        ({}, 1, "some"),
        ({}, 2, "shutdown"),
        ({"cooling.aalc.spare_pumps": 1}, 1, "none"),
        ({"cooling.aalc.spare_pumps": 1}, 2, "shutdown"),
        (WET, 1, "none"),
        (WET | {"cooling.facility.cdu_spare_pumps": 0}, 1, "some"),
    ],
)
def test_spare_pumps(site, keys, count, rise):
    series, first_s, _ = run(site, keys, {"kind": "pump_failure", "count": count})
    rise_k = np.ptp(series.gpu_max_c)
    assert rise == (
        "shutdown" if "heat_shutdown" in first_s else "some" if rise_k > 0.3 else "none"
    )


def test_two_failed_fans_put_the_rest_at_full_speed(site):
    def air(count):
        return run(site, {}, {"kind": "fan_failure", "count": count})[0]["building.hall.fan_share"]

    assert air(2).iloc[-1] == approx(12 / 14)
    assert air(1).iloc[-1] == approx(air(1).iloc[0], abs=0.01)


def test_a_flow_under_ten_litres_a_minute_stops_a_sidecar(site):
    slow = {"kind": "set", "key": "cooling.pump_speed_share", "value": 0.06}
    assert run(site, {}, slow)[0].cooling_mw.iloc[-1] < 0.01


def test_hall_fans_and_mains_pumps_fail_too(site):
    assert run(site, {}, {"kind": "fan_failure", "part": "hall"})[1]["throttle"] > 30
    series, first_s, _ = run(site, WET, {"kind": "pump_failure", "part": "mains"})
    assert 20 < first_s["throttle"] < 120 and np.isfinite(series.to_numpy()).all()


def test_a_chiller_trip_reaches_the_racks_late_and_the_chiller_waits_to_restart(site):
    series, _, _ = run(site, HOT, {"kind": "chiller_trip", "at_s": 100, "duration_s": 10})
    cooling_mw, supply_c = series.cooling_mw, series.supply_max_c
    assert cooling_mw.loc[105:705].max() < 0.5 * cooling_mw[99] < cooling_mw[800]
    delay_s = 150 / series["building.hall.valve_share"][0]
    assert supply_c.loc[: 100 + delay_s - 10].max() < 40.001 < supply_c[round(100 + delay_s + 30)]
    assert supply_c.max() > 41


def test_sidecars_hang_on_their_rows_and_the_facility_on_its_building(site):
    def row_w(design):
        plant = powerctl.Emulator(site(FLAT | {"buildings.hall.cooling": design})).plant
        assert plant.state.cooling.node_w.sum() * (design == "none") == 0
        return plant.state.tree.flow_w[-1]

    assert row_w("facility") == row_w("none")
    assert 8 * 2e3 < row_w("aalc") - row_w("none") < 8 * 14e3


@pytest.mark.parametrize("design", ["aalc", "facility"])
def test_default_ratings_carry_the_most_cooling(site, design):
    keys = {"buildings.hall.cooling": design, "weather.dry_bulb_c": 55, "weather.wet_bulb_c": 30}
    keys["platforms.clemente"] = {"rack_kw": 135, "gpu_limit_w": 1400, "spare_gpus": 0}
    tree = powerctl.Emulator(site(FLAT | keys)).plant.state.tree
    assert (tree.flow_w[1:] <= 0.95 * tree.rating_w[1:]).all()


@pytest.mark.slow
def test_a_heat_wave_raises_cooling_power_and_the_dimmer_answers():
    keys = {"run.duration_s": 5400, "run.step_s": 0.25}
    result = powerctl.run(powerctl.load("heat-wave", keys))
    first, last = result.timeseries.iloc[:400].mean(), result.timeseries.iloc[-400:].mean()
    assert last.cooling_mw > 1.8 * first.cooling_mw
    assert first.gpu_cap_mean_w == 1400 and last.gpu_cap_mean_w < 1330
    assert result.summary["holds"] and result.summary["sustained"]
    free = powerctl.run(powerctl.load("heat-wave", keys | {"controller.kind": "none"})).summary
    assert not (free["holds"] and free["sustained"])


def test_the_other_bundled_scenarios_show_what_they_say():
    events = powerctl.run(powerctl.load("pump-failure", {"run.step_s": 0.1})).events
    assert 120 < events.time_s[events.kind == "heat_shutdown"].item() < 150
    summary = powerctl.run(powerctl.load("hyperion", {"run.duration_s": 20})).summary
    assert (summary["holds"], summary["evaporated_m3"]) == (True, 0)


class Orders:
    def __init__(self, **by_second):
        self.by_second, self.seen = {float(at[1:]): each for at, each in by_second.items()}, {}

    def step(self, telemetry):
        self.seen[telemetry.time_s] = telemetry
        return self.by_second.get(telemetry.time_s)


@pytest.mark.parametrize("keys", [{}, WET])
@pytest.mark.slow
def test_a_controller_moves_the_supply_and_hands_it_back(site, keys):
    orders = Orders(
        t0=powerctl.Command(supply_setpoint_c={"hall": 37}),
        t2000=powerctl.Command(supply_setpoint_c=None),
    )
    series = run(site, keys | {"run.step_s": 1, "run.duration_s": 4500}, controller=orders)[0]
    assert (series.supply_max_c[1999], series.supply_max_c[4499]) == approx((37, 40), abs=0.1)
    assert series.cooling_mw[1999] > series.cooling_mw[0]
    seen = orders.seen[1999]
    assert (seen.cooling["hall"].supply_setpoint_c, seen.dry_bulb_c) == (37, 25)
    assert seen.gpu_max_c == approx(series.gpu_max_c[1999], abs=0.05)


def test_water_and_air_setpoints(site):
    orders = Orders(t0=powerctl.Command(water_setpoint_c=33, air_setpoint_c=22))
    run(site, WET | {"run.step_s": 1, "run.duration_s": 2000}, controller=orders)
    reading = orders.seen[1999].cooling["hall"]
    assert (reading.water_c, reading.air_c) == approx((33, 22 + 12 / 9), abs=0.1)


@pytest.mark.parametrize("value", [{"nowhere": 40}, float("nan"), "40", 4000, [40]])
def test_a_nonsense_setpoint_is_refused(site, value):
    with pytest.raises(powerctl.ControllerError, match="supply_setpoint_c"):
        run(site, {}, controller=Orders(t0=powerctl.Command(supply_setpoint_c=value)))


def test_temperatures_hold_while_telemetry_is_lost(site):
    orders, loss = Orders(), {"kind": "telemetry_loss", "target": "hall", "duration_s": 30}
    run(site, {"sensors.rack_detail": True}, loss, {"kind": "fan_failure"}, controller=orders)
    opening, lost, found = (orders.seen[at_s] for at_s in (0, 29, 40))
    assert opening.gpu_max_c == lost.gpu_max_c == lost.racks.gpu_c.max() < found.gpu_max_c - 2


@pytest.mark.parametrize(
    ("keys", "event", "words"),
    [
        ({}, {"kind": "chiller_trip"}, 'cooling = "facility"'),
        (WET | {"cooling.facility.chiller": False}, {"kind": "chiller_trip"}, "is false"),
        (WET, {"kind": "fan_failure", "target": "hall/row-1"}, "whole building"),
        ({}, {"kind": "leak", "target": "hal"}, "Did you mean 'hall'"),
        ({"weather.wet_bulb_c": 26}, {"kind": "leak"}, "no air can be"),
        ({"cooling.aalc.air_m3_s": 1}, {"kind": "leak"}, "effectiveness"),
    ],
)
def test_what_cannot_be_is_refused(site, keys, event, words):
    with pytest.raises(InputError, match=words):
        site(keys, event)
