"""A sampled control loop, and its margins."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import control
import numpy as np
from scipy import signal

from powerctl.models.core.arrays import Floats

# A long delay wants polynomials. Several slow poles want a state space, or rounding swamps them.
System: TypeAlias = control.TransferFunction | control.StateSpace
POINTS_A_DECADE = 200
MAX_STEP_SAMPLES = 200_000
MAX_GAIN = 1e13  # past this, a crossing is the rounding in a notch


class NoLoop(Exception):
    """The scenario has no such loop. The message says why."""


class Response(NamedTuple):
    """A closed-loop path, for a step plot."""

    title: str
    system: System
    seconds: float | None = None  # worth showing; default: by the loop's slowest pole

    def step(self, seconds: float) -> tuple[Floats, Floats]:
        """The answer to a unit step at time 0."""
        count = min(round(seconds / self.system.dt), MAX_STEP_SAMPLES) + 1
        time_s = np.arange(count) * self.system.dt
        if isinstance(self.system, control.StateSpace):
            return time_s, control.step_response(self.system, time_s).outputs
        # `control.step_response` would make a dense matrix of a long delay.
        top, bottom = self.system.num[0][0], self.system.den[0][0]
        top = np.pad(top, (len(bottom) - len(top), 0))
        return time_s, signal.lfilter(top, bottom, np.ones(count))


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
    stroke_s: float | None = None  # from end to end, where the actuator has a top speed

    @cached_property
    def poles(self) -> np.ndarray:
        """Of the closed loop."""
        closed = control.feedback(self.open_loop)
        # `TransferFunction.poles` rebuilds the polynomial from its roots, which spoils a long one.
        return (
            closed.poles() if isinstance(closed, control.StateSpace) else np.roots(closed.den[0][0])
        )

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
        """An entry of `powerctl margins --json`. None is infinite, or if unstable, no cure."""
        hertz, response = self.bode
        data = abs(response), np.degrees(np.unwrap(np.angle(response))), 2 * np.pi * hertz
        gains, phases_deg, _, at_180, at_unity, _ = control.stability_margins(data, returnall=True)
        flips = list(zip(gains, at_180 / (2 * np.pi), strict=True))
        if response[-1].real < -1e-12:  # the Nyquist frequency is an end, so no crossing is seen
            flips.append((-1 / response[-1].real, hertz[-1]))
        # The margin is to the least gain that flips it: above its own if it is stable, else below.
        flips = [each for each in flips if (each[0] > 1) == self.stable and each[0] < MAX_GAIN]
        gain, flip_hz = min(flips, default=(None, None))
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
        if not (self.stroke_s and self.gain):
            return None
        hertz, response = self.bode
        leftmost = response[hertz >= 0.5 / self.stroke_s].real.min()  # a slower one hits its ends
        return self.gain * math.pi**2 / 8 / -leftmost if leftmost < 0 else None


def weakest(loops: list[Loop]) -> Loop:
    """Return the one with the least gain margin."""

    def room_db(loop: Loop) -> float:
        margin_db = loop.margins()["gain_margin_db"]
        return margin_db if margin_db is not None else np.inf if loop.stable else -np.inf

    return min(loops, key=room_db)
