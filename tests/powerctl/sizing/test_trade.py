from contextlib import ExitStack

import numpy as np
import pytest
from pytest import approx

from powerctl.batch.summaries import Summaries
from powerctl.batch.workers import choose_workers
from powerctl.scenario.inputs import InputFiles
from powerctl.sizing import trade
from powerctl.sizing.advice import larger_fails
from powerctl.sizing.cases import storage_cases
from powerctl.sizing.sampled import SampledSite
from powerctl.sizing.storage import _larger
from powerctl.sizing.storage_search import keys_at, plain_size
from powerctl.sizing.trial import Trial
from powerctl.sizing.trials import Trials
from powerctl.uncertainty.choosing import choose
from powerctl.uncertainty.sampling import draw

AMPLE = {"site_storage.power_mw": 3, "site_storage.energy_mwh": 0.1}
SMALL = AMPLE | {"site_storage.power_mw": 0.05}
KEYS = {
    "controller.kind": "predictive",
    "run.step_s": 0.1,
    "run.duration_s": 24,
    "limits.swing": {"kind": "range", "window_s": 5, "max_mw": 0.3, "average_s": 1},
}


@pytest.fixture
def trials_of():
    with ExitStack() as stack:

        def make(cases, guarded=True):
            inputs = InputFiles.read(next(iter(cases.values())))
            summaries = stack.enter_context(Summaries(inputs, choose_workers(1, None)))
            return Trials(cases, summaries, ample=AMPLE if guarded else None)

        yield make


def test_a_store_that_holds_only_by_capping_is_refused_and_its_cost_is_given(site, trials_of):
    cases = {"steady": site(KEYS | AMPLE)}
    trials, kept, rows = trials_of(cases, guarded=False), trials_of(cases), [{}]
    free, bound = (each.trial(each.cases[0], SMALL, False).summary for each in (trials, kept))
    figures = trade.trade_figures(trials, SMALL, AMPLE, rows, print)
    assert free["holds"] and [each["kind"] for each in bound["failures"]] == ["throughput"]
    assert "under 99.75 % of the 1.0000 that an ample store gives" in bound["failures"][0]["detail"]
    assert figures["work_lost_share"] == approx(1 - free["throughput"])
    assert figures["bound"]["power_mw"] <= 0.05


@pytest.mark.parametrize("other", [{}, {"preset": "inference"}])
def test_one_jobs_minimum_does_not_free_the_others_to_give_up_work(site, trials_of, other):
    jobs = {"jobs.pretrain.racks": 12, "jobs.other": other | {"racks": 4, "min_throughput": 0.1}}
    kept = trials_of({"steady": site(KEYS | AMPLE | jobs)})
    failures = kept.trial(kept.cases[0], SMALL, False).summary["failures"]
    assert [(each["kind"], each["where"]) for each in failures] == [("throughput", "pretrain")]


CAPPED = {
    "controller": {"kind": "predictive", "margin_share": 0.01},
    "run": {"step_s": 0.2, "duration_s": 60},
    "site.ceiling_mw": 1.9,
    "buildings.hall.cooling": "none",
    "jobs.pretrain.notice_s": 60,
}
ENOUGH = {"site_storage.power_mw": 1, "site_storage.energy_mwh": 0.09}


@pytest.mark.slow
def test_a_run_that_ends_slower_than_it_began_is_not_held_to_its_mean(site, trials_of):
    cut = {"kind": "ceiling", "at_s": 40, "ceiling_mw": 1.8, "notice_s": 30}
    trials = trials_of({"scenario": site(CAPPED | AMPLE, cut, exact=False)})
    assert trials.failure(ENOUGH) is None
    assert trials.failure(ENOUGH | {"run.duration_s": 240}) is None
    assert trials.failure(SMALL).causes == {"throughput"}


@pytest.mark.slow
def test_each_sample_is_held_to_its_own_work_with_an_ample_store(site, trials_of):
    scenario = site(CAPPED | AMPLE, exact=False)
    chosen = choose([scenario], set(), {"buildings.hall.network_share": None}, False)
    samples, trials = draw(scenario, chosen, 4, "sizing"), trials_of({"steady": scenario})
    sampled = SampledSite(scenario, samples, trials, keys_at, lambda each: {"steady": each})
    assert not sampled.failing((1, 0.09)) and np.ptp(sampled.throughputs((1, 0.09))) > 0.005
    assert [each["kind"] for each in sampled.failing((0.05, 0.09)).values()] == ["throughput"] * 4


