"""Every message of the protocol. The reference page and its schemas come from here."""

from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, create_model

from powerctl.models.core.signals import Command, Layout, StoreReading, Telemetry
from powerctl.wire import STRICT, wire_fields

Reason = Literal[
    "malformed", "oversized", "non_finite", "out_of_range", "stale", "not_due", "retained",
    "other_run", "not_owned", "unknown_peer", "bad_event", "flood",
]  # fmt: skip


class Meter(NamedTuple):
    """What a peer that reads the fast meter sees."""

    time_s: float
    meter_mw: float  # the fast meter: the last step
    ceiling_mw: float
    stores: dict[str, StoreReading]  # those that are switched on, in the last step
    site_storage_setpoint_mw: float  # what its inverter is asked for, by firmware or command
    device_setpoint_mw: float  # the same for a real inverter: divided by its peer's `scale`
    job_cap_share: dict[str, float]  # the highest cap in force, as a share of the GPUs' limit


class Message(BaseModel):
    run: str = Field(description="The run's id, new each time the plant starts")


class Status(Message):
    state: Literal["running", "finished", "offline"]
    complete: bool | None = Field(None, description="When finished: whether it reached its end")


class Turn(Message):
    step: int = Field(description="Steps of `step_s` since the start; an answer repeats it")
    due: list[str] = Field(description="The peers that are to answer this message")
    layout_version: int = Field(description="The `version` of the layout that goes with it")


class PeerTerms(BaseModel):
    owns: list[str]
    period_s: float
    timeout_s: float
    reads: Literal["telemetry", "meter"]
    scale: float
    load_scope: Literal["gpu", "node"]


class Range(BaseModel):
    min: float
    max: float


class Terms(Message):
    version: int = Field(description="Goes up whenever the layout changes")
    name: str = Field(description="The scenario's")
    mode: Literal["lockstep", "realtime"]
    speed: float
    step_s: float
    duration_s: float
    max_message_bytes: int = Field(description="A longer command or event is refused")
    peers: dict[str, PeerTerms]
    actuators: dict[str, Range] = Field(description="By command field, over the whole site")
    controller: dict[str, bool | int | float | str] = Field(
        description="The `[controller]` keys that `set` events have changed"
    )


class Answer(Message):
    model_config = STRICT
    step: int = Field(description="That of the message which it answers", ge=0, lt=2**63)


class EventMessage(Message):
    model_config = ConfigDict(extra="allow", strict=True)
    kind: str = Field(description="With the other keys of a scenario's `[[events]]` beside it")
    id: str | None = Field(None, description="A repeat of a recent id is ignored", max_length=200)


class Error(Message):
    reason: Reason
    detail: str = Field(description="The cause and the fix, for a person")
    topic: str = Field(description="Where the message came, after the site id")
    peer: str | None = None
    step: int | None = Field(None, description="That of the refused command, if it could be read")


class LogLine(Message):
    time_s: float
    kind: str
    target: str
    detail: str


def _message(name: str, head: type[Message], signal: type, *without: str) -> Any:
    fields = {field: each for field, each in wire_fields(signal).items() if field not in without}
    return create_model(name, __base__=head, **fields)


LayoutMessage = _message("LayoutMessage", Terms, Layout)
TelemetryMessage = _message("TelemetryMessage", Turn, Telemetry, "layout")
MeterMessage = _message("MeterMessage", Turn, Meter)
CommandMessage = _message("CommandMessage", Answer, Command)
