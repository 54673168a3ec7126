import numpy as np
import pytest

import powerctl

ONE_WAY = 0.92**0.5
UPS = {"buildings.hall.ups": {"power_mw": 3, "energy_mwh": 0.1}}
STANDBY = {"buildings.hall.standby": {"power_mw": 3.5, "start_s": 10}}
COOLED = {"buildings.hall.cooling": "aalc"}


def loss(duration_s=None, at_s=5.03):
    return {"kind": "utility_loss", "at_s": at_s, "duration_s": duration_s}


def test_the_whole_chain_from_the_loss_to_the_recharge(watch):
    run = watch(UPS | STANDBY | {"run.duration_s": 240}, loss(30))
    load_mw = run.at(0).grid_mw
    assert load_mw == pytest.approx(watch({"run.duration_s": 1}).at(0).grid_mw / 0.97)
    assert run.load_mw.to_numpy() == pytest.approx(load_mw)
    assert (run.times("standby_on"), run.times("standby_off")) == ([15.03], [65.03])
    assert run.between(5.03, 65.03).grid_mw.abs().max() < 1e-12
    assert run.between(5.03, 16).ups_mw.to_numpy() == pytest.approx(load_mw)
    assert run.between(21.1, 65).standby_mw.to_numpy() == pytest.approx(load_mw)
    # The battery gives the start, the rectifier's wait, and half of its walk-in.
    spent_mwh = load_mw * (10 + 1 + 5 / 2) / 3600 / ONE_WAY
    assert 1 - run.at(60).ups_soc == pytest.approx(spent_mwh / 0.1, rel=1e-3)
    assert run.at(66).grid_mw == pytest.approx(load_mw + 0.3)
    assert run.at(239).ups_soc == pytest.approx(1) and run.at(239).ups_mw == pytest.approx(0)


@pytest.mark.parametrize("rating_mw", [2.6, 6])
def test_a_load_step_dips_the_generators_frequency(watch, rating_mw):
    keys = {"rack_battery": {"power_kw": 200}, "buildings.hall.standby": {"power_mw": rating_mw}}
    run = watch(keys | {"run.duration_s": 60}, loss())
    on = run.between(15.03, 60)
    step = on.standby_mw.iloc[0] / rating_mw
    # Power ramps at r = 1/s after a lag T under 0.1 s. The speed lost is (ΔP² ÷ 2r + ΔP T) ÷ 2H.
    least, most = ((step**2 / 2 + step * lag_s) / 3 for lag_s in (0, 0.1))
    assert least < 1 - on.standby_hz.min() / 60 < most
    assert on.standby_hz.iloc[-1] == pytest.approx(60, abs=0.01)
    assert run.figures["unserved_mwh"] == 0


def test_generators_that_are_too_small_trip_and_wait_for_the_mains(watch):
    keys = UPS | {"buildings.hall.standby": {"power_mw": 1.5}, "run.duration_s": 70}
    run = watch(keys, loss(30), loss(at_s=50))
    assert len(run.times("standby_trip")) == len(run.times("standby_on")) == 2
    assert run.at(34).standby_mw == 0 and run.at(34).ups_mw > 2 and run.at(45).grid_mw > 2


def test_a_ups_alone_runs_out_when_its_energy_says(flat):
    short = powerctl.run(flat(UPS, loss()))
    lasts_s = 0.1 * 3600 * ONE_WAY / short.timeseries.grid_mw[0]
    assert short.summary["holds"] and not short.summary["sustained"]
    assert short.summary["outlook"]["threats"][0]["in_s"] == pytest.approx(lasts_s - 35, abs=0.5)
    (failure,) = powerctl.run(flat(UPS | {"run.duration_s": 160}, loss())).summary["failures"]
    assert failure["at_s"] == pytest.approx(5.03 + lasts_s, abs=0.2)
    assert "after the UPS ran out" in failure["detail"]


@pytest.mark.parametrize(
    ("keys", "lasting_s", "sustained"),
    [
        ({"buildings.hall.ups.energy_mwh": 50}, None, False),
        (STANDBY, None, True),
        (STANDBY | {"buildings.hall.standby.start_s": 400}, None, False),
        ({}, 100, True),
    ],
)
def test_a_draining_ups_is_sustained_only_if_a_supply_comes(flat, keys, lasting_s, sustained):
    scenario = flat(UPS | {"run.duration_s": 8, "run.step_s": 0.1} | keys, loss(lasting_s))
    assert powerctl.run(scenario).summary["sustained"] == sustained


