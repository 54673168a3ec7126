"""A capping controller that needs only paho-mqtt.

powerctl hil single-job --set site.ceiling_mw=70 --set controller.initial_cap_w=1000 --port 1883
python examples/mqtt_controller.py 127.0.0.1 1883
"""

import json
import sys

import paho.mqtt.client as mqtt

SITE = "powerctl/v1/site/"
PEER = "controller"
TARGET_SHARE = 0.86  # of the ceiling: the mean must leave room for the swing
W_PER_MW = 6


class Controller:
    def __init__(self):
        self.run = self.cap_range = self.poll = self.answer = None

    def on_connect(self, client, *_):
        # Subscribing here renews the subscriptions after the broker restarts.
        client.subscribe(
            [(SITE + topic, 0) for topic in ("layout", "status", "telemetry", "error")]
        )

    def on_message(self, client, _, message):
        topic, body = message.topic.removeprefix(SITE), json.loads(message.payload)
        if topic == "layout":
            self.run, self.cap_range = body["run"], body["actuators"]["gpu_cap_w"]
        elif body["run"] != self.run:
            return
        elif topic == "error":
            print(f"Refused ({body['reason']}): {body['detail']}", file=sys.stderr)
        elif topic == "status" and body["state"] == "finished" and self.answer:
            client.disconnect()
        elif topic == "telemetry" and PEER in body["due"]:
            turn = {"run": body["run"], "step": body["step"]}
            # The plant repeats a message that it has no answer to. Work each step out once.
            if not (self.answer and turn.items() <= self.answer.items()):
                self.answer = turn | self.command(body)
            client.publish(f"{SITE}command/{PEER}", json.dumps(self.answer))

    def command(self, telemetry):
        """Integral control, with one move for each new poll. No fields means no change."""
        if telemetry["poll"] == self.poll:
            return {}
        self.poll = telemetry["poll"]
        move_w = W_PER_MW * (TARGET_SHARE * telemetry["ceiling_mw"] - telemetry["grid_mw"])
        low_w, high_w = self.cap_range["min"], self.cap_range["max"]
        jobs = telemetry["jobs"].items()
        caps_w = {name: min(max(job["cap_w"] + move_w, low_w), high_w) for name, job in jobs}
        return {"gpu_cap_w": caps_w}


if __name__ == "__main__":
    controller, client = Controller(), mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.on_connect, client.on_message = controller.on_connect, controller.on_message
    client.connect(sys.argv[1], int(sys.argv[2]))
    client.loop_forever()
