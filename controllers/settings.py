"""The scenario's `[controller]` table."""

from typing import Any, Literal, Self

from pydantic import model_validator

from powerctl.models.core.parameters import Parameters, assumed, key, suggest
from powerctl.models.core.platforms import BLACKWELL_SPEED, FASTEST_SPEED, SLOWEST_SPEED, SpeedTable

BUILT_IN = ("dimmer", "predictive", "three-band", "static", "none")


class ControllerSettings(Parameters):
    """The supervisory controller. Each kind reads the keys that name it."""

    kind: str = key("dimmer", live=True, path=True)
    """dimmer, predictive, three-band, static, none, or `my_file.py:MyClass`."""
    period_s: float = assumed(1, (0.5, 3), gt=0, le=86400)
    """Time between calls."""
    initial_cap_w: float | None = key(None, gt=0)
    """Opening cap; default: the controller's equilibrium if it can settle, or else no cap."""
    gpu_cap_w: float | None = key(None, gt=0, live=True)
    """static: the cap."""
    gain: float = assumed(0.2, (0.1, 0.4), gt=0, le=10, live=True)
    """dimmer, predictive: share of the error taken out at each poll."""
    target_share: float = assumed(0.99, (0.95, 1), gt=0, le=1.2, live=True)
    """dimmer, predictive: the load it aims for, as a share of a limit."""
    aim: Literal["mean", "peak"] = key("mean", live=True)
    """dimmer, predictive: `peak` also keeps peaks, less site storage's power, under the ceiling."""
    average_s: float = assumed(12, (6, 30), gt=0, le=3600)
    """dimmer, predictive: readings are averaged over this."""
    step_down_w: float = assumed(30, (10, 60), gt=0, live=True)
    """dimmer, predictive: largest cut at a poll."""
    step_up_w: float = assumed(15, (5, 30), gt=0, live=True)
    """dimmer, predictive: largest rise at a poll."""
    lookahead_s: float = assumed(60, (30, 180), ge=0, live=True)
    """dimmer, predictive: how early it heads for an announced ceiling."""
    floor_share: float = assumed(0.7, (0.5, 0.85), ge=0, le=1, live=True)
    """dimmer, predictive, three-band: no job's cap goes under this until all are there."""
    stale_s: float = assumed(10, (5, 30), gt=0, live=True)
    """dimmer, predictive, three-band: a reading this overdue is stale."""
    safe_cap_share: float = assumed(0.6, (0.5, 0.8), gt=0, le=1, live=True)
    """The cap on stale telemetry, as a share of the limit."""
    cap_above_share: float = assumed(0.99, (0.96, 1), gt=0, live=True)
    """three-band: start capping."""
    cap_to_share: float = assumed(0.95, (0.92, 0.97), gt=0, live=True)
    """three-band: cap down to."""
    uncap_below_share: float = assumed(0.9, (0.85, 0.92), gt=0, live=True)
    """three-band: lift the caps."""
    horizon_s: float | None = key(None, ge=10, le=86400)
    """predictive: how far ahead it plans; default: what the grid limits need, and at least 90."""
    margin_share: float = assumed(0.001, (0.0005, 0.01), ge=0, le=0.5, live=True)
    """predictive: how far under the ceiling it plans, beside the margins that it works out."""
    limit_share: float = assumed(0.97, (0.9, 0.99), gt=0, le=1, live=True)
    """predictive: the share of each grid limit that it plans to use."""
    speed_by_cap: SpeedTable = assumed(BLACKWELL_SPEED, (SLOWEST_SPEED, FASTEST_SPEED))
    """predictive: the speed table that it believes at first, and corrects from the polls."""
    max_iterations: int = key(20000, ge=1, le=10**9, live=True)
    """predictive: a solve that takes more simplex steps than this is late."""
    options: dict[str, Any] = key({})
    """Your own class: its keyword arguments."""

    def uses(self, name: str, scenario: Any) -> bool:
        """A key's description opens with the kinds that read it, unless all do."""
        kinds, colon, _ = (type(self).model_fields[name].description or "").partition(":")
        return not colon or self.kind in kinds.split(", ")

    @model_validator(mode="after")
    def _check(self) -> Self:
        file, _, name = self.kind.rpartition(":")
        if self.kind not in BUILT_IN and not (file.endswith(".py") and name.isidentifier()):
            fix = suggest(self.kind, [*BUILT_IN, "my_file.py:MyClass"])
            raise ValueError(f"no controller kind is named '{self.kind}'. {fix}")
        if self.kind == "static" and self.gpu_cap_w is None:
            raise ValueError("a static controller needs its cap. Set controller.gpu_cap_w.")
        if not self.uncap_below_share < self.cap_to_share < self.cap_above_share:
            raise ValueError("keep uncap_below_share < cap_to_share < cap_above_share.")
        return self
