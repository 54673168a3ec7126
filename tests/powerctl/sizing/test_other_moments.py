"""Beside its answer, `size` gives the size that holds at other moments of a stop or a fault."""

import json

import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl.batch.variants import variant
from powerctl.errors import InputError
from powerctl.sizing.cases import storage_cases
from powerctl.sizing.changes import changes_of
from powerctl.sizing.trial import Case
from powerctl.sizing.wording import key_lines

pytestmark = pytest.mark.slow
KEY = "generators.gas.power_mw"
ISLAND = {
    "run": {"duration_s": 60, "step_s": 0.02},
    "site": {"ceiling_mw": 20},
    "utility": {"connected": False},
    "generators": {"gas": {"count": 3, "power_mw": 1}},
    "buildings": {"hall": {"racks": 8, "cooling": "none"}},
    "jobs": {"job": {"swing": 0.3, "ramp_s": 0.5, "jitter_share": 0}},
    "controller": {"kind": "none"},
    "limits": {"frequency": {"kind": "frequency", "max_deviation_hz": 1}},
}
STOPS = [{"jobs.job.stop_s": 42 + at / 3} for at in range(12)]
FAULTS = [
    {"events": [{"kind": "interruption", "at_s": at_s}], "run.duration_s": 400}
    for at_s in (20.5, 21, 21.5, 22, 22.5, 23, 23.5, 24)
]


def size(keys, high=6):
    return powerctl.size_key(powerctl.load(ISLAND, keys), KEY, 0.3, high, workers=1)


def holds(keys, power_mw):
    return powerctl.run(powerctl.load(ISLAND, keys | {KEY: power_mw})).summary["holds"]


@pytest.mark.parametrize(
    ("keys", "moments"),
    [
        ({"jobs.job.stop_s": 42}, STOPS),
        ({"jobs.job.stop_s": 5000}, STOPS),
        ({"jobs.job.mtbi_gpu_h": 47000}, FAULTS),
    ],
)
def test_it_is_the_least_that_holds_at_each_point_of_a_step(keys, moments):
    answer = size(keys)
    power_mw = answer["other_moments"]["value"]
    assert power_mw > 1.5 * answer["value"]
    assert all(holds(each, 1.01 * power_mw) for each in moments)
    assert not all(holds(each, 0.97 * power_mw) for each in moments)
    assert f"it takes {power_mw:g}." in key_lines(answer, largest=False)[0]
    assert "not tried on that fall" not in str(answer["warnings"])


def test_it_is_null_where_the_range_has_none():
    answer = size({"jobs.job.stop_s": 42}, high=1.2)
    assert "Some moments take generators.gas.power_mw = " in str(answer["warnings"])
    assert answer["other_moments"] == {"value": None}
    assert "nothing that was tried holds at all" in key_lines(answer, largest=False)[0]


def test_a_site_with_no_change_has_no_other_moments():
    assert size({})["other_moments"] is None


def test_a_stop_that_is_moved_past_the_runs_end_still_meets_the_limits():
    late = {"jobs.job": {"period_s": 20, "stop_s": 51}, "run.duration_s": 54}
    power_mw = size(late)["other_moments"]["value"]
    assert holds(late | {"jobs.job.stop_s": 55, "run.duration_s": 70}, power_mw)


def test_jobs_that_stop_together_after_the_run_are_tried_together():
    job = ISLAND["jobs"]["job"] | {"racks": 4, "swing": 0}
    late, soon = (
        {"jobs.job": job | {"stop_s": s}, "jobs.other": job | {"stop_s": s}} for s in (5e3, 20)
    )
    assert size(late)["other_moments"]["value"] == approx(size(soon)["value"], rel=0.02)


