"""A job on two platforms draws in each hall what a job of that hall alone would."""

import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl import Command

pytestmark = pytest.mark.slow
HALLS = {
    "new": {"racks": 8, "platform": "catalina", "cooling": "none"},
    "old": {"racks": 24, "platform": "hgx-h100", "cooling": "none"},
}
SERVING = {"preset": "inference", "daily_swing_share": 0, "burst_share": 0}


def emulator_of(jobs, order, cap_w):
    tables = {
        "run": {"duration_s": 12, "step_s": 0.005},
        "site": {"ceiling_mw": 9},
        "gpu": {"spread_share": 0},
        "buildings": {name: HALLS[name] for name in order},
        "jobs": jobs,
        "controller": {"kind": "static", "gpu_cap_w": cap_w} if cap_w else {"kind": "none"},
    }
    return powerctl.Emulator(powerctl.load(tables))


def gpu_w(emulator):
    """By hall, the opening mean, and the least and the most that a GPU then draws."""
    racks, seen = emulator.plant.racks, []
    opening = racks.mean_gpu_w.copy()
    for _ in range(600):
        emulator.advance(0.02)
        seen.append(racks.gpu_w.copy())
    topology = emulator.scenario.topology
    first = {
        name: list(topology.rack_building).index(at)
        for at, name in enumerate(topology.building_ids)
    }
    figures = np.array([opening, np.min(seen, axis=0), np.max(seen, axis=0)])
    return {name: figures[:, rack] for name, rack in first.items()}


@pytest.mark.parametrize("order", [("new", "old"), ("old", "new")])
@pytest.mark.parametrize("utilisation", [0, 0.01, 0.4, 0.9])
@pytest.mark.parametrize("cap_w", [400, 600, 1200])
def test_inference(order, utilisation, cap_w):
    job = SERVING | {"utilisation": utilisation}
    one = gpu_w(emulator_of({"both": job}, order, cap_w))
    two = gpu_w(emulator_of({name: job | {"buildings": [name]} for name in HALLS}, order, cap_w))
    for name in HALLS:
        assert one[name] == approx(two[name])


@pytest.mark.parametrize("order", [("new", "old"), ("old", "new")])
def test_a_saturated_gpu_draws_a_cap_that_is_one_share_on_both(order):
    emulator = emulator_of({"both": SERVING | {"utilisation": 1}}, order, None)
    emulator.step(Command(gpu_cap_share=0.55))
    emulator.advance(0.5)
    assert sorted(set(emulator.plant.racks.gpu_w.round(6))) == approx([0.55 * 700, 0.55 * 1200])


def test_the_overshoot_is_a_share_of_the_limit_under_the_lower_cap_too():
    job = {"jitter_share": 0, "skew_s": 0, "edge_s": 0.01}
    assert gpu_w(emulator_of({"both": job}, HALLS, 600))["new"][2] == approx(600 + 0.15 * 1200)


def test_racks_under_a_lower_cap_than_a_real_gpus_keep_to_theirs():
    emulator = emulator_of({"both": {}}, HALLS, 800)
    emulator.plant.apply(Command(job_load_share={"both": 1.0}))
    drawn = gpu_w(emulator)
    assert (drawn["new"][2], drawn["old"][2]) == approx((800, 700))


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("floor_w", [0, 455])
def test_racks_that_wait_spend_that_time_at_the_trough_or_the_floor(tmp_path, traced, floor_w):
    """An uncapped H100 computes at 560 W for 0.7 of an unstretched step, and else draws 210 W."""
    job = {"compute_level": 0.8, "swing": 32 * 350 / (6400 + 32 * 560), "jitter_share": 0}
    if traced:  # the log idles at first, so its later section is the one that counts
        time_s = np.arange(0, 600, 0.02)
        power_w = np.where(time_s < 100, 100, np.where(time_s % 4 < 2.8, 560, 210))
        job = logged(tmp_path, time_s, power_w)
    keys = {"run.duration_s": 500, "run.step_s": 0.02}
    keys |= {"gpu_floor.share": floor_w / 700} if floor_w else {}
    scenario = emulator_of({"both": job}, HALLS, 700).scenario
    keys |= {"losses": {"distribution_share": 0, "supply_efficiency": 1}}
    keys |= {"buildings.old.network_share": 0, "controller.gpu_cap_w": 700}
    series = powerctl.run(powerctl.load(scenario, keys)).timeseries.query("time_s > 150")
    rest_w, pace = max(210, floor_w), series.throughput.mean()
    mean_w = (series["building.old.power_mw"].mean() * 1e6 / 24 - 6400) / 32
    assert pace < 0.9
    assert mean_w == approx(rest_w + (560 - rest_w) * 0.7 * pace, rel=0.01)


