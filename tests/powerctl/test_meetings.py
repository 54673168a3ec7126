"""Faults that lay where two features meet, each with its right value."""

import pytest
from pytest import approx

import powerctl


def logged(result, kind):
    return result.events[result.events.kind == kind]


@pytest.mark.parametrize("batteries", [{}, {"rack_battery": {}}])
@pytest.mark.parametrize("at_s", [9, 10, 11.3])
def test_no_tray_charges_in_a_utility_loss(site, at_s, batteries):
    loss = {"kind": "utility_loss", "at_s": at_s, "duration_s": 6}
    run = powerctl.run(site({"capacitor": {}} | batteries, loss)).timeseries
    assert run[run.time_s.between(at_s, at_s + 5.99)].capacitor_mw.min() >= 0
    assert run.it_mw.min() >= 0


def test_a_second_heat_shutdown_in_a_building_interrupts_its_job_too(site):
    jobs = {"jobs.pretrain.racks": 8, "jobs.other.racks": 8, "run.duration_s": 60}
    leaks = [
        {"kind": "leak", "at_s": at_s, "target": f"hall/row-{row}"}
        for row, at_s in ((1, 1), (2, 25))
    ]
    summary = powerctl.run(site(jobs, *leaks)).summary
    for job in summary["jobs"].values():
        assert job["interruption_causes"] == {"thermal_shutdown": 1}


def test_each_utility_loss_that_drops_racks_is_logged(site):
    losses = [{"kind": "utility_loss", "at_s": at_s, "duration_s": 2} for at_s in (5, 15)]
    assert logged(powerctl.run(site({}, *losses)), "racks_dropped").time_s.tolist() == [5.1, 15.1]


def test_keys_that_lean_on_each_other_both_return_when_their_events_end(site):
    """The wet bulb of 35 °C fits only while the dry bulb is raised."""
    hot = {"kind": "set", "key": "weather.dry_bulb_c", "value": 40, "at_s": 1, "duration_s": 5}
    humid = {"kind": "set", "key": "weather.wet_bulb_c", "value": 35, "at_s": 2, "duration_s": 20}
    result = powerctl.run(site({}, hot, humid))
    run = result.timeseries.set_index("time_s")
    assert (run.dry_bulb_c[4], run.wet_bulb_c[4]) == (40, 35)
    assert (run.dry_bulb_c[10], run.dry_bulb_c[30]) == (25, 25)
    assert run.wet_bulb_c[10] == run.wet_bulb_c[30] == run.wet_bulb_c[0]
    assert logged(result, "set_refused").time_s.tolist() == [6]


def test_a_site_trace_is_its_jobs_load_and_no_sensor_sees_another(site, tmp_path):
    (tmp_path / "meter.csv").write_text("time_s,Load (MW)\n0,80\n50,80\n100,80\n")
    keys = {"jobs.pretrain.trace": tmp_path / "meter.csv", "jobs.pretrain.trace_scope": "site"}
    emulator = powerctl.Emulator(site(keys))
    emulator.advance(10)
    seen = emulator.telemetry()
    assert emulator.series()["job.pretrain.it_mw"].to_numpy() == approx(80)
    assert (seen.jobs["pretrain"].power_mw, seen.device_mw[0]) == approx((80, 80))
    assert not seen.device_mw[1:].any()
    with pytest.raises(powerctl.InputError, match="cannot replace a trace of the site's meter"):
        emulator.step(powerctl.Command(job_load_share={"pretrain": 0.5}))


def test_a_set_of_the_ceiling_under_a_ceiling_event_is_pointed_out(site):
    order = {"kind": "ceiling", "at_s": 5, "duration_s": 20, "ceiling_mw": 9}
    result = powerctl.run(
        site({}, order, {"kind": "set", "key": "site.ceiling_mw", "value": 5, "at_s": 10})
    )
    assert result.timeseries.set_index("time_s").ceiling_mw[[15, 30]].tolist() == [9, 5]
    assert "which overrides it" in str(result.summary["warnings"])