def test_a_key_of_an_event_can_be_sized_on_an_island_with_faults():
    keys = {"jobs.job.mtbi_gpu_h": 47000, "generators.gas": {"count": 6, "power_mw": 2}}
    keys |= {"events": [{"kind": "generator_trip", "at_s": 20, "count": 1}]}
    answer = powerctl.size_key(powerctl.load(ISLAND, keys), "events.0.count", 1, 5, largest=True)
    assert 1 <= answer["value"] < 5


@pytest.fixture
def peaking(tmp_path):
    """A job whose log is at 60 % of the limit, but at the limit from 70 to 90 s."""
    time_s, log = np.arange(0, 120, 0.1), tmp_path / "gpu.csv"
    rows = np.c_[time_s, np.where(abs(time_s - 80) < 10, 700, 420)]
    np.savetxt(log, rows, "%.1f", ",", header="time_s,power_w", comments="")
    return {"trace": str(log), "trace_scope": "gpu", "trace_limit_w": 700}


def test_a_fault_is_played_at_the_peak_of_a_log(peaking):
    keys = {"jobs.job": peaking | {"mtbi_gpu_h": 47000, "restart_s": 20}, "run.step_s": 0.05}
    power_mw = size(keys)["other_moments"]["value"]
    fault = {"events": [{"kind": "interruption", "at_s": 80}], "run.duration_s": 150}
    assert holds(keys | fault, power_mw)


@pytest.mark.parametrize(
    "events",
    [
        [{"kind": "utility_loss", "at_s": 0, "duration_s": 1}],
        [
            {"kind": "telemetry_loss", "at_s": 10, "duration_s": 5},
            {"kind": "utility_loss", "at_s": 45, "duration_s": 1},
        ],
    ],
)
def test_a_store_meets_the_peak_of_a_log_and_of_another_jobs_step_at_once(site, peaking, events):
    keys = {
        "jobs.pretrain": peaking | {"racks": 8},
        "jobs.other": {"racks": 8, "period_s": 10, "compute_share": 0.3},
    }
    keys |= {"buildings.hall.cooling": "none", "run": {"step_s": 0.05, "duration_s": 60}}
    store = {"site_storage": {"grid_forming": True, "energy_mwh": 1}}
    answer = powerctl.size_key(site(keys | store, *events), "site_storage.power_mw", 0.5, 4)
    peak_mw = powerctl.run(site(keys | {"run.duration_s": 120})).summary["grid_peak_mw"]
    assert answer["other_moments"]["value"] == approx(peak_mw, rel=0.02)


def test_generators_that_are_out_throughout_are_out_in_a_fault_too():
    keys = {"jobs.job": {"mtbi_gpu_h": 47000, "restart_s": 20, "swing": 0}, "run.step_s": 0.05}
    out, key = {"kind": "generator_trip", "at_s": 0, "count": 2}, "generators.gas.count"
    fault = {"events": [out, {"kind": "interruption", "at_s": 20.5}], "run.duration_s": 100}
    unplayed, written = (
        powerctl.size_key(powerctl.load(ISLAND, keys | each), key, 3, 30)
        for each in ({"events": [out]}, fault)
    )
    assert unplayed["other_moments"]["value"] == written["value"]


UPS = {"buildings.hall": {"cooling": "none", "ups": {"power_mw": 4}}, "run.step_s": 0.05}


def ups_mwh(scenario):
    answer = powerctl.size_key(scenario, "buildings.hall.ups.energy_mwh", 1e-4, 1)
    return (answer["other_moments"] or answer)["value"]


def test_an_end_moves_with_the_event_that_it_names(site):
    loss = {"kind": "utility_loss", "at_s": 23}
    end = {"kind": "end", "event": "utility_loss", "began_s": 23, "at_s": 24}
    assert ups_mwh(site(UPS, loss, end)) == approx(
        ups_mwh(site(UPS, loss | {"duration_s": 1})), rel=0.02
    )


