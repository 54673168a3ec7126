"""A test of a controller against the emulated site: pytest examples/test_mqtt_controller.py

It needs the embedded broker: pip install amqtt.
"""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import powerctl

CONTROLLER = Path(__file__).with_name("mqtt_controller.py")
SCENARIO = """
extends = "single-job"
run.duration_s = 180
site.ceiling_mw = 85

[[events]]
at_s = 30
kind = "ceiling"
ceiling_mw = 70
grace_s = 60
"""


@contextmanager
def running(*arguments):
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as child:
        try:
            yield child
        finally:
            child.kill()


def test_the_controller_meets_a_curtailment_within_its_grace(tmp_path):
    scenario, out = tmp_path / "curtailment.toml", tmp_path / "run"
    scenario.write_text(SCENARIO)

    with running("-m", "powerctl", "hil", scenario, "--mode", "lockstep", "--out", out) as plant:
        broker = urlsplit(plant.stdout.readline().removeprefix("Broker: ").strip())
        with running(CONTROLLER, broker.hostname, str(broker.port)):
            plant.communicate(timeout=300)

    summary = powerctl.open_run(out).summary
    assert summary["status"] == "complete"
    assert summary["hil"]["refused"] == {}
    assert summary["holds"], summary["failures"]
    assert summary["throughput"] > 0.7
