import json

import pytest
from scipy import optimize

import powerctl
from powerctl.scenario.saving import to_toml
from powerctl.sizing import size_key, size_storage
from powerctl.sizing.cases import storage_cases
from powerctl.sizing.moments import Moments
from powerctl.sizing.shrinking import ENERGY, POWER
from powerctl.sizing.trial import Case, Trial
from powerctl.sizing.wording import key_lines

QUICK = {"run.step_s": 0.1, "run.duration_s": 20}
INSTANT = {"site_storage.delay_s": 0, "site_storage.response_s": 0}


def passes(scenario, keys):
    summary = powerctl.run(powerctl.load(scenario, keys)).summary
    return summary["holds"] and summary["sustained"]


@pytest.fixture
def size(cli, site, tmp_path):
    (tmp_path / "site.toml").write_text(to_toml(site(QUICK).tables()))
    return lambda *arguments: cli("size", "site.toml", *arguments)


@pytest.mark.slow
def test_the_least_ceiling_is_the_peak_of_the_meters_mean(size, site):
    done = size("--find", "site.ceiling_mw", "--between", 0, 10, "--json", "--out", "sized")
    answer = json.loads(done.stdout)
    peak_mw = powerctl.run(site(QUICK)).timeseries.grid_mw.rolling(10).mean().max()
    assert done.returncode == 0
    assert peak_mw <= answer["value"] <= 1.01 * peak_mw
    assert (answer["binds"]["kind"], answer["monotonic"]) == ("over_ceiling", True)
    assert powerctl.open_run("sized").scenario.site.ceiling_mw == answer["value"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "low", "high", "largest", "keys"),
    [
        ("buildings.hall.racks", 10, 200, True, {"site.ceiling_mw": 10}),
        ("capacitor.power_kw", 1, 60, False, {"site.ceiling_mw": 2.3, "capacitor.energy_kj": 300}),
        ("site_storage.power_mw", 0.01, 2, False, {"site.ceiling_mw": 2.3, **INSTANT}),
    ],
)
def test_the_answer_holds_and_five_percent_past_it_does_not(site, key, low, high, largest, keys):
    scenario = site(QUICK | keys)
    answer = size_key(scenario, key, low, high, largest=largest)
    value = answer["value"]
    assert passes(scenario, {key: value})
    assert not passes(scenario, {key: round(1.05 * value) if largest else 0.95 * value})
    assert (answer["bound"] is not None) == key.startswith("site_storage")
    assert answer["bound"] is None or 0 < answer["bound"]["power_mw"] <= value


@pytest.mark.slow
def test_with_seeds_the_answer_holds_for_each(site):
    scenario, key = site(QUICK, exact=False), "site.ceiling_mw"
    answer = size_key(scenario, key, 2, 3, seeds=3, tolerance=1e-4)
    assert all(passes(scenario, {key: answer["value"], "run.seed": seed}) for seed in range(3))
    assert not passes(
        scenario, {key: answer["binds"]["value"], "run.seed": answer["binds"]["seed"]}
    )
    assert [each["seed"] for each in answer["cases"]] == [0, 1, 2]


@pytest.mark.slow
def test_a_site_that_holds_only_by_crushing_its_job_is_shown_so(size):
    """A deep cap leaves no swing to go over, while a shallow one does."""
    done = size(
        "--find", "site.ceiling_mw", "--between", 1.3, 2.9, "--set", "controller.kind=dimmer"
    )
    assert "not monotonic" in done.stderr
    assert "Set site.min_throughput" in done.stderr
    assert float(done.stdout.split("(1 is uncapped)")[1].split()[0]) < 0.6


