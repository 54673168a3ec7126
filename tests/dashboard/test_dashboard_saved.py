"""What a saved run shows where it knows less than a live one."""

import pytest

import powerctl
from powerctl.dashboard import event_log
from powerctl.dashboard.library import SavedRun
from powerctl.dashboard.views.supply_diagram import supply_diagram

pytestmark = pytest.mark.slow


def test_it_gives_the_load_on_standby_and_no_time_for_its_warnings(site, tmp_path):
    keys = {"buildings.hall": {"ups": {"power_mw": 3}, "standby": {"power_mw": 4}}}
    keys |= {"jobs.pretrain.swing": 0, "limits.step": {"kind": "range", "window_s": 5, "max_mw": 9}}
    result = powerctl.run(site(keys, {"kind": "utility_loss", "at_s": 1, "duration_s": 99}))
    result.save(tmp_path)
    snapshot = SavedRun(tmp_path).snapshot()
    heading = supply_diagram(snapshot, 900)["layout"]["annotations"][0]["text"]
    assert f"on standby: <b>{result.timeseries.standby_mw.iloc[-1]:.2f} MW" in heading
    warnings = [each for each in event_log.draw(snapshot)["log.children"] if "warning" in str(each)]
    assert {each["props"]["children"][0]["props"]["children"] for each in warnings} == {"the run"}
