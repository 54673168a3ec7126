"""Whether a design can cool a platform at full power, and if not, by how much it misses."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from powerctl.models.cooling import steady
from powerctl.models.cooling.design import NONE, Cooling, Design, size
from powerctl.models.cooling.heating import Heating
from powerctl.models.cooling.weather import Air
from powerctl.models.core.arrays import Floats, Value
from powerctl.models.core.platforms import Platform
from powerctl.models.core.roots import rising_root
from powerctl.models.core.spec import Spec

FIXES = {
    "aalc": "Add sidecars or hall air, lower cooling.supply_c, or use facility liquid.",
    "facility": "Add CDUs, coolers or chiller, or lower cooling.supply_c.",
    "air": "Add chillers or hall air, lower cooling.air.supply_c, or use liquid cooling.",
}


class Shortfall(NamedTuple):
    dry_c: float
    over_k: float  # past the throttle temperature
    full_kw: float
    carried_kw: float  # 0 if not even the lowest cap keeps it cool

    def words(self, design: str, platform: str) -> str:
        return (
            f"{design} cooling cannot hold {platform} at full power in {self.dry_c:.1f} °C air. It "
            f"carries {self.carried_kw:,.1f} of a rack's {self.full_kw:,.1f} kW, "
            f"{self.full_kw - self.carried_kw:,.1f} kW short, and unthrottled GPUs would run "
            f"{self.over_k:,.1f} K too hot. {FIXES[design]}"
        )


def shortfall_warnings(
    spec: Spec, air_by_keys: Mapping[Cooling, Air], only: Sequence[str] = ()
) -> list[str]:
    """For each building table whose racks would throttle in the hottest or the wettest air.

    That is the air met under each setting of the cooling's keys, and the worst of them is told.
    """
    lacks: dict[str, list[Shortfall]] = {table: [] for table in only or spec.buildings}
    for cooling, air in air_by_keys.items():
        hardest = [np.argmax(air.dry_c), np.argmax(air.wet_c)]
        outdoors = steady.Outdoors(*(each[hardest, None] for each in air[1:]))
        for table, own in lacks.items():
            design, tables = size(spec.model_copy(update={"cooling": cooling}), table)
            platform = spec.platform_of(table)
            if design.kind != NONE and (lack := _shortfall(design, tables, platform, outdoors)):
                own.append(lack)
    return [
        f"buildings.{table}: "
        + max(found, key=lambda each: each.over_k).words(keys.cooling, keys.platform)
        for table, keys in spec.buildings.items()
        if (found := lacks.get(table))
    ]


def _shortfall(
    design: Design, tables: Floats, platform: Platform, outdoors: steady.Outdoors
) -> Shortfall | None:
    """In the worst of the cases in `outdoors`, with every working GPU steady at its limit."""

    def over_k(gpu_w: Value, air: steady.Outdoors) -> Floats:
        gpu_w = gpu_w + np.zeros_like(air.dry_c)
        gpus_w, once = platform.working_gpus * gpu_w, np.ones_like(gpu_w)
        heating = Heating(platform.fixed_w + gpus_w, gpus_w, gpu_w, gpu_w, once, once, 0 * once)
        liquid_w, air_w = heating.split_w(design)
        loops = steady.solve(design, tables, steady.Load(liquid_w, once, air_w, gpu_w), air).loops
        gpu_k = heating.peak_c(design, loops.supply_c, loops.speed) - design.throttle_c
        return np.maximum(gpu_k, loops.supply_c - design.inlet_shutdown_c)

    at_full_k = over_k(design.limit_w, outdoors)
    if at_full_k.max() <= 0:
        return None
    worst = steady.Outdoors(*(each[[at_full_k.argmax()]] for each in outdoors))
    gpu_w = rising_root(lambda each_w: over_k(each_w, worst), 0.0, design.limit_w, 0.05).item()
    carried_w = (platform.fixed_w + platform.working_gpus * gpu_w) * (gpu_w >= design.min_w)
    return Shortfall(worst.dry_c.item(), at_full_k.max(), platform.working_w / 1e3, carried_w / 1e3)
