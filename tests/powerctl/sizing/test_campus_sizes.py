"""A campus with a training job and a flat serving job, and a user's own speed table."""

import json
from pathlib import Path

import pytest
from pytest import approx

import powerctl
from powerctl.sizing import size_key, size_storage

CASES = Path(__file__).parents[2] / "fixtures/campus-sizes"
TWO_HALLS = {
    "buildings.annex": {"racks": 10, "platform": "hgx-h100"},
    "jobs.serve": {"racks": 10, "buildings": ["annex"], "synchronised": False},
}


def test_below_its_first_point_speed_falls_to_none_at_idle_power():
    keys = {"controller.kind": "static", "controller.gpu_cap_w": 400}
    summary = powerctl.run(powerctl.load(CASES / "flat.toml", keys)).summary
    assert summary["throughput"] == approx(0.91 * (400 - 180) / (900 - 180), abs=0.001)
    assert "first point of its speed_by_cap, at 75%" in str(summary["warnings"])


@pytest.mark.slow
def test_deep_caps_are_not_free_in_sizing():
    answer = size_key(
        powerctl.load(CASES / "flat.toml"), "buildings.h.racks", 160, 320, largest=True
    )
    assert answer["value"] == approx(188, abs=2)


def test_a_job_has_its_own_table_and_counts_by_its_rated_power(site):
    keys = TWO_HALLS | {
        "jobs.pretrain.speed_by_cap": [[0.5, 0.8], [1, 1]],
        "jobs.pretrain.min_throughput": 0.9,
    }
    result = powerctl.run(site(keys | {"controller.kind": "static", "controller.gpu_cap_w": 700}))
    summary, expected = result.summary, (16 * 135 * 0.8 + 10 * 28.8) / (16 * 135 + 10 * 28.8)
    assert [job["throughput"] for job in summary["jobs"].values()] == approx([0.8, 1])
    assert (summary["throughput"], result.timeseries.throughput.iloc[-1]) == approx(
        (expected, expected)
    )
    assert [(each["kind"], each["where"]) for each in summary["failures"]] == [
        ("throughput", "pretrain")
    ]


def test_a_job_keeps_to_its_buildings_and_so_do_its_spares(site):
    keys = {
        "buildings.hall.count": 2,
        "jobs.pretrain.buildings": ["hall-2"],
        "jobs.pretrain.restart_s": 1,
    }
    emulator = powerctl.Emulator(site(keys, {"kind": "interruption", "at_s": 1, "radius": "rack"}))
    emulator.advance(10)
    assert emulator.telemetry().layout.rack_job.tolist() == [-1] * 16 + [0] * 16
    assert emulator.telemetry().jobs["pretrain"].state == "stalled"
    with pytest.raises(
        powerctl.InputError, match=r"jobs.pretrain.buildings: .* Did you mean 'hall'"
    ):
        site({"jobs.pretrain.buildings": ["hal"]})
    with pytest.raises(powerctl.InputError, match="needs 17 racks, but 16 of its buildings' 16"):
        site(keys | {"jobs.pretrain.racks": 17})


def test_pue_is_not_known_while_some_racks_have_no_cooling_model(site):
    summary = powerctl.run(site(TWO_HALLS | {"buildings.annex.cooling": "none"})).summary
    assert (summary["pue"], summary["pue_reason"]) == (None, "10 racks have no cooling model")