def test_when_nothing_holds_the_value_is_null_and_the_status_is_1(size):
    done = size("--find", "site.ceiling_mw", "--between", 0.1, 0.2, "--json")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["value"], answer["binds"]["value"]) == (1, None, 0.2)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "--find KEY --between LOW HIGH"),
        (["--storage", "--largest"], "Leave out"),
        (["--storage", "--job", "pretrian"], "Did you mean 'pretrain'?"),
        (["--find", "site.celing_mw", "--between", 1, 2], "ceiling_mw"),
        (["--find", "controller.kind", "--between", 1, 2], "not a quantity"),
        (["--find", "site.ceiling_mw", "--between", 2, 1], "the lower first"),
        (["--find", "site.ceiling_mw", "--between", 1, "inf"], "finite"),
        (["--storage", "--out", "."], "not empty"),
    ],
)
def test_bad_input(size, arguments, words):
    done = size(*arguments)
    assert done.returncode == 2
    assert words in done.stderr


@pytest.mark.slow
def test_storage_for_a_ramp_limit_is_near_the_closed_form_in_the_binding_case(site, tmp_path):
    limit = {"kind": "ramp", "window_s": 0.5, "max_mw": 0.02}
    keys = {"limits.ramp": limit, "site.ceiling_mw": 3, "site_storage.smoothing_s": 0}
    scenario = site(QUICK | INSTANT | keys | {"run.step_s": 0.5, "jobs.pretrain.swing": 0})
    answer = size_storage(scenario, out=tmp_path)
    sizes = {f"site_storage.{name}": answer[name] for name in ("power_mw", "energy_mwh")}
    assert answer["settings"] == {"site_storage.ramp_mw_per_s": 0.036}

    # A stop takes the whole step in power, and ΔP² ÷ 2R into the empty 40 % of the store.
    stop = powerctl.open_run(tmp_path / "stop").timeseries
    load_mw = stop.grid_mw + stop.site_storage_mw
    step_mw = load_mw.max() - load_mw[125]
    assert answer["power_mw"] == pytest.approx(step_mw, rel=0.05)
    taken_mwh = 0.92**0.5 * step_mw**2 / (2 * 0.036) / 3600
    assert answer["energy_mwh"] == pytest.approx(taken_mwh / 0.4, rel=0.1)
    assert answer["binds"]["energy"]["case"] == "stop"

    cases = [each["case"] for each in answer["cases"]]
    assert cases == ["steady", "start", "stop", "checkpoint"]
    assert all(passes(tmp_path / case, sizes) for case in cases)
    for name, key in (("power", "site_storage.power_mw"), ("energy", "site_storage.energy_mwh")):
        assert not passes(tmp_path / answer["binds"][name]["case"], {key: 0.95 * sizes[key]})
        assert 0 < answer["bound"][key.partition(".")[2]] <= sizes[key]
    kinds = {case: set(powerctl.open_run(tmp_path / case).events.kind) for case in cases}
    assert "job_start" in kinds["start"] - kinds["steady"]


@pytest.mark.slow
def test_storage_also_carries_the_scenarios_own_events(site):
    curtailed = {"kind": "ceiling", "at_s": 5, "duration_s": 5, "ceiling_mw": 1.5, "notice_s": 2}
    answer = size_storage(
        site(QUICK | INSTANT | {"run.step_s": 0.5, "run.duration_s": 60}, curtailed)
    )
    assert {each["case"] for each in answer["binds"].values()} == {"scenario"}
    assert 0.5 * answer["power_mw"] < answer["bound"]["power_mw"] <= answer["power_mw"]


@pytest.mark.slow
def test_a_site_with_room_needs_no_storage(size):
    answer = json.loads(size("--storage", "--json").stdout)
    assert (answer["power_mw"], answer["energy_mwh"]) == (0, 0)


@pytest.mark.slow
def test_no_store_carries_a_mean_load_above_the_ceiling(size):
    done = size("--storage", "--set", "site.ceiling_mw=1.5", "--json")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["power_mw"], answer["energy_mwh"]) == (1, None, None)
    assert "is above the ceiling less site_storage.margin_share" in done.stderr


def test_the_steady_case_has_nothing_scheduled(site):
    keys = {"maintenance.upkeep.domain_s": 10, "jobs.pretrain.preset": "pretraining"}
    scenario = site(keys, {"kind": "pause_job", "at_s": 5})
    cases = storage_cases(scenario, "pretrain", 0)
    assert cases.pop("scenario").maintenance
    assert not any(each.maintenance or each.events for each in cases.values())
    job = cases["steady"].jobs["pretrain"]
    assert (job.mtbi_gpu_h, job.checkpoint_every_s) == (None, None)


