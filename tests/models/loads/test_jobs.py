import numpy as np
import pytest
from pytest import approx

import powerctl
from tests.validation.record import CALIBRATION, agrees

RACKS = 16
OVERHEAD_KW = 135 - 72 * 1.4
PEAK_MW = RACKS * (OVERHEAD_KW + 8 * 0.18 + 64 * 1.4) / 1e3
IDLE_MW = RACKS * (OVERHEAD_KW + 72 * 0.18) / 1e3
STATIC = {"controller.kind": "static"}


def series(scenario, controller=None):
    return powerctl.run(scenario, controller).timeseries.set_index("time_s")


def period_s(it_mw):
    high = it_mw > (it_mw.max() + it_mw.min()) / 2
    return np.diff(it_mw.index[high & ~high.shift(fill_value=True)]).mean()


def test_the_load_is_the_square_wave_that_the_keys_describe(site):
    it_mw = series(site()).it_mw
    assert it_mw.max() == approx(PEAK_MW)
    assert it_mw.min() == approx(0.65 * PEAK_MW)
    agrees("Mean load of a square wave", it_mw.mean(), PEAK_MW * (0.7 + 0.3 * 0.65), "MW")
    assert period_s(it_mw) == approx(4, abs=0.002)


@pytest.mark.parametrize("step_s", [0.001, 0.03, 1.0])
def test_any_step_gets_the_energy_of_a_capped_job(site, step_s):
    # Meta's point: a sixth off the limit costs 5 %.
    keys = STATIC | {"controller.gpu_cap_w": 1400 * 0.8333, "run.step_s": step_s}
    it_mw = series(site(keys | {"run.duration_s": 240})).it_mw  # 57 whole periods
    capped_mw = PEAK_MW - RACKS * 64 * 1400 * 0.1667 / 1e6
    communicating = 1.2 * 0.95 / 4
    assert it_mw.mean() == approx(capped_mw * (1 - communicating) + 0.65 * PEAK_MW * communicating)


@pytest.mark.parametrize(
    ("platform", "cap_w", "speed"),
    [("catalina", 1000, 0.95), ("hgx-h100", 0.75 * 700, 0.865), ("hgx-h100", 0.625 * 700, 0.78)],
)
def test_a_cap_stretches_the_step_by_the_published_slowdown(site, platform, cap_w, speed):
    keys = STATIC | {"controller.gpu_cap_w": cap_w, "buildings.hall.platform": platform}
    run = series(site(keys | {"run.duration_s": 100}))
    agrees(
        "Speed under a cap, at Meta's and Emerald AI's points",
        run.throughput.mean(),
        speed,
        "",
        CALIBRATION,
        abs=1e-3,
    )
    assert period_s(run.it_mw) == approx(4 / speed, rel=2e-3)


def test_one_slow_rack_sets_the_pace_and_the_others_draw_less(site):
    class OneSlow:
        def step(self, telemetry):
            return powerctl.Command(gpu_cap_w=[1050] + [1400] * 15)

    uneven = series(site(), OneSlow()).loc[5:]
    even = series(site(STATIC | {"controller.gpu_cap_w": 1050})).loc[5:]
    assert uneven.throughput.mean() == approx(even.throughput.mean())
    assert even.it_mw.max() < uneven.it_mw.max() < 0.95 * PEAK_MW


def test_edges_take_their_time_and_skew_spreads_them(site):
    def steepest(keys):
        return series(site(keys | {"buildings.hall.racks": 800})).it_mw.diff().max() / 50

    swing_mw = 0.35 * PEAK_MW
    assert steepest({"jobs.pretrain.edge_s": 0.2}) == approx(swing_mw * 0.01 / 0.2)
    assert steepest({"jobs.pretrain.skew_s": 0.15}) == approx(swing_mw / 16, rel=0.35)


