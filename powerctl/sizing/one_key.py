"""`size --find`: the smallest or largest value of one key at which the site holds."""

import math
import typing
from pathlib import Path
from typing import Any

from powerctl.errors import InputError
from powerctl.scenario import schema
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario
from powerctl.sizing.confirming import confirm, unconfirmed
from powerctl.sizing.search import Search
from powerctl.sizing.trials import Progress, Trials

_STORE_SIZES = ("site_storage.power_mw", "site_storage.energy_mwh")
_BUILDING_SIZES = ("racks", "fill_mw", "working_gpus", "count")


def size_key(
    scenario: Scenario,
    key: str,
    low: float,
    high: float,
    *,
    largest: bool = False,
    seeds: int = 1,
    tolerance: float = 0.01,
    out: Path | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """What `powerctl size --find` prints as JSON."""
    whole = _is_whole(key)
    low, high = _checked_range(low, high, whole)
    trials = Trials({"scenario": scenario}, seeds, progress)
    refused: dict[float, str] = {}

    def passes(value: float) -> bool:
        try:
            load(scenario, {key: value})
        except InputError as error:  # such as a store of no size, or too few racks for a job
            refused[value] = str(error)
            return False
        return trials.failure({key: value}) is None

    def binding(value: float) -> dict[str, Any]:
        if trial := value not in refused and trials.failure({key: value}):
            return {"value": value} | trial.binding()
        cause = {"kind": "invalid", "where": key, "detail": refused[value].removesuffix(".")}
        return {"value": value, "case": "scenario", "seed": scenario.run.seed} | cause

    search = Search(passes, low, high, largest, whole, tolerance)
    value = search.run()
    valid = sorted(set(search.tried) - set(refused))
    if not valid:
        raise InputError(refused[high])
    if value is None:
        figures, beyond = unconfirmed(), valid[0 if largest else -1]
    else:
        figures = confirm(trials, {key: value}, key in _STORE_SIZES, out, overwrite)
        beyond = search.beyond  # type: ignore[assignment]
    exceptions = [binding(each) for each in search.exceptions if each not in refused]
    figures["warnings"] += _warnings(scenario, key, value, beyond, exceptions)
    return {
        "key": key,
        "value": value,
        "runs": trials.runs,
        "binds": None if beyond is None else binding(beyond),
        "monotonic": not exceptions,
        "tried": [{"value": each, "holds": search.tried[each]} for each in valid],
    } | figures


def _is_whole(key: str) -> bool:
    if (field := schema.field_at(key)) is None:
        return False  # a controller's own option, or a slip that loading will explain
    kinds = (field.annotation, *typing.get_args(field.annotation))
    if (int not in kinds and float not in kinds) or key == "run.seed":
        raise InputError(f"--find {key}: not a quantity. Compare its values with powerctl sweep.")
    return float not in kinds


def _checked_range(low: float, high: float, whole: bool) -> tuple[float, float]:
    place = f"--between {low:g} {high:g}"
    if not (math.isfinite(high - low) and low < high):
        raise InputError(f"{place}: not a range. Give two finite numbers, the lower first.")
    if whole and math.ceil(low) > math.floor(high):
        raise InputError(f"{place}: the key takes whole numbers, and none lies there. Widen it.")
    return (math.ceil(low), math.floor(high)) if whole else (float(low), float(high))


def _warnings(
    scenario: Scenario, key: str, value: float | None, beyond: float | None, exceptions: list[dict]
) -> list[str]:
    found = []
    if value is not None and beyond is None:
        found.append(f"The site holds at the end of the range, {value:g}. Widen --between.")
    if exceptions:
        values = ", ".join(f"{each['value']:g}" for each in exceptions)
        found.append(
            f"Holding is not monotonic in {key}: the site holds at {value:g}, but not at {values}, "
            f"where {exceptions[0]['detail']}."
        )
    sizes_a_building = key.startswith("buildings.") and key.rpartition(".")[2] in _BUILDING_SIZES
    if sizes_a_building and all(job.racks for job in scenario.jobs.values()):
        found.append(
            "Every job has a fixed number of racks, so added racks stand idle. To put them to "
            f"work, pass --set jobs.{list(scenario.jobs)[-1]}.racks=none."
        )
    return found