def test_each_breakers_peak_is_in_the_result_and_in_its_folder(site, tmp_path):
    keys = {
        "buildings.hall.cooling": "none",
        "buildings.hall.rating_mw": 3,
        "jobs.pretrain.start_s": 7,
    }
    result = powerctl.run(site(keys), out=tmp_path / "run")
    hall, power_mw = (
        result.devices.set_index("id").loc["hall"],
        result.timeseries["building.hall.power_mw"],
    )
    assert list(result.devices.id) == ["hall", "hall/switchboard-1", "hall/row-1", "hall/row-2"]
    assert (hall.rating_mw, hall.peak_mw, hall.peak_share) == approx(
        (3, power_mw.max(), power_mw.max() / 3)
    )
    assert hall.peak_at_s == approx(7.1)
    assert powerctl.open_run(tmp_path / "run").devices.equals(result.devices)
    assert "hall/row-1" in (tmp_path / "run/report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_storage_is_sized_for_the_job_that_binds_and_not_for_the_largest():
    limit = {"kind": "ramp", "window_s": 60, "max_mw": 20, "average_s": 1}
    keys = {
        "limits.ramp": limit,
        "run.step_s": 0.5,
        "site_storage": {"delay_s": 0, "response_s": 0},
    }
    keys |= {"controller.kind": "none", "sensors.poll_s": 60, "controller.period_s": 60}
    answer = size_storage(powerctl.load(CASES / "lump.toml", keys), tolerance=0.03)
    assert (answer["job"], answer["jobs_tried"]) == ("pretrain", ["pretrain", "serve"])
    ramp_mw_per_s = answer["settings"]["site_storage.ramp_mw_per_s"]
    assert answer["energy_mwh"] == approx(76**2 / (2 * ramp_mw_per_s) / 3600 / 0.4, rel=0.15)


@pytest.mark.slow
def test_most_work_finds_the_top_and_reports_it(cli, tmp_path):
    """Between the table's first two points, added racks and lost speed nearly cancel."""
    keys = "--set", "site.min_throughput=0", "--set", "run.step_s=0.5"
    done = cli(
        "size",
        CASES / "flat.toml",
        "--find",
        "buildings.h.racks",
        "--between",
        160,
        320,
        "--most-work",
        *keys,
        "--json",
    )
    answer = json.loads(done.stdout)
    job, holding = answer["jobs"]["j"], [each for each in answer["tried"] if each["holds"]]
    assert answer["work_gpus"] == approx(job["racks"] * 72 * job["throughput"])
    assert answer["work_gpus"] == max(each["work_gpus"] for each in holding)
    assert 0.9 < job["throughput"] < 0.96 and answer["value"] < holding[-1]["value"]
    (report,) = tmp_path.glob("runs/*/report.html")
    assert f"buildings.h.racks = {answer['value']} does the most work" in report.read_text(
        encoding="utf-8"
    )


def test_work_counts_a_job_only_while_it_runs_and_a_job_left_out_is_named(site):
    keys = {
        "jobs.pretrain.racks": 8,
        "jobs.pretrain.stop_s": 10,
        "jobs.late": {"racks": 8, "start_s": 600},
    }
    answer = size_key(site(keys | {"run.step_s": 0.1}), "site.ceiling_mw", 9, 10)
    assert answer["work_gpus"] == approx(8 * 64 * 10 / 40)
    assert "jobs.late starts at 600 s, after the run" in str(answer["warnings"])


def test_a_breakers_peak_does_not_depend_on_the_controllers_period(site):
    keys = {"buildings.hall.cooling": "none", "gpu.overshoot_share": 0.1}
    result = powerctl.run(site(keys | {"controller.period_s": 0.03}))
    frames_mw = result.timeseries["building.hall.power_mw"].to_numpy().reshape(-1, 10).mean(axis=1)
    assert result.devices.peak_mw[0] == approx(frames_mw.max())


def test_a_search_that_adds_a_building_says_so(site):
    scenario = site({"run.step_s": 0.5})
    added, there = (
        str(size_key(scenario, f"buildings.{name}.racks", 16, 17)["warnings"])
        for name in ("hal", *scenario.buildings)
    )
    assert "has no buildings.hal, so the search added it" in added and "added it" not in there


def test_a_job_that_is_paused_throughout_misses_its_least_throughput(site):
    keys = TWO_HALLS | {"jobs.pretrain.min_throughput": 0.5, "run.step_s": 0.5}

    def failures(more, *events):
        emulator = powerctl.Emulator(site(keys | more, *events))
        emulator.advance(40)
        found = emulator.result(look_ahead=False).summary["failures"]
        return [(each["kind"], each["where"]) for each in found]

    pause = {"kind": "pause_job", "target": "pretrain", "at_s": 0}
    assert failures({}, pause) == [("throughput", "pretrain")]
    assert failures({}, pause | {"target": "serve"}) == []
    assert failures({"jobs.pretrain.start_s": 600}) == []  # a warning says that it is left out


def test_the_flat_jobs_stop_needs_the_larger_inverter():
    """Once `serve` stops, each trough of `pretrain` adds to the fall that the store takes."""
    keys = {
        "limits.ramp": {"kind": "ramp", "window_s": 60, "max_mw": 20, "average_s": 1},
        "site_storage": {"power_mw": 73, "energy_mwh": 20, "ramp_mw_per_s": 0.2},
        "run.duration_s": 130,
    }

    def stopping(job):
        scenario = powerctl.load(CASES / "lump.toml", keys | {f"jobs.{job}.stop_s": 60})
        emulator = powerctl.Emulator(scenario)
        emulator.advance(130)
        return emulator.result(look_ahead=False)

    assert stopping("pretrain").summary["holds"]
    result = stopping("serve")
    series = result.timeseries
    load_mw, before = series.grid_mw + series.site_storage_mw, series.time_s < 60
    fall_mw = load_mw[before].mean() - load_mw[~before].min()
    assert not result.summary["holds"]
    assert result.summary["limits"][0]["measured_mw"] >= fall_mw - 73 > 20


def test_a_throughput_just_under_its_least_is_printed_as_under(site):
    keys = {"controller.kind": "static", "controller.gpu_cap_w": 700, "site.min_throughput": 0.8}
    keys |= {"jobs.pretrain.speed_by_cap": [[0.5, 0.7998], [1, 1]], "run.duration_s": 2}
    (failure,) = powerctl.run(site(keys)).summary["failures"]
    assert failure["detail"] == "throughput is 0.7998, under site.min_throughput of 0.8"


def test_a_sudden_cut_in_the_ceiling_is_named_when_no_store_helps(site):
    cut = {"kind": "ceiling", "at_s": 20, "ceiling_mw": 1.2}
    answer = powerctl.size_storage(site({"run.step_s": 0.25}, cut, exact=False), workers=1)
    assert answer["power_mw"] is None and "notice_s, ramp_s or grace_s" in answer["warnings"][0]


@pytest.mark.slow
def test_a_store_holds_in_a_stop_once_its_charge_has_drifted():
    """With this ramp the charge creeps from 60 % to 64 %, which leaves less room for a stop."""
    tables = {"run": {"duration_s": 90, "step_s": 0.1}, "site": {"ceiling_mw": 2.6}}
    tables |= {"buildings": {"a": {"racks": 12, "cooling": "none"}}, "jobs": {"big": {}}}
    tables["limits"] = {"r": {"kind": "ramp", "window_s": 20, "max_mw": 0.4, "average_s": 1}}
    scenario = powerctl.load(tables, {"controller.kind": "none"})
    answer = powerctl.size_storage(scenario, workers=1)
    store = {f"site_storage.{key}": answer[key] for key in ("power_mw", "energy_mwh")}
    for late_s in range(8):
        stop = {"jobs.big.stop_s": 2000 + late_s / 2, "run.duration_s": 2150}
        run = powerctl.run(powerctl.load(scenario, store | answer["settings"] | stop))
        assert run.summary["holds"]


@pytest.mark.slow
def test_a_ceiling_that_falls_faster_than_a_limit_allows_is_named_when_no_store_helps(site):
    ramp = {"kind": "ramp", "window_s": 10, "average_s": 5, "max_mw": 0.2}
    keys = {"limits.ramp": ramp, "site.ceiling_mw": 3, "run.step_s": 0.25}
    cut = {"kind": "ceiling", "at_s": 10, "ceiling_mw": 1, "ramp_s": 10, "duration_s": 60}
    answer = powerctl.size_storage(site(keys, cut), workers=1)
    assert answer["power_mw"] is None
    assert any("events.0 falls faster than a grid limit" in each for each in answer["warnings"])
