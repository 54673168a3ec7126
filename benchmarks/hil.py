"""Lockstep speed and real-time lateness, with `powerctl hil` and `agent` through Mosquitto."""

import json
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import paho.mqtt.client as mqtt

POWERCTL = [sys.executable, "-m", "powerctl"]
BARE_TRIPS = 3000


def start_mosquitto(folder: Path) -> tuple[subprocess.Popen, int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config = folder / "mosquitto.conf"
    config.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    program = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
    process = subprocess.Popen([program, "-c", config], stderr=subprocess.DEVNULL)
    time.sleep(0.5)
    return process, port


def bare_trips_per_s(port: int) -> float:
    """The baseline: two paho clients that pass a number to and fro, and do nothing else."""
    done, clients = threading.Event(), []

    def pass_on(client: mqtt.Client, to: str, message: mqtt.MQTTMessage) -> None:
        count = int(message.payload) + 1
        client.publish(to, count) if count < 2 * BARE_TRIPS else done.set()

    for own, other in ("ab", "ba"):
        client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, userdata=other)
        client.on_message = pass_on
        client.connect("127.0.0.1", port)
        client.subscribe(own)
        client.loop_start()
        clients.append(client)
    time.sleep(0.3)
    began = time.perf_counter()
    clients[0].publish("b", 0)
    done.wait(60)
    rate = BARE_TRIPS / (time.perf_counter() - began)
    for client in clients:
        client.disconnect()
    return rate


def serve(port: int, out: Path, scenario: str, *flags: str) -> dict:
    shared = [scenario, "--broker", f"mqtt://127.0.0.1:{port}"]
    with subprocess.Popen([*POWERCTL, "agent", *shared], stdout=subprocess.DEVNULL) as agent:
        try:
            command = [*POWERCTL, "hil", *shared, "--out", str(out), "--json", *flags]
            return json.loads(subprocess.check_output(command))["hil"]
        finally:
            agent.kill()


def main(realtime_s: str = "60") -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        mosquitto, port = start_mosquitto(folder)
        try:
            bare = bare_trips_per_s(port)
            fast = serve(port, folder / "a", "single-job", "--set=run.duration_s=3000")
            keys = [f"--set=run.duration_s={realtime_s}", "--set=controller.period_s=0.1"]
            paced = serve(port, folder / "b", "gigawatt", "--mode=realtime", *keys)
        finally:
            mosquitto.terminate()
            mosquitto.wait()
    rate = fast["ticks_per_s"]
    print(
        f"single-job, lockstep: {rate:,.0f} exchanges/s, "
        f"{rate / bare:.2f} of bare paho's {bare:,.0f}"
    )
    print(
        f"gigawatt, realtime at 100 ms: {paced['late_ticks']} of {paced['ticks']} ticks over 10 ms "
        f"late; lateness in ms {paced['lateness_ms']}; "
        f"round trip in ms {paced['peers']['controller']['round_trip_ms']}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
