"""`size --find`: the smallest or largest value of one key at which the site holds."""

import math
import typing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from powerctl.batch.summaries import Summaries
from powerctl.batch.variants import Keys, variant
from powerctl.batch.workers import Tell, choose_workers
from powerctl.errors import InputError
from powerctl.results.wording import cautions
from powerctl.scenario import schema
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.loading import Source, as_scenario
from powerctl.scenario.model import Scenario
from powerctl.sizing.advice import no_store_needed
from powerctl.sizing.assurance import Confidence
from powerctl.sizing.backup import forbidden_by
from powerctl.sizing.confident import ConfidentSearch, Found
from powerctl.sizing.confirming import confirm, unconfirmed
from powerctl.sizing.event_moments import at_other_moments
from powerctl.sizing.lasting import late_failure, longer_s
from powerctl.sizing.page import write_report
from powerctl.sizing.run_length import changes_later, left_to_the_fork, lengthened, long_enough
from powerctl.sizing.search import Search
from powerctl.sizing.trial import Case, Trial
from powerctl.sizing.trials import Progress, Trials
from powerctl.sizing.wording import key_lines
from powerctl.uncertainty.choosing import Ranges

_STORE_SIZES = ("site_storage.power_mw", "site_storage.energy_mwh")
_BUILDING_SIZES = ("racks", "fill_mw", "working_gpus", "count")


def size_key(
    scenario: Source,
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
    confidence: float | None = None,
    samples: int | None = None,
    vary: Ranges | None = None,
    with_assumed: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    tell: Tell | None = None,
) -> dict[str, Any]:
    """What `powerctl size --find` prints as JSON. With `out`, it saves its run and a report.

    With `confidence`, the answer holds in that share of the sampled assumptions. The arguments
    after it are then as for `sensitivity`, and the search resumes from what `out` holds.
    """
    scenario, whole = as_scenario(scenario), _is_whole(key)
    low, high = _checked_range(low, high, whole)
    asked = Confidence.asked(scenario, confidence, samples, vary, with_assumed)
    if asked:
        asked.refuse_varying(key)
    inputs, folder = InputFiles.read(scenario), None if out is None else Path(out)
    make_workers, largest = choose_workers(workers, scheduler), largest or most_work
    with Summaries(inputs, make_workers, folder if asked else None, overwrite, tell) as summaries:
        longer, forbidden = _long_enough(scenario, inputs, key), forbidden_by(key, scenario)
        trials = Trials({"scenario": longer}, summaries, seeds, progress, forbidden=forbidden)
        goal = _Goal(key, low, high, whole, largest, most_work, tolerance)
        answer = _size(trials, goal, asked, folder, overwrite or bool(asked))
    answer["warnings"] += lengthened(scenario, longer.run.duration_s)
    if folder is not None:
        write_report(folder, scenario.name, answer, key_lines(answer, largest, most_work))
    return answer


def _long_enough(scenario: Scenario, inputs: InputFiles, key: str) -> Scenario:
    if key == "run.duration_s":
        return scenario
    return long_enough(scenario, inputs, key in _STORE_SIZES or bool(forbidden_by(key, scenario)))


class _Goal(NamedTuple):
    key: str
    low: float
    high: float
    whole: bool
    largest: bool
    most_work: bool
    tolerance: float


class _Found(NamedTuple):
    trials: Trials
    answer: dict[str, Any]
    beyond: float | None  # the value that binds
    is_best: bool  # whether no better value held
    exceptions: list[dict[str, Any]]  # what failed on the safe side of the answer