def test_racks_heat_up_in_the_gap_unless_the_cooling_is_on_the_ups(watch):
    off, on = (
        watch(UPS | STANDBY | COOLED | {"buildings.hall.ups.carries_cooling": carries}, loss())
        for carries in (False, True)
    )
    assert on.series.gpu_max_c.max() == pytest.approx(on.at(0).gpu_max_c, abs=0.1)
    assert off.series.gpu_max_c.max() > off.at(0).gpu_max_c + 5
    assert off.at(10).cooling_mw == 0 < on.at(10).cooling_mw and off.at(30).cooling_mw > 0
    assert on.figures["pue"] is not None


def test_a_ups_has_its_own_window_and_shields_the_racks(watch):
    dips = [
        {"kind": "voltage_dip", "voltage_pu": voltage_pu, "at_s": at_s, "duration_s": 0.5}
        for at_s, voltage_pu in ((2, 0.85), (4, 0.75), (20, 0.1))
    ]
    run = watch(UPS, *dips)
    assert run.times("ups_on_battery") == [4, 20] and not run.times("supplies_dropped")
    assert np.ptp(run.series.it_mw) < 1e-9


def test_an_overloaded_ups_protects_nothing(flat):
    summary = powerctl.run(flat({"buildings.hall.ups.power_mw": 2}, loss(1))).summary
    assert "after the UPS was overloaded" in summary["failures"][0]["detail"]
    assert any("Raise its power_mw" in each for each in summary["warnings"])


def test_each_building_has_its_own_rack_stores(watch, flat):
    keys = {
        "rack_battery": {"energy_kwh": 3.3, "power_kw": 200},
        "buildings.annex": {"racks": 4, "cooling": "none", "capacitor": {"energy_kj": 72}},
        "buildings.annex.rack_battery": {"energy_kwh": 0.3, "power_kw": 200},
        "buildings.shed": {"racks": 2, "cooling": "none", "rack_battery": {"enabled": False}},
        "jobs.pretrain.buildings": ["hall"],
        "jobs.small": {"racks": 4, "buildings": ["annex"], "swing": 0},
    }
    run = watch(keys, loss(30))
    stores, log = run.emulator.plant.layout.stores, run.emulator.plant.log
    assert stores["rack_battery"].energy_mwh == pytest.approx((16 * 3.3 + 4 * 0.3) / 1e3)
    assert stores["capacitor"].energy_mwh == pytest.approx(4 * 72 / 3.6e6)
    assert (run.at(0).rack_battery_soc, run.at(0).capacitor_soc) == pytest.approx(
        (1, 0.5), abs=1e-2
    )
    dropped = {each.target: each.time_s for each in log if each.kind == "racks_dropped"}
    lasts_s = 0.3 * 3.6 * ONE_WAY / (run.at(4)["job.small.it_mw"] / 4)
    assert dropped == pytest.approx({"shed": 5.1, "annex": 5.03 + lasts_s}, abs=0.3)


def test_batteries_of_one_building_alone_are_judged(flat):
    keys = {"buildings.annex": {"racks": 4, "cooling": "none"}, "run.step_s": 0.1}
    own = {"threshold_kw": 100, "energy_kwh": 10, "reserve_share": 0.5}
    result = powerctl.run(flat(keys | {"buildings.annex.rack_battery": own}))
    store, shaved_mw = (
        result.summary["stores"]["rack_battery"],
        result.timeseries.rack_battery_mw[0],
    )
    lasts_s = 4 * 0.005 * 3600 * ONE_WAY / shaved_mw
    assert store["draining"] and store["empty_in_s"] == pytest.approx(lasts_s - 40, rel=0.02)


def test_a_site_trace_rides_on_its_ups(site, tmp_path):
    (tmp_path / "meter.csv").write_text("time_s,site_mw\n" + "".join(f"{t},2\n" for t in range(60)))
    keys = {"jobs.pretrain": {"trace": str(tmp_path / "meter.csv"), "trace_scope": "site"}}
    result = powerctl.run(site(keys | UPS | STANDBY, loss(), exact=False))
    run = result.timeseries.set_index("time_s")
    assert result.summary["holds"] and result.summary["energy_balance_error"] < 1e-6
    assert [run.grid_mw[1], run.ups_mw[10], run.standby_mw[30]] == pytest.approx([2, 2, 2])


def test_the_report_shows_the_chain(flat, tmp_path):
    keys = {"feeds.a.rating_mw": 4, "buildings.hall.feeds": ["a"], "run.step_s": 0.1}
    powerctl.run(flat(UPS | STANDBY | keys, loss())).save(tmp_path / "run")
    page = (tmp_path / "run" / "report.html").read_text()
    for words in ("Feeds and backup", "UPS of hall", "Standby of hall", "Feed a", "Standby (Hz)"):
        assert words in page


