"""A long window of the ceiling lags the load, and a poll lags the layout. Neither may cost speed.

The expected pace is that of the same site in steady training, with the ceiling that is in force.
"""

from itertools import product

import pytest
from pytest import approx

import powerctl

pytestmark = pytest.mark.slow
SITE = {"run": {"duration_s": 400, "step_s": 0.1}, "buildings.hall.racks": 32}
PEAK, PREDICTIVE = {"kind": "dimmer", "aim": "peak"}, {"kind": "predictive"}


def played(scenario):
    result = powerctl.run(scenario)
    assert result.summary["holds"]
    return result.timeseries.set_index("time_s")


def least_pace(series, from_s):
    return series.throughput.loc[from_s:].rolling(400).mean().min()


@pytest.mark.parametrize("controller", [PEAK, PREDICTIVE])
@pytest.mark.parametrize("window_s", [10, 60, 300])
def test_a_cut_in_the_ceiling_goes_no_deeper_than_it_must(site, controller, window_s):
    keys = SITE | {"controller": controller, "site.ceiling_window_s": window_s}
    cut = {"kind": "ceiling", "at_s": 100, "ceiling_mw": 3.6, "grace_s": window_s + 60}
    steady = played(site(keys | {"site.ceiling_mw": 3.6}, exact=False)).throughput.loc[200:].mean()
    series = played(site(keys | {"site.ceiling_mw": 4}, cut, exact=False))
    assert least_pace(series, 100) == approx(steady, abs=0.03)


@pytest.mark.parametrize(  # docs/fleet.md tells of the dip that a short window gives the Dimmer
    ("controller", "window_s"), [(PREDICTIVE, 1), *product([PEAK, PREDICTIVE], [60, 300])]
)
@pytest.mark.parametrize("at_s", [100, 101])
def test_a_replica_that_drops_does_not_slow_the_other(site, controller, window_s, at_s):
    keys = SITE | {"controller": controller, "jobs.pretrain.replicas": 2}
    keys |= {"site": {"ceiling_mw": 4, "ceiling_window_s": window_s}}
    steady = played(site(keys, exact=False)).throughput.loc[100:].mean()
    series = played(site(keys, {"kind": "interruption", "at_s": at_s}, exact=False))
    assert least_pace(series, 100) == approx(steady, abs=0.035)


@pytest.mark.parametrize("controller", [{"kind": "dimmer"}, PREDICTIVE])
@pytest.mark.parametrize("at_s", [100, 100.3, 101, 102])
def test_racks_that_a_burn_in_takes_are_not_reserved_twice(site, controller, at_s):
    keys = SITE | {"controller": controller, "buildings.hall.racks": 16, "buildings.b.racks": 16}
    keys |= {"jobs.pretrain.buildings": ["hall"], "jobs.halts": {"buildings": ["b"], "racks": 16}}
    keys |= {"site": {"ceiling_mw": 4, "ceiling_window_s": 60}}
    burn_in = {"kind": "burn_in", "target": "b/row-1", "at_s": at_s, "duration_s": 60}
    steady, burnt = (
        powerctl.run(site(keys, *events, exact=False)).summary["jobs"]["pretrain"]["throughput"]
        for events in ([], [burn_in])
    )
    assert burnt > steady - 0.02


@pytest.mark.parametrize("window_s", [1, 10, 60])
def test_a_plan_has_the_trailing_mean_down_by_the_time_of_an_announced_cut(site, window_s):
    keys = SITE | {"controller": PREDICTIVE}
    keys |= {"site": {"ceiling_mw": 4, "ceiling_window_s": window_s}}
    cut = {"kind": "ceiling", "at_s": 50, "notice_s": 150, "ceiling_mw": 3.6}
    meter_mw = powerctl.run(site(keys, cut, exact=False)).timeseries.set_index("time_s").grid_mw
    # The 0.1 % is the miss that docs/predictive.md tells of.
    assert meter_mw.rolling(10 * window_s).mean().loc[200:].max() < 3.6 * 1.001
    assert meter_mw.loc[100:130].mean() > 3.7


@pytest.mark.parametrize("controller", [PEAK, PREDICTIVE])
@pytest.mark.parametrize("every_s", [None, 200])
def test_under_a_long_window_it_opens_at_the_cap_that_it_will_keep(site, controller, every_s):
    keys = SITE | {"controller": controller, "site": {"ceiling_mw": 4, "ceiling_window_s": 300}}
    keys |= {"jobs.pretrain": {"checkpoint_every_s": every_s, "checkpoint_s": 30}}
    cap_w = played(site(keys, exact=False)).gpu_cap_mean_w
    assert cap_w.iloc[0] == approx(cap_w.loc[100:190].mean(), rel=0.02)
