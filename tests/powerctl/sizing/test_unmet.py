"""A size says where its files hold worse weather, or a higher load, than its runs met."""

import numpy as np
import pandas as pd
import pytest

import powerctl


@pytest.mark.parametrize(
    ("start_time", "words"),
    [
        (
            None,
            "dry bulb of at most 20 °C, but the weather file reaches 38 °C, when cooling draws "
            "more. To size for that, set run.start_time to 2026-07-04T08:00:00.",
        ),
        ("2026-07-04T08:00:00", "set run.start_time to 2026-07-03T02:00:00."),
        ("2026-07-03T02:00:00", "set run.start_time to 2026-07-04T08:00:00."),
    ],
)
def test_the_hottest_and_the_most_humid_hours_are_named(site, tmp_path, start_time, words):
    hours, file = np.arange(120), tmp_path / "air.csv"
    air = {"time": pd.date_range("2026-07-01", periods=120, freq="h")}
    air["dry_bulb_c"] = np.select([hours == 80, hours == 50], [38, 30], 20)
    air["wet_bulb_c"] = np.where(hours == 50, 27, 15)
    pd.DataFrame(air).to_csv(file, index=False)
    keys = {"weather.file": str(file), "run.step_s": 0.5}
    keys |= {"run.start_time": start_time} if start_time else {}
    answer = powerctl.size_key(site(keys), "site.ceiling_mw", 5, 6)
    assert any(words in each for each in answer["warnings"])


@pytest.mark.slow
def test_a_logs_later_peak_is_named_and_the_advice_finds_it(site, tmp_path):
    time_s, file = np.arange(0, 86_401, 60), tmp_path / "day.csv"
    power_w = np.where(abs(time_s - 54_600) <= 600, 2.1e6, 1.5e6)
    pd.DataFrame({"time_s": time_s, "power_w": power_w}).to_csv(file, index=False)
    keys = {"jobs.pretrain": {"trace": str(file), "trace_scope": "site"}, "run.step_s": 0.1}
    first = " ".join(powerctl.size_key(site(keys), "site.ceiling_mw", 1, 3)["warnings"])
    assert "goes 40% higher" in first and "trace_from_s to 53940." in first
    later = powerctl.size_key(
        site(keys | {"jobs.pretrain.trace_from_s": 53_940}), "site.ceiling_mw", 1, 3
    )
    assert later["value"] == pytest.approx(2.1, rel=0.015)
    assert "It later goes" not in " ".join(later["warnings"])


@pytest.mark.parametrize(("ceiling_mw", "needed"), [(100, False), (2.33, True)])
def test_the_size_of_a_store_says_if_the_site_holds_without_one(site, ceiling_mw, needed):
    keys = {"site_storage": {"power_mw": 1, "energy_mwh": 0.1}, "run.step_s": 0.1}
    scenario = site(keys | {"site.ceiling_mw": ceiling_mw})
    bare = powerctl.run(powerctl.load(scenario, {"site_storage.enabled": False})).summary
    answer = powerctl.size_key(scenario, "site_storage.energy_mwh", 1e-3, 0.1, tolerance=0.3)
    assert answer["value"] and bare["holds"] != needed
    assert any("with no site storage" in each for each in answer["warnings"]) != needed
