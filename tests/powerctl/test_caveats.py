"""Each warning appears where its cause does, and nowhere else."""

import re
from datetime import datetime

import pytest

import powerctl

STATIC = {"controller.kind": "static", "controller.gpu_cap_w": 1100}
LOW_SHARE = {"jobs.pretrain.compute_share": 0.2}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (STATIC, None),
        (LOW_SHARE, None),
        (LOW_SHARE | STATIC, "computes for only 20%"),
        (STATIC | {"controller.gpu_cap_w": 300}, "extrapolated below 25%"),
        ({"utility.short_circuit_mva": 8}, "heat by power and not by current"),
        ({"utility.short_circuit_mva": 100}, None),
        ({"run.step_s": 1}, "a phase of 1.2 s"),
        ({"site.ceiling_window_s": 30}, "Raise run.duration_s to at least 60"),
        ({"run.step_s": 1, "jobs.pretrain.swing": 0}, None),
        ({"events": [{"kind": "pause_job", "at_s": 40}]}, "ended before 1 of its events"),
    ],
)
def test_a_run_warns_of_what_weakens_its_figures(site, keys, words):
    warnings = powerctl.run(site(keys)).summary["warnings"]
    assert [words in each for each in warnings] == [True] * bool(words)


@pytest.mark.parametrize("command", ["run", "cooling", "margins"])
def test_every_command_passes_on_a_traces_warnings(cli, tmp_path, command):
    rows = (f"{second},{'N/A' if second == 7 else 600 + second}\n" for second in range(30))
    (tmp_path / "log.csv").write_text("time_s,power_w\n" + "".join(rows))
    keys = "buildings.hall.racks=16", "jobs.pretrain.racks=16", "jobs.pretrain.trace=log.csv"
    done = cli(command, "single-job", *(f"--set={each}" for each in (*keys, "run.duration_s=10")))
    assert done.returncode == 0
    assert "jobs.pretrain.trace: Missing readings" in done.stderr


def warned(scenario, words):
    emulator = powerctl.Emulator(scenario)
    emulator.advance(scenario.run.duration_s)
    return [each for each in emulator.warnings() if words in each]


def set_key(key, value, at_s=10, **others):
    return {"kind": "set", "key": key, "value": value, "at_s": at_s, **others}


@pytest.mark.parametrize(
    "hard",
    [
        {"weather.dry_bulb_c": 50, "weather.wet_bulb_c": 42},
        {"cooling.supply_c": 60},
        {"weather.dry_bulb_c": 50, "cooling.hall.evaporation": False},
    ],
)
def test_a_shortfall_that_set_events_bring_reads_as_if_the_scenario_had_those_keys(site, hard):
    coarse, words = {"run.step_s": 0.1}, "cooling cannot hold"
    (expected,) = warned(site(coarse | hard), words)
    passing = (set_key(*each, duration_s=5) for each in hard.items())
    assert warned(site(coarse, *passing), words) == [expected]
    too_late = (set_key(*each, at_s=50) for each in hard.items())
    assert warned(site(coarse, *too_late), words) == []


def test_weather_that_a_set_event_replaces_from_the_start_is_no_shortfall(site):
    keys = {"run.step_s": 0.1, "weather.dry_bulb_c": 50, "cooling.hall.evaporation": False}
    assert warned(site(keys, set_key("weather.dry_bulb_c", 20, at_s=0)), "cannot hold") == []


@pytest.mark.parametrize(
    ("level", "cap_w", "table", "words"),
    [
        (0.7, 1120, [[0.5, 0.5], [1, 1]], "at most 70% .* speed of 0.80 at a cap of 80%"),
        (0.7, 840, [[0.5, 0.5], [1, 1]], "at most 70% .* speed of 0.70 at a cap of 70%"),
        (0.7, 840, [[0.5, 0.5], [0.7, 1], [1, 1]], None),
        (0.7, 1400, [[0.5, 0.5], [1, 1]], None),
        (1.0, 1120, [[0.5, 0.5], [1, 1]], None),
    ],
)
def test_a_jobs_own_table_that_slows_it_under_a_cap_above_its_draw(
    site, level, cap_w, table, words
):
    job = {"compute_level": level, "speed_by_cap": table, "swing": 0.2}
    keys = {"jobs.pretrain": job, "controller.gpu_cap_w": cap_w, "run.duration_s": 2}
    found = warned(site(STATIC | keys), "does not bind")
    assert [bool(re.search(words, each)) for each in found] == [True] * bool(words)


