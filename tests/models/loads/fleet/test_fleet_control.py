"""The Dimmer through fleet life, and the bundled scenarios."""

import pytest

import powerctl


@pytest.fixture(scope="module")
def tight(site):
    """Two jobs under a ceiling 10 % below their mean load."""
    keys = {"buildings.hall.racks": 66, "jobs.pretrain.racks": 40, "jobs.other.racks": 24}
    keys |= {"run.step_s": 0.1, "run.duration_s": 700, "site.ceiling_window_s": 36}
    mean_mw = powerctl.run(site(keys | {"run.duration_s": 100})).summary["grid_mean_mw"]
    return keys | {"site.ceiling_mw": 0.9 * mean_mw, "controller.kind": "dimmer"}


@pytest.mark.parametrize("radius", ["replica", "rack", "job"])
@pytest.mark.parametrize("replicas", [None, 2, 8])
@pytest.mark.slow
def test_the_ceiling_holds_as_a_job_or_a_replica_comes_back(site, tight, replicas, radius):
    fault = {"kind": "interruption", "at_s": 61, "target": "pretrain", "radius": radius}
    result = powerctl.run(site(tight | {"jobs.pretrain.replicas": replicas}, fault, exact=False))
    assert result.summary["over_ceiling_s"] == 0
    cap_w = result.timeseries["job.other.gpu_cap_w"]
    assert cap_w.min() > cap_w[0] - 150  # nor does it keep far more than it needs


def test_a_dropped_replica_does_not_cap_the_rows_that_go_on(site):
    keys = {"controller.kind": "dimmer", "jobs.pretrain.replicas": 2, "jobs.pretrain.swing": 0}
    keys |= {"run.step_s": 0.1, "run.duration_s": 200, "buildings.hall.row_rating_kw": 1200}
    result = powerctl.run(site(keys, {"kind": "interruption", "at_s": 20}))
    assert result.timeseries.gpu_cap_min_w[800:1400].min() == 1400


@pytest.mark.parametrize(("kind", "trips"), [("dimmer", 0), ("three-band", 0), ("none", 2)])
def test_rows_in_burn_in_are_protected_without_capping_the_job(site, kind, trips):
    keys = {"buildings.new": {"racks": 16, "row_rating_kw": 850}, "jobs.pretrain.racks": 16}
    keys |= {"controller.kind": kind, "run.step_s": 0.1, "run.duration_s": 900}
    burn_in = {"kind": "burn_in", "at_s": 10, "target": "new", "duration_s": 800}
    summary = powerctl.run(site(keys, burn_in)).summary
    assert summary["breaker_trips"] == trips
    assert summary["throughput"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("interruptions", {"replica_rejoin", "job_restart"}),
        ("maintenance", {"maintenance", "maintenance_stop", "rack_repaired"}),
        ("burn-in", {"burn_in", "burn_in_end"}),
        ("curtailment", {"ceiling", "ceiling_end"}),
    ],
)
def test_each_bundled_scenario_holds_and_shows_its_events(name, kinds):
    result = powerctl.run(powerctl.load(name))
    assert result.summary["holds"] and result.summary["sustained"]
    assert kinds <= set(result.events.kind) and not result.summary["warnings"]


@pytest.mark.parametrize("without", [{"controller.kind": "none"}, {"site_storage": False}])
def test_the_curtailment_takes_both_the_dimmer_and_storage(without):
    result = powerctl.run(powerctl.load("curtailment", without | {"run.duration_s": 780}))
    assert result.summary["failures"][0]["kind"] == "over_ceiling"
