import pytest
from pytest import approx

from powerctl.batch.summaries import Summaries
from powerctl.batch.workers import choose_workers
from powerctl.scenario.inputs import InputFiles
from powerctl.sizing import trade
from powerctl.sizing.cases import storage_cases
from powerctl.sizing.storage_search import plain_size
from powerctl.sizing.trials import Trial, Trials

AMPLE = {"site_storage.power_mw": 3, "site_storage.energy_mwh": 0.1}
SMALL = AMPLE | {"site_storage.power_mw": 0.05}
KEYS = {
    "controller.kind": "predictive",
    "run.step_s": 0.1,
    "run.duration_s": 24,
    "limits.swing": {"kind": "range", "window_s": 5, "max_mw": 0.3, "average_s": 1},
}


def test_a_store_that_holds_only_by_capping_is_refused_and_its_cost_is_given(site):
    cases = {"steady": site(KEYS | AMPLE)}
    inputs, rows = InputFiles.read(cases["steady"]), [{}]
    with Summaries(inputs, choose_workers(1, None), None, False, None) as summaries:
        trials = Trials(cases, summaries)
        least = trade.least_throughputs(trials, AMPLE)
        kept = Trials(trade.keeping(cases, least), summaries)
        free, bound = (each.trial(each.cases[0], SMALL, False).summary for each in (trials, kept))
        figures = trade.trade_figures(trials, SMALL, AMPLE, rows, print)
    assert least == {"steady": {"site.min_throughput": 0.9975}}
    assert free["holds"] and [each["kind"] for each in bound["failures"]] == ["throughput"]
    assert figures["work_lost_share"] == approx(1 - free["throughput"])
    assert figures["bound"]["power_mw"] <= 0.05


@pytest.mark.parametrize("other", [{}, {"preset": "inference"}])
def test_one_jobs_minimum_does_not_free_the_others_to_give_up_work(site, other):
    jobs = {"jobs.pretrain.racks": 12, "jobs.other": other | {"racks": 4, "min_throughput": 0.1}}
    cases = {"steady": site(KEYS | AMPLE | jobs)}
    with Summaries(InputFiles.read(cases["steady"]), choose_workers(1, None), None) as summaries:
        least = trade.least_throughputs(Trials(cases, summaries), AMPLE)
        kept = Trials(trade.keeping(cases, least), summaries)
        failures = kept.trial(kept.cases[0], SMALL, False).summary["failures"]
    assert least == {"steady": {"jobs.pretrain.min_throughput": approx(0.9975, abs=1e-3)}}
    assert [(each["kind"], each["where"]) for each in failures] == [("throughput", "pretrain")]


@pytest.mark.parametrize(("kind", "needs_mwh"), [("predictive", 0.01), ("dimmer", 0.02)])
def test_a_planned_stores_energy_is_found_at_its_final_power(site, monkeypatch, kind, needs_mwh):
    """Every case needs 1 MW. It needs 0.02 MWh there, and half of that with 2 % more power."""

    def made(trials, asked, coming=()):
        power_mw, energy_mwh = (dict(asked.keys).get(key, 0) for key in AMPLE)
        holds = power_mw >= 1 and energy_mwh >= (0.01 if power_mw > 1.02 else 0.02)
        store = {"discharge_peak_mw": 1, "charge_peak_mw": 1, "soc_max": 1, "soc_min": 0}
        summary = {"holds": holds, "sustained": True, "outlook": None, "grid_peak_mw": 3}
        summary |= {"generation_peak_mw": 0, "stores": {"site_storage": store}}
        failures = [{"kind": "limit", "where": "site", "detail": ""}] * (not holds)
        return Trial(asked.case, summary | {"failures": failures})

    monkeypatch.setattr(Trials, "_made", made)
    scenario = site(KEYS | AMPLE | {"controller.kind": kind})
    inputs = InputFiles.read(scenario)
    with Summaries(inputs, choose_workers(1, None), None, False, None) as summaries:
        trials = Trials(storage_cases(scenario, None, 10, inputs), summaries)
        answer, _ = plain_size(scenario, trials, None, 0.01)
    assert 1.03 <= answer["power_mw"] <= 1.05
    assert 1.03 * needs_mwh <= answer["energy_mwh"] <= 1.05 * needs_mwh
    assert 0.98 * needs_mwh < answer["binds"]["energy"]["value"] < needs_mwh
