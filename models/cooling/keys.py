"""The `[cooling]` table."""

from typing import Any

from powerctl.models.cooling.aalc import Aalc
from powerctl.models.cooling.facility import Facility
from powerctl.models.cooling.hall import Hall
from powerctl.models.core.parameters import Parameters, assumed, published
from powerctl.models.core.references import Source

MIN_SETPOINT_C, MAX_SETPOINT_C = 5.0, 60.0


class Cooling(Parameters):
    """What both designs share. A building's `cooling` chooses between them."""

    supply_c: float = published(40, Source.OPENBIC, ge=MIN_SETPOINT_C, le=MAX_SETPOINT_C, live=True)
    """Setpoint of the coolant that goes to the racks."""
    pump_speed_share: float = published(1, Source.OPENBIC, ge=0.05, le=1, live=True)
    """Speed of the pumps on the racks' loops."""
    loop_volume_s: float = assumed(60, (30, 180), ge=10, le=3600)
    """Coolant in a rack's loop ÷ its full flow."""
    plate_flow_share: float = assumed(0.85, (0.7, 0.95), ge=0.1, le=1)
    """The share of a rack's coolant that passes through its GPUs' cold plates."""
    worst_flow_share: float = assumed(0.9, (0.75, 1), ge=0.1, le=1)
    """The flow through a rack's worst cold plate, as a share of the mean."""
    die_s: float = assumed(0.18, (0.05, 0.5), ge=0.01, le=2)
    """Time constant of a GPU's die behind its cold plate."""
    plate_s: float = assumed(250 / 63, (2, 10), ge=2, le=100)
    """Heat capacity of a cold plate with its coolant, divided by its UA."""
    restart_under_k: float = assumed(15, (5, 25), ge=1, le=60)
    """A rack that shut down restarts this far under its throttle temperature."""
    coast_s: float = assumed(3, (1, 10), gt=0, le=600)
    """Time constant with which the flow follows its pumps."""
    pump_droop_share: float = assumed(0.25, (0.1, 0.5), gt=0, le=1)
    """The share of its shut-off head that a pump has lost at its duty point."""
    sensor_s: float = assumed(5, (2, 15), ge=2, le=600)
    """Time constant of the coolant's temperature sensor."""
    aalc: Aalc = Aalc()
    facility: Facility = Facility()
    hall: Hall = Hall()

    def uses(self, name: str, scenario: Any) -> bool:
        return any(keys.cooling != "none" for keys in scenario.buildings.values())
