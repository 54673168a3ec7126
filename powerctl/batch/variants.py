"""A scenario with other values of some keys, for work that has read its input files already."""

from collections.abc import Mapping
from typing import Any

from powerctl.engine.requests import load_demands
from powerctl.errors import InputError
from powerctl.models.core.parameters import SpecError
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario
from powerctl.scenario.overrides import merge, nest
from powerctl.scenario.validation import validate

Keys = Mapping[str, Any]  # dotted keys and their values
_SCHEDULE_KEYS = ("start_s", "stop_s", "checkpoint_every_s", "mtbi_gpu_h")


class Refused(InputError):
    """The scenario does not take these values. `cause` says where, and why."""

    def __init__(self, source: str, cause: SpecError) -> None:
        super().__init__(f"{source} (as overridden): {cause}")
        self.cause = cause


def variant(scenario: Scenario, keys: Keys) -> Scenario:
    """Like `load`, but for keys that name no file. It does not look for the files on the disk."""
    tables = scenario.tables_to_vary()
    try:
        return validate(merge(tables, nest(tables, keys)), scenario.source)
    except SpecError as error:
        raise Refused(scenario.source, error) from None


def in_steady_training(scenario: Scenario, inputs: InputFiles, peak_at_s: float) -> Scenario:
    """Return the site with every job running throughout, and nothing else happening.

    Each inference job meets the peak of its demand at `peak_at_s`.
    """
    keys: dict[str, Any] = {"events": [], "maintenance": None}
    keys |= {f"jobs.{name}.{key}": None for name in scenario.jobs for key in _SCHEDULE_KEYS}
    keys |= {f"jobs.{name}.trace_loop": True for name, job in scenario.jobs.items() if job.trace}
    return variant(scenario, keys | at_peak_demand(scenario, inputs, peak_at_s))


def at_peak_demand(scenario: Scenario, inputs: InputFiles, at_s: float) -> dict[str, float]:
    """Return the keys with which each inference job meets the peak of its demand at that time."""
    return {
        f"jobs.{name}.demand_from_s": (each.peak_s - at_s) % (len(each.level) * each.interval_s)
        for name, each in inputs.opened(scenario, load_demands, "jobs")[0].items()
    }
