"""What a cap does to a job's pace, and what its racks make of a log."""

import pytest

import powerctl
from powerctl.sizing.cases import storage_cases

CAPPED = {
    "run": {"duration_s": 240},
    "site": {"ceiling_mw": 10},
    "buildings": {"a": {"racks": 2, "cooling": "none"}},
    "controller": {"kind": "static", "gpu_cap_w": 700},
}


@pytest.mark.parametrize("step_s", [0.1, 1])
@pytest.mark.parametrize("watts", [(700, 700, 400, 400), (1400, 1300, 1400, 500, 900)])
def test_a_coarse_log_slows_as_its_table_says(tmp_path, step_s, watts):
    log = tmp_path / "log.csv"
    rows = (f"{at},{each}" for at, each in enumerate(watts * 60 + watts[:1]))
    log.write_text("\n".join(["time_s,power_w", *rows]))
    job = {"speed_by_cap": [[0.5, 0.5], [1, 1]], "trace": str(log), "trace_scope": "gpu"}
    scenario = powerctl.load(CAPPED | {"jobs": {"j": job}}, {"run.step_s": step_s})
    assert powerctl.run(scenario).summary["throughput"] == pytest.approx(0.5, abs=0.003)


def test_a_site_just_at_its_minimum_holds():
    keys = {"site.min_throughput": 0.8, "run.step_s": 0.1, "run.duration_s": 60}
    job = {"speed_by_cap": [[0.5, 0.8], [1, 1]]}
    summary = powerctl.run(powerctl.load(CAPPED | {"jobs": {"j": job}}, keys)).summary
    assert summary["holds"] and summary["sustained"]


def warnings_of(tmp_path, watts, duration_s):
    log = tmp_path / "log.csv"
    log.write_text(
        "\n".join(["time_s,power_w", *(f"{at},{each}" for at, each in enumerate(watts))])
    )
    job = {"trace": str(log), "trace_scope": "node"}
    scenario = powerctl.load(CAPPED | {"jobs": {"j": job}}, {"run.duration_s": duration_s})
    return " ".join(powerctl.Emulator(scenario).warnings())


def test_troughs_under_the_racks_idle_load_are_told_of(tmp_path):
    """A clemente rack idles at 37.7 % of its working load, and (37.7 − 25) ÷ 75 is 17 %."""
    assert "17% of its range is lost" in warnings_of(tmp_path, [7000] * 30 + [1750] * 10, 30)
    assert "range is lost" not in warnings_of(tmp_path, [7000] * 30 + [3500] * 10, 30)


def test_a_jump_where_a_trace_repeats_is_told_of(tmp_path):
    rising = range(4000, 7000, 100)
    assert "jumps by 100%" in warnings_of(tmp_path, rising, 60)
    assert "jumps" not in warnings_of(tmp_path, rising, 29)


def test_the_racks_of_many_small_jobs_keep_their_own_pace():
    """One such job over a capped and a free rack is the same load as one job on each."""
    figures = []
    for jobs in ({"j": {}}, {"j": {"racks": 1}, "k": {}}):
        jobs = {name: keys | {"synchronised": False} for name, keys in jobs.items()}
        keys = {"controller.kind": "none", "run.duration_s": 200, "run.step_s": 0.1}
        site = powerctl.Emulator(powerctl.load(CAPPED | {"jobs": jobs}, keys))
        site.step(powerctl.Command(gpu_cap_w=[800, 1400]))
        site.advance(5)
        figures.append(site.series().iloc[-1][["throughput", "it_mw"]].to_numpy())
    assert figures[0] == pytest.approx(figures[1], rel=1e-6) and figures[1][0] < 0.99


def long_trace(tmp_path, watts, keys):
    log = tmp_path / "log.csv"
    log.write_text("\n".join(["time_s,power_w", *(f"{at},{w}" for at, w in enumerate(watts))]))
    job = {"trace": str(log), "trace_scope": "gpu", "trace_limit_w": 1000}
    return powerctl.load(CAPPED | {"jobs": {"j": job}}, {"run.step_s": 1} | keys)


def test_a_trace_is_watched_to_its_end_however_much_a_cap_stretches_it(tmp_path):
    watts = [750] * 1600 + [1000] * 100
    keys = {"jobs.j.speed_by_cap": [[0.8, 0.8], [1, 1]], "controller.gpu_cap_w": 1120}
    whole = powerctl.run(long_trace(tmp_path, watts, keys | {"run.duration_s": 2300}))
    ceiling = {"site.ceiling_mw": 0.99 * whole.summary["grid_peak_mw"], "run.duration_s": 60}
    summary = powerctl.run(long_trace(tmp_path, watts, keys | ceiling)).summary
    assert summary["holds"] and not summary["sustained"]


def test_the_slow_half_of_a_long_trace_is_not_taken_for_its_pace(tmp_path):
    """The table gives 0.8 over a whole pass, and the first half of this log is not slowed."""
    keys = {"jobs.j.speed_by_cap": [[0.5, 0.8], [1, 1]], "jobs.j.min_throughput": 0.79}
    scenario = long_trace(tmp_path, [400] * 750 + [1000] * 750, keys | {"run.duration_s": 60})
    assert powerctl.run(scenario).summary["sustained"]


def test_many_small_jobs_on_unlike_racks_are_weighted_by_rated_power():
    halls = {"a": {"racks": 2}, "b": {"racks": 4, "platform": "hgx-h100"}}
    found = [
        powerctl.run(
            powerctl.load(CAPPED | {"buildings": halls, "jobs": jobs}, {"run.duration_s": 2})
        )
        for jobs in (
            {"j": {"synchronised": False}},
            {name: {"synchronised": False, "buildings": [name]} for name in halls},
        )
    ]
    assert found[0].summary["throughput"] == pytest.approx(found[1].summary["throughput"])


def test_the_cases_of_sizing_repeat_a_trace_that_would_end_before_their_change(tmp_path):
    scenario = long_trace(tmp_path, [900] * 50, {"jobs.j.trace_loop": False})
    assert storage_cases(scenario, None, 0)["stop-j"].jobs["j"].trace_loop


def test_the_floors_ramp_in_a_start_is_not_held_against_a_minimum_of_throughput():
    keys = {"controller.kind": "none", "gpu_floor": {}, "run.step_s": 0.5}
    scenario = powerctl.load(CAPPED | {"jobs": {"j": {"min_throughput": 0.99}}}, keys)
    assert powerctl.run(storage_cases(scenario, None, 0)["start-j"]).summary["holds"]


def test_work_is_counted_rack_by_rack():
    """700 W is half of the limit of 128 GPUs, which run at 0.6, and all of that of 128 others."""
    halls = {"a": {"racks": 2}, "b": {"racks": 4, "platform": "hgx-h100"}}
    job = {"synchronised": False, "speed_by_cap": [[0.5, 0.6], [1, 1]]}
    scenario = powerctl.load(CAPPED | {"buildings": halls, "jobs": {"j": job}}, {"run.step_s": 1})
    answer = powerctl.size_key(scenario, "site.ceiling_mw", 2, 3)
    assert answer["work_gpus"] == pytest.approx(128 * 0.6 + 128)


def test_a_job_that_never_runs_is_named_beside_the_sites_minimum(site):
    keys = {"jobs.pretrain.racks": 12, "jobs.other.racks": 4, "site.min_throughput": 0.95}
    result = powerctl.run(site(keys, {"kind": "pause_job", "target": "pretrain"}))
    assert "jobs.pretrain was paused or down for 100% of its time" in str(
        result.summary["warnings"]
    )
