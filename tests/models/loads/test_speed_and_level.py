"""Speed under a cap, a job that computes below its limit, and overshoot, against measurements."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.interpolate import PchipInterpolator

import powerctl
from powerctl.models.core.platforms import BUNDLED
from powerctl.models.loads.speed import speed_curve, speeds_at

GPUS, FIXED_MW = 16 * 64, 16 * (135 - 72 * 1.4 + 8 * 0.18) / 1e3
B300 = {450 / 1100: 0.496, 550 / 1100: 0.613, 700 / 1100: 0.770, 900 / 1100: 0.947}
ZEUS = {0.58: 0.57, 0.67: 0.71, 0.75: 0.84, 0.83: 0.93, 0.92: 0.97}
META = {1000 / 1200: 0.95}


def capped(cap_w):
    return {"controller.kind": "static", "controller.gpu_cap_w": cap_w}


def assert_in_every_range(points):
    caps, speeds = np.array(list(points.items())).T
    for platform in BUNDLED.values():
        idle_share = platform.gpu_idle_w / platform.gpu_limit_w
        low, high = (
            speeds_at(speed_curve(each, idle_share), caps)
            for each in platform.plausible("speed_by_cap")
        )
        assert (low <= speeds).all() and (speeds <= high).all()


@pytest.mark.parametrize("points", [B300, ZEUS, META])
def test_the_default_range_contains_the_published_points(points):
    assert_in_every_range(points)


def test_the_default_range_contains_emeralds_curves(shared_data):
    table = pd.read_csv(shared_data / "powercap" / "emerald_256gpu_llm.csv")
    for _, rows in table.groupby("Workload"):
        assert_in_every_range(
            dict(zip(rows["GPU power cap"] / 400, rows["normalized throughput"], strict=True))
        )


@pytest.mark.parametrize("platform", BUNDLED.values())
def test_each_default_lies_in_its_range(platform):
    caps = np.linspace(0.15, 1, 200)
    own = speeds_at(
        speed_curve(platform.speed_by_cap, platform.gpu_idle_w / platform.gpu_limit_w), caps
    )
    low, high = (
        speeds_at(speed_curve(each, platform.gpu_idle_w / platform.gpu_limit_w), caps)
        for each in platform.plausible("speed_by_cap")
    )
    assert (low <= own).all() and (own <= high).all()
    for name in ("junction_k_w", "plate_w_k", "liquid_share"):
        assert platform.plausible(name)[0] <= getattr(platform, name) <= platform.plausible(name)[1]


@pytest.mark.parametrize("share", [0.2, 0.3, 0.41, 0.62, 0.93])
def test_a_table_is_a_monotone_cubic_above_a_line_to_idle(site, share):
    table = [[0.3, 0.2], [0.5, 0.7], [0.75, 0.95], [1, 1]]
    cubic, line = (
        PchipInterpolator(*np.array(table).T),
        np.interp(share, [180 / 1400, 0.3], [0.001, 0.2]),
    )
    summary = powerctl.run(
        site(capped(1400 * share) | {"jobs.pretrain.speed_by_cap": table})
    ).summary
    assert summary["throughput"] == approx(cubic(share) if share >= 0.3 else line)


def test_a_job_below_its_limit_keeps_its_swing(site):
    it_mw = powerctl.run(site({"jobs.pretrain.compute_level": 0.8})).timeseries.it_mw
    peak_mw = FIXED_MW + GPUS * 1120 / 1e6
    assert (it_mw.max(), it_mw.min()) == approx((peak_mw, 0.65 * peak_mw))


@pytest.mark.parametrize(("cap_w", "speed"), [(1200, 1), (1120, 1), (560, 0.613)])
def test_a_cap_slows_it_by_the_share_of_its_own_draw_that_is_left(site, cap_w, speed):
    result = powerctl.run(site(capped(cap_w) | {"jobs.pretrain.compute_level": 0.8}))
    assert result.summary["throughput"] == approx(speed)
    assert result.timeseries.it_mw.max() == approx(FIXED_MW + GPUS * min(cap_w, 1120) / 1e6)


def test_its_own_table_is_taken_as_it_was_measured(site):
    job = {"compute_level": 0.8, "speed_by_cap": [[0.5, 0.7], [1, 1]]}
    assert powerctl.run(site(capped(700) | {"jobs.pretrain": job})).summary["throughput"] == approx(
        0.7
    )


@pytest.mark.parametrize("kind", ["dimmer", "three-band"])
def test_a_controller_wastes_no_time_on_caps_that_do_not_bind(site, kind):
    """A job at 60 % of a 1,400 W limit is the same load as one at all of an 840 W limit."""
    cut = {"kind": "ceiling", "at_s": 10, "ceiling_mw": 1.2}
    keys = {
        "controller.kind": kind,
        "site.ceiling_mw": 2,
        "jobs.pretrain.swing": 0,
        "buildings.hall.cooling": "none",
        "buildings.hall.network_share": 0,
        "losses": {"supply_efficiency": 1, "distribution_share": 0},
    }
    below = powerctl.run(site(keys | {"jobs.pretrain.compute_level": 0.6}, cut)).timeseries
    small = {"platforms.clemente": {"gpu_limit_w": 840, "rack_kw": 135 - 72 * 0.56}}
    level = powerctl.run(site(keys | small, cut)).timeseries
    assert below.it_mw.iloc[-1] < 0.9 * below.it_mw.iloc[0]
    assert below.it_mw.to_numpy() == approx(level.it_mw.to_numpy(), rel=1e-3)


def test_a_level_that_leaves_no_room_for_the_swing_is_refused(site):
    with pytest.raises(powerctl.InputError, match=r"jobs.pretrain.swing.*at most 0.245"):
        site({"jobs.pretrain.compute_level": 0.3})
    with pytest.raises(powerctl.InputError, match=r"jobs.pretrain.compute_level.*0.129"):
        site({"jobs.pretrain.compute_level": 0.1, "jobs.pretrain.swing": 0})


@pytest.mark.parametrize("period_s", [4, 0.7, 0.2])
@pytest.mark.parametrize("cap_w", [1400, 1000])
def test_overshoot_is_the_same_watts_under_any_cap_and_adds_no_energy(site, cap_w, period_s):
    keys = capped(cap_w) | {"jobs.pretrain.period_s": period_s, "run.duration_s": 100}
    keys["jobs.pretrain.edge_s"] = 0.02
    plain = powerctl.run(site(keys)).timeseries.it_mw
    over = powerctl.run(site(keys | {"gpu.overshoot_share": 0.15})).timeseries.it_mw
    assert over.max() - plain.max() == approx(GPUS * 210 / 1e6)
    assert over.mean() == approx(plain.mean(), rel=1e-3)  # its first step overlaps the edge


@pytest.fixture
def square(tmp_path):
    """Makes the keys of a GPU's trace that is high for a share of each 4 s."""

    def make(high, low, share):
        rows = (f"{at / 10},{1400 * (high if at % 40 < 40 * share else low)}" for at in range(1201))
        (tmp_path / "log.csv").write_text("\n".join(["time_s,gpu_power_w", *rows]))
        job = {"trace": str(tmp_path / "log.csv"), "trace_scope": "gpu", "trace_limit_w": 1400}
        return {"jobs.pretrain": job, "run.duration_s": 200}

    return make


