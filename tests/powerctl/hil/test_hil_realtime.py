import signal
import time

import pytest

import powerctl
from powerctl.hil import agent as agent_module
from powerctl.hil.agent import PlantLost

STORAGE = {"site_storage": {"energy_mwh": 1, "power_mw": 0.5}}


def answer_until(wire, topic, peer, done, **fields):
    """Returns the turn at which `done` became true."""
    while not done(turn := wire.next(topic)):
        wire.answer(turn, peer, **fields)
    return turn


def test_a_killed_agent_is_caught_while_the_other_peer_lives(rig, site, assert_repeats):
    peers = {
        "caps": {"owns": ["gpu_cap_w"], "period_s": 1, "timeout_s": 5},
        "battery": {
            "owns": ["site_storage_mw"],
            "period_s": 0.5,
            "timeout_s": 20,
            "reads": "meter",
        },
    }
    keys = {"hil": {"mode": "realtime", "speed": 10, "start_wait_s": 60, "peers": peers}}
    static = ["--set", "controller.kind=static", "--set", "controller.gpu_cap_w=1200"]
    agent = rig.python("-m", "powerctl", "agent", "single-job", *rig.flags, "--peer=caps", *static)
    wire, plant = rig.wire(), rig.plant(site(STORAGE | keys | {"run.duration_s": 20}))
    answer_until(wire, "meter", "battery", lambda turn: turn["time_s"] > 3, site_storage_mw=0.1)
    agent.kill()
    answer_until(wire, "meter", "battery", lambda turn: turn["time_s"] == 19.5, site_storage_mw=0.1)
    result = plant.result(30)

    (lost,) = result.events.itertuples()
    series = result.timeseries.set_index("time_s")
    assert (lost.kind, lost.target) == ("peer_lost", "caps")
    assert set(series.gpu_cap_mean_w.loc[0.1 : lost.time_s]) == {1200}
    assert set(series.gpu_cap_mean_w.loc[lost.time_s + 0.11 :]) == {0.6 * 1400}
    assert series.site_storage_mw.loc[1:].to_numpy() == pytest.approx(0.1)
    assert_repeats(rig.out, result)


def test_control_returns_with_the_peer_and_the_clock_does_not_drift(
    either_rig, site, assert_repeats
):
    hil = {"mode": "realtime", "speed": 10, "peers": {"controller": {"timeout_s": 4}}}
    wire = either_rig.wire()
    plant = either_rig.plant(site(STORAGE | {"hil": hil, "run.duration_s": 20}))
    wire.answer(wire.next("telemetry"), gpu_cap_w=[500] * 8 + [1300] * 8, site_storage_mw=0.3)
    missed, began = wire.next("telemetry", step=100), time.monotonic()
    assert wire.next("log")["kind"] == "peer_lost"
    wire.next("telemetry", step=800)
    wire.answer(missed, gpu_cap_w=1400)
    assert wire.next("error")["reason"] == "stale"
    answer_until(wire, "telemetry", "controller", lambda turn: turn["time_s"] == 19)
    took_s, result = time.monotonic() - began, plant.result(30)

    lost, back = result.events.itertuples()
    series = result.timeseries.set_index("time_s")
    before, during, after = (series.loc[:at].iloc[-1] for at in (4, back.time_s - 0.01, 20))
    assert 5 <= lost.time_s < back.time_s
    assert (before.gpu_cap_mean_w, before.site_storage_mw) == pytest.approx((900, 0.3))
    assert (during.gpu_cap_min_w, during.gpu_cap_mean_w) == (500, (500 + 840) / 2)
    assert during.site_storage_mw != pytest.approx(0.3)
    assert (after.gpu_cap_mean_w, after.site_storage_mw) == pytest.approx((900, 0.3))
    assert took_s == pytest.approx(1.8, abs=0.4)
    assert_repeats(either_rig.out, result)


def test_ticks_that_cannot_keep_up_are_counted(rig, site):
    hil = {"mode": "realtime", "speed": 1e6, "start_wait_s": 0, "late_s": 1e-6}
    summary = rig.plant(site({"hil": hil})).result(30).summary
    assert (summary["hil"]["ticks"], summary["hil"]["late_ticks"]) == (40, 39)
    assert any("39 of 40 ticks" in each for each in summary["warnings"])


def test_a_killed_plant_leaves_its_will_and_the_agent_gives_up(rig, site, monkeypatch):
    monkeypatch.setattr(agent_module, "OFFLINE_S", 0.2)
    wire, agent = rig.wire(), rig.agent(site())
    flags = [*rig.flags, "--mode=realtime", "--speed=10", "--out", rig.out]
    plant = rig.python("-m", "powerctl", "hil", "single-job", *flags)
    run = wire.next("telemetry", step=200)["run"]
    plant.kill()

    assert wire.next("status", state="offline")["run"] == run
    with pytest.raises(PlantLost, match="offline"):
        agent.result(30)
    with pytest.raises(powerctl.InputError, match="not a finished run"):
        powerctl.open_run(rig.out)


def test_ctrl_c_keeps_the_run(rig):
    wire = rig.wire()
    plant = rig.python("-m", "powerctl", "hil", "single-job", *rig.flags, "--out", rig.out)
    wire.answer(wire.next("telemetry"))
    wire.next("telemetry", step=100)
    plant.send_signal(signal.SIGINT)

    assert plant.wait(30) == 130
    assert wire.next("status", state="finished")["complete"] is False
    assert powerctl.open_run(rig.out).summary["duration_s"] == 1
