"""What the plant publishes."""

from collections.abc import Sequence
from typing import Any

from powerctl.engine.emulator import Emulator
from powerctl.hil import messages
from powerctl.hil.link import Link
from powerctl.hil.peers import PeerState
from powerctl.models.cooling.design import SETPOINTS
from powerctl.models.core.signals import Layout, Telemetry
from powerctl.models.loads.device import MAX_LOAD_SHARE
from powerctl.models.sources.site_storage import MAX_SETPOINT_MW
from powerctl.scenario.hil import CAPS, JOB_LOAD, MEASURED, Hil
from powerctl.wire import encode

LAST_WORD_S = 2.0


def max_message_bytes(racks: int) -> int:
    """Room for a cap on each rack, at full precision and indented."""
    return 65536 + 32 * racks


def status(run: str, state: str, **more: Any) -> bytes:
    return encode({"state": state, "run": run, **more})


class Outlet:
    def __init__(
        self, link: Link, emulator: Emulator, hil: Hil, peers: Sequence[PeerState], run: str
    ) -> None:
        self._link, self._emulator, self._hil, self._peers = link, emulator, hil, peers
        self._run = run
        self._layout: Layout | None = None
        self._version = self._logged = 0
        self._opening_keys = emulator.in_force.controller.model_dump()
        inverter = hil.owner(MEASURED)
        self._scale = hil.all_peers[inverter].scale if inverter else 1.0
        self._turn: dict[str, bytes] = {}

    def open(self) -> None:
        self._follow_layout()
        self._link.retain("status", status(self._run, "running"))

    def close(self) -> None:
        self.send_log()
        last = status(self._run, "finished", complete=self._emulator.finished)
        self._link.retain("status", last, LAST_WORD_S)

    def compose_turn(self, due: Sequence[PeerState], for_watchers: bool) -> None:
        self._follow_layout()
        telemetry, self._turn = self._emulator.telemetry(), {}
        for topic in ("meter", "telemetry"):
            names = [peer.name for peer in due if peer.keys.reads == topic]
            if names or (for_watchers and topic == "telemetry"):
                body = vars(telemetry) if topic == "telemetry" else self._meter(telemetry)._asdict()
                head = {"run": self._run, "step": self._emulator.plant.tick, "due": names}
                message = head | {"layout_version": self._version} | body
                message.pop("layout", None)
                self._turn[topic] = encode(message)

    def send_turn(self) -> None:
        for topic, payload in self._turn.items():
            self._link.send(topic, payload)
        self.send_log()

    def send_log(self) -> None:
        log = self._emulator.plant.log
        for entry in log[self._logged :]:
            self._link.send("log", encode({"run": self._run} | entry._asdict()), vital=False)
        self._logged = len(log)

    def send_error(self, **fields: Any) -> None:
        error = messages.Error(run=self._run, **fields)
        self._link.send("error", error.model_dump_json(exclude_none=True).encode(), vital=False)

    def _meter(self, telemetry: Telemetry) -> messages.Meter:
        highest = self._emulator.plant.state.jobs.jobs["highest_share"].tolist()
        return messages.Meter(
            time_s=telemetry.time_s,
            meter_mw=telemetry.meter_mw,
            ceiling_mw=telemetry.ceiling_mw,
            stores=telemetry.stores,
            site_storage_setpoint_mw=telemetry.site_storage_setpoint_mw,
            device_setpoint_mw=telemetry.site_storage_setpoint_mw / self._scale,
            job_cap_share={
                name: each or 1.0 for name, each in zip(telemetry.jobs, highest, strict=True)
            },
        )

    def _follow_layout(self) -> None:
        layout, scenario = self._emulator.plant.layout, self._emulator.in_force
        if layout is self._layout:
            return
        self._layout, self._version = layout, self._version + 1
        keys = scenario.controller.model_dump(exclude_none=True)
        terms = messages.Terms(
            run=self._run,
            version=self._version,
            name=scenario.name,
            mode=self._hil.mode,
            speed=self._hil.speed,
            step_s=scenario.run.step_s,
            duration_s=scenario.run.duration_s,
            max_message_bytes=max_message_bytes(scenario.rack_count),
            peers={peer.name: peer.terms for peer in self._peers},
            actuators=_ranges(layout, self._scale),
            controller={name: new for name, new in keys.items() if new != self._opening_keys[name]},
        )
        self._link.retain("layout", encode(terms.model_dump() | vars(layout)))


def _ranges(layout: Layout, scale: float) -> dict[str, messages.Range]:
    low_w, high_w = layout.rack_cap_min_w, layout.rack_cap_max_w
    ends = {
        CAPS: (low_w.min(), high_w.max()),
        "gpu_cap_share": ((low_w / high_w).min(), 1.0),
        JOB_LOAD: (0.0, MAX_LOAD_SHARE),
        **SETPOINTS,
    }
    if layout.gpu_floor:
        ends["gpu_floor_share"] = (0.0, 1.0)
    if store := layout.stores.get("site_storage"):
        ends["site_storage_mw"] = (-store.power_mw, store.power_mw)
        ends["meter_setpoint_mw"] = (0.0, MAX_SETPOINT_MW)
        ends[MEASURED] = (-store.power_mw / scale, store.power_mw / scale)
    return {field: messages.Range(min=low, max=high) for field, (low, high) in ends.items()}
