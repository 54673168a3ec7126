"""From a GPU cap to the polled load: the plant that the Dimmer controls."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from powerctl.engine.emulator import Emulator
from powerctl.margins import blocks
from powerctl.margins.loop import Response, System
from powerctl.margins.server_fans import Fans, holding_fans
from powerctl.models.cooling.design import AIR
from powerctl.models.cooling.hall import air_flows_w_k, hall_fan_w
from powerctl.models.core.arrays import Floats
from powerctl.models.core.signals import Command
from powerctl.models.core.topology import ROW
from powerctl.models.plant.plant import Plant
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario

MOVED_SHARE = 0.1  # of the largest move: fans that move less only answer their inlet air
SETTLED_LAGS, MOST_SETTLING_S, MOST_SETTLING_POLLS = 6, 1200.0, 400


def settled_plant(scenario: Scenario) -> Plant:
    """Every job running, at the controller's equilibrium."""
    running = {f"jobs.{name}.start_s": None for name in scenario.jobs}
    return Emulator(load(scenario, running | {"controller.initial_cap_w": None})).plant


class Steady(NamedTuple):
    device_mw: Floats
    peak_mw: float
    cooling_mw: Floats  # of `device_mw`: no part of a cap's slope, since it follows later
    fans_mw: Floats  # the part of that which follows within seconds
    drives: Floats  # of each cooling loop


def steady_under(plant: Plant, command: Command) -> Steady:
    """Settle the plant under other caps. Its own equations give the readings, so they hold the
    stretch of the compute phase, waiting racks, the floor, losses and the sensors' bias."""
    plant.open_at(command)
    reading, bias = plant.telemetry(), 1 + plant.spec.sensors.bias_share
    nodes, thermal = plant.spec.topology, plant.state.cooling
    cooling_mw, fans_mw = (
        nodes.sum_devices(each) * bias / 1e6 for each in (thermal.node_w, _air_fans_w(plant))
    )
    drives = thermal.loops["drive"].copy()
    return Steady(reading.device_mw, reading.load_peak_mw, cooling_mw, fans_mw, drives)


def _air_fans_w(plant: Plant) -> Floats:
    """Return, by node, what the servers' fans draw, and the air handlers' fans that follow them."""
    nodes, thermal = plant.spec.topology, plant.state.cooling
    in_air = thermal.designs["kind"] == AIR
    fans_w = thermal.node_w * (nodes.kind == ROW) * in_air[nodes.building]
    for at in np.flatnonzero(in_air):
        design, it_w = thermal.design(at), plant.racks.mean_it_w[nodes.rack_building == at].mean()
        servers_w_k = thermal.buildings["fan"][at] * design.flow_w_k
        support_w = design.loss_share * it_w + design.network_w
        handled_w_k = air_flows_w_k(design, servers_w_k, support_w, 1.0)[1]
        fans_w[1 + at] = hall_fan_w(design, handled_w_k, 1.0) * design.racks
    return fans_w


class FanPath(NamedTuple):
    """The fans of air-cooled halls that a cap moves."""

    fans: list[Fans]
    share: float  # at rest, the change in their power ÷ that in the rest of the load

    @classmethod
    def between(cls, plant: Plant, low: Steady, high: Steady, device: int, mw: float) -> "FanPath":
        """`mw` is by how much the device's other load is lower in `low`. `plant` is at `high`."""
        moved = abs(high.drives - low.drives)
        fans = holding_fans(plant, moved > MOVED_SHARE * moved.max(initial=0))
        return cls(fans, float((high.fans_mw - low.fans_mw)[device] / mw))

    def load_steps(self) -> Iterator[tuple[Floats, Floats]]:
        """Yield times, and the load after a unit step of the GPUs', for each of the stable fans."""
        for each in self.fans if self.share else ():
            if (alone := each.loop()).stable:
                seconds = min(SETTLED_LAGS * alone.slowest_s, MOST_SETTLING_S)
                time_s, speed = Response("", each.by_gpu_power).step(seconds)
                yield time_s, 1 + self.share * speed


class Timing(NamedTuple):
    period_s: float  # between the readings that the controller acts on
    poll_s: float
    dead_s: float  # from a poll's end until the cap that answers it is in force


def timing(plant: Plant, scenario: Scenario) -> Timing:
    """A controller acts on the newest poll at its next call. Where their periods do not divide,
    that wait varies, and this is its mean."""
    run, poll = scenario.run, plant.devices["sensors"].every_ticks
    call, late = run.period_ticks(scenario.controller.period_s), run.ticks(scenario.sensors.delay_s)
    common = math.gcd(poll, call)
    wait = -late % common + (min(poll, call) - common) / 2
    dead = late + wait + run.ticks(scenario.gpu.cap_delay_s)
    return Timing(run.seconds(max(poll, call)), run.seconds(poll), float(dead * run.step_s))


def polled(times: Timing, window_s: float, path: FanPath) -> list[System]:
    """From a cap to later readings, each a mean over `window_s`, for a slope of 1.

    There is one for each rack whose fans may be the ones that set the margin.
    """
    steps = list(path.load_steps()) or [(np.zeros(1), np.ones(1))]
    return [_polled(times, window_s, *each) for each in steps]


def _polled(times: Timing, window_s: float, time_s: Floats, load: Floats) -> System:
    """The load holds each of its values until the next time, and its last for ever."""
    settling_s = min(time_s[-1], MOST_SETTLING_POLLS * times.period_s)
    count = blocks.taps((times.dead_s + window_s + settling_s) / times.period_s) + 1
    in_force_s = np.arange(count) * times.period_s - times.dead_s
    edges_s = np.r_[time_s, time_s[-1] + count * times.period_s]
    energy = np.r_[0, np.cumsum(load * np.diff(edges_s))]
    ends, starts = (np.interp(in_force_s - back_s, edges_s, energy) for back_s in (0, window_s))
    return blocks.weighted_past(np.diff((ends - starts) / window_s, prepend=0), times.period_s)


def reading_window_s(scenario: Scenario, times: Timing) -> float:
    return times.poll_s if scenario.sensors.averaged else scenario.run.step_s
