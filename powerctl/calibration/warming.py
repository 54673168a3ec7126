"""Fits the two stages of a GPU's warming to one GPU's power and temperature."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, signal

from powerctl.calibration.findings import bounds_of
from powerctl.models.cooling.chip import chip_constants, warm_chip
from powerctl.models.cooling.design import Design
from powerctl.models.cooling.loop import plate_conductances_w_k
from powerctl.models.core.arrays import Floats
from powerctl.models.core.clock import FRAME_S
from powerctl.traces.temperatures import GpuLog

DRIFT_S = 30.0  # the coolant, which the log does not show, may change this slowly
LONGEST_S = 600.0
ROUNDING_K = 0.3  # sensors give whole degrees
MEMORY_S = 1.0  # errors this close in time count as one


class Constants(NamedTuple):
    """As the GPU has them, before any scaling by its platform."""

    junction_k_w: float
    plate_w_k: float
    plate_s: float
    die_s: float


class Warming(NamedTuple):
    constants: Constants
    factors: Floats  # by fitted constant: its 95 % range is from ÷ this to × this
    rms_k: float


def constants_of(design: Design) -> Constants:
    return Constants(design.junction_k_w, design.plate_ua_w_k, design.plate_s, design.die_s)


def liveliest(gpu: GpuLog) -> GpuLog:
    """Return the LONGEST_S of a log in which its power varies most."""
    part = ((gpu.time_s - gpu.time_s[0]) // (LONGEST_S / 2)).astype(int)
    pairs = (np.isin(part, (at, at + 1)) for at in np.unique(part)[:2000])
    kept = max(pairs, key=lambda each: gpu.power_w[each].var() * each.sum())
    return GpuLog(gpu.name, *(each[kept] for each in gpu[1:]))


def fit_warming(
    gpu: GpuLog, averaging_s: float, design: Design, start: Constants, free: int, scale: float = 1.0
) -> Warming:
    """Fit the first `free` constants by least squares. `scale` is the platform's plate_scale.

    The model is linear, so a mean of the power over a window gives the same mean of the
    temperature. The coolant's temperature and the plate's at the start are fitted beside them.
    """
    grid_s = np.arange(gpu.time_s[0], gpu.time_s[-1] + FRAME_S, FRAME_S)
    power_w = np.interp(grid_s - FRAME_S / 2, gpu.time_s, gpu.power_w) - gpu.power_w[0]
    time_s = gpu.time_s[gpu.time_s >= gpu.time_s[0] + averaging_s]
    time_s = time_s[:: len(time_s) // 6000 + 1]
    lags_s = np.linspace(0, averaging_s, 21)[:, None]
    measured_c = np.interp(time_s - lags_s, gpu.time_s, gpu.temperature_c).mean(axis=0)
    knots_s = np.linspace(time_s[0], time_s[-1], int(np.ptp(time_s) // DRIFT_S) + 1)
    unseen = [np.interp(time_s, knots_s, each) for each in np.eye(len(knots_s))]
    basis = np.linalg.qr(np.c_[*unseen, np.exp((time_s[0] - time_s) / start.plate_s)])[0]

    def errors_k(logs: Floats) -> Floats:
        constants = Constants(*np.exp(logs), *start[free:])
        left_k = measured_c - np.interp(time_s, grid_s, die_rise_k(design, constants, power_w))
        return left_k - basis @ (basis.T @ left_k)

    keys = ("platforms.any.junction_k_w", "platforms.any.plate_w_k", "cooling.plate_s")
    bounds = np.log(np.array(list(map(bounds_of, keys))).T * [1 / scale, scale, 1])[:, :free]
    first = np.clip(np.log(start[:free]), bounds[0] + 1e-6, bounds[1] - 1e-6)
    solved = optimize.least_squares(errors_k, first, bounds=bounds, xtol=1e-5, ftol=1e-6)
    rms_k = float(np.sqrt(np.mean(solved.fun**2)))
    repeats = max(MEMORY_S * len(time_s) / max(np.ptp(time_s), MEMORY_S), 1)
    inverse = np.linalg.inv(solved.jac.T @ solved.jac + 1e-9 * np.eye(free))
    spread = 2 * max(rms_k, ROUNDING_K) * np.sqrt(repeats * np.abs(np.diag(inverse)))
    constants = Constants(*np.exp(solved.x).tolist(), *start[free:])
    return Warming(constants, np.exp(np.minimum(spread, 20)), rms_k)


def die_rise_k(design: Design, constants: Constants, power_w: Floats) -> Floats:
    """Return the die's rise after each frame, from rest, with coolant at one temperature.

    The plant's own step is linear, so its answers to unit inputs are the system's matrices.
    """
    junction_k_w, plate_w_k, plate_s, die_s = constants
    design = design._replace(
        junction_k_w=junction_k_w,
        plate_ua_w_k=plate_w_k,
        die_s=die_s,
        die_j_k=die_s / junction_k_w,
        plate_k_j=1 / (plate_s * plate_w_k),
    )
    to_coolant_w_k = plate_conductances_w_k(design, 1.0)[0]
    frame = chip_constants.py_func(design, FRAME_S)  # type: ignore[attr-defined]
    die_c, plate_c, unit_w = np.eye(3)
    kept_j = (unit_w - to_coolant_w_k * plate_c) * FRAME_S
    step = np.array(warm_chip.py_func(frame, die_c, plate_c, unit_w, kept_j))  # type: ignore[attr-defined]
    top, bottom = signal.ss2tf(step[:, :2], step[:, 2:], step[:1, :2], step[:1, 2:])
    return signal.lfilter(top[0], bottom, power_w)