SAG = {"kind": "voltage_dip", "at_s": 5, "voltage_pu": 0.83}
WEAK = UPS | {"utility.transformer_mva": 3.3, "run.duration_s": 40}


def test_a_sag_that_lifts_whenever_the_load_leaves_starts_the_standby(watch):
    """It takes the load at the first sag after start_s. One comes with each walk-in of 6 s."""
    (on_s,) = watch(WEAK | STANDBY, SAG).times("standby_on")
    assert 15 <= on_s <= 21


def test_a_ups_that_such_a_sag_keeps_cycling_is_not_sustained(site):
    keys = WEAK | {"buildings.hall.cooling": "none", "jobs.pretrain.swing": 0}
    summary = powerctl.run(site(keys, SAG)).summary
    assert summary["holds"] and "ups_empty" in str(summary["outlook"]["threats"])


def test_a_ups_carries_the_fans_of_an_air_cooled_halls_servers(watch):
    air = {"buildings.hall.cooling": "air", "buildings.hall.platform": "hgx-h100"}
    row = watch(UPS | air | {"run.duration_s": 8}, loss()).at(6)
    assert row.cooling_mw > 0 and row.grid_mw == pytest.approx(0, abs=1e-12)
    assert row.ups_mw == pytest.approx(row.it_mw + row.cooling_mw + row.network_mw + row.loss_mw)


def in_series(rating_mw):
    """A feed has the same thermal model as the building's breaker, and is ahead of it."""
    return {"feeds.f.rating_mw": rating_mw, "buildings.hall.feeds": ["f"]}


@pytest.mark.parametrize(
    "keys", [{}, COOLED, COOLED | {"buildings.hall.ups.carries_cooling": True}]
)
def test_a_buildings_breaker_carries_its_ups_as_its_feed_does(watch, keys):
    ups = {"buildings.hall.ups": {"power_mw": 3, "initial_soc": 0.5}, "run.duration_s": 60}
    run = watch(ups | keys | in_series(4) | {"buildings.hall.rating_mw": 4}, loss(20))
    state, meter_mw = run.emulator.plant.state, run.series.grid_mw
    assert state.tree.energy_j[1] == pytest.approx(meter_mw.mean() * 60e6)
    assert state.tree.heat[1] == pytest.approx(state.feeds.breakers["heat"][0], rel=2e-3)


def test_a_recharge_trips_a_buildings_breaker_and_then_stops(watch):
    rating_mw = watch(UPS | {"run.duration_s": 1}).at(0).grid_mw
    ups = {"buildings.hall.ups": {"power_mw": 3, "initial_soc": 0}, "run.duration_s": 80}
    run = watch(ups | {"buildings.hall.rating_mw": rating_mw})
    # It opens at its rating, and τ dH/dt = m² − H.
    heat = (1 + 0.3 / rating_mw) ** 2
    trip_s = 120 * np.log((heat - 1) / (heat - 1.05**2))
    assert run.times("breaker_trip") == pytest.approx([trip_s], abs=0.2)
    assert run.at(79).grid_mw == 0


def test_a_rating_that_is_left_out_allows_for_the_recharge(watch):
    ups = {"power_mw": 6, "initial_soc": 0, "charge_share": 0.25}
    tree = watch({"buildings.hall.ups": ups}).emulator.plant.state.tree
    assert 0.85 < tree.peak_w[1] / tree.rating_w[1] <= 0.95


def test_standby_generators_that_carry_peaks_over_their_rating_are_pointed_out(watch):
    keys = {"jobs.pretrain.swing": 0.3, "gpu.overshoot_share": 0.15, "run.duration_s": 40}
    peak_mw = watch(UPS | keys).series.grid_mw.max()
    for share, warned in ((1.02, True), (0.9, False)):
        run = watch(UPS | keys | {"buildings.hall.standby.power_mw": peak_mw / share}, loss())
        assert any("102% of their rating" in each for each in run.emulator.warnings()) == warned


def test_every_ups_that_would_run_out_together_is_named(site):
    keys = {"buildings.hall.count": 2, "buildings.hall.ups": {"power_mw": 3, "energy_mwh": 5}}
    keys |= {"buildings.hall.cooling": "none", "run.step_s": 0.5}
    threats = powerctl.run(site(keys, loss())).summary["outlook"]["threats"]
    (where,) = [each["where"] for each in threats if each["kind"] == "ups_empty"]
    assert sorted(where.split(", ")) == ["hall-1", "hall-2"]


