"""Saves a scenario so that it repeats its run anywhere."""

from pathlib import Path

import tomli_w

from powerctl.files import write_text
from powerctl.scenario import schema
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario

INPUTS = "inputs"


def to_toml(tables: dict) -> str:
    """Empty tables of named things say nothing, so they are left out."""
    head = {name: tables[name] for name in ("version", "name")}
    fields = Scenario.model_fields
    rest = {
        name: value
        for name, value in tables.items()
        if value or not schema.holds_many(fields[name])
    }
    return tomli_w.dumps(head | rest)


def save_scenario(scenario: Scenario, folder: Path, inputs: InputFiles | None = None) -> None:
    """Write `scenario.toml`, with every key's value, and beside it the input files as read."""

    def copied(dotted: str, path: str) -> str:
        relative = Path(INPUTS, dotted, Path(path).name)
        (inputs or InputFiles()).write(path, folder / relative)
        return relative.as_posix()

    tables = scenario.tables()
    schema.map_paths(tables, copied)
    write_text(folder / "scenario.toml", to_toml(tables))