@pytest.mark.parametrize("target", HALLS)
@pytest.mark.parametrize(("ceiling_mw", "at_s"), [(1.5, 60), (1.5, 61.5), (1.5, 62.5), (9, 60)])
def test_the_dimmer_reserves_a_dropped_replicas_own_power(target, ceiling_mw, at_s):
    """So the caps stay where they were, and the replica can rejoin."""
    keys = {"site": {"ceiling_mw": ceiling_mw, "ceiling_window_s": 20}}
    keys |= {"run": {"duration_s": 300, "step_s": 0.05}}
    keys |= {"controller.kind": "dimmer", "controller.target_share": 0.97}
    keys |= {"events": [{"kind": "interruption", "at_s": at_s, "target": target}]}
    job = {"replicas": 4, "compute_share": 0.9, "swing": 0.15}
    scenario = emulator_of({"both": job}, HALLS, None).scenario
    result = powerctl.run(powerctl.load(scenario, keys))
    pace = result.timeseries.set_index("time_s").throughput
    assert result.summary["holds"]
    assert pace.loc[90:170].mean() == approx(pace.loc[:50].mean(), abs=0.005)
    meter_mw = result.timeseries.grid_mw.rolling(400).mean()
    assert meter_mw[3600:].max() < 1.005 * meter_mw[:1200].max()


def logged(tmp_path, time_s, power_w):
    rows, log = np.c_[time_s, power_w], tmp_path / "gpu.csv"
    np.savetxt(log, rows, "%.2f", ",", header="time_s,power_w", comments="")
    return {"trace": str(log), "trace_scope": "gpu", "trace_limit_w": 700}


@pytest.mark.parametrize("heavy_s", [0.06, 100])
def test_no_rack_waits_where_a_log_is_under_every_cap(tmp_path, heavy_s):
    time_s = np.arange(0, 400, 0.02)
    top_w = np.where(time_s < heavy_s, 700, 390)
    job = logged(tmp_path, time_s, np.where(time_s % 4 < 2.8, top_w, 150))
    emulator = emulator_of({"both": job}, HALLS, 700)
    emulator = powerctl.Emulator(powerctl.load(emulator.scenario, {"run.duration_s": 300}))
    emulator.advance(200)
    assert gpu_w(emulator)["old"][1:] == approx([150, 390])


@pytest.mark.parametrize(("step_s", "warns"), [(1, True), (0.02, False)])
def test_a_log_that_swings_within_a_step_under_a_floor_is_warned_of(site, tmp_path, step_s, warns):
    time_s = np.arange(0, 60, 0.02)
    job = logged(tmp_path, time_s, np.where(time_s % 1 < 0.7, 680, 210))
    keys = {"jobs.pretrain": job, "gpu_floor.share": 0.65, "run.step_s": step_s}
    # Its GPUs should average 0.7 × 680 + 0.3 × 455 W, and the log's own mean is 12 % under that.
    assert ("by about -12%" in str(powerctl.run(site(keys)).summary["warnings"])) == warns


@pytest.mark.parametrize("target", HALLS)
def test_the_reserve_for_a_replica_that_is_back_from_a_burn_in_lets_it_rejoin(target):
    keys = {"site": {"ceiling_mw": 1.5, "ceiling_window_s": 20}}
    keys |= {"run": {"duration_s": 420, "step_s": 0.1}}
    keys |= {"controller.kind": "dimmer", "controller.target_share": 0.97}
    burn_in = {"kind": "burn_in", "at_s": 60, "duration_s": 120, "target": f"{target}/row-1"}
    scenario = emulator_of({"both": {"replicas": 4}}, HALLS, None).scenario
    series = powerctl.run(powerctl.load(scenario, keys | {"events": [burn_in]})).timeseries
    assert series.grid_mw.rolling(200).mean()[2500:].max() < 1.5


@pytest.mark.parametrize("shape", ["checkpoints", "three levels", "noisy"])
def test_racks_that_wait_keep_the_energy_of_any_log(tmp_path, shape):
    """Uncapped, they draw the log's own energy, and the trough for all the added time."""
    time_s = np.arange(0, 600, 0.02)
    power_w = np.where(time_s % 4 < 2.8, 640.0, 450.0)
    if shape == "checkpoints":
        power_w[time_s % 300 > 280] = 120
    elif shape == "three levels":
        power_w[time_s % 4 < 1.4] = 690
        power_w[abs(time_s % 4 - 2.1) < 0.7] = 560
    else:
        power_w += np.random.default_rng(0).uniform(-40, 40, len(time_s)) * (power_w > 500)
    scenario = emulator_of({"both": logged(tmp_path, time_s, power_w)}, HALLS, 700).scenario
    keys = {"run": {"duration_s": 1500, "step_s": 0.02}, "buildings.old.network_share": 0}
    keys |= {"losses": {"distribution_share": 0, "supply_efficiency": 1}}
    series = powerctl.run(powerctl.load(scenario, keys)).timeseries
    series = series[series.throughput.cumsum() * 0.02 < 600]
    mean_w = (series["building.old.power_mw"].mean() * 1e6 / 24 - 6400) / 32
    pace = series.throughput.mean()
    assert mean_w == approx(pace * power_w.mean() + (1 - pace) * 450, rel=0.005)


def test_the_reserve_outlasts_one_halls_long_outage():
    keys = {"site": {"ceiling_mw": 1.5, "ceiling_window_s": 20}, "controller.kind": "dimmer"}
    keys |= {"run": {"duration_s": 700, "step_s": 0.1}}
    keys |= {"events": [{"kind": "utility_loss", "at_s": 60, "duration_s": 400, "target": "old"}]}
    scenario = emulator_of({"both": {"replicas": 8}}, HALLS, None).scenario
    meter_mw = powerctl.run(powerctl.load(scenario, keys)).timeseries.grid_mw.rolling(200).mean()
    assert meter_mw[4600:].max() < 1.01 * meter_mw[:600].max()
