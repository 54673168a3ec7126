import signal

import pytest

import powerctl
from powerctl.hil import agent as agent_module
from powerctl.hil.agent import PlantLost

STORAGE = {"site_storage": {"energy_mwh": 1, "power_mw": 0.5}}


def wall_s(time_s):
    """Just after an emulated time is due, at a speed of 10."""
    return time_s / 10 + 1e-6


@pytest.mark.slow
def test_a_killed_agent_is_caught_while_the_other_peer_lives(rig, site, clock, assert_repeats):
    peers = {
        "caps": {"owns": ["gpu_cap_w"], "period_s": 1, "timeout_s": 4.8},
        "battery": {
            "owns": ["site_storage_mw"],
            "period_s": 0.5,
            "timeout_s": 20,
            "reads": "meter",
        },
    }
    keys = {"hil": {"mode": "realtime", "speed": 10, "peers": peers}}
    static = ["--set", "controller.kind=static", "--set", "controller.gpu_cap_w=1200"]
    agent = rig.python("-m", "powerctl", "agent", "single-job", *rig.flags, "--peer=caps", *static)
    assert "Waiting for site" in agent.stderr.readline()
    wire, plant = rig.wire(), rig.plant(site(STORAGE | keys | {"run.duration_s": 12}))
    for step in range(0, 1200, 50):
        wire.answer(wire.next("meter", step=step), "battery", site_storage_mw=0.1)
        if step in (0, 100, 200, 300):
            wire.next("command/caps", step=step)
        if step == 300:
            agent.kill()
            agent.wait()
        wire.settle()
        clock.now_s = wall_s(step / 100 + 0.5)
    result = plant.result()

    (lost,) = result.events.itertuples()
    series = result.timeseries.set_index("time_s")
    assert (lost.kind, lost.target, lost.time_s) == ("peer_lost", "caps", 9)  # its turn was at 4 s
    assert set(series.gpu_cap_mean_w.loc[0.1 : lost.time_s]) == {1200}
    assert set(series.gpu_cap_mean_w.loc[lost.time_s + 0.11 :]) == {0.6 * 1400}
    assert series.site_storage_mw.loc[1:].to_numpy() == pytest.approx(0.1)
    assert_repeats(rig.out, result)


def test_control_returns_with_the_peer_and_the_clock_does_not_drift(
    either_rig, site, clock, assert_repeats
):
    hil = {"mode": "realtime", "speed": 10, "peers": {"controller": {"timeout_s": 4}}}
    wire = either_rig.wire()
    plant = either_rig.plant(site(STORAGE | {"hil": hil, "run.duration_s": 12}))

    def turn_at(time_s):
        wire.settle()
        clock.now_s = wall_s(time_s)
        return wire.next("telemetry", time_s=int(time_s))

    wire.answer(wire.next("telemetry"), gpu_cap_w=[500] * 8 + [1300] * 8, site_storage_mw=0.3)
    missed = turn_at(1)
    turn_at(4.9)  # a stall, which makes the turn at 2 s late by 290 ms
    turn_at(5.5)
    assert wire.next("log")["kind"] == "peer_lost"
    turn = turn_at(8.5)
    wire.answer(missed, gpu_cap_w=1400)
    assert wire.next("error")["reason"] == "stale"
    wire.answer(turn)
    for time_s in (9, 10, 11):  # with any drift, these would never come
        wire.answer(turn_at(time_s))
    wire.settle()  # the plant times a turn after it sends it, so the clock must wait
    clock.now_s = wall_s(12)
    result = plant.result()

    lost, back = result.events.itertuples()
    series = result.timeseries.set_index("time_s")
    before, during, after = (series.loc[:at].iloc[-1] for at in (4, back.time_s - 0.01, 12))
    assert (lost.time_s, back.time_s) == (5, 8.51)
    assert (before.gpu_cap_mean_w, before.site_storage_mw) == pytest.approx((900, 0.3))
    assert (during.gpu_cap_min_w, during.gpu_cap_mean_w) == (500, (500 + 840) / 2)
    assert during.site_storage_mw != pytest.approx(0.3)
    assert (after.gpu_cap_mean_w, after.site_storage_mw) == pytest.approx((900, 0.3))
    assert result.summary["hil"]["lateness_ms"]["max"] == pytest.approx(290, abs=0.01)
    assert result.summary["hil"]["late_ticks"] == 7  # those from 2 s to 8 s
    assert_repeats(either_rig.out, result)


def test_ticks_that_cannot_keep_up_are_counted(rig, site):
    hil = {"mode": "realtime", "speed": 1e6, "start_wait_s": 0, "late_s": 1e-6}
    summary = rig.plant(site({"hil": hil})).result().summary
    assert (summary["hil"]["ticks"], summary["hil"]["late_ticks"]) == (40, 39)
    assert any("39 of 40 ticks" in each for each in summary["warnings"])


@pytest.mark.slow
def test_a_killed_plant_leaves_its_will_and_the_agent_gives_up(rig, site, monkeypatch):
    monkeypatch.setattr(agent_module, "OFFLINE_S", 0.2)
    wire, agent = rig.wire(), rig.agent(site())
    flags = [*rig.flags, "--mode=realtime", "--speed=10", "--out", rig.out]
    plant = rig.python("-m", "powerctl", "hil", "single-job", *flags)
    run = wire.next("telemetry", step=200)["run"]
    plant.kill()

    assert wire.next("status", state="offline")["run"] == run
    with pytest.raises(PlantLost, match="offline"):
        agent.result()
    with pytest.raises(powerctl.InputError, match="not a finished run"):
        powerctl.open_run(rig.out)


@pytest.mark.slow
def test_ctrl_c_keeps_the_run(rig):
    wire = rig.wire()
    plant = rig.python("-m", "powerctl", "hil", "single-job", *rig.flags, "--out", rig.out)
    wire.answer(wire.next("telemetry"))
    wire.next("telemetry", step=100)
    plant.send_signal(signal.SIGINT)

    assert plant.wait(120) == 130
    assert wire.next("status", state="finished")["complete"] is False
    assert powerctl.open_run(rig.out).summary["duration_s"] == 1
