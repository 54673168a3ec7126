"""The keys of a machine and its governor, and each governor's typical constants."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from powerctl.models.core.arrays import Records
from powerctl.models.core.parameters import Parameters, assumed, key
from powerctl.models.sources.governors import CONSTANTS, GOVERNOR, LONGEST_DEAD_TIME_S

ANY_RATE_PER_S = 1000.0
TYPICAL: dict[str, dict[str, float]] = {
    "tgov1": {"t1_s": 0.5, "t2_s": 2.1, "t3_s": 7},
    "gast": {"t1_s": 0.4, "t2_s": 0.1, "t3_s": 3, "kt": 2, "min_load_share": -0.05},
    "ggov1": {
        **{"kp": 10, "ki": 2, "kturb": 1.5, "tpelec_s": 1, "tact_s": 0.5, "tb_s": 0.1},
        **{"min_load_share": -0.075, "ramp_share_per_s": 0.15},
    },
    "degov1": {
        **{"t1_s": 0.01, "t2_s": 0.02, "t3_s": 0.2, "t4_s": 0.25, "t5_s": 0.009, "t6_s": 0.0384},
        **{"gain": 40, "dead_time_s": 0.024, "ramp_share_per_s": 0.6},
    },
}
"""In the order of the kinds in `governors.py`. Those of GAST and GGOV1 are OpenIPSL's defaults,
with the valve's limits turned into power. Those of TGOV1 and DEGOV1 are assumed. DEGOV1 has no
turbocharger, so its ramp stands in for one: with H = 1 s, a 40 % step dips by about 7 %, which is
class G3 of ISO 8528-5."""
_OF_ALL = {"min_load_share": 0.0, "ramp_share_per_s": ANY_RATE_PER_S}


class Machine(Parameters):
    """A machine and its governor. A constant that is left out takes a typical value."""

    governor: Literal["tgov1", "gast", "ggov1", "degov1"] = key("gast")
    """Steam turbine, simple gas turbine, gas turbine under PI control, or engine."""
    inertia_s: float = assumed(2, (1, 5), ge=0.05, le=100)
    """H, the energy of the turning mass ÷ the rating."""
    droop: float = assumed(0.05, (0.03, 0.06), ge=0, le=1)
    """R, the share by which frequency falls from no load to full load."""
    max_load_share: float = key(1, gt=0, le=2)
    """Load limit: the most mechanical power ÷ the rating."""
    min_load_share: float | None = key(None, ge=-0.5, le=1)
    """The least; default: the governor's."""
    ramp_share_per_s: float | None = key(None, gt=0, le=ANY_RATE_PER_S)
    """Ramp limit: the valve's fastest move, in ratings a second; default: the governor's."""
    t1_s: float | None = key(None, ge=0.002, le=100)
    """T1 of tgov1, gast or degov1."""
    t2_s: float | None = key(None, ge=0, le=100)
    """T2, likewise."""
    t3_s: float | None = key(None, ge=0.002, le=100)
    """T3, likewise."""
    kt: float | None = key(None, ge=0, le=100)
    """KT, the gain of the temperature limit of gast."""
    kp: float | None = key(None, ge=0, le=1000)
    """Kpgov of ggov1."""
    ki: float | None = key(None, gt=0, le=1000)
    """Kigov of ggov1, per second."""
    kturb: float | None = key(None, gt=0, le=10)
    """Kturb of ggov1."""
    tpelec_s: float | None = key(None, ge=0, le=100)
    """Tpelec of ggov1."""
    tact_s: float | None = key(None, ge=0, le=100)
    """Tact of ggov1."""
    tb_s: float | None = key(None, ge=0, le=100)
    """Tb of ggov1."""
    gain: float | None = key(None, gt=0, le=1000)
    """K of degov1."""
    t4_s: float | None = key(None, ge=0, le=100)
    """T4 of degov1."""
    t5_s: float | None = key(None, ge=0.002, le=100)
    """T5 of degov1."""
    t6_s: float | None = key(None, ge=0, le=100)
    """T6 of degov1."""
    dead_time_s: float | None = key(None, ge=0, le=LONGEST_DEAD_TIME_S)
    """TD of degov1."""

    @model_validator(mode="after")
    def _check_constants(self) -> Self:
        own = [name for name in TYPICAL[self.governor] if name not in _OF_ALL]
        for name in (name for each in TYPICAL.values() for name in each if name not in _OF_ALL):
            if name not in own and getattr(self, name) is not None:
                problem = f"{self.governor} has no {name}. Its constants are {', '.join(own)}."
                raise ValueError(problem)
        if self.droop < 0.001 and self.governor in ("tgov1", "gast"):
            raise ValueError(f"{self.governor} divides by its droop. Raise droop to 0.001 or more.")
        if (self.min_load_share or 0) >= self.max_load_share:
            raise ValueError("min_load_share is not under max_load_share. Lower it.")
        return self

    def constants(self) -> dict[str, float]:
        given = {name: value for name in CONSTANTS if (value := getattr(self, name)) is not None}
        return _OF_ALL | TYPICAL[self.governor] | given

    def record(self) -> Records:
        """Return one GOVERNOR record, at rest with no load."""
        record = np.zeros(1, GOVERNOR)
        record["kind"] = list(TYPICAL).index(self.governor)
        for name, value in self.constants().items():
            record[name] = value
        return record