def test_a_traced_jobs_own_table_is_taken_as_it_was_measured(site, square):
    table = {"jobs.pretrain.speed_by_cap": [[0.4, 0.6], [0.5, 0.8], [0.7, 1], [1, 1]]}
    summary = powerctl.run(site(square(0.7, 0.3, 0.7) | table | capped(700))).summary
    assert summary["throughput"] == approx(0.8, rel=0.02)


@pytest.mark.parametrize("share", [0.1, 0.3, 0.7])
def test_a_cap_under_a_traces_trough_slows_it_no_more_than_a_flat_load(site, square, share):
    summary = powerctl.run(site(square(1, 0.8, share) | capped(700))).summary
    assert 0.613 * 0.98 < summary["throughput"] < 0.77  # the table at 700 of 1,400 W and of 1,100 W


def test_the_dimmer_knows_that_a_floor_lifts_a_job_over_its_level(site):
    keys = {"jobs.pretrain": {"compute_level": 0.6, "swing": 0.2}, "gpu_floor": {}}
    keys |= {"controller.kind": "dimmer", "site.ceiling_mw": 2.1, "run.duration_s": 120}
    result = powerctl.run(site(keys))
    assert result.summary["holds"] and np.ptp(result.timeseries.gpu_cap_mean_w) < 20


def test_a_cap_does_not_stretch_the_wait_for_the_fibre(site):
    keys = {"buildings.hall": {"racks": 8, "count": 2, "fibre_km": 1000}, "run.step_s": 0.1}
    keys |= {"jobs.pretrain.speed_by_cap": [[0.5, 0.5], [1, 1]]}
    summary = powerctl.run(site(keys | capped(700))).summary
    wait_s = 200 * 2 * 2000 * 1.468 / 299_792.458
    assert summary["throughput"] == approx((4 + wait_s) / (8 + wait_s))
    assert summary["goodput"] == approx(4 / (4 + wait_s))
