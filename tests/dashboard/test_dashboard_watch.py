"""Watching a plant through a real broker."""

from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

import powerctl
from powerctl.dashboard import status, watching
from powerctl.dashboard.room import WATCHED
from powerctl.dashboard.watching import local_broker
from powerctl.hil import serving
from powerctl.hil.address import PASSWORD, USERNAME
from powerctl.hil.embedded import embedded_broker


@pytest.mark.slow
def test_the_page_follows_a_plant_on_mqtt(serve, small, screen, page, until):
    pytest.importorskip("amqtt")
    hil = {"mode": "realtime", "speed": 20, "start_wait_s": 0}
    lower = {"kind": "ceiling", "at_s": 5, "ceiling_mw": 2.5}
    plant = small({"name": "rig", "hil": hil, "run.duration_s": 20}, lower)
    served = serve(small(), paused_at_s=1)
    screen.open(f"{served.url}#runs", "overlay")
    page.click("text=Hardware in the loop")
    with embedded_broker() as broker:
        page.fill("#broker", broker.url)
        page.click("#watch")
        expect(page.locator("#verdict-words")).to_have_text("Waiting")
        serving.serve(plant, broker, Path("rig"))
        expect(page.locator("#verdict-words")).to_have_text("Finished")
    watched = served.room.source(WATCHED)
    until(lambda: not watched._watch.link.connected)
    assert watched.snapshot().verdict.words == "Finished"  # although the broker has ended too
    expect(page.locator("#run-name")).to_have_text("rig")
    expect(page.locator("#log")).to_contain_text("ceiling 2.5 MW")
    expect(page.locator("#hands-on")).to_be_hidden()
    screen.until_drawn("power-chart", "plot._fullData[1].x?.at(-1) > 10")

    # A reading at a tick is of the step that ended there.
    truth_mw = powerctl.open_run("rig").timeseries["grid_mw"]
    meter = screen.line("power-chart", "grid_mw")
    for time_s, meter_mw in zip(meter["x"][1:], meter["y"][1:], strict=True):
        assert meter_mw == pytest.approx(truth_mw[round(time_s * 100) - 1], abs=1e-5)


def test_telemetry_that_cannot_be_read_looks_stale_until_it_can(
    small, mosquitto_with, monkeypatch, until, tmp_path
):
    hil = {"mode": "realtime", "speed": 20, "start_wait_s": 0}
    plant, broker = small({"hil": hil, "run.duration_s": 10}), mosquitto_with().address
    with closing(watching.WatchedRun(broker, "site")) as watched:
        with monkeypatch.context() as broken:
            broken.setattr(watching, "row_of", lambda _: 1 / 0)
            serving.serve(plant, broker, tmp_path / "first")
            until(lambda: "cannot read" in watched.snapshot().verdict.reasons[0])
            assert watched.snapshot().stale
        serving.serve(plant, broker, tmp_path / "second")
        until(lambda: watched.snapshot().verdict.words == "Finished")
        assert watched.snapshot().series.rows and not watched.snapshot().stale


def test_an_address_typed_in_the_page_stays_on_loopback_and_gets_no_password(monkeypatch):
    monkeypatch.setenv(USERNAME, "rig")
    monkeypatch.setenv(PASSWORD, "secret")
    assert local_broker("mqtt://127.0.0.1:1883").password is None
    with pytest.raises(powerctl.InputError, match="--broker mqtt://elsewhere"):
        local_broker("mqtt://elsewhere.test")  # it only reads the address


def finished(plant, broker, folder, until):
    with closing(watching.WatchedRun(broker, "site")) as watched:
        result = serving.serve(plant, broker, folder)
        until(lambda: watched.snapshot().pace == "finished")
        return watched.snapshot(), result.summary


QUICK = {"hil": {"mode": "realtime", "speed": 20, "start_wait_s": 0}, "run.duration_s": 10}


@pytest.mark.slow
def test_a_blackout_that_backup_carries_is_no_failure(small, mosquitto_with, until, tmp_path):
    keys = {"generators.gas.power_mw": 0.5, "site_storage": False}
    keys["buildings.hall.ups"] = {"power_mw": 4, "carries_cooling": True}
    plant = small(QUICK | keys, {"kind": "utility_loss", "at_s": 4, "duration_s": 3})
    snapshot, summary = finished(plant, mosquitto_with().address, tmp_path / "run", until)
    assert any(each.kind == "island_blackout" for each in snapshot.lines)
    assert summary["unserved_mwh"] == 0
    assert snapshot.verdict.tone != "bad"


@pytest.mark.slow
def test_a_meters_log_has_no_racks_to_show(small, mosquitto_with, until, tmp_path):
    (log := tmp_path / "meter.csv").write_text("time_s,meter_kw\n0,2000\n30,2000\n60,2000\n")
    plant = small(QUICK | {"jobs.pretrain": {"trace": str(log), "trace_scope": "site"}})
    tiles = status.readings(finished(plant, mosquitto_with().address, tmp_path / "run", until)[0])
    assert tiles["rack_battery"] == tiles["cap"] == tiles["throughput"] == status.NOT_MODELLED