@pytest.mark.slow
def test_a_solver_that_fails_is_reported_and_the_answer_stands(site, monkeypatch):
    failed = optimize.OptimizeResult(success=False, status=4, message="numerical trouble")
    monkeypatch.setattr(optimize, "linprog", lambda *_, **__: failed)
    scenario = site(QUICK | INSTANT | {"site.ceiling_mw": 2.3})
    answer = size_key(scenario, "site_storage.power_mw", 1, 2)
    assert answer["value"] == 1
    for size in ("power", "energy"):
        told = [each for each in answer["warnings"] if f"bound on {size}" in each]
        assert len(told) == 1
        assert "numerical trouble" in told[0]


@pytest.mark.slow
def test_a_rating_is_sized_for_where_its_breaker_is_heading(site):
    """A run of 40 s is far too short for any of these ratings to trip."""
    scenario = site({"jobs.pretrain.swing": 0, "run.step_s": 0.1})
    row_kw = 1e3 * powerctl.run(scenario).devices.peak_mw.iloc[-1]
    answer = size_key(scenario, "buildings.hall.row_rating_kw", 500, 1500)
    assert row_kw / 1.05 <= answer["value"] <= 1.01 * row_kw / 1.05
    assert answer["binds"]["kind"] == "breaker_trip"


def test_an_answer_that_could_not_be_tried_for_longer_says_so(site, tmp_path):
    (tmp_path / "air.csv").write_text("time_s,dry_bulb_c\n0,20\n30,22\n60,21\n")
    scenario = site({"weather.file": tmp_path / "air.csv", "run.step_s": 0.1})
    answer = size_key(scenario, "site.ceiling_mw", 1, 4)
    assert "could not be tried for 240 s" in str(answer["warnings"])


@pytest.mark.slow
def test_a_store_holds_wherever_in_the_other_jobs_steps_one_stops(site):
    """The ramp at the meter differs by a sixth between these moments."""
    jobs = {
        "pretrain": {"racks": 9, "period_s": 2.3, "swing": 0.39, "ramp_s": 10},
        "b": {"racks": 6, "period_s": 6, "swing": 0.33},
        "c": {"racks": 5, "period_s": 4.5, "swing": 0.37},
    }
    keys = {f"jobs.{name}": each for name, each in jobs.items()}
    keys |= {
        "buildings.hall": {"racks": 20, "cooling": "none"},
        "run.step_s": 0.25,
        "sensors.poll_s": 60,
    }
    keys["limits.ramp"] = {"kind": "ramp", "window_s": 30, "max_mw": 0.66, "average_s": 1}
    answer = size_storage(scenario := site(keys, exact=False), job="pretrain", workers=1)
    store = {f"site_storage.{name}": answer[name] for name in ("power_mw", "energy_mwh")}
    for seed in range(100, 114):
        stop = {"jobs.pretrain.stop_s": 4.37 * (seed - 85), "run.seed": seed, "run.duration_s": 200}
        assert powerctl.run(powerctl.load(scenario, store | answer["settings"] | stop)).summary[
            "holds"
        ]


@pytest.mark.slow
def test_a_store_holds_wherever_in_a_slow_trace_its_job_stops(site, tmp_path):
    rows = (f"{at},{1400 if 80 <= at % 120 < 115 else 840}" for at in range(241))
    (tmp_path / "log.csv").write_text("\n".join(["time_s,gpu_power_w", *rows]))
    keys = {
        "jobs.pretrain": {
            "trace": str(tmp_path / "log.csv"),
            "trace_scope": "gpu",
            "trace_limit_w": 1400,
        }
    }
    keys |= {"buildings.hall.racks": 8, "run.step_s": 0.5, "sensors.poll_s": 60}
    keys |= {"site_storage.ramp_mw_per_s": 0.015, "run.duration_s": 240}
    keys["limits.ramp"] = {"kind": "ramp", "window_s": 10, "max_mw": 0.2, "average_s": 2}
    answer = size_storage(scenario := site(keys), workers=1)
    store = {f"site_storage.{name}": answer[name] for name in ("power_mw", "energy_mwh")}
    for stop_s in range(63, 180, 10):
        stop = {"jobs.pretrain.stop_s": stop_s, "run.duration_s": 360}
        assert powerctl.run(powerctl.load(scenario, store | stop)).summary["holds"]


