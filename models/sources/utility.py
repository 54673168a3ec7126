"""The utility's keys and events, and the voltage that a load leaves behind an impedance."""

import math
from typing import Any, Literal

from powerctl.models.core.compiled import kernel
from powerctl.models.core.events import Event
from powerctl.models.core.parameters import REQUIRED, Parameters, SpecError, assumed, key
from powerctl.models.core.spec import Spec

NO_SOLUTION = -1.0
"""In place of a voltage, where none carries the load."""


class Utility(Parameters):
    """The grid behind the meter. Without this table it is stiff, at 1 pu and 60 Hz."""

    connected: bool = key(True)
    """False for an island, whose ceiling then applies to its generators' output."""
    frequency_hz: float = key(60, ge=40, le=70)
    """Nominal frequency."""
    short_circuit_mva: float | None = key(None, ge=1e-3, le=1e9, live=True)
    """The grid's strength at the meter; default: stiff."""
    x_over_r: float = assumed(10, (5, 20), gt=0, le=1000)
    """The grid's reactance ÷ its resistance."""
    transformer_mva: float | None = key(None, ge=1e-3, le=1e9, live=True)
    """Rating of the transformers between the meter and the site bus; default: none."""
    transformer_impedance_pu: float = assumed(0.12, (0.08, 0.18), ge=0, le=1)
    """On that rating."""
    transformer_resistance_pu: float = assumed(0.003, (0.002, 0.006), ge=0, le=1)
    """The resistive part of that impedance."""
    power_factor: float = assumed(0.98, (0.95, 1), gt=0, le=1)
    """Of the net import, lagging, unless site.power_factor gives it."""
    current_limit_pu: float = assumed(1.5, (1.1, 2), ge=1, le=10)
    """In a dip, the load's most current ÷ its current at 1 pu."""
    transfer_limit_pu: float = assumed(2, (1.5, 3), ge=1.25, le=100)
    """In a dip, generators deliver at most this × the voltage × their usual power."""

    def uses(self, name: str, scenario: Any) -> bool:
        grid, transformer = self.short_circuit_mva is not None, self.transformer_mva is not None
        used = {
            "transfer_limit_pu": bool(scenario.generators)
            and "voltage_dip" in scenario.event_kinds,
            "x_over_r": grid,
            "power_factor": (grid or transformer) and scenario.site.power_factor is None,
            "current_limit_pu": transformer and "voltage_dip" in scenario.event_kinds,
        }
        return self.connected and used.get(name, transformer)

    def grid_per_va(self) -> complex:
        """Return the grid's impedance, per unit on a base of 1 VA."""
        if self.short_circuit_mva is None:
            return 0j
        angle = complex(1, self.x_over_r)
        return angle / abs(angle) / (self.short_circuit_mva * 1e6)

    def transformer_per_va(self) -> complex:
        if self.transformer_mva is None:
            return 0j
        r_pu, z_pu = self.transformer_resistance_pu, self.transformer_impedance_pu
        return complex(r_pu, math.sqrt(max(z_pu**2 - r_pu**2, 0))) / (self.transformer_mva * 1e6)

    def va_per_w(self, spec: Spec) -> complex:
        """Return P − jQ for each watt. Times R + jX, that is RP + XQ and j(XP − RQ)."""
        return complex(1, -math.tan(math.acos(spec.site.power_factor or self.power_factor)))

    def most_mw(self, spec: Spec, importing: bool = True) -> float:
        """Return the nose of `constant_power_pu`, which is where E² ÷ 2 = a + √(a² + c²)."""
        drop = (self.transformer_per_va() + self.grid_per_va()) * self.va_per_w(spec)
        per_w = (drop.real if importing else -drop.real) + abs(drop)
        return 0.5e-6 / per_w if per_w else math.inf

    def check(self, spec: Spec) -> None:
        if self.transformer_resistance_pu > self.transformer_impedance_pu:
            problem = "it is a part of transformer_impedance_pu, and cannot be larger. Lower it."
            raise SpecError("utility.transformer_resistance_pu", problem)
        own, sites = self.power_factor, spec.site.power_factor
        if sites is not None and own not in (sites, STIFF.power_factor):
            problem = f"site.power_factor is {sites:g}, and this is {own:g}. Give only one."
            raise SpecError("utility.power_factor", problem)


STIFF = Utility()


class GridEvent(Event):
    """Something that happens to the utility's grid, and so to the whole site."""

    def check(self, spec: Spec) -> None:
        if self.target not in (None, "site"):
            raise SpecError("target", f"a {self.kind} reaches the whole site. Leave target out.")
        if spec.is_island:
            problem = f"a {self.kind} comes from the utility, and this site is an island."
            raise SpecError("kind", f"{problem} Drop it, or set utility.connected = true.")

    def replaces(self, other: Event) -> bool:
        return type(other) is type(self)


class VoltageDip(GridEvent):
    """The voltage at the meter is held at a value. Above 1 it is a swell."""

    kind: Literal["voltage_dip"]
    voltage_pu: float = key(REQUIRED, ge=0, le=2)
    """The voltage that is left at the meter."""


class FrequencyExcursion(GridEvent):
    """The utility's frequency is held at a value."""

    kind: Literal["frequency_excursion"]
    frequency_hz: float = key(REQUIRED, ge=30, le=90)
    """The frequency itself, not its change."""


@kernel
def constant_power_pu(source_pu: float, along_pu: float, across_pu: float) -> float:
    """Return the voltage at a load of constant power P + jQ, behind an impedance R + jX.

    V² = b + √(b² − a² − c²), with b = E² ÷ 2 − a. `along_pu` is a = RP + XQ, and `across_pu` is
    c = XP − RQ. This is the upper branch of the two-bus power flow. Past its nose there is
    NO_SOLUTION.
    """
    half = 0.5 * source_pu * source_pu - along_pu
    under_root = half * half - along_pu * along_pu - across_pu * across_pu
    if under_root < 0.0 or half < 0.0:
        return NO_SOLUTION
    return math.sqrt(half + math.sqrt(under_root))


@kernel
def current_limited_pu(source_pu: float, along_pu: float, across_pu: float, limit: float) -> float:
    """Return the same for a load whose current stops at `limit` times its current at 1 pu.

    Under 1 ÷ limit it draws that constant current, and V = √(E² − (limit c)²) − limit a.
    """
    voltage_pu = constant_power_pu(source_pu, along_pu, across_pu)
    if voltage_pu * limit >= 1.0:
        return voltage_pu
    under_root = max(source_pu * source_pu - (limit * across_pu) ** 2, 0.0)
    return max(math.sqrt(under_root) - limit * along_pu, 0.0) if source_pu > 0.0 else 0.0
