"""A trace of the site's meter is the whole load, as measured."""

import json

import pytest
from pytest import approx

import powerctl
from powerctl.engine.shapes import GROSS_LOAD
from powerctl.sizing import size_storage

FAST = {"limits.fast.kind": "range", "limits.fast.window_s": 1, "limits.fast.max_mw": 50}


@pytest.fixture
def metered(site, tmp_path):
    """80 MW, and 100 MW for two seconds in every ten. The 16 racks stand for nothing."""
    rows = (f"{second},{100 if second % 10 in (5, 6) else 80}\n" for second in range(101))
    (tmp_path / "meter.csv").write_text("time_s,Load (MW)\n" + "".join(rows))
    own = {"jobs.pretrain.trace": tmp_path / "meter.csv", "jobs.pretrain.trace_scope": "site"}
    return lambda keys, *events: site(own | {"site.ceiling_mw": 110} | keys, *events)


@pytest.mark.parametrize(("target", "share"), [(None, 1), ("hall-1", 0.5)])
def test_a_utility_loss_leaves_it_unserved(metered, target, share):
    loss = {"kind": "utility_loss", "at_s": 10, "duration_s": 10, "target": target}
    result = powerctl.run(metered({"buildings.hall.count": 2}, loss))
    assert not result.summary["holds"]
    assert result.summary["unserved_mwh"] == approx(share * 84 * 10 / 3600)
    assert result.timeseries.set_index("time_s").grid_mw[12] == approx((1 - share) * 80)
    assert result.summary["energy_balance_error"] < 1e-9


@pytest.mark.parametrize("kind", ["pause_job", "interruption", "burn_in", "pump_failure"])
def test_events_on_racks_leave_it_alone_and_say_so(metered, kind):
    summary = powerctl.run(metered({}, {"kind": kind, "at_s": 10})).summary
    assert summary["grid_mean_mw"] == approx(84)
    assert f"did not happen: {kind}" in str(summary["warnings"])


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("buildings.hall.rating_mw", 5),
        ("buildings.hall.switchboard_rating_mw", 5),
        ("buildings.hall.row_rating_kw", 500),
        ("jobs.pretrain.buildings", ["hall"]),
    ],
)
def test_keys_of_what_lies_behind_the_meter_are_named_as_unread(metered, key, value):
    assert f"no effect: {key}." in str(powerctl.run(metered({key: value})).summary["warnings"])
    assert "no effect" not in str(powerctl.run(metered({})).summary["warnings"])


def test_random_faults_are_refused(metered):
    with pytest.raises(powerctl.InputError, match="Remove the job's mtbi_gpu_h"):
        powerctl.run(metered({"jobs.pretrain.mtbi_gpu_h": 1000}))


def test_a_limit_finer_than_the_trace_is_not_assessed(metered, cli):
    (finding,) = powerctl.run(metered(FAST), out="run").summary["limits"]
    assert finding["verdict"] == "not_assessed"
    assert json.loads(cli("check", "run", "--json").stdout) == [finding]


@pytest.mark.slow
def test_storage_is_sized_for_the_trace_and_not_for_the_racks(metered):
    ideal = {"site_storage.delay_s": 0, "site_storage.response_s": 0, "run.step_s": 0.1}
    keys = ideal | {"site.ceiling_mw": 90, "site.ceiling_window_s": 0.1, "run.duration_s": 200}
    answer = size_storage(metered(keys))
    assert answer["power_mw"] == approx(100 - 90, rel=0.02)
    assert [each["case"] for each in answer["cases"]] == ["scenario"]


@pytest.mark.parametrize(("step_s", "warned"), [(0.1, True), (0.002, False)])
def test_a_step_that_blurs_a_lone_peak_says_by_how_much(metered, tmp_path, step_s, warned):
    """A step as long as the log's interval holds one side of the peak, whose mean is half of it."""
    rows = (f"{at / 10},{91 if at == 50 else 80}\n" for at in range(101))
    (tmp_path / "meter.csv").write_text("time_s,Load (MW)\n" + "".join(rows))
    keys = FAST | {"limits.fast.max_mw": 10, "run.step_s": step_s, "run.duration_s": 10}
    summary = powerctl.run(metered(keys)).summary
    assert ("cut up to 5.5 MW off its peaks" in str(summary["warnings"])) == warned
    assert ("off its peaks" in str(summary["warnings"])) == warned == summary["holds"]


def test_it_is_shared_among_unlike_buildings_by_their_nameplate(metered):
    keys = {
        "feeds": {"x": {"rating_mw": 200}, "y": {"rating_mw": 200}},
        "buildings.hall.feeds": ["x"],
        "buildings.annex": {"racks": 48, "platform": "hgx-h100", "feeds": ["y"]},
    }
    scenario = metered(keys)
    hall_kw, annex_kw = (scenario.platform_of(each).rack_kw for each in ("hall", "annex"))
    summary = powerctl.run(scenario).summary
    assert summary["feeds"]["x"]["mean_mw"] == approx(84 * hall_kw / (hall_kw + 3 * annex_kw))
    assert "shared by the racks' nameplate" in str(summary["warnings"])
    assert "nameplate" not in str(powerctl.run(metered({})).summary["warnings"])


def test_generators_at_their_default_dispatch_bring_the_warning_of_a_gross_load(metered):
    summary = powerctl.run(metered({"generators.gas.power_mw": 10})).summary
    assert GROSS_LOAD in " ".join(summary["warnings"])