@pytest.mark.parametrize("kind", ["predictive", "dimmer"])
def test_a_smaller_inverter_is_found_where_an_ample_one_goes_over_the_ceiling(
    site, monkeypatch, trials_of, kind
):
    """Every case needs 0.3 MW and 0.01 MWh, and goes over the ceiling with more than 0.8 MW."""

    def kind_of_failure(power_mw, energy_mwh):
        return None if 0.3 <= power_mw <= 0.8 and energy_mwh >= 0.01 else "over_ceiling"

    monkeypatch.setattr(Trials, "_made", made_by(kind_of_failure))
    scenario = site(KEYS | AMPLE | {"controller.kind": kind})
    cases = storage_cases(scenario, None, 10, InputFiles.read(scenario))
    answer, trials = plain_size(scenario, trials_of(cases, guarded=False), None, 0.01)
    assert answer["settings"] == {}  # since it needs no slower ramp
    assert 0.75 < trials.most_power_mw <= 0.8
    assert "the site can fail" in larger_fails(scenario, trials.most_power_mw)[0]
    assert 0.3 <= answer["power_mw"] <= 0.32 and 0.01 <= answer["energy_mwh"] <= 0.0105


def test_the_store_for_other_moments_is_in_neither_size_under_the_answer(
    site, monkeypatch, trials_of
):
    """That moment needs less power than the answer has, and more energy."""
    monkeypatch.setattr(
        Trials, "_made", made_by(lambda mw, mwh: None if mw >= 0.3 and mwh >= 0.02 else "limit")
    )
    trials = trials_of({"scenario": site(KEYS | AMPLE)}, guarded=False)
    power_mw, energy_mwh = _larger(0.01, trials, keys_at((0.7, 0.01))).values()
    assert power_mw == 0.7 and 0.02 <= energy_mwh <= 0.0203


def made_by(kind_of_failure):
    """Stands in for the runs, so that the right sizes are known."""

    def made(trials, asked, coming=()):
        kind = kind_of_failure(*(dict(asked.keys).get(key, 0) for key in AMPLE))
        store = {"discharge_peak_mw": 1, "charge_peak_mw": 1, "soc_max": 1, "soc_min": 0}
        summary = {"holds": not kind, "sustained": True, "outlook": None, "grid_peak_mw": 3}
        summary |= {"generation_peak_mw": 0, "stores": {"site_storage": store}}
        failures = [{"kind": kind, "where": "site", "detail": ""}] * bool(kind)
        return Trial(asked.case, summary | {"failures": failures})

    return made


@pytest.mark.parametrize(("kind", "needs_mwh"), [("predictive", 0.01), ("dimmer", 0.02)])
def test_a_planned_stores_energy_is_found_at_its_final_power(site, monkeypatch, kind, needs_mwh):
    """Every case needs 1 MW. It needs 0.02 MWh there, and half of that with 2 % more power."""

    def kind_of_failure(power_mw, energy_mwh):
        holds = power_mw >= 1 and energy_mwh >= (0.01 if power_mw > 1.02 else 0.02)
        return None if holds else "limit"

    monkeypatch.setattr(Trials, "_made", made_by(kind_of_failure))
    scenario = site(KEYS | AMPLE | {"controller.kind": kind})
    inputs = InputFiles.read(scenario)
    with Summaries(inputs, choose_workers(1, None), None, False, None) as summaries:
        trials = Trials(storage_cases(scenario, None, 10, inputs), summaries)
        answer, _ = plain_size(scenario, trials, None, 0.01)
    assert 1.03 <= answer["power_mw"] <= 1.05
    assert 1.03 * needs_mwh <= answer["energy_mwh"] <= 1.05 * needs_mwh
    assert 0.98 * needs_mwh < answer["binds"]["energy"]["value"] < needs_mwh
