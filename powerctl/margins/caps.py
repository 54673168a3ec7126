"""From a GPU cap to the polled load: the plant that the Dimmer controls."""

import math
from typing import NamedTuple

import numpy as np

from powerctl.engine.emulator import Emulator
from powerctl.margins import blocks
from powerctl.margins.loop import System
from powerctl.models.core.arrays import Floats
from powerctl.models.core.signals import Command
from powerctl.models.plant.plant import Plant
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario


def settled_plant(scenario: Scenario) -> Plant:
    """Every job running, at the controller's equilibrium."""
    running = {f"jobs.{name}.start_s": None for name in scenario.jobs}
    return Emulator(load(scenario, running | {"controller.initial_cap_w": None})).plant


class Steady(NamedTuple):
    device_mw: Floats
    peak_mw: float
    cooling_mw: Floats  # of `device_mw`: too slow to be part of a cap's slope


def steady_under(plant: Plant, command: Command) -> Steady:
    """Settle the plant under other caps. Its own equations give the readings, so they hold the
    stretch of the compute phase, waiting racks, the floor, losses and the sensors' bias."""
    plant.open_at(command)
    reading, bias = plant.telemetry(), 1 + plant.spec.sensors.bias_share
    cooling_mw = plant.spec.topology.sum_devices(plant.state.cooling.node_w) * bias / 1e6
    return Steady(reading.device_mw, reading.load_peak_mw, cooling_mw)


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


def polled(times: Timing, window_s: float) -> System:
    """From a cap to later readings, each a mean over `window_s`, for a slope of 1."""
    count = blocks.taps((times.dead_s + window_s) / times.period_s) + 1
    in_force_s = np.arange(count) * times.period_s - times.dead_s
    seen: Floats = np.clip(in_force_s / window_s, 0, 1)
    return blocks.weighted_past(np.diff(seen, prepend=0), times.period_s)


def reading_window_s(scenario: Scenario, times: Timing) -> float:
    return times.poll_s if scenario.sensors.averaged else scenario.run.step_s