def test_a_long_outage_meets_the_heaviest_stretch_of_a_log(site, tmp_path):
    time_s, log = np.arange(0, 300, 0.5), tmp_path / "gpu.csv"
    power_w = np.select([abs(time_s - 100) < 5, abs(time_s - 240) < 45], [700, 670], 200)
    np.savetxt(log, np.c_[time_s, power_w], "%.1f", ",", header="time_s,power_w", comments="")
    keys = UPS | {"jobs.pretrain": {"trace": str(log), "trace_scope": "gpu", "trace_limit_w": 700}}
    loss = {"kind": "utility_loss", "duration_s": 60}
    early, within = (ups_mwh(site(keys, loss | {"at_s": at_s})) for at_s in (10, 205))
    assert early == approx(within, rel=0.03)


def test_a_stop_is_not_moved_into_its_own_notice(site):
    jobs = {"jobs.pretrain": {"racks": 8, "stop_s": 35, "notice_s": 30}, "jobs.other.racks": 8}
    (stop,) = changes_of(site(jobs))
    assert stop.earliest_s == 30


def test_an_announced_cut_is_brought_to_the_peak_and_not_its_announcement(site, peaking):
    keys = {"jobs.pretrain": peaking, "buildings.hall.cooling": "none", "run.step_s": 0.1}
    cut = {"kind": "ceiling", "at_s": 5, "notice_s": 30, "duration_s": 5, "ceiling_mw": 1}
    answer = powerctl.size_key(
        site(keys | {"run.duration_s": 120}, cut), "events.0.ceiling_mw", 1, 4
    )
    peak_mw = powerctl.run(site(keys | {"run.duration_s": 120})).summary["grid_peak_mw"]
    assert answer["other_moments"]["value"] == approx(peak_mw, rel=0.011)


def test_an_outage_in_a_checkpoint_is_also_tried_in_training(site):
    loss = {"kind": "utility_loss", "at_s": 20, "duration_s": 10}
    pausing = {"jobs.pretrain": {"checkpoint_every_s": 18, "checkpoint_s": 30}}
    assert ups_mwh(site(UPS | pausing, loss)) == approx(ups_mwh(site(UPS, loss)), rel=0.03)


def test_the_written_value_of_a_length_that_is_searched_does_not_matter(site, tmp_path):
    time_s, log = np.arange(0, 200, 0.5), tmp_path / "gpu.csv"
    power_w = np.select([abs(time_s - 60) < 3, abs(time_s - 160) < 30], [700, 670], 200)
    np.savetxt(log, np.c_[time_s, power_w], "%.1f", ",", header="time_s,power_w", comments="")
    keys = UPS | {"jobs.pretrain": {"trace": str(log), "trace_scope": "gpu", "trace_limit_w": 700}}
    keys |= {"buildings.hall.ups.energy_mwh": 0.02}

    def longest_s(at_s):
        scenario = site(keys, {"kind": "utility_loss", "at_s": at_s, "duration_s": 2})
        return powerctl.size_key(scenario, "events.0.duration_s", 2, 100, largest=True)

    assert longest_s(5)["other_moments"]["value"] == approx(longest_s(132)["value"], rel=0.04)


def test_a_grid_limit_meets_jobs_that_stop_together_after_the_run(site):
    """With no store, the meter falls by all that the two draw over idle."""
    job, key = {"racks": 8, "swing": 0, "ramp_s": 1, "stop_s": 900}, "limits.step.max_mw"
    keys = {"jobs.pretrain": job, "jobs.other": job, "buildings.hall.cooling": "none"}
    keys |= {"limits.step": {"kind": "range", "window_s": 10, "max_mw": 1}, "run.step_s": 0.1}
    answer = powerctl.size_key(site(keys), key, 0.1, 3)
    meter_mw = powerctl.run(site(keys | {"run.duration_s": 930})).timeseries.grid_mw
    assert answer["other_moments"]["value"] == approx(np.ptp(meter_mw), rel=0.011)


