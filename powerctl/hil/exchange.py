"""The plant's side of the protocol: turns go out, and commands and events come in."""

import secrets
import time
from collections import OrderedDict, deque
from typing import BinaryIO

from powerctl.engine.emulator import Emulator
from powerctl.engine.playback import Kind, enact
from powerctl.errors import InputError
from powerctl.hil import messages, screening
from powerctl.hil.address import Broker
from powerctl.hil.figures import Tally
from powerctl.hil.inbox import Inbox, Mail
from powerctl.hil.link import Link
from powerctl.hil.outlet import Outlet, max_message_bytes
from powerctl.hil.peers import PeerState
from powerctl.hil.screening import Refusal
from powerctl.models.core.parameters import suggest
from powerctl.models.core.signals import Command
from powerctl.scenario.hil import Hil, next_turn_tick
from powerctl.wire import build, encode

REMEMBERED_EVENT_IDS = 1000


class Exchange:
    def __init__(
        self, emulator: Emulator, hil: Hil, broker: Broker, site_id: str, record: BinaryIO
    ) -> None:
        scenario = emulator.in_force
        self.emulator, self.plant, self.hil, self._record = emulator, emulator.plant, hil, record
        self.run = secrets.token_hex(6)
        self.peers = {name: PeerState(name, scenario, hil) for name in hil.all_peers}
        topics = ["event", *(f"command/{name}" for name in self.peers)]
        self.inbox = Inbox(topics, max_message_bytes(scenario.rack_count))
        self.link = Link(broker, site_id, ["event", "command/#"], self.inbox.put)
        self.outlet = Outlet(self.link, emulator, hil, list(self.peers.values()), self.run)
        self.tally = Tally(self.peers)
        self._periods = [peer.period_ticks for peer in self.peers.values()]
        # Watchers need telemetry even where every peer reads the meter.
        self._watch_ticks = None
        if all(peer.keys.reads == "meter" for peer in self.peers.values()):
            self._watch_ticks = scenario.run.period_ticks(scenario.controller.period_s)
            self._periods.append(self._watch_ticks)
        self._sent_s: OrderedDict[int, float] = OrderedDict()  # by step, while it can be answered
        self._keep_s = max(peer.timeout_wall_s for peer in self.peers.values())
        self._event_ids: deque[str] = deque(maxlen=REMEMBERED_EVENT_IDS)

    @property
    def next_turn_tick(self) -> int:
        return next_turn_tick(self.plant.tick, self._periods)

    def advance_to(self, tick: int) -> None:
        """Afterwards the tick's own events and controller have acted, as they do in playback."""
        self.emulator.advance((tick - self.plant.tick) * self.plant.spec.run.step_s)
        if not self.emulator.finished:
            self.emulator.act()

    def prepare_turn(self) -> None:
        tick, due = self.plant.tick, self._due()
        if due:
            self.plant.close_frame()
        self.outlet.compose_turn(due, bool(self._watch_ticks and tick % self._watch_ticks == 0))

    def begin_turn(self) -> None:
        tick, now_s = self.plant.tick, time.perf_counter()
        self.outlet.send_turn()
        if self.hil.mode == "lockstep":
            self._sent_s.clear()
        while self._sent_s and next(iter(self._sent_s.values())) < now_s - self._keep_s:
            self._sent_s.popitem(last=False)
        self._sent_s[tick] = now_s
        for peer in self._due():
            if not peer.lost:
                peer.waiting.append((tick, now_s))

    def repeat_turn(self) -> None:
        self.outlet.send_turn()
        if self.plant.tick == 0:  # peers are still connecting, so their time begins again
            self._sent_s[0] = now_s = time.perf_counter()
            for name in self.awaited():
                self.peers[name].waiting[0] = (0, now_s)

    def awaited(self) -> list[str]:
        return [name for name, peer in self.peers.items() if peer.waiting]

    def run_watchdogs(self, read_up_to_s: float) -> None:
        """A peer is not blamed for an answer that the plant has yet to read."""
        for peer in self.peers.values():
            if peer.overdue(read_up_to_s):
                safe_share = self.emulator.in_force.controller.safe_cap_share
                self._enact(peer, "peer_lost", peer.lose(self.plant, safe_share))
                self.tally.losses[peer.name] += 1
                self.outlet.send_log()

    def handle(self, mail: Mail) -> None:
        name = None if mail.topic == "event" else mail.topic.partition("/")[2]
        try:
            if name is None:
                self._take_event(mail)
            else:
                self._take_command(name, mail)
        except Refusal as refusal:
            self._refuse(refusal, mail.topic, name)

    def report_flood(self) -> None:
        for topic, count in self.inbox.take_dropped().items():
            detail = f"{count:,} messages came faster than the plant reads, and were dropped."
            self._refuse(Refusal("flood", detail), topic, None, count)

    def _due(self) -> list[PeerState]:
        return [peer for peer in self.peers.values() if self.plant.tick % peer.period_ticks == 0]

    def _refuse(self, refusal: Refusal, topic: str, peer: str | None, count: int = 1) -> None:
        self.tally.refused[refusal.reason] += count
        self.outlet.send_error(
            reason=refusal.reason, detail=refusal.detail, topic=topic, peer=peer, step=refusal.step
        )

    def _take_command(self, name: str, mail: Mail) -> None:
        if (peer := self.peers.get(name)) is None:
            raise Refusal("unknown_peer", f"no peer is named '{name}'. {suggest(name, self.peers)}")
        message = screening.parse(messages.CommandMessage, mail, self.inbox.max_bytes, self.run)
        step, command = message.step, build(Command, message)
        if step == peer.last_step and mail.payload == peer.last_payload:
            self.tally.duplicates += 1
            return
        try:
            screening.check_owner(command, name, self.hil)
            command = screening.for_plant(command, peer.keys, self.plant)
            trip_s = self._age_s(peer, step, mail)
        except Refusal as refusal:
            refusal.step = step
            raise
        if peer.lost:
            for index, standing in enumerate(peer.regain()):
                self._enact(peer, "command" if index else "peer_back", standing)
        peer.answered(step, mail.payload, command)
        self.tally.commands[name] += 1
        trip_ms = None
        if step:  # the first turn waits for the peer to start
            self.tally.round_trips_s[name].append(trip_s)
            trip_ms = round(trip_s * 1e3, 3)
        self._enact(peer, "command", command, step=step, round_trip_ms=trip_ms)

    def _age_s(self, peer: PeerState, step: int, mail: Mail) -> float:
        """Wall time from a turn to its answer. Raises Refusal if that turn is not open."""
        tick, lockstep = self.plant.tick, self.hil.mode == "lockstep"
        if step <= peer.last_step:
            raise Refusal("stale", f"its command for step {peer.last_step} is applied already.")
        if step > tick or (lockstep and step == tick and not peer.waiting):
            raise Refusal("not_due", f"it has no turn at step {step}. Answer when `due` names it.")
        if step not in self._sent_s:
            raise Refusal("stale", f"no turn is open at step {step}; the plant is at {tick}.")
        age_s = max(mail.arrived_s - self._sent_s[step], 0.0)
        if not lockstep and age_s > peer.timeout_wall_s:
            raise Refusal("stale", f"it is older than its timeout_s of {peer.terms.timeout_s:g} s.")
        return age_s

    def _take_event(self, mail: Mail) -> None:
        message = screening.parse(messages.EventMessage, mail, self.inbox.max_bytes, self.run)
        if not self.hil.accept_events:
            raise Refusal("not_owned", "this plant takes no events. See hil.accept_events.")
        if message.id in self._event_ids:
            self.tally.duplicates += 1
            return
        try:
            self.emulator.inject({"kind": message.kind} | message.model_extra)
        except InputError as error:
            raise Refusal("bad_event", f"{error!s:.500}") from None
        if message.id is not None:
            self._event_ids.append(message.id)

    def _enact(self, peer: PeerState, kind: Kind, command: Command, **more: float | None) -> None:
        enact(self.plant, peer.name, kind, command)
        head = {"time_s": self.plant.time_s, "peer": peer.name, "kind": kind}
        self._record.write(encode(head | more | vars(command)) + b"\n")
