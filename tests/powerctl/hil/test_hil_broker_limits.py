"""A broker that will not carry a run is named as the cause, with its own reason."""

import re
import threading
import time

import pytest
from paho.mqtt import client as mqtt

from powerctl.errors import InputError
from powerctl.hil import agent
from powerctl.hil.link import Link

ANYONE = "allow_anonymous true\n"


@pytest.fixture
def rig_with(rig_on, mosquitto_with, tmp_path):
    def make(settings="", rights=None):
        if rights:
            (tmp_path / "acl").write_text("".join(f"topic {each}\n" for each in rights))
            settings = f"acl_file {tmp_path / 'acl'}"
        return rig_on(mosquitto_with(ANYONE + settings).address)

    return make


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("max_qos 0", r"refused us \(QoS not supported\)"),
        ("retain_available false", r"refused us \(Retain not supported\)"),
        ("max_packet_size 500", r"up to 500 bytes, but the message on \S+/layout needs [\d,]+\."),
        ("message_size_limit 500", r"a message of [\d,]+ bytes on \S+/layout"),
    ],
)
@pytest.mark.slow
def test_a_brokers_limit_ends_the_run_with_its_reason(rig_with, site, settings, words):
    with pytest.raises(InputError, match=words):
        rig_with(settings).plant(site()).result()


@pytest.mark.slow
@pytest.mark.parametrize("held", ["before", "after"])
def test_a_broker_that_hangs_up_while_the_plant_is_held_up_is_still_named(
    rig_with, site, monkeypatch, held
):
    """On a busy machine the network thread can see the hang-up before `publish` has returned."""
    publish = mqtt.Client.publish

    def slowly(client, *arguments):
        wait_s = 0.0 if threading.current_thread().name.startswith("paho") else 0.2
        time.sleep(wait_s * (held == "before"))
        info = publish(client, *arguments)
        time.sleep(wait_s * (held == "after"))
        return info

    monkeypatch.setattr(mqtt.Client, "publish", slowly)
    with pytest.raises(InputError, match=r"a message of [\d,]+ bytes on \S+/layout"):
        rig_with("message_size_limit 500").plant(site({"hil.lockstep_timeout_s": 20})).result()


def test_the_largest_message_that_is_let_through_arrives(rig_with):
    heard, broker = [], rig_with("max_packet_size 1000").broker
    link = Link(broker, "s", ["t"], lambda topic, payload, retained: heard.append(len(payload)))
    link.open(try_v5=True)
    # MQTT 5 adds a type, a length of 2, the topic and its length, an id and a count of properties.
    most = 1000 - (1 + 2 + len("powerctl/v1/s/t") + 2 + 2 + 1)
    link.send("t", b"x" * most)
    deadline_s = time.monotonic() + 30
    while not heard and time.monotonic() < deadline_s:
        time.sleep(0.01)
    with pytest.raises(InputError, match="needs 1,001"):
        link.send("t", b"x" * (most + 1))
    link.close()
    assert (heard, link.sessions) == ([most], 1)


def writing(*topics):
    return ["read #", *(f"write powerctl/v1/+/{topic}" for topic in topics)]


def test_a_plant_that_may_not_write_is_told_so(rig_with, site):
    rig = rig_with(rights=writing("status", "layout"))
    with pytest.raises(InputError, match=r"/telemetry \(Not authorized\).*access list"):
        rig.plant(site()).result()


@pytest.mark.slow
def test_an_agent_that_may_not_write_is_told_so(rig_with, site):
    rig = rig_with(rights=writing("status", "layout", "telemetry"))
    scenario = site({"hil.lockstep_timeout_s": 2})
    answering, plant = rig.agent(scenario), rig.plant(scenario)
    with pytest.raises(InputError, match=r"command/controller \(Not authorized\)"):
        answering.result()
    assert "access list" in str(plant.result().summary["warnings"])


@pytest.mark.slow
def test_an_agent_that_may_not_read_its_turns_suspects_the_access_list(rig_with, site, monkeypatch):
    monkeypatch.setattr(agent, "UNHEARD_S", 0.2)
    rig = rig_with(rights=["write #", "read powerctl/v1/+/status", "read powerctl/v1/+/layout"])
    scenario, told = site({"hil.lockstep_timeout_s": 2}), []
    with agent.Agent(
        scenario.controller, rig.broker, rig.site_id, "controller", told.append
    ) as one:
        plant = rig.plant(scenario)
        one.serve()
    assert re.search("no turn has come.*access list", str(told))
    assert plant.result().summary["status"] == "interrupted"
