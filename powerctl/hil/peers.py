"""One peer as the plant keeps track of it, and its watchdog's commands."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from powerctl.controllers.allotment import above_floors
from powerctl.hil.messages import PeerTerms
from powerctl.models.core.arrays import Floats
from powerctl.models.core.signals import KEEP, Command
from powerctl.models.plant.plant import Plant
from powerctl.scenario.hil import CAPS, FIELDS, JOB_LOAD, OF_SITE_STORAGE, Hil
from powerctl.scenario.model import Scenario

TIMEOUT_PERIODS = 3
MIN_TIMEOUT_WALL_S = 1.0


class PeerState:
    def __init__(self, name: str, scenario: Scenario, hil: Hil) -> None:
        self.name, self.keys = name, hil.all_peers[name]
        self.period_ticks = hil.period_ticks(scenario.run, scenario.controller.period_s)[name]
        period_s = scenario.run.seconds(self.period_ticks)
        timeout_s = max(TIMEOUT_PERIODS * period_s, MIN_TIMEOUT_WALL_S * hil.speed)
        self.terms = PeerTerms(
            owns=_owned(name, scenario, hil),
            period_s=period_s,
            timeout_s=self.keys.timeout_s or round(timeout_s, 9),
            **self.keys.model_dump(include={"reads", "scale", "load_scope"}),
        )
        self.timeout_wall_s = self.terms.timeout_s / hil.speed
        self.waiting: deque[tuple[int, float]] = deque()  # unanswered steps, and when they went
        self.last_step, self.last_payload = -1, b""
        self.lost = False
        # What it has in force, apart from caps: for the whole site, and on top of that by name.
        self._whole: dict[str, Any] = {}
        self._named: dict[str, dict[str, float | None]] = {}
        self._caps_w: Floats | None = None  # those that it had commanded when it was lost

    def answered(self, step: int, payload: bytes, command: Command) -> None:
        self.last_step, self.last_payload = step, payload
        while self.waiting and self.waiting[0][0] <= step:
            self.waiting.popleft()
        for field, value in vars(command).items():
            if value is KEEP or field.startswith("gpu_cap"):
                continue
            if isinstance(value, Mapping):
                self._named.setdefault(field, {}).update(value)
            else:
                self._whole[field] = value
                self._named.pop(field, None)

    def overdue(self, now_s: float) -> bool:
        return bool(self.waiting) and now_s - self.waiting[0][1] > self.timeout_wall_s

    def lose(self, plant: Plant, safe_cap_share: float) -> Command:
        """Everything goes back to its firmware, and caps down, never up, to the safe cap."""
        self.lost = True
        self.waiting.clear()
        fields: dict[str, Any] = {field: dict.fromkeys(each) for field, each in self._named.items()}
        fields |= dict.fromkeys(self._whole)
        if CAPS in self.terms.owns:
            layout, self._caps_w = plant.layout, plant.devices["caps"].commanded_w
            safe_w = above_floors(layout, safe_cap_share * layout.rack_cap_max_w)
            fields[CAPS] = np.minimum(np.minimum(self._caps_w, plant.racks.cap_w), safe_w)
        return Command(**fields)

    def regain(self) -> list[Command]:
        """What it left in force. A peer that sends only changes believes that this still holds."""
        self.lost = False
        whole = self._whole if self._caps_w is None else self._whole | {CAPS: self._caps_w}
        parts: list[dict[str, Any]] = [whole, self._named] if self._named else [whole]
        return [Command(**fields) for fields in parts]


def _owned(name: str, scenario: Scenario, hil: Hil) -> list[str]:
    owned = [
        field
        for field in FIELDS
        if field != JOB_LOAD
        and hil.owner(field) == name
        and (scenario.site_storage or not field.startswith(OF_SITE_STORAGE))
        and (scenario.gpu_floor or field != "gpu_floor_share")
    ]
    loads = [f"{JOB_LOAD}.{job}" for job in scenario.jobs if hil.owner(JOB_LOAD, job) == name]
    return owned + loads
