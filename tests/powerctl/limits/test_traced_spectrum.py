"""A run joins a log's readings with straight lines, which must not hide a sinusoid from a limit."""

import numpy as np
import pytest

import powerctl
from powerctl.limits.assessment import assess_saved, combined, rules_of
from powerctl.report import html
from powerctl.report.limits import limits_section

INTERVAL_S = 0.5


@pytest.fixture
def replayed(site, tmp_path):
    def run(hertz, keys, mean_w, tone_w, max_mw):
        time_s = INTERVAL_S * np.arange(801)
        rows = np.c_[time_s, mean_w + tone_w * np.sin(2 * np.pi * hertz * time_s)]
        np.savetxt(log := tmp_path / "log.csv", rows, "%.3f", ",", header="time_s,power_w")
        limit = {"kind": "spectrum", "low_hz": 0.1, "high_hz": 0.9, "max_mw": max_mw}
        keys = {"run.duration_s": 300, "run.step_s": 0.1, "limits.tone": limit} | keys
        return powerctl.run(site(keys | {"jobs.pretrain.trace": str(log)}, exact=False))

    return run


@pytest.mark.parametrize(("hertz", "step_s"), [(0.2, 0.1), (0.77, 0.02), (0.77, 0.25), (0.88, 0.1)])
def test_a_meters_log_reads_as_its_own_tone(replayed, hertz, step_s):
    keys = {"jobs.pretrain.trace_scope": "site", "run.step_s": step_s}
    result = replayed(hertz, keys, 3e6, 7e4, 0.05)
    (found,) = result.summary["limits"]
    assert (found["measured_mw"], found["verdict"]) == (pytest.approx(0.07, rel=0.02), "fail")
    (again,) = assess_saved(result, rules_of(result.scenario), rating_mw=9)
    assert again["measured_mw"] == found["measured_mw"]


def test_a_jobs_log_passes_only_if_its_own_tone_would(replayed):
    """The lines keep sinc²(0.77 × 0.5), or 60 %, of the tone."""
    keys = {"jobs.pretrain.trace_scope": "gpu", "jobs.pretrain.trace_limit_w": 1000}
    (loose,) = replayed(0.77, keys, 700, 50, 9).summary["limits"]
    near, clear = (
        replayed(0.77, keys, 700, 50, loose["measured_mw"] / share).summary
        for share in (0.65, 0.55)
    )
    assert [each["limits"][0]["verdict"] for each in (near, clear)] == ["not_assessed", "pass"]
    assert combined(clear["limits"][0], near["limits"][0])["verdict"] == "not_assessed"
    assert not near["holds"] and clear["holds"]


def test_the_reports_chart_reads_as_its_table_does(replayed, monkeypatch):
    result, drawn = replayed(0.77, {"jobs.pretrain.trace_scope": "site"}, 3e6, 7e4, 0.05), []
    monkeypatch.setattr(html, "chart", lambda figure: drawn.append(figure) or "")
    limits_section(result)
    assert max(drawn[0]["data"][1]["y"]) == pytest.approx(100 * 0.07 / 0.05, rel=0.02)
