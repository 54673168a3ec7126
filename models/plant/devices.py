"""The list of devices, and the scenario's tables and the compiled state that follow from it."""

from typing import Any

from powerctl.models.cooling.device import CoolingPlant
from powerctl.models.cooling.weather import OutdoorAir
from powerctl.models.core import topology
from powerctl.models.core.arrays import tuple_type
from powerctl.models.core.device import Device
from powerctl.models.core.events import End, Event, SetKey
from powerctl.models.core.ledger import arrange
from powerctl.models.core.parameters import REQUIRED, Name, Parameters, key
from powerctl.models.core.spec import MAX_BUILDINGS, Spec
from powerctl.models.core.storage import Store
from powerctl.models.distribution.device import PowerTree
from powerctl.models.distribution.dip_counter import DipCounter
from powerctl.models.distribution.feeds import Feeds
from powerctl.models.distribution.intake import Intake
from powerctl.models.distribution.ride_through import RackSupplies
from powerctl.models.distribution.ups import UpsUnits
from powerctl.models.loads.caps import Caps
from powerctl.models.loads.device import Jobs
from powerctl.models.loads.fleet.device import Fleet
from powerctl.models.loads.floor import PowerFloor
from powerctl.models.loads.metered import MeteredLoad
from powerctl.models.loads.scheduler import Scheduler
from powerctl.models.plant.sensors import Poller
from powerctl.models.rack.battery import RackBatteries
from powerctl.models.rack.capacitor import CapacitorTrays
from powerctl.models.sources.bus import SiteBus
from powerctl.models.sources.ceiling import UtilityCeiling
from powerctl.models.sources.generators import Generators
from powerctl.models.sources.meter import Meter
from powerctl.models.sources.site_storage import SiteBattery
from powerctl.models.sources.standby import StandbyGenerators

DEVICES: tuple[type[Device], ...] = (
    Jobs,
    Scheduler,
    MeteredLoad,
    Fleet,
    Caps,
    PowerFloor,
    OutdoorAir,
    CoolingPlant,
    CapacitorTrays,
    RackBatteries,
    RackSupplies,
    PowerTree,
    UpsUnits,
    StandbyGenerators,
    Intake,
    Feeds,
    DipCounter,
    UtilityCeiling,
    SiteBattery,
    Generators,
    SiteBus,
    Meter,
    Poller,
)
"""From the load to the meter, which is the order in which they are built and settled."""

STORE_LABELS = {each.name: each.label for each in DEVICES if issubclass(each, Store)}
_OWN_EVENTS = dict.fromkeys(event for each in DEVICES for event in each.events)
EVENTS: tuple[type[Event], ...] = (SetKey, End, *_OWN_EVENTS)
CHANNELS = [channel for each in DEVICES for channel in each.channels]
_TABLES: Any = [each.Tables for each in reversed(DEVICES) if each.Tables is not Parameters]
_OF_BUILDINGS: Any = [
    each.BuildingTables for each in reversed(DEVICES) if each.BuildingTables is not Parameters
]
_SHARED = "clock racks ledger work".split()  # noqa: SIM905
PlantState: Any = tuple_type("PlantState", [*_SHARED, *(each.name for each in DEVICES)])
"""All that the compiled loop reads and writes."""


class Building(*_OF_BUILDINGS, topology.Building):  # type: ignore[misc]
    __doc__ = topology.Building.__doc__


class PlantSpec(*_TABLES, Spec):  # type: ignore[misc]
    """The tables of a scenario that describe the plant."""

    STORES = tuple(STORE_LABELS)

    buildings: dict[Name, Building] = key(  # type: ignore[assignment]
        REQUIRED, min_length=1, max_length=MAX_BUILDINGS
    )

    def check(self) -> None:
        super().check()
        for device in DEVICES:
            device.check_keys(self)

    def columns(self) -> list[str]:
        """Return the names of the series' columns."""
        return list(arrange(CHANNELS, self)[1])
