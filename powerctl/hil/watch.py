"""A read-only view of a plant on MQTT.

with Watch("mqtt://127.0.0.1:1883", "site") as watch:
    watch.status, watch.terms, watch.telemetry(), watch.log
"""

import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple, Self

from pydantic import ValidationError

from powerctl.hil import messages
from powerctl.hil.address import Broker, find_broker
from powerctl.hil.link import Link
from powerctl.models.core.signals import Layout, Telemetry
from powerctl.wire import build

MAX_LINES = 1000


class Description(NamedTuple):
    terms: messages.Terms
    layout: Layout


class Watch:
    """Holds the latest of each message, and publishes nothing. What it cannot read it skips."""

    topics: tuple[str, ...] = ("status", "layout", "telemetry", "log")

    def __init__(self, broker: Broker | str, site_id: str = "site") -> None:
        """A URL takes its user name and password from the environment."""
        broker = find_broker(broker) if isinstance(broker, str) else broker
        self.link = Link(broker, site_id, self.topics, self._receive)
        self.status: messages.Status | None = None
        self.description: Description | None = None
        self.log: deque[messages.LogLine] = deque(maxlen=MAX_LINES)
        self.news = threading.Event()  # set by every message
        self._telemetry, self.telemetry_s = b"", 0.0  # with the monotonic time at which it came

    def __enter__(self) -> Self:
        """Raises InputError if the broker cannot be reached."""
        self.link.open()
        return self

    def __exit__(self, *_: object) -> None:
        self.link.close()

    @property
    def terms(self) -> messages.Terms | None:
        """The run's name, mode, length and peers."""
        return self.description and self.description.terms

    def telemetry(self) -> Telemetry | None:
        """The latest, decoded now, so that a slow reader pays only for what it reads."""
        try:
            return self.reading(messages.TelemetryMessage.model_validate_json(self._telemetry))
        except ValidationError:
            return None

    def reading(self, turn: Any) -> Any:
        """A turn's Telemetry or Meter. None until the layout that goes with it is here."""
        known = self.description
        if known is None or known.terms.run != turn.run:
            return None
        if known.terms.version < turn.layout_version:
            return None
        if isinstance(turn, messages.MeterMessage):
            return build(messages.Meter, turn)
        return build(Telemetry, turn, layout=known.layout)

    def take(self, topic: str, payload: bytes) -> None:
        if topic == "telemetry":
            self._telemetry, self.telemetry_s = payload, time.monotonic()
        elif topic == "status":
            self.status = messages.Status.model_validate_json(payload)
        elif topic == "log":
            self.log.append(messages.LogLine.model_validate_json(payload))
        elif topic == "layout":
            new, old = messages.LayoutMessage.model_validate_json(payload), self.terms
            # Controllers rebuild when the layout object changes, so a repeat must not change it.
            if old is None or (old.run, old.version) != (new.run, new.version):
                self.description = Description(new, build(Layout, new))

    def _receive(self, topic: str, payload: bytes, retained: bool) -> None:
        with suppress(ValidationError):
            self.take(topic, payload)
        self.news.set()
