"""One cap for the whole run, or none."""

from powerctl.controllers.allotment import above_floors
from powerctl.controllers.settings import ControllerSettings
from powerctl.models.core.signals import Command, Telemetry


class Static:
    def __init__(self, settings: ControllerSettings) -> None:
        self.settings = settings
        self._sent: Command | None = None

    def settle(self, telemetry: Telemetry) -> Command:
        cap_w = self.settings.gpu_cap_w if self.settings.kind == "static" else None
        layout = telemetry.layout
        if cap_w is None or not layout.job_floor_shares:
            return Command(gpu_cap_w=cap_w)
        return Command(gpu_cap_w=above_floors(layout, cap_w).tolist())

    def step(self, telemetry: Telemetry) -> Command | None:
        command = self.settle(telemetry)
        if command == self._sent:
            return None
        self._sent = command
        return command
