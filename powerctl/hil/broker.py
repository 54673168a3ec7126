"""The embedded broker's process. It ends when its standard input closes, so it is never left."""

import asyncio
import logging
import os
import re
import sys
from typing import Any

from amqtt.broker import Broker

LINGER_S = 0.5  # for a killed plant's last will to get out
_INPUT = re.compile(r"powerctl/v1/[^/]+/(event|command/.*)")


class HonestBroker(Broker):
    """MQTT 3.1.1 hides the retain flag from a subscriber that is there already. This shows it."""

    async def _handle_message_delivery(self, session: Any, handler: Any, delivery: Any) -> bool:
        message = delivery.result()
        packet = message and message.publish_packet
        if not (packet and packet.retain_flag and _INPUT.fullmatch(message.topic)):
            return await super()._handle_message_delivery(session, handler, delivery)
        for pattern, subscribers in list(self._subscriptions.items()):
            for subscriber, _ in list(subscribers) if self._matches(message.topic, pattern) else ():
                if subscriber.transitions.is_connected() and (to := self._get_handler(subscriber)):
                    await to.mqtt_publish(message.topic, message.data, 0, retain=True)
        return True


async def main(bind: str) -> None:
    logging.disable()
    anonymous = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    listeners = {"default": {"type": "tcp", "bind": bind}}
    try:
        await HonestBroker({"listeners": listeners, "plugins": anonymous}).start()
    except Exception as error:
        print(error, flush=True)
        return
    print("ready", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await asyncio.sleep(LINGER_S)
    os._exit(0)  # amqtt's shutdown waits for every client to leave


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