def test_the_same_goes_for_a_trace(site, tmp_path):
    (log := tmp_path / "log.csv").write_text(
        "time_s,power_w\n" + "".join(f"{each},{700 - each % 2 * 200}\n" for each in range(30))
    )
    job = {"trace": str(log), "trace_scope": "gpu", "trace_limit_w": 1400}
    job["speed_by_cap"] = [[0.5, 0.5], [1, 1]]
    (warning,) = warned(site(STATIC | {"jobs.pretrain": job, "run.duration_s": 2}), "does not bind")
    assert "at most 50%" in warning


@pytest.mark.parametrize("steps", [1, 2, 3])
@pytest.mark.parametrize("period_s", [4, 15])
def test_a_window_of_whole_steps_reads_the_mean_from_the_start(site, period_s, steps):
    """The mean of a periodic load over whole periods is its mean, wherever the window begins."""
    keys = {"jobs.pretrain.period_s": period_s, "site.ceiling_window_s": steps * period_s}
    keys |= {"run.step_s": 0.1, "run.duration_s": 120, "jobs.pretrain.jitter_share": 0}
    keys |= {"buildings.hall.cooling": "none"}
    mean_mw = powerctl.run(site(keys)).summary["grid_mean_mw"]
    for share in (0.996, 1.004):
        summary = powerctl.run(site(keys | {"site.ceiling_mw": share * mean_mw})).summary
        assert summary["holds"] == (share > 1)


@pytest.mark.parametrize(("ceiling_share", "told"), [(1.02, True), (0.98, False), (1.4, False)])
def test_a_breach_in_a_traces_first_window_alone_is_told_of(site, tmp_path, ceiling_share, told):
    path = tmp_path / "gpu.csv"
    rows = (f"{t / 10},{1200 if t % 150 < 75 else 500}\n" for t in range(600))
    path.write_text("time_s,power_w\n" + "".join(rows))
    keys = {"jobs.pretrain": {"trace": str(path), "trace_scope": "gpu", "trace_limit_w": 1400}}
    keys["run.duration_s"] = 60
    keys |= {"site.ceiling_window_s": 15, "run.step_s": 0.1, "buildings.hall.cooling": "none"}
    mean_mw = powerctl.run(site(keys)).summary["grid_mean_mw"]
    summary = powerctl.run(site(keys | {"site.ceiling_mw": ceiling_share * mean_mw})).summary
    assert any("only in the first 15 s" in each for each in summary["warnings"]) == told


@pytest.mark.parametrize(
    ("job", "events", "told"),
    [
        ({"stop_s": 1000}, [], True),
        ({"stop_s": 20}, [], False),
        ({"mtbi_gpu_h": 47_000}, [], True),
        ({"mtbi_gpu_h": 47_000}, [{"kind": "interruption", "at_s": 5}], False),
    ],
)
def test_an_island_warns_of_a_fall_in_its_load_that_was_not_played(site, job, events, told):
    keys = {"generators.gas.power_mw": 20, "jobs.pretrain": job, "run.step_s": 0.05}
    assert bool(warned(site(keys | {"utility.connected": False}, *events), "may trip them")) == told
    assert not warned(site(keys, *events), "may trip them")


def test_batteries_that_carry_an_air_hall_through_a_lost_feed_warn_of_its_fans(site):
    hall = {"racks": 8, "platform": "hgx-h100", "cooling": "air", "feeds": ["a"]}
    keys = {"buildings.hall": hall, "feeds.a.rating_mw": 5, "rack_battery": {}}
    loss = {"kind": "feed_loss", "target": "a", "at_s": 5, "duration_s": 2}
    assert warned(site(keys, loss), "not charged for the servers' fans")
    assert not warned(site(keys), "not charged for the servers' fans")


