"""`size --storage`: the least inverter power, and then the least energy at that power."""

from pathlib import Path
from typing import Any, NamedTuple

from powerctl.batch.summaries import Summaries
from powerctl.batch.variants import Keys, variant
from powerctl.batch.workers import Tell, choose_workers
from powerctl.errors import InputError
from powerctl.results.wording import cautions
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.loading import Source, as_scenario
from powerctl.scenario.model import Scenario
from powerctl.scenario.validation import check_job
from powerctl.sizing import trade
from powerctl.sizing.advice import near_checkpoints, slow_recharge, why_no_store_helps
from powerctl.sizing.assurance import Confidence
from powerctl.sizing.cases import storage_cases
from powerctl.sizing.confident import ConfidentSearch
from powerctl.sizing.confirming import confirm, unconfirmed
from powerctl.sizing.moments import Moments
from powerctl.sizing.page import write_report
from powerctl.sizing.run_length import left_to_the_fork, lengthened, long_enough
from powerctl.sizing.sampled import Point
from powerctl.sizing.scales import limits_mw_per_s, meter_lag_s
from powerctl.sizing.shrinking import (
    ENABLED,
    ENERGY,
    POWER,
    Sizer,
    ample_store,
    least_size,
)
from powerctl.sizing.trials import Case, Progress, Trial, Trials
from powerctl.sizing.wording import storage_lines
from powerctl.uncertainty.choosing import Ranges

RAMP = "site_storage.ramp_mw_per_s"
RAMP_SHARES = (0.9, 0.6, 0.3)  # of the limit; the rest is for what passes the inverter's delay
MOST_SEARCHES = 4
RETRY_SHARE = 0.85  # if this share of the energy fails, room would take most of what a search saves
NOT_EVERY_MOMENT = (
    "The answer fails if a job starts, stops or checkpoints at some other moments, and no larger "
    "store that was tried holds at all of them."
)
NO_ROOM = (
    "A slightly larger store fails, so the answer has no room for the moments of a change that "
    "were not tried. Check it with more --seeds."
)