def test_jitter_varies_steps_within_its_bound(site):
    it_mw = series(site({"jobs.pretrain.jitter_share": 0.1, "run.duration_s": 400})).it_mw
    high = it_mw > 0.8 * PEAK_MW
    lengths_s = np.diff(it_mw.index[high & ~high.shift(fill_value=True)])
    assert lengths_s.min() >= 3.59 and lengths_s.max() <= 4.41
    assert lengths_s.std() == approx(0.4 / 3**0.5, rel=0.2)


def test_overshoot_is_brief_and_the_limit_holds_over_a_second(site):
    it_mw = series(site({"gpu.overshoot_share": 0.1})).it_mw
    assert it_mw.max() == approx(PEAK_MW + RACKS * 64 * 140 / 1e6)
    assert (it_mw > PEAK_MW * 1.001).sum() * 0.01 == approx(10 * 0.05)
    assert it_mw.rolling(100).mean().max() <= PEAK_MW * (1 + 1e-9)


def test_start_and_stop_ramp(site):
    job = {"start_s": 5, "stop_s": 25, "ramp_s": 10, "swing": 0}
    run = series(site({"jobs.pretrain": job | {"racks": 16}}))
    expected = np.interp(run.index + 0.005, [5, 15, 25, 35], [IDLE_MW, PEAK_MW, PEAK_MW, IDLE_MW])
    assert run.it_mw.to_numpy() == approx(expected)


def test_a_pause_idles_the_job_and_is_no_loss_of_throughput(site):
    result = powerctl.run(site({}, {"kind": "pause_job", "at_s": 10, "duration_s": 5}))
    it_mw = result.timeseries.set_index("time_s").it_mw
    assert it_mw.loc[10:14.99].to_numpy() == approx(IDLE_MW)
    assert it_mw.loc[15:].max() == approx(PEAK_MW)
    assert result.summary["throughput"] == approx(1)
    assert result.events.kind.tolist() == ["pause_job", "pause_job_end"]


def test_a_checkpoint_dips_at_the_end_of_a_step(site):
    keys = {"checkpoint_every_s": 20, "checkpoint_s": 5, "checkpoint_level": 0}
    result = powerctl.run(site({f"jobs.pretrain.{name}": value for name, value in keys.items()}))
    assert np.isclose(result.timeseries.it_mw, IDLE_MW).sum() == approx(500, abs=1)
    assert result.events.time_s.tolist() == approx([22.6], abs=0.11)  # it opens 1.4 s into a step


@pytest.mark.parametrize("step_s", [0.01, 1.0])
def test_the_floor_burns_the_trough_away(site, step_s):
    result = powerctl.run(site({"gpu_floor.share": 0.9, "run.step_s": step_s}))
    floor_mw = PEAK_MW - RACKS * 64 * 140 / 1e6
    assert result.timeseries.it_mw.mean() == approx(0.7 * PEAK_MW + 0.3 * floor_mw)
    assert result.summary["burnt_mwh"] == approx((floor_mw - 0.65 * PEAK_MW) * 0.3 * 40 / 3600)


def test_the_floor_ramps_up_holds_and_ramps_down(site):
    keys = {"gpu_floor.share": 0.9, "jobs.pretrain.start_s": 0, "jobs.pretrain.stop_s": 80}
    it_mw = series(site(keys | {"run.duration_s": 160})).it_mw
    gpu_w = 180 + (it_mw - IDLE_MW) * 1e6 / (RACKS * 64)
    agrees(
        "GPU floor rising at 20 W/s, as in NVIDIA's example",
        gpu_w[[10, 30, 50]].to_numpy(),
        [380, 780, 1180],
        "W",
        abs=2.5,
    )
    assert gpu_w[[89, 100, 120, 159]].to_numpy() == approx([1260, 1060, 660, 180], abs=0.5)


def test_a_cap_takes_effect_after_its_delay(site):
    class Late:
        def step(self, telemetry):
            return powerctl.Command(gpu_cap_w=1000) if telemetry.time_s == 2 else None

    cap_w = series(site({"gpu.cap_delay_s": 0.25}), Late()).gpu_cap_mean_w
    assert (cap_w[2.24], cap_w[2.25]) == approx((1400, 1000))


