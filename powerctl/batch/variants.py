"""A scenario with other values of some keys, for work that has read its input files already."""

from collections.abc import Mapping
from typing import Any

from powerctl.errors import InputError
from powerctl.models.core.parameters import SpecError
from powerctl.scenario.model import Scenario
from powerctl.scenario.overrides import merge, nest
from powerctl.scenario.validation import validate

Keys = Mapping[str, Any]  # dotted keys and their values


class Refused(InputError):
    """The scenario does not take these values. `cause` says where, and why."""

    def __init__(self, source: str, cause: SpecError) -> None:
        super().__init__(f"{source} (as overridden): {cause}")
        self.cause = cause


def variant(scenario: Scenario, keys: Keys) -> Scenario:
    """Like `load`, but for keys that name no file. It does not look for the files on the disk."""
    tables = scenario.tables()
    for name, platform in scenario.platforms.items():  # so that an heir follows its parent
        tables["platforms"][name] = platform.model_dump(exclude_unset=True, exclude_none=True)
    try:
        return validate(merge(tables, nest(tables, keys)), scenario.source)
    except SpecError as error:
        raise Refused(scenario.source, error) from None
