"""Polled sensors: averaged, late, biased, noisy, and sometimes missing."""

from collections import deque
from itertools import compress
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from powerctl.models.cooling.readings import Temperatures, read_temperatures
from powerctl.models.core.compiled import Floats
from powerctl.models.core.draws import generator
from powerctl.models.core.events import Event
from powerctl.models.core.parameters import Parameters, key

if TYPE_CHECKING:
    from powerctl.models.plant.plant import Plant
    from powerctl.models.plant.spec import PlantSpec
    from powerctl.models.plant.state import PlantState


class Sensors(Parameters):
    """The power readings that controllers get."""

    poll_s: float = key(3, "Time between polls, in whole frames", "published", gt=0, le=3600)
    averaged: bool = key(True, "Read the mean over the poll; otherwise the last frame", "assumed")
    delay_s: float = key(0.5, "From a poll to its arrival", "assumed", ge=0, le=3600)
    noise_share: float = key(0.001, "Standard deviation of a reading", "assumed", ge=0, le=0.2)
    bias_share: float = key(0, "How high every reading runs", "assumed", ge=-0.5, le=0.5, live=True)
    loss_share: float = key(
        0, "Chance that a device misses a poll", "assumed", ge=0, le=1, live=True
    )
    rack_detail: bool = key(
        False, "Add each rack's power, cap and GPU temperature to the telemetry", live=True
    )


class TelemetryLoss(Event):
    """The target and all beneath it stop answering polls. Their readings hold, and age."""

    kind: Literal["telemetry_loss"]

    def check(self, spec: "PlantSpec") -> None:
        spec.topology.find(self.target)

    def begin(self, plant: "Plant") -> None:
        plant.poller.losses[plant.spec.topology.devices_under(self.target)] += 1

    def end(self, plant: "Plant") -> None:
        plant.poller.losses[plant.spec.topology.devices_under(self.target)] -= 1


class Poll(NamedTuple):
    number: int
    read_at_s: Floats  # by device
    device_mw: Floats
    hidden_mw: Floats
    grid_mw: float
    load_peak_mw: float
    jobs: list[tuple[float, float, float, float]]  # the polled fields of `JobReading`
    rack_kw: Floats
    temperatures: Temperatures


class Counters(NamedTuple):
    """Running sums. A poll reads their rise since the one before."""

    device_j: Floats
    rack_j: Floats
    capacitor_j: Floats
    battery_j: Floats
    grid_j: float
    jobs: list[tuple[float, ...]]


