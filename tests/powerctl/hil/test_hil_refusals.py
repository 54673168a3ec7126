import math
import subprocess
import sys

import pytest

import powerctl
from powerctl.hil.address import Broker
from powerctl.hil.inbox import Inbox
from powerctl.scenario import schema
from powerctl.scenario.validation import live_keys

PEERS = {
    "controller": {"owns": ["gpu_cap_w"]},
    "slow": {"owns": ["site_storage_mw"], "period_s": 10},
}


def test_no_bad_message_reaches_the_plant(either_rig, site, tmp_path):
    keys = {"run.duration_s": 3, "site_storage": {}}
    wire, plant = either_rig.wire(), either_rig.plant(site(keys | {"hil.peers": PEERS}))
    first = wire.next("telemetry")
    for peer in PEERS:
        wire.answer(first, peer)
    turn = wire.next("telemetry", step=100)
    good, own = {"run": turn["run"], "step": 100, "gpu_cap_w": 700}, "command/controller"
    (tmp_path / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    code = {"kind": "set", "key": "controller.kind", "value": f"{tmp_path}/code.py:A"}
    cases = [
        ("malformed", own, b"{not json"),
        ("malformed", own, b"\xff\xfe"),
        ("malformed", own, b"[" * 50_000),
        ("malformed", own, [good]),
        ("malformed", own, {"run": turn["run"], "gpu_cap_w": 700}),
        ("malformed", own, good | {"gpu_cap_w": "700"}),
        ("malformed", own, good | {"gpu_cap_w": True}),
        ("malformed", own, good | {"gpu_cap_w": [700] * 15}),
        ("malformed", own, good | {"gpu_cap_w": {"nobody": 700}}),
        ("malformed", own, good | {"gpu_cap": 700}),
        ("oversized", own, good | {"padding": " " * 200_000}),
        ("non_finite", own, good | {"gpu_cap_w": math.nan}),
        ("non_finite", own, good | {"gpu_cap_w": [700] * 15 + [math.inf]}),
        ("out_of_range", own, good | {"gpu_cap_w": 14_001}),
        ("out_of_range", own, good | {"gpu_cap_w": {"pretrain": 19}}),
        ("stale", own, good | {"step": 0}),
        ("not_due", own, good | {"step": 200}),
        ("not_due", "command/slow", {"run": turn["run"], "step": 100, "site_storage_mw": 1}),
        ("retained", own, good),
        ("other_run", own, good | {"run": "earlier"}),
        ("not_owned", own, good | {"site_storage_mw": 1}),
        ("unknown_peer", "command/stranger", good),
        ("other_run", "event", {"run": "earlier", "kind": "pause_job"}),
        ("retained", "event", {"run": turn["run"], "kind": "pause_job"}),
        ("bad_event", "event", {"run": turn["run"], "kind": "pause_job", "target": "nobody"}),
        ("bad_event", "event", {"run": turn["run"]} | code),
    ]
    for reason, topic, body in cases:
        wire.send(topic, body, retain=reason == "retained")
        error = wire.next("error")
        assert (error["reason"], error["topic"]) == (reason, topic), error
    for _ in range(2):
        wire.answer(turn)
    wire.answer(wire.next("telemetry", step=200))
    result = plant.result()

    assert result.timeseries.equals(powerctl.run(site(keys)).timeseries)
    assert sum(result.summary["hil"]["refused"].values()) == len(cases)
    assert result.summary["hil"]["duplicates"] >= 1
    assert not (tmp_path / "ran").exists()


def test_no_live_key_names_a_file():
    """A `set` event may come by message. `controller.kind` has a guard of its own."""
    keys = live_keys(powerctl.load("prometheus", {"hil": {}}))
    assert [key for key in keys if schema.mark(schema.field_at(key), "path")] == ["controller.kind"]


def test_a_flood_is_bounded_and_leaves_room_for_other_peers():
    inbox = Inbox(["command/a", "command/b"], max_bytes=100_000)
    for index in range(5000):
        inbox.put("command/a", bytes(100_000), False)
        inbox.put(f"command/{index}", b"{}", False)
    inbox.put("command/b", b"{}", False)

    kept = list(iter(lambda: inbox.get(0), None))
    assert inbox.take_dropped() == {"command/a": 4992, "command/+": 4000}
    assert (len(kept), kept[-1].topic) == (1009, "command/b")


@pytest.mark.parametrize(
    ("peers", "message"),
    [
        ({"a": {"owns": ["gpu_cap"]}}, "Did you mean 'gpu_cap_w'"),
        ({"a": {"owns": ["gpu_cap_w"]}, "b": {"owns": ["gpu_cap_share"]}}, "'a' owns gpu_cap_w"),
        ({"a": {"owns": ["job_load_share"]}, "b": {"owns": ["job_load_share.pretrain"]}}, "owns"),
        ({"a": {}, "b": {}}, "owns the rest"),
        ({"a": {"owns": ["site_storage_mw"]}}, r"needs a \[site_storage\]"),
        ({"a": {"owns": ["gpu_cap_w"], "scale": 10}}, "scales only"),
        ({"a/#": {}}, "not a valid name"),
    ],
)
def test_peers_that_do_not_fit_are_refused(site, peers, message):
    with pytest.raises(powerctl.InputError, match=message):
        site({"hil": {"peers": peers}})


@pytest.mark.parametrize("command", ["hil", "agent"])
def test_a_bad_address_gets_one_clear_error(cli, closed_port, command, tmp_path):
    url = f"mqtt://127.0.0.1:{closed_port}"
    for flags, message in (
        ([url], "cannot reach the broker"),
        ([url.replace("//", "//me:hunter2@")], "POWERCTL_MQTT_PASSWORD"),
        ([url.replace("mqtt", "http")], "mqtt://HOST:PORT"),
        ([url, "--site-id", "a/#"], "cannot be part of a topic"),
        ([url, "--ca-file", "ca.pem"], "need TLS"),
        ([url.replace("mqtt", "mqtts"), "--ca-file", "ca.pem"], "ca.pem: cannot be used"),
    ):
        done = cli(command, "single-job", "--broker", *flags)
        assert (done.returncode, done.stdout) == (2, "")
        assert message in done.stderr
        assert "hunter2" not in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_password_in_the_clear_is_noticed_unless_it_stays_on_loopback():
    hosts = ("localhost", "127.0.0.2", "::1", "127.rig.test", "192.0.2.1")  # none is contacted
    exposed = [host for host in hosts if Broker(host, 1883, password="x").exposes_password]
    assert exposed == ["127.rig.test", "192.0.2.1"]


@pytest.mark.parametrize("command", ["agent", "margins"])
def test_a_controller_that_cannot_be_made_gets_one_clear_error(cli, closed_port, command, tmp_path):
    (tmp_path / "own.py").write_text("raise OSError(1)")
    flags = ["--broker", f"mqtt://127.0.0.1:{closed_port}"] * (command == "agent")
    done = cli(command, "single-job", "--set", "controller.kind=own.py:Own", *flags)
    assert done.returncode == 2
    assert "own.py" in done.stderr


def test_a_missing_embedded_broker_says_how_to_get_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "amqtt", None)
    done = cli("hil", "single-job")
    assert done.returncode == 2
    assert "pip install amqtt" in done.stderr


