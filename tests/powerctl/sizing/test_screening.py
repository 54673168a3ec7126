"""Trials that end early, or run on several workers, must answer as whole runs do."""

import math

import pytest

import powerctl
from powerctl.batch.screening import screen
from powerctl.batch.summaries import Summaries
from powerctl.batch.workers import InProcess, choose_workers
from powerctl.scenario.inputs import InputFiles
from powerctl.sizing import size_key
from powerctl.sizing.cases import storage_cases
from powerctl.sizing.trial import Case
from powerctl.sizing.trials import Trials

COARSE = {"run.step_s": 0.1, "run.duration_s": 320}
LATE_START = COARSE | {"jobs.pretrain.start_s": 50}
RAMP = {"limits.ramp": {"kind": "ramp", "window_s": 10, "max_mw": 0.5}}


@pytest.mark.parametrize("keys", [{"site.ceiling_mw": 1.5}, RAMP])
def test_a_trial_ends_soon_after_its_first_failure_and_agrees_with_the_whole_run(site, keys):
    scenario = site(LATE_START | keys)
    short, whole = screen(powerctl.Emulator(scenario), math.inf), powerctl.run(scenario).summary
    assert not short["holds"] and not whole["holds"]
    assert 50 < short["duration_s"] <= 80
    assert short["failures"][0]["kind"] == whole["failures"][0]["kind"]


def test_a_throughput_that_the_rest_of_the_run_makes_good_does_not_end_a_trial(site):
    pause = {"at_s": 0, "kind": "pause_job", "target": "pretrain", "duration_s": 60}
    scenario = site(COARSE | RAMP | {"limits.ramp.max_mw": 9, "site.min_throughput": 0.7}, pause)
    assert powerctl.run(scenario).summary["holds"]
    assert screen(powerctl.Emulator(scenario), math.inf) is None
    assert screen(powerctl.Emulator(scenario), 70)["holds"]


def test_a_case_that_has_failed_after_its_change_is_run_whole_from_then_on(site):
    """The flat load is 0.1 MW over the ceiling, so 36 MJ last for 360 s at the most."""
    flat = {"run.step_s": 0.1, "run.duration_s": 600, "jobs.pretrain.swing": 0}
    load_mw = powerctl.run(site(flat)).summary["grid_mean_mw"]
    store = {"power_mw": 2, "energy_mwh": 0.01, "target_soc": 0.99, "margin_share": 0}
    store |= {"delay_s": 0, "response_s": 0}
    scenario = site(flat | {"site.ceiling_mw": load_mw - 0.1, "site_storage": store})
    name = "start-pretrain"
    with Summaries(InputFiles(), InProcess) as summaries:
        trials = Trials({name: storage_cases(scenario, None, 1)[name]}, summaries, screens=True)
        assert trials.failure({}, [Case(name, 0)]) is None
        assert trials.failure({}).binding()["kind"] == "over_ceiling"
        assert trials.failure({}, [Case(name, 0)]).case.name == name


def test_spare_workers_change_neither_the_first_failure_nor_the_count_of_runs(site):
    """With this store the start and the stop both fail, and two workers try them at once."""
    scenario = site(RAMP | {"run.step_s": 0.25, "jobs.pretrain.swing": 0, "site_storage": {}})
    cases, found = storage_cases(scenario, None, 1), []
    del cases["steady"]
    for workers in (1, 2):
        with Summaries(InputFiles(), choose_workers(workers, None)) as summaries:
            trials = Trials(cases, summaries, screens=True)
            failure = trials.failure({"site_storage.power_mw": 0.01}, trials.cases)
            found.append((failure.case.name, trials.runs))
    assert found == [("start-pretrain", 1)] * 2


@pytest.mark.slow
def test_trials_that_are_begun_early_change_no_answer(site):
    """The range starts at a ceiling that is refused, which no spare worker may trip over."""
    scenario = site({"run.step_s": 0.25, "run.duration_s": 20})
    alone, shared = (size_key(scenario, "site.ceiling_mw", 0, 4, workers=each) for each in (1, 2))
    assert alone["value"] and shared == alone


def test_a_spectrum_is_not_judged_early_on_a_window_that_is_still_growing(site):
    """A step reads higher in a short window than in the 200 s that the rule comes to take."""
    band = {"kind": "spectrum", "low_hz": 0.05, "high_hz": 5, "max_mw": 0.14}
    keys = {"run.step_s": 0.1, "run.duration_s": 400, "jobs.pretrain.swing": 0, "limits.band": band}
    start = storage_cases(site(keys), None, 1)["start-pretrain"]
    early = powerctl.run(powerctl.load(start, {"run.duration_s": 100})).summary
    assert not early["holds"] and powerctl.run(start).summary["holds"]
    with Summaries(InputFiles(), InProcess) as summaries:
        assert Trials({"start-pretrain": start}, summaries, screens=True).failure({}) is None
