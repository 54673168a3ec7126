"""What a cap does to a job's pace, and what its racks make of a log."""

import pytest

import powerctl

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