def test_load_that_goes_unserved_while_the_racks_ride_through_names_its_cause(site):
    keys = {"buildings.hall.ups": {"power_mw": 3, "energy_mwh": 0.005}}
    keys |= {"buildings.hall.cooling": "none", "rack_battery": {"power_kw": 200}}
    failures = powerctl.run(site(keys | {"site.support_on_backup": False}, loss())).summary[
        "failures"
    ]
    assert failures[0]["detail"] == "load went unserved after the UPS ran out in hall"


@pytest.mark.parametrize(("share", "warned"), [(1.05, True), (0.99, False)])
def test_a_ups_that_only_its_overload_allowance_keeps_on_line_is_named(site, share, warned):
    keys = {"buildings.hall.cooling": "none", "jobs.pretrain.compute_share": 0.4}
    keys |= {"losses.distribution_share": 0}  # so the meter reads what a UPS would carry
    rating_mw = powerctl.run(site(keys)).summary["grid_peak_mw"] / share
    summary = powerctl.run(site(keys | {"buildings.hall.ups.power_mw": rating_mw})).summary
    assert summary["holds"] and not summary["outlook"]["backup_failures"]
    assert ("up to 105.0% of its rating" in str(summary["warnings"])) == warned


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (
            {
                "buildings.hall.ups": {"power_mw": 3, "energy_mwh": 0.005},
                "buildings.hall.network_share": 0,
            },
            "The UPS of hall ran out",
        ),
        (
            {"site_storage": {"power_mw": 4, "energy_mwh": 0.01, "grid_forming": True}} | UPS,
            "The island blacked out",
        ),
    ],
)
def test_backup_that_runs_out_is_named_even_if_other_backup_holds_the_site(flat, keys, words):
    keys = keys | {"rack_battery": {"power_kw": 200}}
    summary = powerctl.run(flat(keys, loss(25))).summary
    assert summary["holds"] and words in str(summary["warnings"])
    assert words not in str(powerctl.run(flat(keys, loss(1))).summary["warnings"])


@pytest.mark.parametrize("step_s", [0.01, 0.5])
@pytest.mark.parametrize("backup", [UPS, {"rack_battery": {"power_kw": 200}}])
@pytest.mark.parametrize(("power_mw", "energy_mwh"), [(4, 0.01), (1.8, 1)], ids=["spent", "peak"])
def test_batteries_take_over_from_an_islands_store_with_no_break(
    site, backup, power_mw, energy_mwh, step_s
):
    store = {"power_mw": power_mw, "energy_mwh": energy_mwh, "grid_forming": True}
    keys = backup | {"site_storage": store, "buildings.hall.cooling": "none", "run.step_s": step_s}
    keys |= {"jobs.pretrain.period_s": 6, "jobs.pretrain.compute_share": 0.4}
    result = powerctl.run(site(keys, loss(25, at_s=3.5)))  # in a trough
    summary, series = result.summary, result.timeseries
    assert {"islanded", "island_blackout"} <= set(result.events.kind)
    assert summary["holds"] and summary["unserved_mwh"] == 0
    assert abs(summary["energy_balance_error"]) < 1e-9
    assert series.site_storage_mw.max() <= power_mw * (1 + 1e-9)
    assert series.grid_mw[series.time_s.between(3.6, 28)].abs().max() < 1e-9


def test_generators_are_not_on_load_behind_a_tripped_breaker(watch):
    keys = UPS | STANDBY | {"buildings.hall.rating_mw": 1.8, "breakers.building_tau_s": 60}
    run = watch(keys | {"run.duration_s": 120}, loss(at_s=0))
    assert run.times("breaker_trip")[0] < 100
    on_load_s = (run.between(0, 120).standby_mw > 0).sum() * 0.01
    assert run.figures["standby"]["hall"]["loaded_s"] == pytest.approx(on_load_s) and on_load_s < 90


@pytest.mark.parametrize(
    ("step_s", "share", "warned"), [(0.1, 0.97, True), (0.1, 0.8, False), (0.01, 0.97, False)]
)
def test_a_step_that_hides_the_overshoot_on_a_full_ups_is_named(site, step_s, share, warned):
    keys = {"buildings.hall.cooling": "none", "run.step_s": step_s, "run.duration_s": 20}
    rating_mw = powerctl.run(site(keys, exact=False)).summary["grid_peak_mw"] / share
    keys["buildings.hall.ups.power_mw"] = rating_mw
    summary = powerctl.run(site(keys, exact=False)).summary
    assert ("averages away the GPUs' overshoot" in str(summary["warnings"])) == warned
