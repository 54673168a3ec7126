import numpy as np
import pytest

import powerctl

NAMEPLATE_MW = 16 * 0.135
BATTERIES = {"rack_battery": {"power_kw": 200, "charge_kw": 1e-3}}
SHORT = {"run.duration_s": 12, "buildings.hall.network_share": 0}


def dip(voltage_pu, duration_s, at_s=2):
    return {"kind": "voltage_dip", "voltage_pu": voltage_pu, "duration_s": duration_s, "at_s": at_s}


def test_hold_up_carries_a_dip_of_20_ms_and_is_then_refilled(watch):
    run = watch(SHORT, dip(0, 0.02))
    assert run.figures["unserved_mwh"] == 0 and not run.times("supplies_dropped")
    assert run.between(2, 2.02).grid_mw.tolist() == [0, 0]
    assert run.at(2).hold_up_mw == pytest.approx(run.at(1).it_mw)
    assert run.at(2.02).hold_up_mw == pytest.approx(-NAMEPLATE_MW * 0.02 / 0.2)
    assert run.series.hold_up_mw.sum() == pytest.approx(0, abs=1e-9)


def test_racks_with_no_store_go_down_and_take_their_job(watch):
    """There is no [ride_through] table here, so this is what its defaults do."""
    run = watch(SHORT, dip(0.3, 0.05))
    assert run.figures["interruptions"] == 1 and run.figures["unserved_mwh"] > 0
    assert "under ride_through.dropout_pu of 0.65" in run.details("supplies_dropped")[0]
    assert run.at(2.06).it_mw == 0 and run.at(3).it_mw > 0 and run.at(3).unserved_mw == 0


@pytest.mark.parametrize("voltage_pu", [0.7, 0.85, 1.2])
def test_inside_their_window_supplies_draw_constant_power(watch, voltage_pu):
    run = watch(SHORT, dip(voltage_pu, 2))
    assert run.series.grid_mw.to_numpy() == pytest.approx(run.at(0).grid_mw)


@pytest.mark.parametrize("voltage_pu", [0.3, 1.25])
def test_batteries_take_the_load_and_hand_it_back_along_the_walk_in(watch, voltage_pu):
    keys = {"ride_through": {"restart_delay_s": 0, "walk_in_s": 4}}
    run = watch(SHORT | BATTERIES | keys, dip(voltage_pu, 0.5))
    it_mw = run.at(0).it_mw
    assert run.series.it_mw.to_numpy() == pytest.approx(it_mw)
    assert run.at(2.4).grid_mw == 0
    taken = [run.at(2.49 + after_s).rack_battery_mw / it_mw for after_s in (0, 1, 3, 4)]
    assert taken == pytest.approx([1, 0.75, 0.25, 0], abs=1e-5)  # each recharges at 1 W
    assert run.times("supplies_back") == [6.5] and len(run.times("supplies_dropped")) == 1


def test_waits_are_spread_evenly_up_to_the_restart_delay(watch):
    keys = {"ride_through": {"restart_delay_s": 5.5, "walk_in_s": 0}, "buildings.hall.racks": 600}
    run = watch(SHORT | BATTERIES | keys, dip(0.3, 0.1))
    back = [
        1 - run.at(2.1 + 5.5 * share).rack_battery_mw / run.at(0).it_mw for share in (0.5, 0.9, 1)
    ]
    assert back == pytest.approx([0.5, 0.9, 1], abs=0.04)  # two standard errors


def test_gpus_do_not_overshoot_their_batteries_while_the_supplies_wait(site):
    keys = {"rack_battery": {}, "ride_through.restart_delay_s": 5.5, "run.duration_s": 12}
    emulator = powerctl.Emulator(site(keys, dip(0.3, 0.1), exact=False))
    emulator.advance(12)
    run = emulator.series()
    assert run.it_mw.max() > 16 * 0.132 > run.it_mw[run.time_s.between(2, 6)].max()
    assert run.unserved_mw.max() == 0