def test_work_leaves_out_the_replicas_that_are_out(site):
    burn_in = {"kind": "burn_in", "at_s": 0, "target": "hall/row-1"}
    answer = size_key(
        site({"jobs.pretrain.replicas": 4, "run.step_s": 0.1}, burn_in),
        "site.ceiling_mw",
        5,
        6,
        workers=1,
    )
    assert answer["work_gpus"] == pytest.approx(8 * 64, rel=0.02)


def test_a_stop_is_followed_until_the_gpu_floor_has_let_go():
    tables = {
        "run": {"duration_s": 120, "step_s": 0.5},
        "site": {"ceiling_mw": 3},
        "buildings": {"a": {"racks": 16, "cooling": "none"}},
        "jobs": {"j": {"synchronised": False}},
        "controller": {"kind": "none"},
        "gpu_floor": {"hold_s": 600, "ramp_up_w_per_s": 10, "ramp_down_w_per_s": 100},
        "limits": {"r": {"kind": "ramp", "window_s": 10, "max_mw": 0.3}},
    }
    stop = storage_cases(powerctl.load(tables), None, 0)["stop-j"]
    assert [each["kind"] for each in powerctl.run(stop).summary["failures"]] == ["limit"]


@pytest.mark.slow
def test_a_scenario_may_be_given_as_load_takes_it(site):
    assert size_storage(site(QUICK | {"run.step_s": 1}).tables())["power_mw"] == 0
    assert size_key(site(QUICK).tables(), "site.ceiling_mw", 50, 100)["value"] == 50


@pytest.mark.slow
def test_a_store_holds_wherever_between_two_polls_a_flat_job_starts(site):
    """The store carries the start until the Dimmer has capped it, which waits for a poll."""
    keys = {"run.step_s": 0.25, "site.ceiling_mw": 1.96, "controller.kind": "dimmer"}
    keys |= {"jobs.pretrain": {"racks": 8, "swing": 0}, "jobs.late": {"racks": 8, "swing": 0}}
    answer = size_storage(scenario := site(keys), job="late")
    store = {f"site_storage.{key}": answer[key] for key in ("power_mw", "energy_mwh")}
    for start_s in (30, 30.5, 31, 31.5, 32, 32.5):
        later = powerctl.load(
            scenario, store | {"jobs.late.start_s": start_s, "run.duration_s": 99}
        )
        assert powerctl.run(later).summary["holds"]


def test_room_is_kept_where_more_power_needs_more_energy():
    """A stand-in for the plant holds from 1 MW up, with 0.01 MWh for each MW."""

    class Plant:
        scenarios = ("start-a",)
        cases = (Case("steady", 0),)

        def expect(self, keys, cases):
            """It has no spare workers."""

        def failure(self, sizes, cases):
            short = sizes[POWER] < 1 or sizes[ENERGY] < 0.01 * sizes[POWER] - 1e-12
            return Trial(self.cases[0], {}) if short and cases else None

    least, binding = {POWER: 1, ENERGY: 0.01}, dict.fromkeys((POWER, ENERGY), Plant.cases[0])
    sizes = Moments(Plant(), 0.001).with_room(least, binding, {POWER: 9, ENERGY: 9})
    assert sizes == {POWER: 1.03, ENERGY: pytest.approx(0.01 * 1.03**2, rel=0.002)}


