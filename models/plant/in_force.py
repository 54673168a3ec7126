"""What is in force, computed from the scenario, the active events and the latest commands.

Nothing is ever undone. An event that ends leaves the list, and this is computed again.

Overlapping events combine by one rule. Where they set a value, such as a key or the ceiling, the
latest to take effect counts. Where they take something out, it is out while any of them lasts, and
counts of failed units add up. A command or a ceiling event wins over a key.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from pydantic import ValidationError

from powerctl.models.core.commands import Commands
from powerctl.models.core.device import Device
from powerctl.models.core.events import Event, SetKey
from powerctl.models.core.parameters import with_keys
from powerctl.models.core.spec import Spec


class InForce(NamedTuple):
    spec: Spec  # under the `set` events
    refused: dict[SetKey, str]  # those that do not fit the other keys now, with the reason
    settings: dict[str, Any]  # by device
    inputs: dict[str, Any]  # what each of those was computed from


def in_force(
    scenario: Spec, devices: Iterable[Device], events: list[Event], commands: Commands, known: Any
) -> InForce:
    """Return what is in force. `known` is None or an earlier answer, which only saves time."""
    sets = [each for each in events if isinstance(each, SetKey)]
    spec, refused = known[:2] if known and known.inputs["set"] == sets else _keys(scenario, sets)
    settings: dict[str, Any] = {}
    inputs: dict[str, Any] = {"set": sets}
    for device in devices:
        name = device.name
        own = [each for each in events if type(each) in device.events or each.kind in device.heeds]
        asked = {field: commands[field] for field in device.commands if field in commands}
        tables = [getattr(spec, table) for table in device.Tables.model_fields]
        for table in device.BuildingTables.model_fields:
            tables += [getattr(keys, table) for keys in spec.buildings.values()]
        order = [(field, *each) for field in asked for each in asked[field].items()]
        inputs[name] = given = tables, own, order
        same = known and known.inputs[name] == given
        settings[name] = known.settings[name] if same else device.in_force(spec, own, asked)
    return InForce(spec, refused, settings, inputs)


def _keys(spec: Spec, sets: list[SetKey]) -> tuple[Spec, dict[SetKey, str]]:
    """Apply the `set` events. Where a table's keys then conflict, the newest cause gives way."""
    by_table, refused = defaultdict(list), {}
    for event in sets:
        by_table[event.key.rpartition(".")[0]].append(event)
    for table, own in by_table.items():
        while isinstance(changed := _tried(spec, table, own), str):
            cures = (each for each in own[::-1] if isinstance(_tried(spec, table, own, each), Spec))
            refused[cause := next(cures, own[-1])] = changed
            own.remove(cause)
        spec = changed
    return spec, refused


def _tried(spec: Spec, table: str, sets: list[SetKey], without: SetKey | None = None) -> Spec | str:
    values = {each.key.rpartition(".")[2]: each.value for each in sets if each is not without}
    try:
        return with_keys(spec, table.split("."), values)
    except ValidationError as error:
        return f"{table}: {error.errors()[0]['msg'].removeprefix('Value error, ')}"
