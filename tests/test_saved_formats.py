"""What a release saved opens whole in every later one. Add a folder for each new format."""

import json
import tomllib
from pathlib import Path

import pandas as pd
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
def test_a_saved_scenario_repeats_its_run(folder, scenario):
    saved, again = powerctl.open_run(folder / "run"), powerctl.run(powerctl.load(folder / scenario))
    # Another processor may round the last digits differently.
    columns = saved.timeseries.columns
    pd.testing.assert_frame_equal(again.timeseries[columns], saved.timeseries, rtol=1e-7, atol=1e-9)
    assert leaves(saved.summary).keys() <= leaves(again.summary).keys()
