import json
import time

import numpy as np
import pandas as pd
import pytest

import powerctl
from powerctl.hil.address import find_broker
from powerctl.hil.watch import Watch

TIGHT = {
    "site.ceiling_mw": 1.7,
    "controller.kind": "dimmer",
    "controller.initial_cap_w": 1300,
    "site_storage": {"energy_mwh": 0.1, "power_mw": 0.5},
}
EVENTS = (
    {"at_s": 12, "kind": "pause_job", "duration_s": 4},
    {"at_s": 20, "kind": "set", "key": "controller.target_share", "value": 0.8},
    {"at_s": 30, "kind": "set", "key": "controller.kind", "value": "three-band"},
)


def until(test):
    deadline = time.monotonic() + 120
    while not (found := test()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def test_the_dimmer_through_an_agent_gives_the_series_that_it_gives_in_process(
    either_rig, site, assert_repeats
):
    scenario = site(TIGHT, *EVENTS, exact=False)
    agent = either_rig.agent(scenario)
    result, local = either_rig.plant(scenario).result(), powerctl.run(scenario)

    assert local.timeseries.gpu_cap_mean_w.nunique() > 5
    assert result.timeseries.equals(local.timeseries)
    assert agent.result().complete
    assert result.summary["hil"]["refused"] == {}
    commands = pd.read_json(either_rig.out / "commands.jsonl", lines=True)
    assert commands.time_s.tolist() == list(range(40))
    assert (commands.round_trip_ms.iloc[1:] > 0).all()
    assert_repeats(either_rig.out, result)


def test_a_command_a_little_past_its_range_is_clipped_as_in_process(rig, site, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import powerctl\n"
        "class Mine:\n"
        "    def step(self, telemetry):\n"
        "        return powerctl.Command(gpu_cap_w=[1450] * 8 + [1000] * 8, site_storage_mw=0.6)\n"
    )
    keys = {"controller.kind": f"{tmp_path}/mine.py:Mine", "run.duration_s": 3}
    scenario = site(keys | {"site_storage": {"energy_mwh": 0.1, "power_mw": 0.5}})
    rig.agent(scenario)
    result, local = rig.plant(scenario).result(), powerctl.run(scenario)

    assert result.timeseries.gpu_cap_mean_w.iloc[-1] == (1400 + 1000) / 2
    assert result.timeseries.equals(local.timeseries)
    assert result.summary["hil"]["refused"] == {}
    clipped = [each for each in local.summary["warnings"] if "past its range" in each]
    assert len(clipped) == 2 and set(clipped) <= set(result.summary["warnings"])


@pytest.mark.slow
def test_the_plant_falls_back_to_a_broker_without_mqtt_5(embedded, rig_on, site):
    rig, scenario = rig_on(find_broker(embedded.url)), site({"run.duration_s": 2})
    rig.agent(scenario)
    assert rig.plant(scenario).result().summary["status"] == "complete"


@pytest.mark.slow
def test_a_restart_of_the_broker_changes_nothing(mosquitto_with, rig_on, site):
    broker = mosquitto_with()
    rig = rig_on(broker.address)
    peers = {"controller": {}, "gate": {"owns": ["air_setpoint_c"], "period_s": 20}}
    scenario = site(TIGHT | {"hil.peers": peers}, *EVENTS, exact=False)
    wire, agent, plant = rig.wire(), rig.agent(scenario), rig.plant(scenario)
    wire.answer(wire.next("telemetry"), "gate")
    halfway = wire.next("telemetry", time_s=20.0)  # the run stands here until the gate answers
    broker.stop()
    broker.start()
    until(lambda: wire.answer(halfway, "gate") or plant.done())
    result = plant.result()

    assert result.summary["hil"]["reconnections"] == 1
    assert result.timeseries.equals(powerctl.run(scenario).timeseries)
    assert agent.result().complete


def test_time_waits_for_every_peer_that_is_due(rig, site, assert_repeats):
    peers = {
        "caps": {"owns": ["gpu_cap_w"], "period_s": 1},
        "battery": {"owns": ["site_storage_mw"], "period_s": 0.25, "reads": "meter"},
    }
    wire = rig.wire()
    plant = rig.plant(site(TIGHT | {"run.duration_s": 2, "hil.peers": peers}))
    for step in range(0, 200, 25):
        wire.answer(wire.next("meter", step=step), "battery", site_storage_mw=step / 1000)
        if step % 100 == 0:
            turn = wire.next("telemetry", step=step)
            assert turn["due"] == ["caps"]
            assert wire.next("telemetry") == turn  # repeated, because one answer is missing
            wire.answer(turn, "caps", gpu_cap_w=[1000 + step] * 16)
    result = plant.result()

    series = result.timeseries
    assert series.gpu_cap_mean_w[[9, 10, 109, 110]].tolist() == [1300, 1000, 1000, 1100]
    assert series.site_storage_mw[24::25].tolist() == pytest.approx(np.arange(8) / 40, abs=1e-5)
    assert result.summary["hil"]["peers"]["caps"]["round_trip_ms"]["max"] >= 250
    assert_repeats(rig.out, result)


def test_a_real_load_drives_its_racks_and_is_not_capped_again(rig, site):
    peers = {
        "gpu": {"owns": ["job_load_share.pretrain"], "reads": "meter"},
        "server": {"owns": ["job_load_share.other"], "reads": "meter", "load_scope": "node"},
    }
    keys = {"controller.kind": "static", "controller.gpu_cap_w": 700, "run.duration_s": 2}
    jobs = {"jobs.pretrain.racks": 8, "jobs.other": {"racks": 8, "ramp_s": 0}}
    wire, plant = rig.wire(), rig.plant(site(keys | jobs | {"hil.peers": peers}))
    for step in (0, 100):
        turn = wire.next("meter", step=step)
        assert turn["job_cap_share"]["pretrain"] == 0.5  # the built-in controller still caps
        wire.answer(turn, "gpu", job_load_share={"other": 0.1})
        assert wire.next("error")["reason"] == "not_owned"
        wire.answer(turn, "gpu", job_load_share={"pretrain": 0.9})
        wire.answer(turn, "server", job_load_share={"other": 0.6})

    fixed_w = 135e3 - 72 * 1400 + 8 * 180  # Clemente's overhead and idle spares
    expected_w = 8 * (fixed_w + 64 * 0.9 * 1400) + 8 * 0.6 * (fixed_w + 64 * 1400)
    assert plant.result().timeseries.it_mw.iloc[-1] == pytest.approx(expected_w / 1e6)
    assert wire.next("telemetry")["due"] == []  # for watchers


def test_events_come_by_message_once_and_are_saved(rig, site, assert_repeats):
    wire, plant = rig.wire(), rig.plant(site({"run.duration_s": 2}))
    first = wire.next("telemetry")
    event = {"run": first["run"], "id": "a", "kind": "ceiling", "ceiling_mw": 50}
    detail = {"run": first["run"], "kind": "set", "key": "sensors.rack_detail", "value": True}
    for each in (event, event, detail):
        wire.send("event", each)
    wire.answer(first)
    second = wire.next("telemetry", step=100)
    with Watch(rig.broker.url, rig.site_id) as watch:
        seen = until(lambda: watch.status and watch.telemetry())
        assert (watch.status.state, watch.terms.mode) == ("running", "lockstep")
    wire.answer(second)
    result = plant.result()

    assert first["racks"] is None
    assert seen.racks.cap_w.tolist() == [1400] * 16
    assert seen.ceiling_mw == 50
    assert result.events.kind.tolist() == ["ceiling", "set"]
    assert wire.next("log")["kind"] == "ceiling"
    assert wire.next("status", state="finished")["complete"]
    assert_repeats(rig.out, result)


def test_a_silent_peer_ends_the_run_and_its_results_are_kept(rig, site, clock):
    wire, plant = rig.wire(), rig.plant(site({"hil.lockstep_timeout_s": 5}))
    for step in (0, 100):
        wire.answer(wire.next("telemetry", step=step))
    wire.settle()
    clock.now_s = 5
    plant.result()

    kept = powerctl.open_run(rig.out)
    assert (kept.summary["status"], len(kept.timeseries)) == ("interrupted", 200)
    assert kept.events.kind.tolist() == ["lockstep_timeout"]
    assert wire.next("status", state="finished")["complete"] is False


def test_an_agent_goes_on_after_a_refusal_and_stops_at_a_fault(rig, site, clock, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import powerctl\n"
        "class Mine:\n"
        "    def step(self, telemetry):\n"
        "        caps_w = [50_000, 900, float('nan')]\n"
        "        return powerctl.Command(gpu_cap_w=caps_w[int(telemetry.time_s)])\n"
    )
    keys = {"controller.kind": f"{tmp_path}/mine.py:Mine", "hil.lockstep_timeout_s": 1}
    wire, agent, plant = rig.wire(), rig.agent(site(keys)), rig.plant(site(keys))

    with pytest.raises(powerctl.ControllerError, match="nonsense at 2 s: gpu_cap_w"):
        agent.result()
    wire.settle()
    clock.now_s = 1
    result = plant.result()
    assert result.summary["hil"]["refused"] == {"out_of_range": 1, "unknown_peer": 1}  # `settle`
    assert result.timeseries.gpu_cap_mean_w[[50, 150]].tolist() == [1400, 900]


def test_an_agent_on_the_meter_shares_the_site_with_a_users_controller(
    rig, site, tmp_path, assert_repeats
):
    (tmp_path / "mine.py").write_text(
        "from powerctl import Command\n"
        "class Local:\n"
        "    def step(self, telemetry):\n"
        "        return Command(gpu_cap_w=900, site_storage_mw=-0.3)\n"
        "class Remote:\n"
        "    def step(self, meter):\n"
        "        return None if meter.time_s else Command(site_storage_mw=meter.ceiling_mw / 500)\n"
    )
    peer = {"owns": ["site_storage_mw"], "reads": "meter", "period_s": 0.35}
    keys = {"site_storage": {}, "run.duration_s": 3, "hil.peers.battery": peer}
    rig.agent(site({"controller.kind": f"{tmp_path}/mine.py:Remote"}), "battery")
    result = rig.plant(site(keys | {"controller.kind": f"{tmp_path}/mine.py:Local"})).result()

    last = result.timeseries.iloc[-1]
    assert (last.gpu_cap_mean_w, last.site_storage_mw) == pytest.approx((900, 0.2))
    assert_repeats(rig.out, result)


def test_a_damaged_recording_is_refused_by_line(site, tmp_path):
    good = json.dumps({"time_s": 0, "peer": "controller", "gpu_cap_w": 900})
    (tmp_path / "commands.jsonl").write_text(f"{good}\n{good[:-5]}")
    with pytest.raises(powerctl.InputError, match=r"commands\.jsonl: line 2"):
        powerctl.run(site({"hil.commands": tmp_path / "commands.jsonl"}))


@pytest.mark.slow
def test_the_predictive_controller_through_an_agent_does_as_in_process(rig, site):
    keys = TIGHT | {"controller.kind": "predictive", "gpu_floor": {}, "run.step_s": 0.1}
    keys |= {"limits.ramp": {"kind": "ramp", "window_s": 10, "max_mw": 0.5, "average_s": 1}}
    keys |= {"jobs.pretrain.stop_s": 20, "jobs.pretrain.notice_s": 15}
    scenario = site(keys, EVENTS[2], exact=False)
    rig.agent(scenario)
    result, local = rig.plant(scenario).result(), powerctl.run(scenario)
    assert result.summary["hil"]["refused"] == {}
    assert result.timeseries.equals(local.timeseries)
