"""The ceiling and the grid limits, as linear constraints on the meter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import signal

from powerctl.controllers.program import Program
from powerctl.limits import band_filter
from powerctl.models.core.arrays import Floats, Ints
from powerctl.scenario.limits import Limit
from powerctl.sizing.sinusoids import limit_spectrum


@dataclass(frozen=True)
class Duty:
    """A load behind site storage, and what the meter must keep to."""

    load_mw: Floats
    step_s: float
    ceiling_mw: Floats  # at each step
    ceiling_window_s: float
    limits: Sequence[Limit] = ()  # each with its max_mw
    shed_mj: float = 0.0  # that caps may take off the load, whenever that helps most
    burn_mj: float = 0.0  # and that the GPU floor may add

    def steps(self, seconds: float | None) -> int:
        return max(round((seconds or 0) / self.step_s), 1)


def lawful_meter(program: Program, duty: Duty) -> Ints:
    """A variable for each step, held to everything that the duty asks."""
    meter = program.variables(len(duty.load_mw))
    judged = _trailing_mean(program, meter, duty.steps(duty.ceiling_window_s))
    program.require((1, judged), high=duty.ceiling_mw[len(meter) - len(judged) :])
    for limit in duty.limits:
        read = _filtered(program, meter, limit, duty.step_s) if limit.filtered else meter
        read = _trailing_mean(program, read, duty.steps(limit.average_s))
        if limit.kind == "spectrum":
            limit_spectrum(
                program, read, duty.load_mw[len(meter) - len(read) :], limit, duty.step_s
            )
            continue
        lag, max_mw = int((limit.window_s or 0) / duty.step_s + 1e-6), limit.max_mw or 0
        if len(read) <= lag:
            continue
        if limit.kind == "ramp":
            program.require((1, read[lag:]), (-1, read[:-lag]), low=-max_mw, high=max_mw)
        else:
            _limit_range(program, read, lag, max_mw)
    return meter


def _trailing_mean(program: Program, series: Ints, size: int) -> Ints:
    """One for each whole window. After the first, each follows from the one before."""
    if size == 1 or len(series) < size:
        return series[: len(series) * (size == 1)]
    means = program.variables(len(series) - size + 1)
    first = [(-1 / size, series[index : index + 1]) for index in range(size)]
    program.require((1, means[:1]), *first, low=0, high=0)
    moved = (-1 / size, series[size:]), (1 / size, series[:-size])
    program.require((1, means[1:]), (-1, means[:-1]), *moved, low=0, high=0)
    return means


def _filtered(program: Program, series: Ints, limit: Limit, step_s: float) -> Ints:
    """The limit's filter as difference equations, from when it has settled."""
    for kind, hertz in band_filter.edges_hz(limit, step_s).items():
        for section in signal.butter(limit.filter_order, hertz, kind, fs=1 / step_s, output="sos"):
            passed = program.variables(len(series))
            lags = [slice(2 - lag, len(series) - lag) for lag in range(3)]
            program.require(
                *((b, series[lag]) for b, lag in zip(section[:3], lags, strict=True)),
                *((-a, passed[lag]) for a, lag in zip(section[3:], lags, strict=True)),
                low=0,
                high=0,
            )
            series = passed
    return series[round(band_filter.settling_s(limit) / step_s) :]


def _limit_range(program: Program, series: Ints, lag: int, max_mw: float) -> None:
    """No value is more than `max_mw` under the highest within `lag` steps of it.

    Pairs would take `lag` rows a step. As in van Herk's sliding maximum, the series is cut into
    chunks, and the highest so far in each, from either end, covers any window in eight.
    """
    steps = np.arange(len(series))
    joined = steps[1:][steps[1:] % (lag + 1) > 0]  # in the same chunk as the step before
    ahead, behind = np.minimum(steps + lag, steps[-1]), np.maximum(steps - lag, 0)
    for later, earlier, reach in ((joined, joined - 1, ahead), (joined - 1, joined, behind)):
        highest = program.variables(len(series))
        program.require((1, series), (-1, highest), high=0)
        program.require((1, highest[earlier]), (-1, highest[later]), high=0)
        program.require((1, highest), (-1, series), high=max_mw)
        program.require((1, highest[reach]), (-1, series), high=max_mw)