def test_a_short_outage_meets_the_peak_of_inference_beside_a_longer_event(site):
    job = {"preset": "inference", "utilisation": 0.5, "daily_swing_share": 0.9, "peak_hour": 0}
    keys = UPS | {"jobs.pretrain": job | {"burst_share": 0}}
    loss = {"kind": "utility_loss", "at_s": 30, "duration_s": 3}
    other = {"kind": "telemetry_loss", "at_s": 5, "duration_s": 10}
    assert ups_mwh(site(keys, loss, other)) == approx(ups_mwh(site(keys, loss)), rel=0.02)


def test_the_points_of_a_step_cover_the_wait_for_the_fibre(site):
    """With that wait, the job computes for only 1.4 s in 4.8 s."""
    keys = {"buildings.hall": {"racks": 8, "count": 2, "cooling": "none", "fibre_km": 700}}
    keys |= {"rack_battery.reserve_share": 1, "jobs.pretrain.period_s": 2, "run.step_s": 0.05}
    loss = {"kind": "utility_loss", "at_s": 20, "duration_s": 0.2}
    answer = powerctl.size_key(site(keys, loss), "rack_battery.power_kw", 40, 160)
    rack_kw = site(keys).platform_of("hall").working_w / 1e3
    assert answer["other_moments"]["value"] == approx(rack_kw, rel=0.011)


def test_a_cap_that_only_moves_a_logs_peak_from_the_outage_is_no_answer(site, tmp_path):
    time_s, log = np.arange(0, 100, 0.1), tmp_path / "gpu.csv"
    rows = np.c_[time_s, np.where(time_s % 20 < 6, 680 + time_s / 10, 300)]
    np.savetxt(log, rows, "%.1f", ",", header="time_s,power_w", comments="")
    keys = {"jobs.pretrain": {"trace": str(log), "trace_scope": "gpu", "trace_limit_w": 700}}
    keys |= {"rack_battery": {"power_kw": 95, "reserve_share": 1}, "run.step_s": 0.1}
    keys |= {"controller": {"kind": "static", "gpu_cap_w": 1400}, "buildings.hall.cooling": "none"}
    loss = {"kind": "utility_loss", "at_s": 15, "duration_s": 2}
    answer = powerctl.size_key(site(keys, loss), "controller.gpu_cap_w", 500, 1400, largest=True)
    fixed_w = site(keys).platform_of("hall").fixed_w
    assert answer["other_moments"]["value"] == approx((95e3 - fixed_w) / 64, rel=0.011)


def test_late_stops_stay_together_for_as_long_as_a_store_remembers_the_first(site):
    jobs = {
        "jobs.pretrain": {"racks": 8, "stop_s": 900},
        "jobs.other": {"racks": 8, "stop_s": 1100},
    }
    keys = jobs | {"limits.step": {"kind": "ramp", "window_s": 10, "max_mw": 1}}
    assert not changes_of(site(keys))
    (both,) = changes_of(site(keys | {"site_storage.restore_s": 300}))
    assert both.keys_at(30)["jobs.other.stop_s"] == 230


def test_the_keys_of_the_hardest_moment_play_it():
    answer = json.loads(json.dumps(size({"jobs.job.stop_s": 42})))
    hardest, power_mw = answer["hardest_moment"], answer["other_moments"]["value"]
    assert holds(hardest["keys"], power_mw)
    assert not holds(hardest["keys"], 0.98 * power_mw)
    assert hardest["what"] in str(answer["warnings"])


def test_a_search_of_a_time_keeps_the_warning_about_a_fault_that_it_did_not_play():
    keys = {"jobs.job.mtbi_gpu_h": 47000, KEY: 2}
    keys |= {"events": [{"kind": "generator_trip", "at_s": 20, "count": 1}]}
    answer = powerctl.size_key(powerctl.load(ISLAND, keys), "events.0.at_s", 5, 30)
    assert "not tried on that fall" in str(answer["warnings"])


