from pytest import approx

from powerctl.batch.summaries import Summaries
from powerctl.batch.workers import choose_workers
from powerctl.scenario.inputs import InputFiles
from powerctl.sizing import trade
from powerctl.sizing.trials import Trials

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
    assert least == {"steady": 0.9975}
    assert free["holds"] and [each["kind"] for each in bound["failures"]] == ["throughput"]
    assert figures["work_lost_share"] == approx(1 - free["throughput"])
    assert figures["bound"]["power_mw"] <= 0.05