@pytest.mark.parametrize(("offset", "busy"), [("-05:00", True), ("", False)])
def test_a_request_log_with_a_zone_opens_at_the_starts_moment_or_warns(tmp_path, offset, busy):
    """Demand is high only around 19:00 at UTC+2, which is noon at UTC−5."""
    rows = [
        f"2026-07-15T{at:02}:00:00+02:00,{9000 if 18 <= at <= 20 else 3000}" for at in range(24)
    ]
    (log := tmp_path / "requests.csv").write_text("\n".join(["time,requests", *rows]))
    job = {"preset": "inference", "requests": str(log), "utilisation": 0.3}
    run = {"duration_s": 2, "start_time": datetime.fromisoformat(f"2026-07-15T12:00:00{offset}")}
    tables = {"site": {"ceiling_mw": 9}, "buildings": {"hall": {"racks": 8}}, "jobs": {"j": job}}
    result = powerctl.run(powerctl.load(tables | {"run": run}))
    assert result.timeseries["job.j.demand_share"][0] == pytest.approx(0.72 if busy else 0.24)
    assert any("read as UTC" in each for each in result.summary["warnings"]) != busy


@pytest.mark.parametrize(("ceiling_mw", "told"), [(66, True), (71, False), (10, False)])
def test_a_lone_peak_that_the_lines_between_readings_hide_is_told_of(
    site, tmp_path, ceiling_mw, told
):
    rows = [f"{at},{70 if at == 20 else 50}" for at in range(50)]
    (log := tmp_path / "meter.csv").write_text("\n".join(["time_s,power_mw", *rows]))
    keys = {"jobs.pretrain.trace": str(log), "jobs.pretrain.trace_scope": "site"}
    found = warned(
        site(keys | {"site.ceiling_mw": ceiling_mw}, exact=False), "sees only about 65 MW"
    )
    assert bool(found) == told


@pytest.mark.parametrize("least", [0, 0.9])
def test_a_minimum_that_is_met_by_a_job_that_hardly_ran_is_pointed_out(site, least):
    pause = {"kind": "pause_job", "at_s": 10}
    summary = powerctl.run(site({"jobs.pretrain.min_throughput": least}, pause)).summary
    assert ("paused or down for 75%" in str(summary["warnings"])) == bool(least)


@pytest.mark.parametrize("table", ["capacitor", "buildings.hall.capacitor"])
def test_a_trays_worked_out_resistance_is_among_the_assumptions(site, table):
    """I²R is 1 % of 20 kW at 48 V."""
    assumed = powerctl.run(site({f"{table}.power_kw": 20})).summary["assumed"]
    assert assumed[f"{table}.resistance_mohm"] == pytest.approx(1e3 * 200 / (20e3 / 48) ** 2)


@pytest.mark.parametrize("racks", [8, 16])
def test_maintenance_that_has_no_spares_to_begin_with_is_pointed_out(site, racks):
    keys = {"jobs.pretrain.racks": racks, "maintenance.train": {"domain_racks": 2}}
    warnings = powerctl.run(site(keys)).summary["warnings"]
    assert any("never took a rack out" in each for each in warnings) == (racks == 16)


@pytest.mark.parametrize("duration_s", [9, 11.5])
def test_a_low_voltage_is_told_at_its_lowest_wherever_the_run_ends(site, duration_s):
    keys = {"utility.short_circuit_mva": 9, "site.power_factor": 0.95, "run.duration_s": duration_s}
    summary = powerctl.run(site(keys)).summary
    assert f"down to {summary['voltage_min_pu']:.2f} pu" in str(summary["warnings"])


DEEP = {"kind": "voltage_dip", "at_s": 1, "duration_s": 0.2, "voltage_pu": 0.3}
MILD = DEEP | {"duration_s": 2, "voltage_pu": 0.9}
LOW = {"kind": "frequency_excursion", "at_s": 1, "duration_s": 2, "frequency_hz": 57}


@pytest.mark.parametrize(
    ("events", "hidden"),
    [
        ([DEEP, MILD], True),
        ([DEEP, MILD | {"at_s": 1.1}], True),
        ([LOW, LOW | {"frequency_hz": 60.5}], True),
        ([MILD, DEEP], False),
        ([DEEP, MILD | {"at_s": 1.2}], False),
    ],
)
def test_a_run_says_when_a_mild_event_of_the_grid_hides_a_severe_one(site, events, hidden):
    found = warned(site({"run.duration_s": 4}, *events), "the more severe events.0")
    assert bool(found) == hidden