def _size(
    trials: Trials, goal: _Goal, asked: Confidence | None, out: Path | None, overwrite: bool
) -> dict[str, Any]:
    found, warnings = _lasting(_search(trials, goal), goal)
    trials, answer, beyond, key = found.trials, found.answer, found.beyond, goal.key
    scenario, value = trials.scenarios["scenario"], answer["value"]
    if asked and value is not None:
        holding = [each["value"] for each in answer["tried"] if each["holds"]]
        warnings += _make_confident(answer, asked, trials, goal, holding)
    if answer["value"] is None:
        figures = unconfirmed()
        if value is None and beyond is not None and (trial := trials.failure({key: beyond})):
            figures["warnings"] += cautions(trial.summary)
    else:
        figures = confirm(trials, {key: answer["value"]}, key in _STORE_SIZES, out, overwrite)
        other = at_other_moments(trials, {key: answer["value"]}, partial(_safer, goal))
        if other.hardest:
            figures["other_moments"] = {"value": other.sizes and other.sizes[key]}
        figures["hardest_moment"], warnings = other.hardest, warnings + other.warnings
        warnings += trials.overload_warnings(key, answer["value"])
        if other.sizes:
            over = trials.overload_warnings(key, safer := other.sizes[key])
            warnings += [f"At {safer:g}: {each}" for each in over]
    if key in _STORE_SIZES and not goal.largest:
        warnings += no_store_needed(trials)
    at_the_end = found.is_best and answer["value"] == value and beyond is None
    figures["warnings"] += warnings + _warnings(scenario, key, value, at_the_end, found.exceptions)
    figures["warnings"] += left_to_the_fork(scenario) * (key != "run.duration_s")
    return answer | figures | {"runs": trials.runs}


def _safer(goal: _Goal, trials: Trials, keys: Keys) -> Keys | None:
    """Return the nearest value on the safe side of an answer that holds in all of these trials."""

    def passes(each: float) -> bool:
        try:
            return not trials.failure({goal.key: each})
        except InputError:  # a value that the scenario refuses
            return False

    value = keys[goal.key]
    low, high = (goal.low, value) if goal.largest else (value, goal.high)
    search = Search(passes, low, high, goal.largest, goal.whole, goal.tolerance, whole_scan=False)
    return None if (found := search.run()) is None else {goal.key: found}


def _lasting(found: _Found, goal: _Goal) -> tuple[_Found, list[str]]:
    """Search again on longer runs if the answer fails in one. Returns the answer and a warning.

    The answer stands if nothing holds for longer, and `confirm` then warns.
    """
    trials, value = found.trials, found.answer["value"]
    scenario = trials.scenarios["scenario"]
    longer = {"run.duration_s": (duration_s := longer_s(scenario, trials.summaries.inputs))}
    if value is None or goal.key in longer:
        return found, []
    if not (trial := late_failure(trials, {goal.key: value}, duration_s)):
        return found, []
    try:
        again = _search(trials.with_cases({"scenario": variant(scenario, longer)}), goal)
    except InputError:  # at another value, the limit on steps or the end of the weather
        return found, []
    if again.answer["value"] is None:
        trials.runs = again.trials.runs
        return found, []
    return again, [
        f"The site was sized on runs of {duration_s:,g} s. Runs of {scenario.run.duration_s:,g} s "
        f"give {value:g}, which does not last: {trial.binding()['detail']}."
    ]


def _search(trials: Trials, goal: _Goal) -> _Found:
    scenario, key, most_work = trials.scenarios["scenario"], goal.key, goal.most_work
    refused: dict[float, str] = {}

    def passes(value: float) -> bool:
        try:
            variant(scenario, {key: value})
        except InputError as error:  # such as a store of no size, or too few racks for a job
            refused[value] = str(error)
            return False
        trials.expect({key: each} for each in search.after(value))
        if failure := trials.failure({key: value}):
            search.causes[value] = failure.causes
        return failure is None

    def binding(value: float) -> dict[str, Any]:
        if trial := value not in refused and trials.failure({key: value}):
            return {"value": value} | trial.binding()
        cause = {"kind": "invalid", "where": key, "detail": refused[value].removesuffix(".")}
        case = Case("scenario", scenario.run.seed).figures()
        return {"value": value} | case | cause | {"after_the_run": False}

    def made(value: float) -> list[Trial]:
        """Return the first run of a value that failed, or else all of its runs."""
        if failure := trials.failure(keys := {key: value}):
            return [failure]
        runs = [trials.trial(case, keys) for case in trials.cases]
        return [trials.paced(each, keys) for each in runs] if most_work else runs

    def work_gpus(value: float) -> float:
        return min(each.work_gpus for each in made(value))

    search = Search(passes, goal.low, goal.high, goal.largest, goal.whole, goal.tolerance)
    value = search.run_for_most(work_gpus) if most_work else search.run()
    valid = sorted(set(search.tried) - set(refused))
    if not valid:
        raise InputError(refused[goal.high])
    beyond = valid[0 if goal.largest else -1] if value is None else search.beyond
    exceptions = [binding(each) for each in search.failing_behind(value) if each not in refused]
    if most_work and value is not None:  # the next value that was tried holds, or else it binds
        after = min((each for each in search.tried if each > value), default=None)
        beyond = None if after is None or search.tried[after] else after
    answer = {
        "key": key,
        "value": value,
        "runs": 0,
        "binds": None if beyond is None else binding(beyond),
        "monotonic": not exceptions,
        "tried": [
            {"value": each, "holds": search.tried[each], "work_gpus": work_gpus(each)}
            | {"throughput": min(run.summary["throughput"] for run in made(each))}
            for each in valid
        ],
        "confidence": None,
    }
    return _Found(trials, answer, beyond, value is not None and value == search.best, exceptions)