def test_the_most_work_is_bound_by_the_next_value_if_that_fails(site, monkeypatch):
    """Here 17 racks do the most work of those that hold, 18 fail, and 20 hold but do less."""
    work = {17: 9.0, 20: 8.0}
    monkeypatch.setattr(Trial, "passes", property(lambda t: t.summary["racks"] not in (18, 19)))
    monkeypatch.setattr(Trial, "work_gpus", property(lambda t: work.get(t.summary["racks"], 1.0)))
    monkeypatch.setattr(Trial, "binding", lambda trial: {"kind": "over_ceiling"})
    answer = size_key(site(QUICK), "buildings.hall.racks", 16, 20, most_work=True)
    assert (answer["value"], answer["binds"]) == (17, {"value": 18, "kind": "over_ceiling"})
    assert answer["monotonic"]


def test_the_most_work_warns_of_a_smaller_value_that_fails(site, monkeypatch):
    monkeypatch.setattr(Trial, "passes", property(lambda t: t.summary["racks"] != 18))
    monkeypatch.setattr(Trial, "work_gpus", property(lambda t: -abs(t.summary["racks"] - 19)))
    monkeypatch.setattr(Trial, "binding", lambda _: {"kind": "limit", "detail": "it fails"})
    answer = size_key(site(QUICK), "buildings.hall.racks", 16, 20, most_work=True)
    assert (answer["value"], answer["monotonic"]) == (19, False)
    assert "holds at 19, but not at 18" in str(answer["warnings"])


@pytest.mark.slow
def test_a_moment_that_no_store_cures_is_named_and_the_others_keep_their_room(site, monkeypatch):
    """Early starts are made to fail. Only the search for room tries them."""
    keys = {"run.step_s": 0.25, "site.ceiling_mw": 1.96, "controller.kind": "dimmer"}
    keys |= {"jobs.pretrain": {"racks": 8, "swing": 0}, "jobs.late": {"racks": 8, "swing": 0}}
    plain = size_storage(site(keys), job="late")
    passes, binding = Trial.passes.fget, Trial.binding

    def early(trial):
        return trial.case.name == "start-late" and trial.case.later_s < 0

    cause = {"job": "late", "detail": "it came too early"}
    monkeypatch.setattr(Trial, "passes", property(lambda t: passes(t) and not early(t)))
    monkeypatch.setattr(Trial, "binding", lambda t: cause if early(t) else binding(t))
    answer = size_storage(site(keys), job="late")
    assert "In one start, it came too early." in str(answer["warnings"])
    for size in ("power_mw", "energy_mwh"):
        assert answer[size] == pytest.approx(plain[size], rel=0.02) != 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("event", "key", "low", "high", "found", "words"),
    [
        # The load is about 0.3 MW over the cut ceiling, and the store gives 2.3 MWh.
        ({"duration_s": 12000, "grace_s": 5}, ENERGY, 3.99, 4, True, "was cut short"),
        ({"duration_s": 72000, "grace_s": 5}, ENERGY, 3.99, 4, False, "outlasts the time watched"),
        ({"notice_s": 2e6}, "site.ceiling_mw", 3, 3.01, True, "outlasts the time watched"),
    ],
)
def test_an_answer_says_if_an_event_outlasts_what_was_watched(
    site, event, key, low, high, found, words
):
    keys = {"run.step_s": 1, "sensors.poll_s": 60, "site_storage": {"power_mw": 1, "energy_mwh": 4}}
    cut = {"kind": "ceiling", "at_s": 10, "ceiling_mw": 2} | event
    answer = size_key(site(keys, cut), key, low, high)
    assert (answer["value"] is not None) == found
    assert any(words in each for each in answer["warnings"])


def test_a_slow_job_is_pointed_out_though_another_has_a_minimum(site):
    jobs = {"jobs.pretrain": {"racks": 8, "min_throughput": 0.5}, "jobs.other.racks": 8}
    capped = {"controller.kind": "static", "controller.gpu_cap_w": 1000}
    warnings = size_key(site(QUICK | jobs | capped), "site.ceiling_mw", 3, 3.01)["warnings"]
    assert [each.split()[4] for each in warnings if "of its speed" in each] == ["other"]


