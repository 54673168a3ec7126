"""The scenario's `[controller]` table."""

from typing import Any, Literal, Self

from pydantic import model_validator

from powerctl.models.core.parameters import Parameters, key, suggest

BUILT_IN = ("dimmer", "three-band", "static", "none")


class ControllerSettings(Parameters):
    """The supervisory controller. Each kind reads the keys that name it."""

    kind: str = key(
        "dimmer", "dimmer, three-band, static, none, or `my_file.py:MyClass`", live=True, path=True
    )
    period_s: float = key(1, "Time between calls", "assumed", gt=0, le=86400)
    initial_cap_w: float | None = key(
        None, "Opening cap; default: a built-in controller's equilibrium, or else no cap", gt=0
    )
    gpu_cap_w: float | None = key(None, "static: the cap", gt=0, live=True)
    gain: float = key(
        0.2, "dimmer: share of the error taken out at each poll", "assumed", gt=0, le=10, live=True
    )
    target_share: float = key(
        0.99,
        "dimmer: the load it aims for, as a share of a limit",
        "assumed",
        gt=0,
        le=1.2,
        live=True,
    )
    aim: Literal["mean", "peak"] = key(
        "mean", "dimmer: `peak` also keeps peaks, less site storage's power, under the ceiling",
        live=True,
    )  # fmt: skip
    average_s: float = key(12, "dimmer: readings are averaged over this", "assumed", gt=0, le=3600)
    step_down_w: float = key(30, "dimmer: largest cut at a poll", "assumed", gt=0, live=True)
    step_up_w: float = key(15, "dimmer: largest rise at a poll", "assumed", gt=0, live=True)
    lookahead_s: float = key(
        60, "dimmer: how early it heads for an announced ceiling", "assumed", ge=0, live=True
    )
    floor_share: float = key(
        0.7, "dimmer, three-band: no job's cap goes under this until all are there", "assumed",
        ge=0, le=1, live=True,
    )  # fmt: skip
    stale_s: float = key(
        10, "dimmer, three-band: a reading this overdue is stale", "assumed", gt=0, live=True
    )
    safe_cap_share: float = key(
        0.6, "The cap on stale telemetry, as a share of the limit", "assumed", gt=0, le=1, live=True
    )
    cap_above_share: float = key(0.99, "three-band: start capping", "assumed", gt=0, live=True)
    cap_to_share: float = key(0.95, "three-band: cap down to", "assumed", gt=0, live=True)
    uncap_below_share: float = key(0.9, "three-band: lift the caps", "assumed", gt=0, live=True)
    options: dict[str, Any] = key({}, "Your own class: its keyword arguments")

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