def test_standby_generators_take_up_the_load_at_the_peak_of_a_log(site, tmp_path):
    time_s, log = np.arange(0, 200, 0.2), tmp_path / "gpu.csv"
    power_w = np.where((time_s >= 150) & (time_s < 158), 700, np.where(time_s % 3 < 2, 420, 330))
    np.savetxt(log, np.c_[time_s, power_w], "%.1f", ",", header="time_s,power_w", comments="")
    keys = {"jobs.pretrain": {"trace": str(log), "trace_scope": "gpu"}, "run.step_s": 0.05}
    keys |= {"buildings.hall": {"racks": 8, "standby": {"power_mw": 2, "ramp_share_per_s": 0.4}}}
    keys |= {"rack_battery": {"power_kw": 250, "energy_kwh": 8}, "run.duration_s": 200}
    loss, key = {"kind": "utility_loss", "duration_s": 40}, "buildings.hall.standby.power_mw"
    answer = powerctl.size_key(site(keys, loss | {"at_s": 20}), key, 0.5, 3)
    keys |= {key: 1.01 * answer["other_moments"]["value"]}
    for at_s in np.arange(120, 150, 1.5):
        assert not powerctl.run(site(keys, loss | {"at_s": at_s})).summary["failures"]


def test_moments_that_cannot_be_played_are_counted(site, monkeypatch):
    def refuse(scenario, keys):
        if keys.get("events.0.at_s", 20) != 20:
            raise InputError("The weather ends before then.")
        return variant(scenario, keys)

    monkeypatch.setattr("powerctl.sizing.event_moments.variant", refuse)
    scenario = site(UPS, {"kind": "utility_loss", "at_s": 20, "duration_s": 1})
    answer = powerctl.size_key(scenario, "buildings.hall.ups.energy_mwh", 1e-4, 1)
    (warning,) = (each for each in answer["warnings"] if "The weather ends" in each)
    assert "could not be tried at 7 of the other moments" in warning


def test_a_long_notice_does_not_hide_the_peak_of_a_log(site, peaking):
    keys = {"jobs.pretrain": peaking, "buildings.hall.cooling": "none"}
    keys |= {"run": {"step_s": 0.1, "duration_s": 270}}
    cut = {"kind": "ceiling", "at_s": 5, "notice_s": 250, "duration_s": 5, "ceiling_mw": 1}
    answer = powerctl.size_key(site(keys, cut), "events.0.ceiling_mw", 1, 4)
    peak_mw = powerctl.run(site(keys)).summary["grid_peak_mw"]
    assert answer["other_moments"]["value"] == approx(peak_mw, rel=0.011)


def test_an_outage_is_tried_where_two_logs_peak_together_in_a_later_pass(site, tmp_path):
    keys = UPS | {"run": {"step_s": 0.2, "duration_s": 120}}
    for name, length_s, middle_s in (("pretrain", 100, 20), ("other", 120, 80)):
        time_s, log = np.arange(length_s + 1.0), tmp_path / f"{name}.csv"
        rows = np.c_[time_s, np.where(abs(time_s - middle_s) <= 10, 680, 300)]
        np.savetxt(log, rows, "%.1f", ",", header="time_s,power_w", comments="")
        job = {"trace": str(log), "trace_scope": "gpu", "trace_limit_w": 700, "racks": 8}
        keys[f"jobs.{name}"] = job
    loss = {"kind": "utility_loss", "duration_s": 10}
    together = site(keys | {"run.duration_s": 360}, loss | {"at_s": 312})
    written = powerctl.size_key(together, "buildings.hall.ups.energy_mwh", 1e-4, 1)["value"]
    assert ups_mwh(site(keys, loss | {"at_s": 40})) == approx(written, rel=0.03)


BURSTY = {"jobs.pretrain": {"preset": "inference", "utilisation": 0.5, "burst_share": 0.1}}