class Poller:
    def __init__(self, spec: "PlantSpec", state: "PlantState") -> None:
        run = spec.run
        self.keys = spec.sensors
        self.every_ticks = run.frame_ticks * max(
            1, round(run.ticks(self.keys.poll_s) / run.frame_ticks)
        )
        self.period_s = run.seconds(self.every_ticks)
        self.losses = np.zeros(len(spec.topology.ids), np.int64)
        self._run, self._state, self._topology = run, state, spec.topology
        self._has_rack_stores = bool(spec.capacitor or spec.rack_battery)
        self._no_mw = np.zeros(len(self.losses))
        self._noise = generator(run.seed, "sensor noise")
        self._chance = generator(run.seed, "sensor loss")
        self._job_sums = state.workload.jobs[["it_j", "gpu_j", "rested_s", "work_s", "running_s"]]
        self._counters = self._count()
        self._on_the_way: deque[tuple[int, Poll]] = deque()

    def open(self, peak_w: float, job_gpu_w: Floats) -> None:
        """Begin with a reading of the settled plant."""
        state, scale = self._state, (1 + self.keys.bias_share) / 1e6
        device_mw = state.tree.flow_w * scale
        device_mw.flags.writeable = False
        jobs = [
            (
                float(job["it_w"] * scale),
                float(gpu_w),
                float(1 - job["envelope"]),
                float(job["speed"] * job["envelope"]),
            )
            for job, gpu_w in zip(state.workload.jobs, job_gpu_w, strict=True)
        ]
        rack_kw = state.racks.mean_input_w * scale * 1e3
        read_at_s = np.zeros(len(device_mw))
        grid_mw = float(device_mw[0])
        heat = read_temperatures(state.thermal, self._topology.building_ids)
        self._arrived = Poll(
            0, read_at_s, device_mw, self._no_mw, grid_mw, peak_w * scale, jobs, rack_kw, heat
        )
        self._latest = self._arrived

    def arrived(self, tick: int) -> Poll:
        while self._on_the_way and self._on_the_way[0][0] <= tick:
            self._arrived = self._on_the_way.popleft()[1]
        return self._arrived

    def poll(self, tick: int) -> None:
        self._latest = self._with_losses(self._read(tick), self._latest)
        self._latest.device_mw.flags.writeable = False
        self._on_the_way.append((tick + self._run.ticks(self.keys.delay_s), self._latest))
        self.arrived(tick)

    def _count(self) -> Counters:
        state = self._state
        totals, device_j = state.meter.totals[0], state.tree.energy_j.copy()
        device_j[0] = totals["load_j"]
        by_rack = state.racks.input_j, state.capacitors.energy_j, state.batteries.energy_j
        rack_j, capacitor_j, battery_j = map(np.ndarray.copy, by_rack)
        grid_j, jobs = float(totals["grid_j"]), self._job_sums.tolist()
        return Counters(device_j, rack_j, capacitor_j, battery_j, grid_j, jobs)

    def _hidden_mw(self, before: Counters, now: Counters) -> Floats:
        """A battery's recharge is left out: it lasts, so it counts as load."""
        if not self._has_rack_stores:
            return self._no_mw
        given_j = before.capacitor_j - now.capacitor_j
        given_j += np.maximum(before.battery_j - now.battery_j, 0.0)
        return self._topology.sum_racks(given_j) / (self.period_s * 1e6)

    def _read(self, tick: int) -> Poll:
        state, keys, period_s = self._state, self.keys, self.period_s
        totals = state.meter.totals[0]
        before, now = self._counters, self._count()
        self._counters = now
        if keys.averaged:
            device_w = (now.device_j - before.device_j) / period_s
            grid_w = (now.grid_j - before.grid_j) / period_s
        else:
            device_w, grid_w = state.tree.flow_w.copy(), totals["grid_w"]
            device_w[0] = totals["load_w"]
        bias = (1 + keys.bias_share) / 1e6
        scale = self._noise.normal(bias, bias * keys.noise_share, len(device_w))
        peak_w, totals["load_peak_w"] = totals["load_peak_w"], 0.0

        jobs = []
        all_gpus = state.workload.jobs["gpus"].tolist()
        for sums, earlier, gpus in zip(now.jobs, before.jobs, all_gpus, strict=True):
            it_j, gpu_j, rested_s, work_s, running_s = (
                a - b for a, b in zip(sums, earlier, strict=True)
            )
            gpu_w = gpu_j / period_s / max(gpus, 1)
            throughput = work_s / running_s if running_s else 0.0
            jobs.append((it_j / period_s * bias, gpu_w, rested_s / period_s, throughput))
        return Poll(
            number=self._latest.number + 1,
            read_at_s=np.full(len(device_w), self._run.seconds(tick)),
            device_mw=device_w * scale,
            hidden_mw=self._hidden_mw(before, now),
            grid_mw=float(grid_w * scale[0]),
            load_peak_mw=float(peak_w * scale[0]),
            jobs=jobs,
            rack_kw=(now.rack_j - before.rack_j) * (bias * 1e3 / period_s),
            temperatures=read_temperatures(state.thermal, self._topology.building_ids),
        )

    def _with_losses(self, new: Poll, old: Poll) -> Poll:
        lost = self.losses > 0
        if self.keys.loss_share:
            lost |= self._chance.random(len(lost)) < self.keys.loss_share
        if not lost.any():
            return new
        tree = self._state.tree
        rows = tree.kind == tree.kind.max()
        rack_lost = np.repeat(lost[rows], (tree.last_rack - tree.first_rack)[rows])
        silent = set(compress(self._topology.building_ids, lost[1:]))
        heat = old.temperatures if lost[0] else new.temperatures
        # The meter's and the jobs' readings come through the site's own collector.
        return (old if lost[0] else new)._replace(
            number=new.number,
            read_at_s=np.where(lost, old.read_at_s, new.read_at_s),
            device_mw=np.where(lost, old.device_mw, new.device_mw),
            hidden_mw=np.where(lost, old.hidden_mw, new.hidden_mw),
            rack_kw=np.where(rack_lost, old.rack_kw, new.rack_kw),
            temperatures=heat.held(old.temperatures, silent, rack_lost),
        )
