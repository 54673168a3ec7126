"""One site's topics on a broker, over a connection that mends itself."""

import math
import secrets
import socket
import ssl
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions

from powerctl.errors import InputError
from powerctl.hil.address import PASSWORD, Broker, is_loopback, topic_prefix

CONNECT_S = 3.0
LOCAL_V5_S = 0.5  # the embedded broker meets MQTT 5 with silence, and peers should not wait on it
KEEPALIVE_S = 10
MOST_DROPS = 3
MAX_UNSENT_BYTES, MAX_UNSENT = 16 << 20, 4096  # for each topic
MAX_PACKET_BYTES = 32 << 20  # an MQTT 5 broker drops a larger one instead of sending it to us
_DENIED = ("Bad user name or password", "Not authorized", "Banned")
_FIXES = {
    "QoS not supported": "The plant's last will needs QoS 1. In Mosquitto, raise max_qos.",
    "Retain not supported": "Status and layout are retained. In Mosquitto, set retain_available.",
    "Packet too large": "Raise its limit on a message's size, or emulate fewer racks.",
}
# A broker that ends a session for one of these would end every later one too.
_LASTING = (*_DENIED, *_FIXES, "Wildcard Subscriptions not supported")


class _Trial(NamedTuple):
    """A topic's first message, which the broker is asked to acknowledge."""

    size: int
    info: mqtt.MQTTMessageInfo | None = None  # until paho has taken it

    @property
    def pending(self) -> bool:
        with suppress(RuntimeError):  # it was never sent
            return not (self.info and self.info.is_published())
        return False


class _NoSession(Exception):
    """The broker took the connection, but would not talk this version of MQTT."""