def test_each_seed_meets_its_own_peak_of_demand(site):
    cut = {"kind": "ceiling", "at_s": 10, "duration_s": 5, "ceiling_mw": 1}

    def answer(seed, seeds):
        scenario = site(BURSTY | {"run": {"seed": seed, "step_s": 0.1}}, cut)
        return powerctl.size_key(scenario, "events.0.ceiling_mw", 1, 4, seeds=seeds, tolerance=1e-3)

    first, second = (answer(seed, 1)["other_moments"]["value"] for seed in (15, 16))
    both = answer(15, 2)
    assert both["other_moments"]["value"] == approx(max(first, second), rel=2e-3)
    assert abs(first - second) > 0.01 * first
    assert both["hardest_moment"]["keys"]["run.seed"] == (16 if second > first else 15)
    assert "were not tried at it" not in str(both["warnings"])


def test_a_stores_cases_keep_inference_at_its_peak_with_any_seed(site):
    cases = (storage_cases(site(BURSTY | {"run.seed": seed}), None, 10) for seed in (15, 16))
    moved, own = (Case("steady", 16).applied_to(each["steady"], {}) for each in cases)
    assert moved.jobs["pretrain"].demand_from_s == approx(own.jobs["pretrain"].demand_from_s)


@pytest.mark.parametrize(
    "idling",
    [{"jobs.t.mtbi_gpu_h": 200}, {"maintenance.firmware": {"domain_racks": 2, "start_s": 30}}],
)
def test_backup_is_not_sized_only_for_a_job_that_a_fault_or_a_train_has_idled(idling):
    tables = {
        "run": {"duration_s": 240, "step_s": 0.1},
        "site": {"ceiling_mw": 10},
        "buildings": {"hall": {"racks": 16, "ups": {"power_mw": 4}, "standby": {"power_mw": 5}}},
        "jobs": {"t": {"racks": 14}},
        "events": [{"kind": "utility_loss", "at_s": 120, "duration_s": 60}],
    }
    faultless, faulty = (
        powerctl.size_key(
            powerctl.load(tables, keys), "buildings.hall.standby.power_mw", 0.3, 5, workers=1
        )
        for keys in ({}, idling)
    )
    assert faulty["value"] < 0.6 * faultless["value"]
    assert faulty["other_moments"]["value"] == approx(faultless["value"], rel=0.05)
    assert "with no random fault or other maintenance" in faulty["hardest_moment"]["what"]


@pytest.mark.parametrize(
    ("jobs", "domain_racks"),
    [
        ({"jobs.job.racks": 4, "jobs.other": {"racks": 4, "jitter_share": 0}}, 8),
        ({"jobs.job.racks": 8, "jobs.job.replicas": 4}, 2),
    ],
)
def test_an_island_is_sized_for_what_a_trains_move_stops_at_any_point_of_a_step(jobs, domain_racks):
    keys = {"buildings.hall.racks": 16, "run.step_s": 0.05} | jobs
    trains = [
        keys | {"maintenance.fw": {"domain_racks": domain_racks, "start_s": 42 + at / 2}}
        for at in range(8)
    ]
    answer = size(trains[0])
    safer_mw = (answer["other_moments"] or answer)["value"]
    assert all(holds(each, 1.03 * safer_mw) for each in trains)
    assert not all(holds(each, 0.85 * safer_mw) for each in trains)
    assert any("first move of maintenance.fw" in each for each in answer["warnings"])


def test_a_train_that_has_idled_the_job_does_not_hide_anothers_move():
    keys = {"buildings.hall.racks": 16, "jobs.job.racks": 8, "run.step_s": 0.05}
    late = {"maintenance.late": {"domain_racks": 2, "start_s": 1000}}
    alone, second = (
        size(keys | trains)["other_moments"]["value"]
        for trains in (late, {"maintenance.early": {"domain_racks": 2}} | late)
    )
    assert second >= 0.97 * alone