def test_a_second_plant_cannot_take_a_site(rig, site, cli):
    wire, plant = rig.wire(), rig.plant(site({"run.duration_s": 1}))
    turn = wire.next("telemetry")
    done = cli("hil", "single-job", *rig.flags)
    wire.answer(turn)

    assert done.returncode == 2
    assert "running as site" in done.stderr
    assert plant.result().summary["status"] == "complete"


@pytest.mark.slow
def test_tls_a_client_certificate_and_a_password(
    mosquitto_with, program, cli, monkeypatch, tmp_path
):
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=rig "
    make += "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run([program("openssl"), *make.split()], check=True, capture_output=True)
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", "users", "rig", "hunter2"], check=True)
    files = {"cafile": "cert.pem", "certfile": "cert.pem", "keyfile": "key.pem"}
    lines = [
        f"{key} {tmp_path / name}" for key, name in (files | {"password_file": "users"}).items()
    ]
    port = mosquitto_with("\n".join([*lines, "require_certificate true"])).port
    plain = ["hil", "single-job", "--broker", f"mqtts://127.0.0.1:{port}", "--username", "rig"]
    trusting = [*plain, "--ca-file", "cert.pem"]
    whole = [*trusting, "--cert-file", "cert.pem", "--key-file", "key.pem"]

    for flags, password, message in (
        (plain, "hunter2", "--ca-file"),
        (trusting, "hunter2", "--cert-file"),
        (whole, "hunter3", "refused us"),
    ):
        monkeypatch.setenv("POWERCTL_MQTT_PASSWORD", password)
        done = cli(*flags)
        assert done.returncode == 2
        assert message in done.stderr
        assert password not in done.stderr

    monkeypatch.setenv("POWERCTL_MQTT_PASSWORD", "hunter2")
    keys = ["--set", "run.duration_s=1", "--set", "hil.start_wait_s=0"]
    done = cli(*whole, *keys, "--mode", "realtime", "--speed", 100, "--out", "run")
    assert done.returncode == 0
    saved = [each.read_bytes() for each in (tmp_path / "run").rglob("*") if each.is_file()]
    assert not any(b"hunter2" in each for each in [*saved, (done.stdout + done.stderr).encode()])
