import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl.report.page import report_html
from powerctl.results.wear import rainflow_cycles, wear_figures


def test_rainflow_gives_the_example_of_astm_e1049():
    turns = [-2, 1, -3, 5, -1, 3, -4, 4, -2]
    soc = 0.5 + np.repeat(np.interp(np.arange(81) / 10, range(9), turns), 2) / 10
    depths, counts = rainflow_cycles(soc)
    found = {depth: counts[depths == depth].sum() for depth in set(depths)}
    assert found == {0.3: 0.5, 0.4: 1.5, 0.6: 0.5, 0.8: 1.0, 0.9: 0.5}


@pytest.mark.parametrize(
    ("soc", "cycles"), [([1.0], 0), ([0.6, 0.6 + 1e-15] * 9, 0), ([1, 0], 0.5)]
)
def test_a_store_that_hardly_moves(soc, cycles):
    figures = wear_figures(np.array(soc, float), 86400, 0, 86400)
    assert figures["rainflow_cycles_per_day"] == cycles


@pytest.mark.parametrize(
    ("store", "keys"),
    [
        ("site_storage", {"energy_mwh": 0.01, "round_trip_efficiency": 1, "restore_s": 1e6}),
        ("capacitor", {"energy_kj": 2250, "power_kw": 60, "efficiency": 1, "restore_s": 1e6}),
    ],
)
def test_flattening_a_square_wave_cycles_its_closed_form_energy(site, store, keys):
    result = powerctl.run(site({store: keys | {"smoothing_s": 1e6}, "run.duration_s": 200}))
    series, figures = result.timeseries, result.summary["stores"][store]
    load_mw = series["it_mw"] + (series["loss_mw"] if store == "site_storage" else 0)
    depth = np.ptp(load_mw) * 0.7 * 0.3 * 4 / 36  # ΔP D (1 − D) T, of 36 MJ
    assert figures["equivalent_cycles_per_day"] == approx(depth * 21600, rel=0.02)
    assert figures["rainflow_cycles_per_day"] == approx(21600, rel=0.02)
    deepest = {"up_to_depth_share": 0.1, "cycles_per_day": approx(21600, rel=0.02)}
    assert figures["rainflow"][-1] == deepest
    assert "Equivalent full cycles a day" in report_html(result)


def test_racks_out_of_step_wear_no_less(site):
    def cycles(period_s):
        other = {"racks": 8, "period_s": period_s, "edge_s": 0, "jitter_share": 0, "skew_s": 0}
        keys = {"jobs.pretrain.racks": 8, "jobs.other": other, "run.duration_s": 120}
        keys["capacitor"] = {"energy_kj": 400, "power_kw": 60, "smoothing_s": 100, "restore_s": 1e3}
        return powerctl.run(site(keys)).summary["stores"]["capacitor"]["equivalent_cycles_per_day"]

    assert cycles(2.6) == approx(cycles(4), rel=0.02)


def test_a_battery_that_carries_its_rack_once(site):
    loss = {"kind": "utility_loss", "at_s": 30}
    result = powerctl.run(site({"rack_battery": {"threshold_kw": 200}}, loss))
    figures = result.summary["stores"]["rack_battery"]
    assert figures["deepest_cycle_share"] == approx(1 - figures["soc_end"])
    assert figures["equivalent_cycles_per_day"] == approx((1 - figures["soc_end"]) / 2 * 2160)


def test_cycles_a_day_count_the_time_for_which_a_store_was_off(site):
    keys = {"run.step_s": 0.1, "run.duration_s": 160, "site_storage": {"power_mw": 1}}
    off = {"kind": "set", "at_s": 40, "key": "site_storage.enabled", "value": False}
    store = powerctl.run(site(keys, off)).summary["stores"]["site_storage"]
    assert store["rainflow_cycles_per_day"] == pytest.approx(86400 / 4 / 4, rel=0.11)
