"""The yardstick: racks with only a cap and an ideal battery, as one vectorised `control.nlsys`."""

import time

import control
import numpy as np

STEP_S = 0.01


def baseline_steps_per_s(racks: int, steps: int = 2000) -> float:
    rack_w = 125e3 * np.random.default_rng(0).uniform(0.99, 1.01, racks)

    def flows(state: np.ndarray, demand: float) -> tuple[np.ndarray, np.ndarray]:
        load_w = np.minimum(demand * rack_w, state[:racks])
        battery_w = np.clip(load_w - 110e3, -20e3, 20e3)
        energy_j = np.clip(state[racks:] - battery_w * STEP_S, 0, 1e6)
        return load_w - (state[racks:] - energy_j) / STEP_S, energy_j

    def update(_t: float, state: np.ndarray, inputs: np.ndarray, _params: dict) -> np.ndarray:
        cap_w = state[:racks] + 0.1 * (inputs[1] - state[:racks])
        return np.concatenate([cap_w, flows(state, inputs[0])[1]])

    def output(_t: float, state: np.ndarray, inputs: np.ndarray, _params: dict) -> np.ndarray:
        return np.array([flows(state, inputs[0])[0].sum()])

    system = control.nlsys(update, output, inputs=2, outputs=1, states=2 * racks, dt=STEP_S)
    time_s = np.arange(steps) * STEP_S
    inputs = [np.where(time_s % 4 < 2.8, 1.0, 0.65), np.full(steps, 120e3)]
    opening = np.concatenate([rack_w, np.full(racks, 5e5)])
    began = time.perf_counter()
    control.input_output_response(system, time_s, inputs, opening)
    return steps / (time.perf_counter() - began)
