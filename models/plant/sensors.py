"""Polled sensors: averaged, late, biased, noisy, and sometimes missing."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from powerctl.models.core.arrays import Flags, Floats
from powerctl.models.core.commands import Commands
from powerctl.models.core.device import Device, Fields, Poll, unite
from powerctl.models.core.draws import generator
from powerctl.models.core.events import Event
from powerctl.models.core.parameters import Parameters, Source, assumed, key, published
from powerctl.models.core.queue import Rank
from powerctl.models.core.signals import RackReadings
from powerctl.models.core.spec import Spec
from powerctl.models.core.topology import ROW


class Sensors(Parameters):
    """The power readings that controllers get."""

    poll_s: float = published(3, Source.META_CAPPING, gt=0, le=3600)
    """Time between polls, in whole frames."""
    averaged: bool = assumed(True, (False, True))
    """Read the mean over the poll; otherwise the last frame."""
    delay_s: float = assumed(0.5, (0.1, 4.5), ge=0, le=3600)
    """From a poll to its arrival."""
    noise_share: float = assumed(0.001, (0, 0.01), ge=0, le=0.2)
    """Standard deviation of a reading."""
    bias_share: float = assumed(0, (0, 0.03), ge=-0.5, le=0.5, live=True)
    """How high every reading runs."""
    loss_share: float = assumed(0, (0, 0.05), ge=0, le=1, live=True)
    """Chance that a device misses a poll."""
    rack_detail: bool = key(False, live=True)
    """Add each rack's power, cap and GPU temperature to the telemetry."""


class TelemetryLoss(Event):
    """The target and all beneath it stop answering polls. Their readings hold, and age."""

    kind: Literal["telemetry_loss"]


class Poller(Device):
    """Polls every device, and holds the readings until they arrive."""

    name, events = "sensors", (TelemetryLoss,)

    class Tables(Parameters):
        sensors: Sensors = Sensors()

    def build(self, spec: Spec) -> None:
        run = spec.run
        frames = max(1, round(run.ticks(spec.sensors.poll_s) / run.frame_ticks))
        self.every_ticks = frames * run.frame_ticks
        self._noise = generator(run.seed, "sensor noise")
        self._chance = generator(run.seed, "sensor loss")
        self._counters: dict[str, Any] = {}
        self.shared.queue.add(self.every_ticks, Rank.SENSORS, self.name)

    def in_force(self, spec: Spec, events: Sequence[TelemetryLoss], commands: Commands) -> Flags:
        """By node, whether it has stopped answering."""
        silent = np.zeros(len(spec.topology.ids), np.bool_)
        for loss in events:
            silent |= spec.topology.devices_under(loss.target)
        return silent

    def open(self) -> None:
        """Begin with a reading of the settled plant, which has the bias but no noise."""
        self.arrived = self._latest = self._poll(0.0, np.ones(len(self.setting)))

    def next_arrival_tick(self) -> int:
        late_ticks = self.spec.run.ticks(self.spec.sensors.delay_s)
        return (self.arrived["poll"] + 1) * self.every_ticks + late_ticks

    def handle(self, item: Fields | None) -> None:
        """Take a poll, or let an earlier one arrive."""
        if item is not None:
            self.arrived = item
            return
        shared, keys, nodes = self.shared, self.spec.sensors, len(self.setting)
        noise = self._noise.normal(1.0, keys.noise_share, nodes)
        lost = self.setting | (keys.loss_share > 0 and self._chance.random(nodes) < keys.loss_share)
        new = self._poll(shared.spec.run.seconds(self.every_ticks), noise)
        self._latest = self._with_losses(new, self._latest, lost) if lost.any() else new
        late_ticks = shared.spec.run.ticks(keys.delay_s)
        shared.queue.add(shared.tick + late_ticks, Rank.ARRIVAL, self.name, self._latest)
        shared.queue.add(shared.tick + self.every_ticks, Rank.SENSORS, self.name)

    def _poll(self, period_s: float, noise: Floats) -> Fields:
        shared, keys = self.shared, self.spec.sensors
        bias_mw = (1 + keys.bias_share) / 1e6
        averaged = keys.averaged or not period_s
        poll = Poll(period_s, averaged, bias_mw, bias_mw * noise, self._counters)
        read_s = np.full(len(noise), shared.time_s)
        own = {"poll": shared.tick // self.every_ticks, "_device_read_s": read_s}
        return unite([own, *[device.poll(poll) for device in shared.polled]])

    def _with_losses(self, new: Fields, old: Fields, lost: Flags) -> Fields:
        """What did not answer keeps its old reading. The site's collector gives the rest."""
        nodes, held = self.spec.topology, old if lost[0] else new
        rack_lost = np.repeat(lost, (nodes.last_rack - nodes.first_rack) * (nodes.kind == ROW))
        by_place = {
            name: np.where(rack_lost if name.startswith("_rack_") else lost, old[name], new[name])
            for name in new
            if name.startswith(("device_", "_device_", "_rack_"))
        }
        cooling = {at: old["cooling"][at] for at in held["cooling"] if lost[nodes.ids.index(at)]}
        return held | by_place | {"poll": new["poll"], "cooling": held["cooling"] | cooling}

    def read(self, polled: Fields) -> Fields:
        shared, racks = self.shared, None
        if shared.spec.sensors.rack_detail:
            by_rack = polled["_rack_kw"], shared.racks.cap_w, polled["_rack_gpu_c"]
            racks = RackReadings._make(map(np.copy, by_rack))
        age_s = shared.time_s - polled["_device_read_s"]
        poll_s = shared.spec.run.seconds(self.every_ticks)
        return {"time_s": shared.time_s, "poll_s": poll_s, "device_age_s": age_s, "racks": racks}
