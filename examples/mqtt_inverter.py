"""A stand-in for a 20 kW bench inverter that plays the site's 20 MW of storage.

powerctl hil examples/mqtt_inverter.toml --port 1883
python examples/mqtt_inverter.py 127.0.0.1 1883

For a real one, make `Inverter.follow` write the setpoint to the device and read its power back.
"""

import json
import math
import sys

import paho.mqtt.client as mqtt

SITE = "powerctl/v1/site/"
PEER = "inverter"
RATING_KW = 20
RESPONSE_S = 0.05


class Inverter:
    def __init__(self):
        self.power_kw = self.time_s = 0.0

    def follow(self, setpoint_kw, time_s):
        """A first-order lag, on emulated time. Positive is discharging."""
        wanted_kw = min(max(setpoint_kw, -RATING_KW), RATING_KW)
        self.power_kw -= math.expm1((self.time_s - time_s) / RESPONSE_S) * (
            wanted_kw - self.power_kw
        )
        self.time_s = time_s
        return self.power_kw


def on_connect(client, *_):
    client.subscribe([(SITE + "meter", 0), (SITE + "status", 0)])


def on_message(client, inverter, message):
    body = json.loads(message.payload)
    if body.get("state") == "finished" and inverter.time_s:
        client.disconnect()
    elif PEER in body.get("due", ()):
        power_kw = inverter.follow(body["device_setpoint_mw"] * 1e3, body["time_s"])
        answer = {
            "run": body["run"],
            "step": body["step"],
            "site_storage_measured_mw": power_kw / 1e3,
        }
        client.publish(f"{SITE}command/{PEER}", json.dumps(answer))


if __name__ == "__main__":
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, userdata=Inverter())
    client.on_connect, client.on_message = on_connect, on_message
    client.connect(sys.argv[1], int(sys.argv[2]))
    client.loop_forever()
