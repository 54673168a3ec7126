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
from powerctl.sizing.page import write_report
from powerctl.sizing.search import Search
from powerctl.sizing.trials import Progress, Trial, Trials
from powerctl.sizing.wording import key_lines

_STORE_SIZES = ("site_storage.power_mw", "site_storage.energy_mwh")
_BUILDING_SIZES = ("racks", "fill_mw", "working_gpus", "count")


def size_key(
    scenario: Scenario,
    key: str,
    low: float,
    high: float,
    *,
    largest: bool = False,
    most_work: bool = False,
    seeds: int = 1,
    tolerance: float = 0.01,
    out: Path | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """What `powerctl size --find` prints as JSON. With `out`, it saves its run and a report."""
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
        return {"value": value, "case": "scenario", "job": None, "seed": scenario.run.seed} | cause

    def made(value: float) -> list[Trial]:
        """The runs of a value, up to the first that failed."""
        runs = (trials.trial(case, {key: value}) for case in trials.cases)
        return list(runs) if search.tried[value] else [next(runs)]

    def work_gpus(value: float) -> float:
        return min(each.work_gpus for each in made(value))

    largest |= most_work
    search = Search(passes, low, high, largest, whole, tolerance)
    value = search.run_for_most(work_gpus) if most_work else search.run()
    valid = sorted(set(search.tried) - set(refused))
    if not valid:
        raise InputError(refused[high])
    if value is None:
        figures, beyond = unconfirmed(), valid[0 if largest else -1]
    else:
        figures = confirm(trials, {key: value}, key in _STORE_SIZES, out, overwrite)
        beyond = search.beyond  # type: ignore[assignment]
    failing = [] if most_work else search.exceptions
    exceptions = [binding(each) for each in failing if each not in refused]
    at_a_peak = most_work and value is not None and value != search.best
    figures["warnings"] += _warnings(
        scenario, key, None if at_a_peak else value, beyond, exceptions
    )
    answer = {
        "key": key,
        "value": value,
        "runs": trials.runs,
        "binds": None if beyond is None or at_a_peak else binding(beyond),
        "monotonic": not exceptions,
        "tried": [
            {"value": each, "holds": search.tried[each], "work_gpus": work_gpus(each)}
            | {"throughput": min(run.summary["throughput"] for run in made(each))}
            for each in valid
        ],
    } | figures
    if out is not None:
        write_report(Path(out), scenario.name, answer, key_lines(answer, largest, most_work))
    return answer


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
    table, name, *_ = *key.split("."), ""
    if table in ("buildings", "jobs") and name not in (named := getattr(scenario, table)):
        found.append(
            f"The scenario has no {table}.{name}, so the search added it. If that is not meant, "
            f"name one of its {table}: {', '.join(named)}."
        )
    sizes_a_building = key.startswith("buildings.") and key.rpartition(".")[2] in _BUILDING_SIZES
    if sizes_a_building and all(job.racks for job in scenario.jobs.values()):
        found.append(
            "Every job has a fixed number of racks, so added racks stand idle. To put them to "
            f"work, pass --set jobs.{list(scenario.jobs)[-1]}.racks=none."
        )
    return found
