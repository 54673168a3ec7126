import numpy as np
import pytest
from pytest import approx

import powerctl
from tests.validation.record import CALIBRATION, agrees

# One rack of exactly 100 kW, that draws next to nothing until its job starts.
LOSSLESS = {
    "platforms.flat": {
        "rack_kw": 100,
        "gpu_limit_w": 1000,
        "gpus": 100,
        "spare_gpus": 0,
        "gpu_idle_w": 0,
    },
    "buildings.hall.platform": "flat",
    "buildings.hall.network_share": 0,
    "buildings.hall.cooling": "none",
    "jobs.pretrain.swing": 0,
    "losses.supply_efficiency": 1,
    "losses.distribution_share": 0,
}


def trip_s(site, load_share, duration_s, keys):
    keys = (
        keys
        | LOSSLESS
        | {"jobs.pretrain.start_s": 0, "run.duration_s": duration_s, "run.step_s": 0.1}
    )
    keys["buildings.hall.row_rating_kw"] = 800 / load_share
    events = powerctl.run(site(keys)).events
    return events.time_s[events.kind == "breaker_trip"].min()


@pytest.mark.parametrize(("load_share", "delays"), [(1.5, 25), (6, 1), (7.2, 0.69)])
def test_micrologic_trip_times(site, load_share, delays):
    keys = {"breakers.preset": "micrologic", "breakers.delay_s": 16}
    agrees(
        "MicroLogic trip times at 1.5, 6 and 7.2 times pickup",
        trip_s(site, load_share, 500, keys),
        16 * delays,
        "s",
        CALIBRATION,
        rel=0.015,
    )


def test_a_row_carries_ten_percent_overload_for_17_minutes_and_four_for_good(site):
    agrees(
        "Time to trip of Meta's row panel at 10 % overload",
        trip_s(site, 1.1, 1200, {}),
        17 * 60,
        "s",
        CALIBRATION,
        rel=0.005,
    )
    assert np.isnan(trip_s(site, 1.04, 5000, {}))


def test_a_trip_drops_what_is_beneath_it_and_stalls_that_job(site):
    keys = LOSSLESS | {"buildings.hall.rating_mw": 0.8, "jobs.pretrain.racks": 20}
    keys |= {
        "buildings.annex": {"racks": 8, "platform": "flat"},
        "jobs.other": {"racks": 4, "swing": 0},
    }
    result = powerctl.run(site(keys))
    end = result.timeseries.iloc[-1]
    assert (end["building.hall.power_mw"], end["job.pretrain.throughput"]) == (0, 0)
    assert end["job.other.throughput"] == 1
    first = result.summary["failures"][0]
    assert (first["kind"], first["where"]) == ("breaker_trip", "hall")
    assert result.summary["unserved_mwh"] == approx(1.6 * (40 - first["at_s"]) / 3600)


def test_the_supply_peaks_at_its_published_efficiency(site):
    def efficiency(cap_w):
        keys = LOSSLESS | {"losses.supply_efficiency": 0.975, "controller.kind": "static"}
        run = powerctl.run(site(keys | {"controller.gpu_cap_w": cap_w})).timeseries
        return (run.it_mw / (run.it_mw + run.loss_mw)).mean()

    agrees("Best efficiency of a rack supply", efficiency(600), 0.975, "", CALIBRATION)
    assert max(efficiency(300), efficiency(1000)) < 0.974


def test_distribution_loss_and_network_load(site):
    keys = LOSSLESS | {"losses.distribution_share": 0.02, "buildings.hall.network_share": 0.1}
    row = powerctl.run(site(keys)).timeseries.iloc[-1]
    assert row.network_mw == approx(0.16)
    assert row.loss_mw == approx(0.02 * (1.76 + row.cooling_mw) ** 2 / 1.6)


def test_time_over_the_ceiling_is_that_of_the_trailing_mean(site):
    result = powerctl.run(
        site({"site.ceiling_mw": 2.1, "site.ceiling_window_s": 2, "jobs.pretrain.start_s": 3})
    )
    over = result.timeseries.grid_mw.rolling(200).mean() > 2.1
    assert result.summary["over_ceiling_s"] == approx(over.sum() * 0.01) and over.any()


def test_a_ceiling_event_has_notice_a_ramp_and_grace(site):
    order = {
        "kind": "ceiling",
        "at_s": 5,
        "ceiling_mw": 1,
        "notice_s": 5,
        "ramp_s": 4,
        "duration_s": 20,
    }
    keys = {"site.ceiling_mw": 3}
    ceiling_mw = powerctl.run(site(keys, order)).timeseries.set_index("time_s").ceiling_mw
    assert ceiling_mw[[9, 12, 14, 29, 32, 35]].to_numpy() == approx([3, 2, 1, 1, 2, 3], abs=0.01)
    forgiven = powerctl.run(site(keys, order | {"grace_s": 15})).summary
    assert forgiven["failures"][0]["at_s"] == 25


@pytest.mark.parametrize(
    ("orders", "expected"),
    [
        ([(5, 3, {"notice_s": 10}), (10, 8, {"notice_s": 20})], {14: 10, 15: 3, 29: 3, 30: 8}),
        ([(5, 3, {"notice_s": 25}), (10, 8, {"duration_s": 5})], {10: 8, 15: 10, 29: 10, 30: 3}),
        ([(5, 6, {"duration_s": 15}), (10, 8, {"notice_s": 20})], {19: 6, 20: 10, 30: 8}),
    ],
)
def test_overlapping_ceiling_orders_each_keep_their_times(site, orders, expected):
    events = [{"kind": "ceiling", "at_s": at, "ceiling_mw": mw} | more for at, mw, more in orders]
    run = powerctl.run(site({"site.ceiling_mw": 10}, *events)).timeseries.set_index("time_s")
    assert {at_s: run.ceiling_mw[at_s] for at_s in expected} == approx(expected)


@pytest.mark.parametrize(
    ("second", "fails_at_s"),
    [
        ({"ceiling_mw": 0.9, "grace_s": 20}, 25),
        ({"ceiling_mw": 0.9, "grace_s": 5}, 15),
        ({"ceiling_mw": 0.9}, 10),
        ({"ceiling_mw": 4, "duration_s": 5}, 25),
    ],
)
def test_a_grace_lasts_until_a_further_cut_ends_it(site, second, fails_at_s):
    first = {"kind": "ceiling", "at_s": 5, "ceiling_mw": 1, "grace_s": 20}
    scenario = site({"site.ceiling_mw": 3}, first, {"kind": "ceiling", "at_s": 10} | second)
    assert powerctl.run(scenario).summary["failures"][0]["at_s"] == fails_at_s


@pytest.mark.parametrize(
    ("sets", "expected"),
    [
        ([(5, 6, 10), (10, 8, 10)], {7: 6, 12: 8, 17: 8, 22: 10}),
        ([(5, 6, 20), (10, 8, 5)], {12: 8, 17: 6, 27: 10}),
        ([(5, 6, 10), (10, 8, None)], {12: 8, 17: 8}),
        ([(5, 6, None), (10, 8, 5)], {12: 8, 17: 6}),
    ],
)
def test_of_overlapping_set_events_the_latest_that_is_left_counts(site, sets, expected):
    events = [
        {"kind": "set", "key": "site.ceiling_mw", "at_s": at_s, "value": mw, "duration_s": for_s}
        for at_s, mw, for_s in sets
    ]
    run = powerctl.run(site({"site.ceiling_mw": 10}, *events)).timeseries.set_index("time_s")
    assert {at_s: run.ceiling_mw[at_s] for at_s in expected} == expected