@pytest.mark.slow
def test_a_store_that_the_swing_saturates_holds_whenever_the_job_stops(site):
    """Its charge sinks for minutes, so an early stop finds less room than a late one."""
    a = {"racks": 10, "period_s": 5.34, "swing": 0.278, "ramp_s": 8}
    b = {"racks": 6, "period_s": 4.44, "swing": 0.367, "ramp_s": 9.3}
    ramp = {"kind": "ramp", "window_s": 10, "max_mw": 0.688, "average_s": 1}
    keys = {"jobs.pretrain": a, "jobs.b": b, "limits.ramp": ramp, "buildings.hall.cooling": "none"}
    scenario = site(keys | {"run.step_s": 0.25, "sensors.poll_s": 60}, exact=False)
    answer = size_storage(scenario, job="pretrain")
    store = {POWER: answer["power_mw"], ENERGY: answer["energy_mwh"], "run.duration_s": 160}
    for at_s in range(21, 110, 3):
        stop = {"jobs.pretrain.stop_s": at_s, "run.seed": 5000 + at_s}
        emulator = powerctl.Emulator(powerctl.load(scenario, store | answer["settings"] | stop))
        emulator.advance(160)
        assert emulator.result(look_ahead=False).summary["holds"], at_s


@pytest.mark.slow
def test_a_change_is_tried_at_every_moment_though_a_store_with_less_of_both_sizes_holds():
    """A smaller inverter saturates in this stop, and so fills the store less."""
    ramp = {"kind": "ramp", "window_s": 60, "max_mw": 0.3807, "average_s": 1}
    scenario = powerctl.load(
        {
            "run": {"duration_s": 120, "step_s": 0.25, "seed": 385},
            "site": {"ceiling_mw": 2.37},
            "buildings": {"hall": {"racks": 15, "cooling": "none"}},
            "jobs": {
                "a": {"racks": 9, "period_s": 7.7128, "swing": 0.3957, "ramp_s": 2.394},
                "b": {"racks": 6, "swing": 0, "ramp_s": 2.895},
            },
            "limits": {"ramp": ramp},
            "controller": {"kind": "none"},
            "sensors": {"poll_s": 60},
        }
    )
    answer = powerctl.size_storage(scenario)
    store = {f"site_storage.{key}": answer[key] for key in ("power_mw", "energy_mwh")}
    store |= answer["settings"] | {"run.duration_s": 400}
    for stop_s in range(120, 128):
        emulator = powerctl.Emulator(powerctl.load(scenario, store | {"jobs.a.stop_s": stop_s}))
        emulator.advance(400)
        assert emulator.result(look_ahead=False).summary["holds"], stop_s


@pytest.mark.slow
def test_an_answer_that_fails_in_a_longer_run_is_sized_again_on_that_run(site, tmp_path):
    """The verdict's fork holds the weather, so only the longer run meets the warm air."""
    (tmp_path / "air.csv").write_text("time_s,dry_bulb_c\n0,10\n60,10\n100,35\n9000,35\n")
    keys = {"weather.file": tmp_path / "air.csv", "run.step_s": 0.5, "controller.kind": "none"}
    keys |= {"jobs.pretrain.swing": 0, "buildings.hall.cooling": "facility"}
    longer = powerctl.run(site(keys | {"run.duration_s": 1800})).timeseries  # until it has settled
    early_mw, late_mw = longer.grid_mw[longer.time_s < 40].max(), longer.grid_mw.max()
    assert late_mw > 1.02 * early_mw
    answer = size_key(site(keys), "site.ceiling_mw", 1, 4)
    assert answer["value"] == pytest.approx(late_mw, rel=0.015)
    assert "sized on runs of 240 s" in str(answer["warnings"])

    # An event after the run is no part of the question, so the longer run only warns.
    pause = {"kind": "pause_job", "target": "pretrain", "at_s": 230}
    answer = size_key(site(keys, pause), "site.ceiling_mw", 1, 4)
    assert answer["value"] == pytest.approx(early_mw, rel=0.015)
    assert "does not last for 240 s" in str(answer["warnings"])
    assert key_lines(answer, largest=False)[0].endswith("But it fails in a run of 240 s.")


