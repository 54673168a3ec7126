"""Warnings for caps that went below what a job's speed table knows."""

from collections.abc import Iterator

import numpy as np

from powerctl.models.core.platforms import A100_SPEED, BLACKWELL_SPEED, LOWEST_MEASURED_CAP_SHARE
from powerctl.models.plant.plant import Plant


def deep_cap_warnings(plant: Plant) -> Iterator[str]:
    platforms, owner = list(plant.spec.platforms_used().values()), plant.devices["fleet"].pool.owner
    for index, (name, keys) in enumerate(plant.spec.jobs.items()):
        lowest_share = plant.state.jobs.jobs["lowest_share"][index]
        went = f"The caps of jobs.{name} went down to {lowest_share:.0%} of the limit"
        for kind in np.unique(plant.racks.platform[owner == index]) if not plant.metered else ():
            table = keys.speed_by_cap or platforms[kind].speed_by_cap
            if table in (A100_SPEED, BLACKWELL_SPEED):
                if lowest_share < LOWEST_MEASURED_CAP_SHARE:
                    yield (
                        f"{went}. The bundled speed tables are extrapolated below "
                        f"{LOWEST_MEASURED_CAP_SHARE:.0%}, so throughput there is a guess."
                    )
            elif lowest_share < table[0][0] - 1e-9:
                yield (
                    f"{went}, under the first point of its speed_by_cap, at {table[0][0]:.0%}. "
                    "Below that, speed is taken to fall to none at idle power. Add lower points."
                )