def test_batteries_go_on_shaving_while_the_supplies_are_limited(site):
    peaks_mw = []
    for events in ([], [dip(0.67, 5)]):
        emulator = powerctl.Emulator(site({"rack_battery": {}}, *events, exact=False))
        emulator.advance(7)
        peaks_mw.append(emulator.series().grid_mw.max())
    assert "supplies_limited" in {each.kind for each in emulator.plant.log}
    assert peaks_mw[1] == pytest.approx(peaks_mw[0], rel=1e-3)


def test_a_limited_supply_lasts_its_hold_up_over_its_shortfall(watch):
    keys = {"ride_through": {"current_limit_share": 1, "hold_up_s": 0.2}}
    run = watch(SHORT | BATTERIES | keys, dip(0.7, 5))
    short_mw = run.at(0).it_mw - 0.7 * NAMEPLATE_MW
    began_s = run.series.time_s[run.series.rack_battery_mw > 1e-9].iloc[0]
    assert began_s == pytest.approx(2 + 0.2 * NAMEPLATE_MW / short_mw, abs=0.01)
    assert run.at(6).rack_battery_mw == pytest.approx(short_mw)
    assert len(run.times("supplies_limited")) == 1 and not run.times("supplies_dropped")


def test_a_tray_that_is_large_enough_carries_its_rack(watch):
    trays = {"capacitor": {"energy_kj": 300, "power_kw": 200}}
    assert watch(SHORT | trays, dip(0.3, 0.06)).figures["unserved_mwh"] == 0


def test_the_table_gives_a_loss_of_supply_its_hold_up_and_its_wait(watch):
    loss = {"kind": "utility_loss", "at_s": 2, "duration_s": 1}
    plain, riding = (watch(SHORT | BATTERIES | keys, loss) for keys in ({}, {"ride_through": {}}))
    assert plain.at(2).rack_battery_mw > 0 and plain.at(3).rack_battery_mw <= 0
    assert riding.at(2).rack_battery_mw == 0 and riding.at(3).rack_battery_mw > 0


@pytest.mark.parametrize(("count", "after_s"), [(3, 15.86), (4, 21.28), (5, None)])
def test_the_virginia_sequence(count, after_s):
    keys = {"ride_through.dips_to_transfer": count, "buildings.hall.racks": 8}
    emulator = powerctl.Emulator(powerctl.load("virginia-dips", keys))
    emulator.advance(120)
    figures, run = emulator.plant.figures(), emulator.series()
    assert figures["ride_through"]["dips"] == 6 and figures["unserved_mwh"] == 0
    assert figures["ride_through"]["transferred_at_s"] == (after_s and pytest.approx(10 + after_s))
    last_s = run.time_s[run.grid_mw > 1e-9].iloc[-1]
    assert last_s == pytest.approx(10 + (after_s or 110) - 0.01)


def test_a_dip_in_stages_counts_once_and_a_transfer_can_end(watch):
    keys = {"ride_through": {"dips_to_transfer": 2, "transfer_s": 2.55}}
    run = watch(SHORT | BATTERIES | keys, dip(0.8, 1), dip(0.85, 1, 3), dip(0.85, 0.1, 5))
    assert (run.times("dip_transfer"), run.times("dip_transfer_end")) == ([5], [7.55])
    assert np.isclose(run.at(11).grid_mw, run.at(1).grid_mw, rtol=1e-4)


@pytest.mark.parametrize(("hysteresis_pu", "once"), [(0.02, True), (0, False)])
def test_a_sag_that_the_swing_takes_across_the_level_counts_once(site, hysteresis_pu, once):
    """Behind this transformer the load's swing moves the bus by about 1.5 %, around 0.9 pu."""
    counter = {"dips_to_transfer": 3, "dip_hysteresis_pu": hysteresis_pu}
    keys = {"run.duration_s": 30, "utility.transformer_mva": 2.5, "ride_through": counter}
    summary = powerctl.run(site(keys, dip(0.925, 15, 5))).summary
    assert (summary["ride_through"]["dips"] == 1) == summary["holds"] == once
    assert any("dip counter saw" in each for each in summary["warnings"]) != once