@pytest.mark.parametrize(("swing", "warns"), [(0.4, True), (0, False)])
@pytest.mark.slow
def test_backup_that_is_sized_for_an_outage_in_a_trough_warns(site, swing, warns):
    keys = {"jobs.pretrain": {"period_s": 8, "compute_share": 0.5, "swing": swing}}
    keys |= {"buildings.hall.ups.power_mw": 5, "buildings.hall.cooling": "none"}
    loss = {"kind": "utility_loss", "at_s": 12.2, "duration_s": 2}
    scenario = site(keys | {"run.step_s": 0.1}, loss)
    answer = size_key(scenario, "buildings.hall.ups.energy_mwh", 1e-4, 1e-2)
    assert ("fails if events.0 (utility_loss) comes" in str(answer["warnings"])) == warns


@pytest.mark.parametrize(("duration_s", "warned"), [(5, False), (200, True)])
@pytest.mark.slow
def test_an_answer_says_if_its_runs_end_in_an_event(site, duration_s, warned):
    pause = {"kind": "pause_job", "at_s": 10, "duration_s": duration_s}
    answer = size_key(site(QUICK, pause), "site.ceiling_mw", 1, 3, tolerance=0.2)
    assert ("in an event that lasts until 210 s" in str(answer["warnings"])) == warned
    assert answer["binds"]["after_the_run"] is False


@pytest.mark.slow
def test_a_store_lasts_through_two_jobs_routine_checkpoints(site):
    job = {"racks": 8, "checkpoint_every_s": 400, "checkpoint_s": 30}
    keys = {"jobs.pretrain": job, "jobs.other": job | {"period_s": 6}, "run.step_s": 0.25}
    keys |= {"controller.period_s": 30, "sensors.poll_s": 30}
    keys |= {"limits.ramp": {"kind": "ramp", "window_s": 60, "max_mw": 0.25, "average_s": 1}}
    scenario = site(keys | {"run.duration_s": 200, "buildings.hall.cooling": "none"}, exact=False)
    answer = size_storage(scenario, job="pretrain", tolerance=0.03)
    assert "which does not last" in str(answer["warnings"]) and answer["longer_run"]["holds"]
    sizes = {POWER: answer["power_mw"], ENERGY: answer["energy_mwh"], "run.duration_s": 1200}
    assert passes(scenario, answer["settings"] | sizes)


@pytest.mark.slow
def test_a_size_covers_a_peak_late_in_a_long_log(site, tmp_path):
    rows = (f"{900 * row},{55 if row in (28, 29) else 45}\n" for row in range(33))
    (tmp_path / "meter.csv").write_text("time_s,Load (MW)\n" + "".join(rows))
    keys = {"jobs.pretrain.trace": tmp_path / "meter.csv", "jobs.pretrain.trace_scope": "site"}
    keys |= {"run.step_s": 1, "controller.period_s": 60, "sensors.poll_s": 60}
    answer = size_key(site(keys | {"buildings.hall.racks": 4000}), "site.ceiling_mw", 40, 60)
    assert answer["value"] == pytest.approx(55, rel=0.011)
    assert "Any swing between the readings is missing" in str(answer["warnings"])


@pytest.mark.parametrize("every_s", [None, 3600])
def test_the_checkpoint_case_does_not_repeat_its_checkpoint_oftener_than_the_job(site, every_s):
    """Each checkpoint takes charge from the rack batteries, as the load comes back."""
    keys = {"rack_battery": {}, "site_storage": {"power_mw": 3, "energy_mwh": 2}, "run.step_s": 0.2}
    scenario = site(keys | {"jobs.pretrain.checkpoint_every_s": every_s}, exact=False)
    result = powerctl.run(storage_cases(scenario, None, 0)["checkpoint-pretrain"])
    assert result.summary["holds"] and result.summary["sustained"]
    assert result.summary["goodput"] == pytest.approx(1 - 10 / 380, abs=0.003)


def test_rack_batteries_that_drain_are_not_put_down_to_the_ceiling(site):
    keys = {"rack_battery": {"threshold_kw": 100}, "run.duration_s": 200, "run.step_s": 0.25}
    answer = size_storage(site(keys))
    assert answer["power_mw"] is None and "stores in the racks drain" in str(answer["warnings"])
    assert "mean load" not in str(answer["warnings"])
