import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import powerctl
from powerctl.hil import messages, reference
from powerctl.hil.peers import PeerState
from powerctl.hil.serving import serve
from powerctl.models.core.signals import KEEP, Command, Telemetry
from powerctl.scenario.hil import Hil
from powerctl.wire import build, encode, plain

ROOT = Path(__file__).parents[3]
TURN = {"run": "r", "step": 0, "due": [], "layout_version": 1}


def telemetry_payload(telemetry):
    return encode(TURN | {name: each for name, each in vars(telemetry).items() if name != "layout"})


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_floats_cross_exactly_and_left_out_is_not_null(values):
    sent = Command(gpu_cap_w=np.array(values), site_storage_mw=None)
    payload = encode({"run": "r", "step": 0} | plain(sent))
    got = build(Command, messages.CommandMessage.model_validate_json(payload))
    assert got.gpu_cap_w.tolist() == json.loads(payload)["gpu_cap_w"] == values
    assert (got.site_storage_mw, got.gpu_cap_share) == (None, KEEP)


def test_every_field_of_the_telemetry_crosses():
    emulator = powerctl.Emulator(powerctl.load("prometheus", {"sensors.rack_detail": True}))
    emulator.advance(4)
    sent = emulator.telemetry()
    message = messages.TelemetryMessage.model_validate_json(telemetry_payload(sent))
    np.testing.assert_equal(vars(build(Telemetry, message, layout=sent.layout)), vars(sent))


def test_telemetry_at_a_gigawatt_is_under_200_kb():
    emulator = powerctl.Emulator(powerctl.load("gigawatt", {"controller.initial_cap_w": 1200}))
    emulator.advance(3.7)
    assert len(telemetry_payload(emulator.telemetry())) < 200_000


def test_the_reference_page_is_current():
    page = (ROOT / "docs/mqtt.md").read_text(encoding="utf-8")
    assert page == reference.with_schemas(page), "Run `make docs`."
    for reason in messages.Reason.__args__:
        assert f"| `{reason}` |" in page


def test_the_example_inverter_delivers_the_sites_storage_power(mosquitto_with, rig_on):
    broker = mosquitto_with().address
    rig = rig_on(broker)
    inverter = rig.python(ROOT / "examples/mqtt_inverter.py", broker.host, broker.port)
    scenario = powerctl.load(ROOT / "examples/mqtt_inverter.toml", {"run.duration_s": 12})
    result = serve(scenario, broker, rig.out)

    lines = (rig.out / "commands.jsonl").read_text().splitlines()
    reported_mw = [json.loads(line)["site_storage_measured_mw"] for line in lines]
    series = result.timeseries
    assert series.site_storage_mw.to_numpy() == pytest.approx(np.repeat(reported_mw, 5))
    # Only at the site's scale can it flatten the swing.
    assert series.grid_mw.std() < 0.5 * series.it_mw.std()
    assert result.summary["energy_balance_error"] < 1e-9
    assert inverter.wait(120) == 0


@pytest.mark.slow
def test_the_example_test_passes(tmp_path):
    example = runpy.run_path(str(ROOT / "examples/test_mqtt_controller.py"))
    example["test_the_controller_meets_a_curtailment_within_its_grace"](tmp_path)


def test_the_watchdog_cuts_no_job_under_its_own_floor(site):
    keys = {"jobs.pretrain.racks": 8, "jobs.kept": {"racks": 8, "floor_share": 0.9}}
    scenario = site(keys)
    plant = powerctl.Emulator(scenario).plant
    caps_w = PeerState("controller", scenario, Hil()).lose(plant, 0.6).gpu_cap_w
    shares = caps_w / plant.layout.rack_cap_max_w
    assert shares == pytest.approx([0.6] * 8 + [0.9] * 8)


def test_the_watchdog_keeps_a_cut_that_was_still_on_its_way(site):
    scenario = site({"gpu.cap_delay_s": 10, "run.step_s": 0.1})
    emulator, peer = powerctl.Emulator(scenario), PeerState("controller", scenario, Hil())
    plant = emulator.plant
    emulator.advance(1)
    plant.apply(Command(gpu_cap_w=500.0))
    emulator.advance(4)
    for commands in ([peer.lose(plant, 0.6)], peer.regain()):
        for each in commands:
            plant.apply(each)
        emulator.advance(15)
        assert set(plant.racks.cap_w) == {500}
