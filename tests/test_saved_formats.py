"""What a release saved opens whole in every later one. Add a folder for each new format."""

import json
import tomllib
from pathlib import Path

import pytest

import powerctl
from powerctl.report.page import report_html

FORMATS = sorted(Path(__file__).parent.glob("fixtures/format-*"))


def leaves(tables, path=()):
    if isinstance(tables, dict | list):
        pairs = tables.items() if isinstance(tables, dict) else enumerate(tables)
        return {
            at: leaf for name, each in pairs for at, leaf in leaves(each, (*path, name)).items()
        }
    return {path: tables}


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_saved_run_opens_whole(folder):
    saved = powerctl.open_run(folder / "run")
    written = leaves(tomllib.loads((folder / "run/scenario.toml").read_text()))
    read = leaves(saved.scenario.tables())
    assert [at for at in written if read[at] != written[at] and at[-1] != "trace"] == []
    assert saved.summary == json.loads((folder / "run/summary.json").read_text())
    assert "interruption" in set(saved.events.kind)
    assert "Utility meter" in report_html(saved)


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("scenario", ["site.toml", "run/scenario.toml"])
def test_a_saved_scenario_runs_and_gives_every_released_column_and_figure(folder, scenario):
    """The numbers may differ, since a later release may correct the physics."""
    saved, again = powerctl.open_run(folder / "run"), powerctl.run(powerctl.load(folder / scenario))
    assert again.summary["status"] == "complete"
    assert again.timeseries.time_s.equals(saved.timeseries.time_s)
    assert [each for each in again.timeseries if each in saved.timeseries] == list(saved.timeseries)
    figures = {at for at in leaves(saved.summary) if not any(isinstance(each, int) for each in at)}
    # Which keys `assumed` lists is a result: it leaves out those that the run did not use.
    assert {at for at in figures if at[0] != "assumed"} <= leaves(again.summary).keys()
    assert again.summary["assumed"].keys() & saved.summary["assumed"].keys()
