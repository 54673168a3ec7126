"""A sampled control loop, and its margins."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import control
import numpy as np
from scipy import signal

from powerctl.models.signals import Floats

System: TypeAlias = control.TransferFunction
POINTS_A_DECADE = 200
MAX_STEP_SAMPLES = 200_000


class NoLoop(Exception):
    """The scenario has no such loop. The message says why."""


class Response(NamedTuple):
    """A closed-loop path, for a step plot."""

    title: str
    system: System
    seconds: float | None = None  # worth showing; default: by the loop's slowest pole

    def step(self, seconds: float) -> tuple[Floats, Floats]:
        """The answer to a unit step at time 0. A delay is a long polynomial, so this is not
        `control.step_response`, which would make a dense matrix of it."""
        top, bottom = self.system.num[0][0], self.system.den[0][0]
        count = min(round(seconds / self.system.dt), MAX_STEP_SAMPLES) + 1
        values = signal.lfilter(np.pad(top, (len(bottom) - len(top), 0)), bottom, np.ones(count))
        return np.arange(count) * self.system.dt, values


@dataclass(frozen=True, eq=False)
class Loop:
    """Negative feedback around `open_loop`."""

    title: str
    open_loop: System
    response: Response
    note: str  # the operating point, and what the model leaves out
    gain_key: str | None = None  # the scenario key that scales the loop's gain
    gain: float | None = None  # that key's value
    gain_power: int = 1  # -1 where the key is a time constant, and so divides
    speed_limited: bool = False  # whether its actuator has a top speed that a large step reaches

    @cached_property
    def poles(self) -> np.ndarray:
        """Of the closed loop."""
        return np.roots(np.polyadd(self.open_loop.num[0][0], self.open_loop.den[0][0]))

    @property
    def stable(self) -> bool:
        return bool(abs(self.poles).max(initial=0) < 1)

    @cached_property
    def bode(self) -> tuple[Floats, np.ndarray]:
        """Hz up to the Nyquist frequency, from well under the crossover, and the response."""
        period_s = self.open_loop.dt
        decades = 3 + math.log10(self.slowest_s / period_s + 1)
        turns = np.logspace(-decades, 0, round(decades * POINTS_A_DECADE)) / 2
        # A delay turns the phase evenly with frequency, which a log grid would skip over.
        turns = np.union1d(turns, np.linspace(0, 0.5, 8 * len(self.poles) + 1)[1:].round(12))
        return turns / period_s, self.open_loop(np.exp(2j * np.pi * turns))

    @property
    def slowest_s(self) -> float:
        """The time in which the slowest mode falls, or the fastest-growing one rises, e times."""
        rate = abs(math.log(abs(self.poles).max(initial=1e-9)))
        return self.open_loop.dt / max(rate, 1e-9)

    def step(self) -> tuple[Floats, Floats]:
        seconds = max(6 * self.slowest_s, 4 * len(self.poles) * self.open_loop.dt)
        return self.response.step(self.response.seconds or seconds)

    def margins(self) -> dict[str, Any]:
        """An entry of `powerctl margins --json`. None stands for an infinite margin."""
        hertz, response = self.bode
        data = abs(response), np.degrees(np.unwrap(np.angle(response))), 2 * np.pi * hertz
        gains, phases_deg, _, at_180, at_unity, _ = control.stability_margins(data, returnall=True)
        flips = list(zip(gains, at_180 / (2 * np.pi), strict=True))
        if response[-1].real < -1e-12:  # the Nyquist frequency is an end, so no crossing is seen
            flips.append((-1 / response[-1].real, hertz[-1]))
        # A stable loop's margin is the nearest gain above its own at which it goes unstable.
        gain, flip_hz = min((each for each in flips if each[0] > self.stable), default=(None, None))
        if self.stable:
            phases_deg = phases_deg % 360
        phase_deg, unity = min(zip(phases_deg, at_unity, strict=True), default=(None, None))
        figures = {
            "gain_margin_db": gain and 20 * math.log10(gain),
            "phase_margin_deg": phase_deg,
            "delay_margin_s": min(np.radians(phases_deg) / at_unity, default=None),
            "crossover_hz": unity and unity / (2 * np.pi),
            "oscillation_hz": flip_hz,
            "critical_value": gain and self.gain and self.gain * gain**self.gain_power,
            "large_step_critical_value": self._large_step_critical_value(),
        }
        numbers = {name: None if value is None else float(value) for name, value in figures.items()}
        words = {"key": self.gain_key, "value": self.gain, "note": self.note}
        return numbers | {"stable": self.stable} | words

    def _large_step_critical_value(self) -> float | None:
        """The least gain at which a speed-limited actuator can keep up a cycle.

        Flat out it makes a triangle wave, whose describing function is 8/π² cos φ e^(−jφ) for a
        lag φ. That closes the loop wherever the real part of L reaches −π²/8.
        """
        leftmost = self.bode[1].real.min()
        if not (self.speed_limited and self.gain and leftmost < 0):
            return None
        return self.gain * math.pi**2 / 8 / -leftmost