def size_storage(
    scenario: Source,
    *,
    job: str | None = None,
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
    """What `powerctl size --storage` prints as JSON. With `out`, it saves its runs and a report.

    `confidence` and the arguments after it are as for `size_key`.
    """
    scenario = as_scenario(scenario)
    check_job(scenario, job)
    if scenario.is_island and not scenario.generators:
        what = "no store can be sustained in an island with no generators."
        fix = "Add some, or read how long this one lasts from `powerctl run`."
        raise InputError(f"{scenario.source}: utility.connected: {what} {fix}")
    asked = Confidence.asked(scenario, confidence, samples, vary, with_assumed)
    if asked:
        asked.refuse_varying(POWER, ENERGY)
    inputs, folder = InputFiles.read(scenario), None if out is None else Path(out)
    make_workers = choose_workers(workers, scheduler)
    with Summaries(inputs, make_workers, folder if asked else None, overwrite, tell) as summaries:
        scenario = variant(scenario, {ENABLED: True})
        trials = Trials(_cases(scenario, job, inputs), summaries, seeds, progress, screens=True)
        answer = _size(scenario, trials, job, tolerance, asked, folder, overwrite or bool(asked))
    longer = long_enough(variant(scenario, answer["settings"]), inputs)
    answer["warnings"] += lengthened(scenario, longer.run.duration_s) + left_to_the_fork(longer)
    if folder is not None:
        write_report(folder, scenario.name, answer, storage_lines(answer))
    return answer


def _size(
    scenario: Scenario,
    trials: Trials,
    job: str | None,
    tolerance: float,
    asked: Confidence | None,
    out: Path | None,
    overwrite: bool,
) -> dict[str, Any]:
    least = (
        trade.least_throughputs(trials, ample_store(trials)) if trade.trades_work(scenario) else {}
    )
    if least:
        cases = trade.keeping(trials.scenarios, least)
        trials = trials.with_cases(cases)
    answer, trials = _plain_size(scenario, trials, job, tolerance)
    if asked and answer["power_mw"] is not None:
        settled = variant(scenario, answer["settings"])
        _make_confident(answer, asked, settled, trials, job, tolerance, least)
    if answer["power_mw"] is None:
        return unconfirmed() | answer | {"runs": trials.runs}
    keys = _keys_at((answer["power_mw"], answer["energy_mwh"]))
    with_bound = POWER in keys and not scenario.is_island  # it is a bound on the meter's limits
    figures = confirm(trials, keys, with_bound, out, overwrite, answer["job"])
    figures["warnings"] += answer["warnings"] + near_checkpoints(scenario, answer["jobs_tried"])
    figures["warnings"] += slow_recharge(scenario, answer["binds"]["power"])
    if trade.trades_work(scenario):
        rows, warn = figures["cases"], figures["warnings"].append
        figures["trade"] = trade.trade_figures(trials, keys, ample_store(trials), rows, warn)
        figures["trade"]["dimmer"] = _size_for_dimmer(scenario, trials, job, tolerance)
    return answer | figures | {"runs": trials.runs}


def _size_for_dimmer(
    scenario: Scenario, trials: Trials, job: str | None, tolerance: float
) -> dict[str, float | None]:
    """Return the plain answer under the Dimmer, with the store left to its firmware."""
    dimmed, summaries = variant(scenario, {"controller.kind": "dimmer"}), trials.summaries
    cases = _cases(dimmed, job, summaries.inputs)
    own = trials.with_cases(cases)
    answer, own = _plain_size(dimmed, own, job, tolerance)
    trials.runs = own.runs
    return {name: answer[name] for name in ("power_mw", "energy_mwh")}


def _keys_at(sizes: Point) -> Keys:
    return {POWER: sizes[0], ENERGY: sizes[1]} if sizes[0] else {ENABLED: False}


class _Searched(NamedTuple):
    answer: dict[str, Any] | None  # None if the search found that it must be made again
    trials: Trials  # of the cases that the answer holds in
    uncured: Case | None = None  # a moment at which it fails, and which growing did not cure


def _plain_size(
    scenario: Scenario, trials: Trials, job: str | None, tolerance: float
) -> tuple[dict[str, Any], Trials]:
    """Return the answer before it is confirmed, and the trials of the cases that it holds in.

    A moment that no larger store cures may yield to a slower meter. So the search is made again
    with that moment as the case, and the earlier answer stands if that finds nothing.
    """
    earlier, searches = None, 1
    while True:
        late, last = set(trials.late), searches == MOST_SEARCHES
        answer, own, uncured = _search(scenario, trials, job, tolerance, last)
        trials.runs = own.runs
        searches += not last and trials.late == late
        if answer is None:
            continue
        if earlier and answer["power_mw"] is None:
            answer, own, hardest = earlier
            trials.go_back_to(hardest)
            own.runs = trials.runs
        elif uncured and not last:
            earlier = answer, own, dict(trials.worst)
            trials.worst[uncured.name] = uncured
            continue
        return answer, own


def _search(
    scenario: Scenario, trials: Trials, job: str | None, tolerance: float, last: bool
) -> _Searched:
    answer: dict[str, Any] = {"power_mw": None, "energy_mwh": None, "runs": 0}
    changing = list(
        dict.fromkeys(name.partition("-")[2] for name in trials.scenarios if "-" in name)
    )
    answer |= {"job": next(iter(changing), None), "jobs_tried": changing, "searched": {}}
    answer |= {"settings": {}, "binds": {"power": None, "energy": None}, "monotonic": True}
    answer |= {"confidence": None, "trade": None, "warnings": []}

    off = {ENABLED: False}
    if not (trials.failure(off) or Moments(trials, tolerance).failure(off)):
        return _Searched(answer | {"power_mw": 0.0, "energy_mwh": 0.0}, trials)

    failure = trials.failure(ample_store(trials))
    for ramp in _ramps_for_limits(scenario):
        if failure is None:
            break
        answer["settings"] = {RAMP: ramp}
        cases = _cases(variant(scenario, answer["settings"]), job, trials.summaries.inputs)
        trials = trials.with_cases(cases, same_moments=True)
        failure = trials.failure(ample_store(trials))
    if failure:
        summary = trials.run(failure.case, ample_store(trials)).summary  # with its outlook
        advice = why_no_store_helps(scenario, summary) + cautions(summary)
        binds = dict.fromkeys(("power", "energy"), failure.binding())
        answer["job"] = failure.binding()["job"] or answer["job"]
        return _Searched(answer | {"binds": binds, "warnings": advice}, trials)

    hardest, late = dict(trials.worst), set(trials.late)
    sizer, moments = Sizer(trials, tolerance), Moments(trials, tolerance)
    least = sizer.run()
    if (sizes := moments.grown(least, ample_store(trials))) is None:
        if trials.worst != hardest and not last:
            return _Searched(None, trials)
        sizes, moments.binds = least, {}
        trials.go_back_to(hardest)
        sizer.exceptions.append(NOT_EVERY_MOMENT)
    failing, no_room = sizer.binds | moments.binds, []
    hardest_at = {key: each[1].case if each else None for key, each in failing.items()}
    hardest = dict(trials.worst)
    roomier = moments.with_room(sizes, hardest_at, ample_store(trials))
    if roomier and trials.failure(roomier) is None:
        sizes, failing = roomier, failing | moments.binds
        if trade.trades_work(scenario) and (less := _less_energy(trials, sizes, tolerance)):
            sizes, failing[ENERGY], sizer.searched[ENERGY] = less
    else:
        trials.go_back_to(hardest)
        trials.failure(sizes)  # on whole runs, which may show a late failure
        no_room = [NO_ROOM]
    if trials.late != late:  # the search screened a case that has now failed late in its run
        return _Searched(None, trials)
    sizer.exceptions += map(_not_at, moments.uncured[:1])
    causes = {key: each and {"value": each[0]} | each[1].binding() for key, each in failing.items()}
    binding = (each["job"] for each in (causes[ENERGY], causes[POWER]) if each)
    answer |= {"job": next(filter(None, binding), answer["job"]), "searched": sizer.searched}
    answer |= {"power_mw": sizes[POWER], "energy_mwh": sizes[ENERGY]}
    answer |= {"binds": {"power": causes[POWER], "energy": causes[ENERGY]}}
    answer |= {"monotonic": not sizer.exceptions, "warnings": sizer.exceptions + no_room}
    return _Searched(answer, trials, next((each.case for each in moments.uncured), None))


def _not_at(trial: Trial) -> str:
    return f"{NOT_EVERY_MOMENT} In one {trial.case.figures()['case']}, {trial.binding()['detail']}."


def _less_energy(
    trials: Trials, sizes: dict[str, float], tolerance: float
) -> tuple[dict[str, float], tuple[float | None, Trial] | None, list[dict[str, Any]]] | None:
    """Search the energy again at the final power. Returns the sizes, what binds and what was tried.

    At its least power, a planned store needs far more energy than it does once that power has its
    room. It returns None, and leaves the cases as they were, if no smaller store holds.
    """
    if trials.failure(sizes | {ENERGY: RETRY_SHARE * sizes[ENERGY]}, trials.cases):
        return None
    hardest, sizer, moments = (
        dict(trials.worst),
        Sizer(trials, tolerance),
        Moments(trials, tolerance),
    )
    least = sizer.least_energy(sizes)
    binds = sizer.binds[ENERGY]
    less = moments.at_fixed_power(least, binds[1].case if binds else None, sizes[ENERGY])
    if less and less[ENERGY] < sizes[ENERGY] and trials.failure(less) is None:
        return less, moments.binds.get(ENERGY, binds), sizer.searched[ENERGY]
    trials.go_back_to(hardest)
    return None


def _make_confident(
    answer: dict[str, Any],
    asked: Confidence,
    scenario: Scenario,
    trials: Trials,
    job: str | None,
    tolerance: float,
    least_throughputs: dict[str, float],
) -> None:
    """Raise the plain answer, in place, until it holds in enough samples."""
    search = ConfidentSearch(
        asked,
        scenario,
        trials,
        [POWER, ENERGY, *answer["settings"]],
        _keys_at,
        lambda sampled: trade.keeping(
            _cases(sampled, job, trials.summaries.inputs), least_throughputs
        ),
        (answer["power_mw"], answer["energy_mwh"]),
        tolerance,
    )
    sizes, names = ample_store(trials), ("power_mw", "energy_mwh")
    ample = (sizes[POWER], sizes[ENERGY])
    found = search.store((least_size(sizes, POWER), least_size(sizes, ENERGY)), ample)
    answer["confidence"] = search.figures(found, ample, names)
    answer["warnings"] += search.warnings
    answer |= dict(zip(names, found.point if found else (None, None), strict=True))
    binds = found.binds if found else (search.first_failure(ample),) * 2
    for name, cause in zip(("power", "energy"), binds, strict=True):
        if cause:
            answer["binds"][name], answer["job"] = cause, cause["job"] or answer["job"]


def _cases(scenario: Scenario, job: str | None, inputs: InputFiles) -> dict[str, Scenario]:
    return storage_cases(scenario, job, meter_lag_s(scenario), inputs)


def _ramps_for_limits(scenario: Scenario) -> list[float]:
    """Ever slower ramps within every range and ramp limit, unless something else sets the ramp."""
    rates = [] if trade.trades_work(scenario) else limits_mw_per_s(scenario)
    if not rates or (scenario.site_storage and scenario.site_storage.ramp_mw_per_s):
        return []
    return [float(f"{share * min(rates):.3g}") for share in RAMP_SHARES]
