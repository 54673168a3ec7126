"""The columns of a run's series, one row a step."""

from collections import namedtuple
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from powerctl.models.plant.spec import PlantSpec

SITE_COLUMNS = (
    "time_s",
    "it_mw",
    "cooling_mw",
    "network_mw",
    "loss_mw",
    "capacitor_mw",
    "rack_battery_mw",
    "site_storage_mw",
    "grid_mw",
    "ceiling_mw",
    "capacitor_soc",
    "rack_battery_soc",
    "site_storage_soc",
    "gpu_cap_mean_w",
    "gpu_cap_min_w",
    "throughput",
    "burnt_mw",
    "unserved_mw",
    "gpu_max_c",
    "supply_max_c",
    "throttled_racks",
    "dry_bulb_c",
    "wet_bulb_c",
)
JOB_COLUMNS = ("throughput", "gpu_cap_w", "it_mw")  # as job.NAME.COLUMN
# As building.NAME.COLUMN. Where no cooling is modelled, its columns are 0.
BUILDING_COLUMNS = (
    "power_mw",
    "cooling_mw",
    "gpu_max_c",
    "supply_max_c",
    "fan_share",
    "valve_share",
)

# Kernels and Python both reach a site column as `row[COLUMN.grid_mw]`.
Column = namedtuple("Column", SITE_COLUMNS)  # type: ignore[misc]
COLUMN: Any = Column(*range(len(SITE_COLUMNS)))
FIRST_JOB_COLUMN = len(SITE_COLUMNS)
PER_JOB, PER_BUILDING = len(JOB_COLUMNS), len(BUILDING_COLUMNS)


def column_names(spec: "PlantSpec") -> list[str]:
    buildings = spec.topology.building_ids
    return [
        *SITE_COLUMNS,
        *(f"job.{name}.{column}" for name in spec.jobs for column in JOB_COLUMNS),
        *(f"building.{name}.{column}" for name in buildings for column in BUILDING_COLUMNS),
    ]