def packet_bytes(topic: str, payload: bytes, qos: int) -> int:
    """The size of an MQTT 5 PUBLISH with no properties, headers included, as brokers count it."""
    rest = 2 + len(topic.encode()) + 2 * bool(qos) + 1 + len(payload)
    return 1 + math.ceil(rest.bit_length() / 7) + rest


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
        self.answered_s = time.monotonic()  # when the broker last answered a `probe`
        self._retained: dict[str, bytes] = {}
        self._retaining = threading.RLock()
        self._unsent: dict[str, deque[mqtt.MQTTMessageInfo]] = defaultdict(deque)
        self._answered = threading.Event()
        self._refusal: str | None = None
        self._max_packet_bytes = math.inf  # the broker's, where it states one
        self._acknowledges = False  # whether it says why it refuses a message
        self._trials: dict[str, _Trial] = {}  # by topic
        self._refused: dict[int, str] = {}  # the broker's reason, by message id
        self._ended_for: str | None = None
        self._accepted = False
        self._drops = 0  # connections in a row that ended before a trial was acknowledged
        self._failed = False

    def open(self, will: tuple[str, bytes] | None = None, try_v5: bool = False) -> None:
        """Only MQTT 5 gives a broker's limits and reasons, and a live message's retain flag."""
        for version in [mqtt.MQTTv5] * try_v5 + [mqtt.MQTTv311]:
            with suppress(_NoSession):
                return self._connect(version, will)
        fix = "Check the port, mqtt:// against mqtts://, and whether it needs --cert-file."
        if will:  # MQTT 3.1.1 has no code for these, so a broker just hangs up
            fix += " A broker must also allow QoS 1 and retained messages."
        raise InputError(f"{self.broker.url}: it does not answer as an MQTT broker. {fix}")

    def close(self) -> None:
        self._client.disconnect()
        # A stalled broker would hold paho's thread until the keep-alive runs out.
        stopping = threading.Thread(target=self._client.loop_stop, daemon=True)
        stopping.start()
        stopping.join(CONNECT_S)

    def probe(self) -> None:
        """Ask the broker for a sign of life, which its keep-alive would take 20 s to miss."""
        if self.connected:
            self._client.unsubscribe(f"{self._prefix}probe")  # never subscribed, so nothing changes

    def check(self) -> None:
        """Raise InputError, once, if the broker has refused something that a run needs."""
        if self._failed:
            return
        if self._ended_for:
            self._fail(f"ended the connection ({self._ended_for})", self._fix(self._ended_for))
        for topic, trial in list(self._trials.items()):
            what = f"a message of {trial.size:,} bytes on {self._prefix}{topic}"
            if trial.info and (reason := self._refused.get(trial.info.mid)):
                self._fail(
                    f"refused {what} ({reason})", self._fix(reason, f"write {self._prefix}{topic}")
                )
            if self._drops >= MOST_DROPS and trial.pending:
                fix = "Check its limit on a message's size (message_size_limit in Mosquitto)."
                self._fail(f"did not take {what}, in {self._drops} connections", fix)

    def send(self, topic: str, payload: bytes, vital: bool = True) -> None:
        """paho's own queue has no bound, so a backlog drops the message.

        Raises InputError if the broker will not carry a `vital` one.
        """
        if vital:
            self.check()
        unsent = self._unsent[topic]
        with suppress(RuntimeError):  # paho's way to say that one was lost with the connection
            while unsent:
                if not (first := unsent.popleft()).is_published():
                    unsent.appendleft(first)
                    break
        if self.connected and len(unsent) < min(MAX_UNSENT, MAX_UNSENT_BYTES / len(payload)):
            info = self._publish(topic, payload, vital)
            unsent += [info] if info else []

    def retain(self, topic: str, payload: bytes, wait_s: float = 0) -> None:
        """Published again after each reconnection, because the broker may have forgotten it."""
        if not self._fits(topic, payload, vital=True):
            return
        with self._retaining:
            self._retained[topic] = payload
        if self.connected or wait_s:
            info = self._publish(topic, payload, True, retain=True, confirm=wait_s > 0)
            with suppress(RuntimeError):
                if info:
                    info.wait_for_publish(wait_s)

    def _publish(
        self, topic: str, payload: bytes, vital: bool, retain: bool = False, confirm: bool = False
    ) -> mqtt.MQTTMessageInfo | None:
        """A broker refuses QoS 0 in silence, so a topic's first message goes at QoS 1."""
        if not self._fits(topic, payload, vital):
            return None
        trial = (vital or retain) and self._acknowledges and topic not in self._trials
        if trial:  # noted first, because the broker may hang up before `publish` returns
            self._trials[topic] = _Trial(len(payload))
        info = self._client.publish(self._prefix + topic, payload, int(trial or confirm), retain)
        if trial:
            if info.rc == mqtt.MQTT_ERR_NO_CONN:  # paho keeps it for the next connection
                info.rc = mqtt.MQTT_ERR_SUCCESS
            self._trials[topic] = _Trial(len(payload), info)
        return info

    def _fits(self, topic: str, payload: bytes, vital: bool) -> bool:
        size = packet_bytes(self._prefix + topic, payload, qos=1)
        if size > self._max_packet_bytes and vital and not self._failed:
            self._fail(
                f"takes packets of up to {self._max_packet_bytes:,} bytes, but the message on "
                f"{self._prefix}{topic} needs {size:,}",
                "Raise its limit (max_packet_size in Mosquitto), or emulate fewer racks.",
            )
        return size <= self._max_packet_bytes

    def _fail(self, cause: str, fix: str) -> NoReturn:
        self._failed = True  # so that the last status can still go out
        raise InputError(f"{self.broker.url}: the broker {cause}. {fix}")

    def _fix(self, reason: str, right: str = "") -> str:
        if reason not in _DENIED:
            return _FIXES.get(reason, "See the broker's log and its settings.")
        if right:
            return f"In its access list, let this user {right}."
        return f"Check --username, {PASSWORD}, and that user's rights to {self._prefix}#."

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
        self._refusal = self._ended_for = None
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
        brief = version == mqtt.MQTTv5 and will is None and is_loopback(broker.host)
        self._answered.wait(LOCAL_V5_S if brief else CONNECT_S)
        if self.sessions:
            return
        self.close()
        reason = self._refusal or self._ended_for
        # Brokers of 3.1.1 turn MQTT 5 away with various codes, so most earn a second try.
        if reason and (reason in _LASTING or version != mqtt.MQTTv5):
            self._fail(f"refused us ({reason})", self._fix(reason))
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
        client.on_publish, client.on_unsubscribe = self._on_publish, self._on_unsubscribe
        return client

    def _on_connect(self, client: Any, _: Any, flags: Any, reason: Any, limits: Any) -> None:
        if reason.is_failure:
            self._refusal = str(reason)
            self._answered.set()
            return
        self._accepted = True
        self._max_packet_bytes = getattr(limits, "MaximumPacketSize", math.inf)
        self._acknowledges = client.protocol == mqtt.MQTTv5 and getattr(limits, "MaximumQoS", 1) > 0
        if not self._drops:
            # A broker that is back may have other settings. paho sends the pending ones again.
            trials = list(self._trials.items())
            self._trials = {topic: trial for topic, trial in trials if trial.pending}
            self._refused = {}
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        how = SubscribeOptions(retainAsPublished=True) if client.protocol == mqtt.MQTTv5 else 0
        client.subscribe([(topic, how) for topic in self._topics])

    def _on_subscribe(self, client: Any, _: Any, mid: int, reasons: list, *__: Any) -> None:
        if refused := [str(reason) for reason in reasons if reason.is_failure]:
            # MQTT 3.1.1 has one code for every refusal, and brokers use it for missing rights.
            self._refusal = refused[0] if client.protocol == mqtt.MQTTv5 else "Not authorized"
        else:
            with self._retaining:
                self.sessions += 1
                self.answered_s, self.connected = time.monotonic(), True
                for topic, payload in self._retained.items():
                    self._publish(topic, payload, vital=False, retain=True)
        self._answered.set()

    def _on_unsubscribe(self, *_: Any) -> None:
        self.answered_s = time.monotonic()

    def _on_publish(self, client: Any, _: Any, mid: int, reason: Any, *__: Any) -> None:
        if reason.is_failure:
            self._refused[mid] = str(reason)

    def _on_disconnect(self, client: Any, _: Any, flags: Any, reason: Any, *__: Any) -> None:
        if flags.is_disconnect_packet_from_server and str(reason) in _LASTING:
            self._ended_for = str(reason)
        if self._accepted:
            pending = any(trial.pending for trial in list(self._trials.values()))
            self._drops, self._accepted = (self._drops + 1) * pending, False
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
