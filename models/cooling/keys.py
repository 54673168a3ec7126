"""The `[cooling]` table."""

from powerctl.models.cooling.aalc import Aalc
from powerctl.models.cooling.facility import Facility
from powerctl.models.cooling.hall import Hall
from powerctl.models.core.parameters import Parameters, key

MIN_SETPOINT_C, MAX_SETPOINT_C = 5.0, 60.0


class Cooling(Parameters):
    """What both designs share. A building's `cooling` chooses between them."""

    supply_c: float = key(
        40, "Setpoint of the coolant that goes to the racks", "published",
        ge=MIN_SETPOINT_C, le=MAX_SETPOINT_C, live=True,
    )  # fmt: skip
    pump_speed_share: float = key(
        1, "Speed of the pumps on the racks' loops", "published", ge=0.05, le=1, live=True
    )
    loop_volume_s: float = key(
        60, "Coolant in a rack's loop ÷ its full flow", "assumed", ge=10, le=3600
    )
    aalc: Aalc = Aalc()
    facility: Facility = Facility()
    hall: Hall = Hall()