def _make_confident(
    answer: dict[str, Any], asked: Confidence, trials: Trials, goal: _Goal, holding: list[float]
) -> list[str]:
    """Move the plain answer, in place, until it holds in enough samples. Returns the warnings."""
    key, plain = goal.key, answer["value"]
    search = ConfidentSearch(
        asked,
        variant(trials.scenarios["scenario"], {key: plain}),
        trials,
        # A wet bulb that is left out follows the dry bulb, wherever the search takes that.
        [key, *["weather.wet_bulb_c"] * (key == "weather.dry_bulb_c")],
        lambda point: {key: point[0]},
        lambda sampled: {"scenario": _long_enough(sampled, trials.summaries.inputs, key)},
        (plain,),
        goal.tolerance,
    )

    def work_gpus(found: Found) -> float:
        keys = {key: found.point[0]}
        return min(trials.paced(trials.trial(case, keys), keys).work_gpus for case in trials.cases)

    ends = [goal.low if goal.largest else goal.high]
    if goal.most_work and holding[-1] > plain:  # the safe side of a peak may be either
        ends.append(goal.high)
    candidates = filter(None, (search.one_key(end, goal.whole) for end in ends))
    found, safest = max(candidates, key=work_gpus, default=None), holding[0 if goal.largest else -1]
    answer["confidence"] = search.figures(found, (safest,), ["value"])
    if found:
        answer |= {"value": found.point[0], "binds": found.binds[0] or answer["binds"]}
    else:
        answer |= {"value": None, "binds": search.first_failure((safest,))}
        answer["binds"] = answer["binds"] and {"value": safest} | answer["binds"]
    return search.warnings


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
    scenario: Scenario, key: str, value: float | None, at_the_end: bool, exceptions: list[dict]
) -> list[str]:
    found = []
    if at_the_end and changes_later(scenario, math.inf):
        found.append(
            f"The site holds at the end of the range, {value:g}, but the run ends before some of "
            "the scenario's events, starts or stops. Raise run.duration_s, or widen --between."
        )
    elif at_the_end:
        found.append(f"The site holds at the end of the range, {value:g}. Widen --between.")
    if exceptions:
        values = ", ".join(f"{each['value']:g}" for each in exceptions)
        found.append(
            f"Holding is not monotonic in {key}: the site holds at {value:g}, but not at {values}."
        )
        for kind in dict.fromkeys(each["kind"] for each in exceptions):
            first = next(each for each in exceptions if each["kind"] == kind)
            found[-1] += f" At {first['value']:g}, {first['detail']}."
    table, name, *_ = *key.split("."), ""
    if table in ("buildings", "jobs") and name not in (named := getattr(scenario, table)):
        found.append(
            f"The scenario has no {table}.{name}, so the search added it. If that is not meant, "
            f"name one of its {table}: {', '.join(named)}."
        )
    sizes_a_building = key.startswith("buildings.") and key.rpartition(".")[2] in _BUILDING_SIZES
    names = {name, *scenario.topology.buildings_of(name)}
    users = {
        each: job for each, job in scenario.jobs.items() if names & {*(job.buildings or names)}
    }
    if sizes_a_building and all(job.racks for job in users.values()):
        found.append(
            "Every job that may use it has a fixed number of racks, so added racks stand idle. "
            f"To put them to work, pass --set jobs.{list(users or scenario.jobs)[-1]}.racks=none."
        )
    return found
