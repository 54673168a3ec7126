"""The bundled limits, by the body that sets them."""

import datetime
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from powerctl.models.core.parameters import Parameters, SpecError, suggest
from powerctl.scenario.limits import KEYS_OF, BusLimit, Limit

Rules = dict[str, Limit | BusLimit]  # by name


class Body(Parameters):
    body: str
    status: str
    date: datetime.date  # on which it had that status
    source: str
    note: str = ""
    limits: dict[str, Limit]

    @property
    def headline(self) -> str:
        return f"{self.body}: {self.status}, as of {self.date}"


@cache
def bundled_bodies() -> dict[str, Body]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: Body.model_validate(table) for name, table in tables.items()}


def check_names(grid_rules: Iterable[str]) -> None:
    for name in grid_rules:
        if name not in bundled_bodies():
            problem = f"no bundled limits are named '{name}'. {suggest(name, bundled_bodies())}"
            raise SpecError("site.grid_rules", problem)


def gather(grid_rules: Iterable[str], limits: Mapping[str, Limit]) -> Rules:
    """Bundled rules are named BODY.RULE. A user's name has no dot, so the two never clash."""
    rules: dict[str, Limit] = {}
    for name in grid_rules:
        body = bundled_bodies()[name]
        rules |= {f"{name}.{each}": rule for each, rule in body.limits.items()}
    rules |= limits
    return {name: BusLimit(each) if each.kind in KEYS_OF else each for name, each in rules.items()}
