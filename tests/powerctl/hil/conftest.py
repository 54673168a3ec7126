import json
import queue
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from types import SimpleNamespace

import paho.mqtt.client as mqtt
import pytest

import powerctl
from powerctl.hil import exchange, figures, inbox, pacing
from powerctl.hil.agent import Agent
from powerctl.hil.embedded import embedded_broker
from powerctl.hil.serving import serve

PATIENCE_S = 120


class Patient(Future):
    def result(self, timeout=PATIENCE_S):
        return super().result(timeout)


def in_thread(work):
    future = Patient()

    def call():
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return future


class Wire:
    """A peer on paho alone, which a test works by hand."""

    def __init__(self, broker, site_id):
        self._prefix, ready = f"powerctl/v1/{site_id}/", threading.Event()
        topics = ("status", "layout", "telemetry", "meter", "error", "log", "command/caps")
        self.heard = {topic: queue.Queue() for topic in topics}
        self.client = client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        client.on_connect = lambda *_: client.subscribe([(self._prefix + t, 0) for t in topics])
        client.on_subscribe, client.on_message = lambda *_: ready.set(), self._hear
        client.connect(broker.host, broker.port)
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.loop_start()
        assert ready.wait(PATIENCE_S)

    def _hear(self, client, _, message):
        if heard := self.heard.get(message.topic.removeprefix(self._prefix)):
            heard.put(json.loads(message.payload))

    def next(self, topic, **wanted):
        deadline = time.monotonic() + PATIENCE_S
        while True:
            body = self.heard[topic].get(timeout=max(deadline - time.monotonic(), 0))
            if wanted.items() <= body.items():
                return body

    def send(self, topic, body, retain=False):
        payload = body if isinstance(body, bytes) else json.dumps(body)
        self.client.publish(self._prefix + topic, payload, retain=retain)

    def answer(self, turn, peer="controller", **fields):
        self.send(f"command/{peer}", {"run": turn["run"], "step": turn["step"], **fields})

    def settle(self):
        """Returns when the plant has dealt with all that came before: it reads in order."""
        self.send("command/nobody", {})
        self.next("error", reason="unknown_peer")


class Rig:
    """Plants, agents and peers on one site id, which all end with the test."""

    def __init__(self, broker, folder):
        self.broker, self.out, self.site_id = broker, folder / "run", folder.name
        self.flags = ["--broker", broker.url, "--site-id", self.site_id]
        self._ends = []

    def plant(self, scenario):
        return in_thread(lambda: serve(scenario, self.broker, self.out, self.site_id))

    def agent(self, scenario, peer="controller"):
        agent = Agent(scenario.controller, self.broker, self.site_id, peer).__enter__()
        self._ends.append(agent.link.close)
        return in_thread(agent.serve)

    def wire(self):
        wire = Wire(self.broker, self.site_id)
        self._ends.append(wire.client.disconnect)
        return wire

    def python(self, *arguments):
        pipe, command = subprocess.PIPE, [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True)
        self._ends += [process.kill, process.communicate]
        return process

    def close(self):
        for end in self._ends:
            with suppress(ValueError):  # its pipes are closed already
                end()


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels(site):
    """Compiling must not count against a test's patience."""
    powerctl.Emulator(site())


@pytest.fixture(scope="session")
def mosquitto(mosquitto_with):
    return mosquitto_with().address


@pytest.fixture(scope="session")
def embedded():
    with embedded_broker() as broker:
        yield broker


@pytest.fixture
def rig_on(tmp_path):
    rigs = []

    def make(broker):
        rigs.append(Rig(broker, tmp_path))
        return rigs[-1]

    yield make
    for each in rigs:
        each.close()


@pytest.fixture
def rig(rig_on, mosquitto):
    return rig_on(mosquitto)


@pytest.fixture(params=["mosquitto", "embedded"])
def either_rig(request, rig_on):
    return rig_on(request.getfixturevalue(request.param))


@pytest.fixture
def clock(monkeypatch):
    """The wall clock of a plant in this process. It stands still but for `clock.now_s = ...`."""
    held = SimpleNamespace(now_s=0.0, perf_counter=lambda: 1 + held.now_s)
    for module in (exchange, figures, inbox, pacing):
        monkeypatch.setattr(module, "time", held)
    return held


@pytest.fixture
def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def assert_repeats():
    """The run's folder gives its series and its events again, with no broker."""

    def check(folder, result):
        again = powerctl.run(powerctl.load(folder))
        assert again.timeseries.equals(result.timeseries)
        assert again.events.equals(result.events)

    return check
