import numpy as np
import pytest

import powerctl
from powerctl import bundled


@pytest.fixture(scope="module")
def prometheus():
    return powerctl.run(powerctl.load())


@pytest.mark.parametrize("name", bundled.scenario_files())
def test_each_has_a_job_named_pretrain(name):
    assert "pretrain" in powerctl.load(name).jobs


@pytest.mark.parametrize(
    ("name", "racks", "key", "gpus"),
    [
        ("prometheus", 1152, "gpus_installed", 82944),
        ("single-job", 523, "gpus_working", 32768),
        ("gigawatt", 13824, "gpus_installed", 995328),
    ],
)
def test_sizes(name, racks, key, gpus):
    summary = powerctl.run(powerctl.load(name, {"run.duration_s": 10})).summary
    assert (summary["racks"], summary[key], summary["holds"]) == (racks, gpus, True)


def test_prometheus_needs_its_dimmer(prometheus):
    assert prometheus.summary["holds"] and prometheus.summary["sustained"]
    assert prometheus.summary["warnings"] == []
    assert {"checkpoint", "pause_job"} <= set(prometheus.events.kind)
    free = powerctl.run(powerctl.load("prometheus", {"controller.kind": "none"}))
    assert not free.summary["holds"]
    # Meta's swing is between computing and communicating, so the 50 ms overshoots are averaged out.
    it_mw = free.timeseries.it_mw[:15000].rolling(50).mean().dropna()
    assert 0.3 <= np.ptp(it_mw) / it_mw.max() <= 0.4 and np.ptp(it_mw) > 20


def test_each_of_its_stores_does_its_part(prometheus):
    run = prometheus.timeseries
    load_mw = run.it_mw + run.cooling_mw + run.network_mw + run.loss_mw
    after_trays_mw = load_mw - run.capacitor_mw
    assert after_trays_mw[:15000].std() < 0.6 * load_mw[:15000].std()
    assert run.grid_mw[:15000].std() < 0.3 * after_trays_mw[:15000].std()
    assert run.rack_battery_mw[33000:34000].mean() > 10  # they take the restart


def test_recharging_batteries_trip_rows_unless_the_dimmer_makes_room():
    assert powerctl.run(powerctl.load("battery-recharge")).summary["holds"]
    free = powerctl.run(powerctl.load("battery-recharge", {"controller.kind": "none"})).summary
    assert free["failures"][0]["kind"] == "breaker_trip" and free["failures"][0]["at_s"] > 135


@pytest.mark.slow
def test_campus_caps_training_to_keep_serving():
    result = powerctl.run(powerctl.load("campus", {"run.step_s": 0.1, "run.duration_s": 210}))
    summary, run = result.summary, result.timeseries
    assert summary["holds"] and summary["sustained"] and summary["pue"] and summary["energy_cost"]
    assert summary["jobs"]["serve"]["served_share"] == pytest.approx(1)
    assert (run["job.serve.gpu_cap_w"] == 700).all()
    assert run["job.pretrain.gpu_cap_w"].iloc[-1] < 1300 < run["job.pretrain.gpu_cap_w"][1400]
    assert run["feed.a.power_mw"][700] == 0 and run["feed.b.power_mw"][700] > 250
