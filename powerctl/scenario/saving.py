"""Saves a scenario so that it repeats its run anywhere."""

import shutil
from pathlib import Path

import tomli_w

from powerctl.errors import writing
from powerctl.files import write_text
from powerctl.scenario import schema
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


def save_scenario(scenario: Scenario, folder: Path) -> None:
    """Write `scenario.toml`, with every key's value, and copy its input files beside it."""

    def copied(dotted: str, path: str) -> str:
        source = Path(path)
        relative = Path(INPUTS, dotted, source.name)
        target = folder / relative
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                # A trace is the files at the top of its folder, which may hold this run too.
                target.mkdir()
                for file in filter(Path.is_file, source.iterdir()):
                    shutil.copyfile(file, target / file.name)
            else:
                shutil.copyfile(source, target)
        return relative.as_posix()

    tables = scenario.tables()
    schema.map_paths(tables, copied)
    write_text(folder / "scenario.toml", to_toml(tables))
