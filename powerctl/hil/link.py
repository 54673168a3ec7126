"""One site's topics on a broker, over a connection that mends itself."""

import secrets
import socket
import ssl
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions

from powerctl.errors import InputError
from powerctl.hil.address import PASSWORD, Broker, topic_prefix

CONNECT_S = 3.0
KEEPALIVE_S = 10
MAX_UNSENT_BYTES, MAX_UNSENT = 16 << 20, 4096  # for each topic
MAX_PACKET_BYTES = 32 << 20  # an MQTT 5 broker drops a larger one instead of sending it to us
_DENIED = ("Bad user name or password", "Not authorized", "Banned")


class _NoSession(Exception):
    """The broker took the connection, but would not talk this version of MQTT."""


class Link:
    """`receive(topic, payload, retained)` runs on the network thread, and must not raise."""

    def __init__(
        self,
        broker: Broker,
        site_id: str,
        topics: Sequence[str],
        receive: Callable[[str, bytes, bool], None],
    ) -> None:
        self.broker, self._prefix = broker, topic_prefix(site_id)
        self._topics, self._receive = [self._prefix + topic for topic in topics], receive
        self._trees = tuple(topic[:-1] for topic in self._topics if topic.endswith("#"))
        self.sessions = 0  # goes up each time the subscriptions are made
        self.connected = False
        self._retained: dict[str, bytes] = {}
        self._retaining = threading.RLock()
        self._unsent: dict[str, deque[mqtt.MQTTMessageInfo]] = defaultdict(deque)
        self._answered = threading.Event()
        self._refusal: str | None = None

    def open(self, will: tuple[str, bytes] | None = None, try_v5: bool = False) -> None:
        """Only MQTT 5 tells a subscriber that a message was published as retained."""
        for version in [mqtt.MQTTv5] * try_v5 + [mqtt.MQTTv311]:
            with suppress(_NoSession):
                return self._connect(version, will)
        fix = "Check the port, mqtt:// against mqtts://, and whether it needs --cert-file."
        raise InputError(f"{self.broker.url}: it does not answer as an MQTT broker. {fix}")

    def close(self) -> None:
        self._client.disconnect()
        # A stalled broker would hold paho's thread until the keep-alive runs out.
        stopping = threading.Thread(target=self._client.loop_stop, daemon=True)
        stopping.start()
        stopping.join(CONNECT_S)

    def send(self, topic: str, payload: bytes) -> None:
        """At most once. paho's own queue has no bound, so a backlog drops the message."""
        unsent = self._unsent[topic]
        with suppress(RuntimeError):  # paho's way to say that one was lost with the connection
            while unsent:
                if not (first := unsent.popleft()).is_published():
                    unsent.appendleft(first)
                    break
        if self.connected and len(unsent) < min(MAX_UNSENT, MAX_UNSENT_BYTES / len(payload)):
            unsent.append(self._client.publish(self._prefix + topic, payload))

    def retain(self, topic: str, payload: bytes, wait_s: float = 0) -> None:
        """Published again after each reconnection, because the broker may have forgotten it."""
        with self._retaining:
            self._retained[topic] = payload
        if self.connected or wait_s:
            info = self._client.publish(self._prefix + topic, payload, int(wait_s > 0), True)
            with suppress(RuntimeError):
                info.wait_for_publish(wait_s)

    def _connect(self, version: MQTTProtocolVersion, will: tuple[str, bytes] | None) -> None:
        broker = self.broker
        self._client = client = self._new_client(version)
        if will:
            client.will_set(self._prefix + will[0], will[1], qos=1, retain=True)
        properties = None
        if version == mqtt.MQTTv5:
            properties = Properties(PacketTypes.CONNECT)
            properties.MaximumPacketSize = MAX_PACKET_BYTES
        self._answered.clear()
        try:
            client.connect(broker.host, broker.port, KEEPALIVE_S, properties=properties)
        except ssl.SSLError as error:
            fix = "Check that it speaks TLS on this port, and pass its authority as --ca-file."
            raise InputError(f"{broker.url}: TLS failed ({error}). {fix}") from None
        except OSError as error:
            fix = "Check that it runs, and its address and scheme."
            cause = error.strerror or error
            raise InputError(f"{broker.url}: cannot reach the broker ({cause}). {fix}") from None
        client.loop_start()
        self._answered.wait(CONNECT_S)
        if self.sessions:
            return
        self.close()
        if self._refusal in _DENIED:
            fix = f"Check --username, {PASSWORD}, and that user's rights to {self._prefix}#."
            raise InputError(f"{broker.url}: the broker refused us ({self._refusal}). {fix}")
        raise _NoSession

    def _new_client(self, version: MQTTProtocolVersion) -> mqtt.Client:
        name = f"powerctl{secrets.token_hex(7)}"
        client = mqtt.Client(CallbackAPIVersion.VERSION2, name, protocol=version)
        client.connect_timeout = CONNECT_S
        client.reconnect_delay_set(1, 1)
        client.suppress_exceptions = True  # or one fault would end the network thread unseen
        if self.broker.username:
            client.username_pw_set(self.broker.username, self.broker.password)
        if self.broker.tls:
            client.tls_set_context(self.broker.tls)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_disconnect, client.on_message = self._on_disconnect, self._on_message
        return client

    def _on_connect(self, client: Any, _: Any, flags: Any, reason: Any, *__: Any) -> None:
        if reason.is_failure:
            self._refusal = str(reason)
            self._answered.set()
            return
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        how = SubscribeOptions(retainAsPublished=True) if client.protocol == mqtt.MQTTv5 else 0
        client.subscribe([(topic, how) for topic in self._topics])

    def _on_subscribe(self, client: Any, _: Any, mid: int, reasons: list, *__: Any) -> None:
        if any(reason.is_failure for reason in reasons):
            self._refusal = "Not authorized"
        else:
            with self._retaining:
                self.sessions += 1
                self.connected = True
                for topic, payload in self._retained.items():
                    client.publish(self._prefix + topic, payload, retain=True)
        self._answered.set()

    def _on_disconnect(self, *_: Any) -> None:
        self.connected = False
        self._answered.set()

    def _on_message(self, client: Any, _: Any, message: mqtt.MQTTMessage) -> None:
        if hasattr(socket, "TCP_QUICKACK"):
            # A broker without TCP_NODELAY holds its next message for our acknowledgement: 40 ms.
            with suppress(OSError):
                client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        # amqtt hands retained messages to clients that never asked for them.
        if (topic := message.topic) in self._topics or topic.startswith(self._trees):
            self._receive(topic.removeprefix(self._prefix), bytes(message.payload), message.retain)
