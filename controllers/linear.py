"""A python-control transfer function or state-space system, as a controller."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import control
import numpy as np
from scipy.linalg import solve_discrete_are

from powerctl.models.core.arrays import Floats
from powerctl.models.core.signals import Command, Telemetry

Actuator = Literal["gpu_cap_w", "site_storage_mw"]
SLACK = 0.6  # of the system's least gain


class Sampled(NamedTuple):
    """u = c x + d e, and then x ← a x + b e + tracking (u as limited − u)."""

    a: Floats
    b: Floats
    c: Floats
    d: float
    tracking: Floats


class LinearController:
    """Drives one actuator with `system`, whose input is an error in MW.

    - `gpu_cap_w`: at each new poll, the error is the target less the load behind all storage, and
      the output is the change from the opening cap, in W.
    - `site_storage_mw`: at each call, the error is the fast meter less the target, and the output
      is the discharge, in MW.

    The target is `target_share` of the ceiling. `error` replaces the error with a function of the
    telemetry, and `low` and `high` replace the actuator's range. A continuous system is discretised
    by `method` (as in `control.sample_system`), at the period at which it turns out to run.
    """

    def __init__(
        self,
        system: control.TransferFunction | control.StateSpace,
        actuator: Actuator = "gpu_cap_w",
        *,
        target_share: float = 0.99,
        error: Callable[[Telemetry], float] | None = None,
        low: float | None = None,
        high: float | None = None,
        method: str = "tustin",
    ) -> None:
        if actuator not in ("gpu_cap_w", "site_storage_mw"):
            raise ValueError(f"no actuator is named {actuator!r}. Use gpu_cap_w or site_storage_mw")
        if low is not None and high is not None and low >= high:
            raise ValueError("the range is empty. Set low below high")
        self.system, self.method = _state_space(system), method
        self.actuator, self.target_share, self.error = actuator, target_share, error
        self._low, self._high = low, high
        self._by_period: dict[float, Sampled] = {}
        self._last: Telemetry | None = None
        self._call_s = math.inf
        self._state, self._opening = np.zeros(self.system.nstates), 0.0

    def step(self, telemetry: Telemetry) -> Command | None:
        last, caps = self._last, self.actuator == "gpu_cap_w"
        if last is None or telemetry.time_s <= last.time_s:  # a new run, whose period is unknown
            self._last, self._state = telemetry, np.zeros_like(self._state)
            self._opening = max(job.cap_w for job in telemetry.jobs.values()) if caps else 0.0
            self._call_s = math.inf
            return None
        self._call_s = min(self._call_s, telemetry.time_s - last.time_s)
        if caps and telemetry.poll == last.poll:
            return None
        elapsed_s, self._last = telemetry.time_s - last.time_s, telemetry
        if caps and last.poll == 0:  # the opening reading came without a poll's delay
            elapsed_s = max(telemetry.poll_s, self._call_s)
        law, error = self._sampled(round(elapsed_s, 9)), self._error_mw(telemetry)
        wanted = self._opening + float(law.c @ self._state) + law.d * error
        low, high = self._range(telemetry)
        limited = min(max(wanted, low), high)
        self._state = law.a @ self._state + law.b * error + law.tracking * (limited - wanted)
        return Command(gpu_cap_w=limited) if caps else Command(site_storage_mw=limited)

    def discretised(self, period_s: float) -> control.StateSpace:
        system = self.system
        if system.isctime() and system.nstates:
            return control.sample_system(system, period_s, self.method)
        if system.dt and system.dt is not True and not math.isclose(system.dt, period_s):
            raise ValueError(
                f"the system's period is {system.dt:g} s, but it runs every {period_s:g} s. "
                "Make them the same, or pass a continuous system"
            )
        return control.ss(system.A, system.B, system.C, system.D, period_s)

    def _sampled(self, period_s: float) -> Sampled:
        if period_s not in self._by_period:
            system = self.discretised(period_s)
            a, b, c, d = system.A, system.B.ravel(), system.C.ravel(), float(system.D[0, 0])
            self._by_period[period_s] = Sampled(a, b, c, d, _tracking_gain(a, b, c, d))
        return self._by_period[period_s]

    def _error_mw(self, telemetry: Telemetry) -> float:
        if self.error is not None:
            return float(self.error(telemetry))
        target_mw = self.target_share * telemetry.most_load_mw(telemetry.ceiling_mw)
        if self.actuator == "site_storage_mw":
            return telemetry.meter_mw + telemetry.generation_mw - target_mw
        return float(target_mw - telemetry.device_mw[0] - telemetry.device_hidden_mw[0])

    def _range(self, telemetry: Telemetry) -> tuple[float, float]:
        layout = telemetry.layout
        if self.actuator == "gpu_cap_w":
            low, high = float(layout.rack_cap_min_w.min()), float(layout.rack_cap_max_w.max())
        elif (store := layout.stores.get("site_storage")) is None:
            raise ValueError("it drives site storage, but the scenario has no [site_storage]")
        else:
            # An empty store cannot discharge, nor a full one charge: that winds up a loop too.
            reading = telemetry.stores.get("site_storage")
            low = -store.power_mw if reading and reading.soc < 1 - 1e-9 else 0.0
            high = store.power_mw if reading and reading.soc > 1e-9 else 0.0
        low, high = (
            ours if theirs is None else min(max(theirs, low), high)
            for ours, theirs in ((low, self._low), (high, self._high))
        )
        return low, high


def _state_space(system: object) -> control.StateSpace:
    if not isinstance(system, control.TransferFunction | control.StateSpace):
        raise TypeError(f"expected a control.tf or control.ss, got {type(system).__name__}")
    if not system.issiso():
        raise ValueError("the system must have one input and one output")
    if isinstance(system, control.TransferFunction) and len(system.zeros()) > len(system.poles()):
        raise ValueError("the system has more zeros than poles. Filter its derivative term")
    return control.ss(system)


def _tracking_gain(a: Floats, b: Floats, c: Floats, d: float) -> Floats:
    """Anti-windup by conditioning: the state moves as if the error had been one that gives the
    limited output. For a PI controller that is back-calculation over about the integral time.

    Inverting the system would do, were its zeros all stable and d not 0. The Kalman gain for
    noise in the error does the same for any system, with SLACK to keep it well damped.
    """
    if not (b.any() and c.any()):
        return np.zeros(len(b))
    circle = np.exp(1j * np.geomspace(1e-3, np.pi / 2, 20))
    scale = float(min(abs(c @ np.linalg.solve(z * np.eye(len(b)) - a, b) + d) for z in circle))
    c, d = c / scale, d / scale
    noise = d**2 + SLACK**2
    spread = solve_discrete_are(a.T, c[:, None], np.outer(b, b), noise, s=d * b[:, None])
    return (a @ spread @ c + d * b) / (c @ spread @ c + noise) / scale