def test_a_platform_of_the_users_own(site):
    own = {"rack_kw": 10, "gpu_limit_w": 1000, "gpus": 8, "spare_gpus": 0}
    run = series(site({"platforms.mine": own, "buildings.hall.platform": "mine"}))
    assert run.it_mw.max() == approx(0.16)


def test_a_trace_of_a_square_wave_acts_as_the_generated_job(site, tmp_path):
    time_s = np.arange(4001) * 0.01
    power_w = np.where(np.arange(4001) % 400 < 280, 1000, 650)
    np.savetxt(
        tmp_path / "t.csv", np.c_[time_s, power_w], "%g", ",", header="time_s,power_w", comments=""
    )
    keys = STATIC | {"controller.gpu_cap_w": 1050, "run.duration_s": 200}
    traced = {"jobs.pretrain.trace": tmp_path / "t.csv", "jobs.pretrain.trace_scope": "node"}
    replayed, generated = series(site(keys | traced)), series(site(keys))
    assert replayed.throughput.mean() == approx(generated.throughput.mean(), rel=3e-3)
    assert replayed.it_mw.mean() == approx(generated.it_mw.mean(), rel=3e-3)


@pytest.mark.slow
def test_the_measured_gpt3_trace_shows_at_the_racks_and_stretches(shared_data):
    def main_period_s(it_mw):
        swing = (it_mw - it_mw.mean()) * np.hanning(len(it_mw))
        hertz = np.fft.rfftfreq(1 << 21, 0.01)
        return 1 / hertz[np.argmax(abs(np.fft.rfft(swing, 1 << 21)) * (hertz > 0.05))]

    keys = {"jobs.pretrain.trace": shared_data / "traces/mlperf40_gpt3_512xH100"}
    free = series(powerctl.load("single-job", keys))["job.pretrain.it_mw"].loc[10:]
    agrees(
        "Strongest spectral line of the GPT-3 log, replayed at the racks",
        main_period_s(free),
        10.9,
        "s",
        abs=0.1,
    )
    assert free.quantile(0.05) / free.quantile(0.95) == approx(406 / 456, abs=0.02)
    capped = series(powerctl.load("single-job", keys | STATIC | {"controller.gpu_cap_w": 1260}))
    assert main_period_s(capped.it_mw.loc[10:]) > 1.005 * main_period_s(free)
    assert capped["job.pretrain.it_mw"].max() < 0.95 * free.max()


def test_a_replica_that_drops_falls_from_its_floor_and_climbs_back(site):
    keys = {"gpu_floor.share": 0.9, "jobs.pretrain.replicas": 2, "jobs.pretrain.swing": 0}
    fault = {"kind": "interruption", "at_s": 10, "duration_s": 80}
    it_mw = series(site(keys | {"run.duration_s": 160}, fault)).it_mw

    def site_mw(out_w, others_w):
        return IDLE_MW + (out_w + others_w - 2 * 180) * RACKS / 2 * 64 / 1e6

    falling = [site_mw(gpu_w, 1400) for gpu_w in (1260, 1060, 660, 180)]
    assert it_mw[[19, 30, 50, 89]].to_numpy() == approx(falling, rel=1e-3)
    assert it_mw[110] - it_mw[100] == approx(site_mw(200, 0) - site_mw(0, 0), rel=0.02)
    assert it_mw[159] == approx(PEAK_MW)


def test_racks_come_back_from_a_blackout_idle_whatever_their_floor_was(site):
    loss = {"kind": "utility_loss", "at_s": 10, "duration_s": 5}
    assert series(site({"gpu_floor.share": 0.9}, loss)).it_mw.loc[15:].max() == approx(IDLE_MW)


def test_a_burn_in_rises_at_the_floors_rate(site):
    keys = {"gpu_floor.share": 0.9, "jobs.pretrain.start_s": 100}
    it_mw = series(site(keys, {"kind": "burn_in", "at_s": 0})).it_mw
    assert it_mw[30] - it_mw[10] == approx(RACKS * 72 * 20 * 20 / 1e6, rel=0.01)
