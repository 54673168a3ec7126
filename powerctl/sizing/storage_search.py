"""The search for a store that holds in every case, at every moment tried, and for long."""

from typing import Any, NamedTuple

from powerctl.batch.variants import Keys, variant
from powerctl.results.wording import cautions
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario
from powerctl.sizing.advice import why_no_store_helps
from powerctl.sizing.cases import storage_cases
from powerctl.sizing.lasting import late_failure
from powerctl.sizing.moments import Moments
from powerctl.sizing.sampled import Point
from powerctl.sizing.scales import limits_mw_per_s, meter_lag_s
from powerctl.sizing.search import Search
from powerctl.sizing.shrinking import (
    ENABLED,
    ENERGY,
    POWER,
    Sizer,
    ample_store,
)
from powerctl.sizing.trial import Case, Trial
from powerctl.sizing.trials import Trials
from powerctl.sizing.wording import store_words
from powerctl.sizing.work_guard import trades_work

RAMP = "site_storage.ramp_mw_per_s"
RAMP_SHARES = (0.9, 0.6, 0.3)  # of the limit; the rest is for what passes the inverter's delay
LOWEST_POWER_SHARE, LOWER_POWER_TOLERANCE = 0.02, 0.05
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


def keys_at(sizes: Point) -> Keys:
    return {POWER: sizes[0], ENERGY: sizes[1]} if sizes[0] else {ENABLED: False}


class _Searched(NamedTuple):
    answer: dict[str, Any] | None  # None if the search found that it must be made again
    trials: Trials  # of the cases that the answer holds in
    uncured: Case | None = None  # a moment at which it fails, and which growing did not cure


def lasting_size(
    scenario: Scenario, trials: Trials, job: str | None, tolerance: float, written_s: float | None
) -> tuple[dict[str, Any], Trials]:
    """Search again with the scenario as written run for longer, if the answer fails in that run.

    Each other case has one change, but two jobs' routine checkpoints may come together.
    """
    answer, own = plain_size(scenario, trials, job, tolerance)
    if not written_s or answer["power_mw"] is None:
        return answer, own
    if not (trial := late_failure(own, keys_at(sizes_of(answer)), written_s)):
        return answer, own
    written = trials.scenarios["scenario"]
    longer = variant(written, {"run.duration_s": written_s})
    trials.runs = own.runs
    again, theirs = plain_size(
        scenario, trials.with_cases(trials.scenarios | {"scenario": longer}), job, tolerance
    )
    if again["power_mw"] is None:
        own.runs = theirs.runs
        return answer, own
    again["warnings"].append(
        f"In the end, the scenario as written was run for {written_s:,g} s. Runs of "
        f"{written.run.duration_s:,g} s give {store_words(answer)}, which does not last: "
        f"{trial.binding()['detail']}."
    )
    return again, theirs


def sizes_of(answer: dict[str, Any]) -> Point:
    return answer["power_mw"], answer["energy_mwh"]


def plain_size(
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

    trials, answer["settings"], failure = _with_a_store_that_holds(scenario, trials, job)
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
        if trades_work(scenario) and (less := _less_energy(trials, sizes, tolerance)):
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


def cases_of(scenario: Scenario, job: str | None, inputs: InputFiles) -> dict[str, Scenario]:
    return storage_cases(scenario, job, meter_lag_s(scenario), inputs)


def cases_like(trials: Trials, scenario: Scenario, job: str | None) -> dict[str, Scenario]:
    """Return the cases of a changed scenario. As written, it runs for no less than in `trials`."""
    cases = cases_of(scenario, job, trials.summaries.inputs)
    if (own := cases.get("scenario")) and (theirs := trials.scenarios.get("scenario")):
        duration_s = max(own.run.duration_s, theirs.run.duration_s)
        cases["scenario"] = variant(own, {"run.duration_s": duration_s})
    return cases


def _with_a_store_that_holds(
    scenario: Scenario, trials: Trials, job: str | None
) -> tuple[Trials, Keys, Trial | None]:
    """Return the first trials that an ample store passes and their settings, or else a failure.

    Slower ramps are tried first, and then a smaller inverter with each, from the fastest down.
    """
    failed: list[tuple[Trials, Keys, Trial]] = []
    tried: list[Keys] = [{}, *({RAMP: each} for each in _ramps_for_limits(scenario))]
    for settings in tried:
        if settings:
            cases = cases_like(trials, variant(scenario, settings), job)
            trials = trials.with_cases(cases, same_moments=True)
        if (failure := trials.failure(ample_store(trials))) is None:
            return trials, settings, None
        failed.append((trials, settings, failure))
    for own, settings, failure in failed:
        own.runs = trials.runs
        lowered, trials.runs = _lower_ample_power(own, failure), own.runs
        if lowered:
            return own, settings, None
    return failed[-1]


def _lower_ample_power(trials: Trials, failure: Trial) -> bool:
    """Return whether less power holds where an ample store fails, and then search under that.

    A large inverter holds the meter up through a lull, so the load's return can pass the ceiling.
    """
    if "over_ceiling" not in failure.causes:
        return False
    ample = ample_store(trials)

    def passes(power_mw: float) -> bool:
        lower = ample | {POWER: power_mw}
        if failed := trials.failure(lower, [failure.case]) or trials.failure(lower):
            search.causes[power_mw] = failed.causes
        return not failed

    low_mw, high_mw = LOWEST_POWER_SHARE * ample[POWER], ample[POWER]
    search = Search(passes, low_mw, high_mw, largest=True, tolerance=LOWER_POWER_TOLERANCE)
    if found_mw := search.run():
        trials.most_power_mw = found_mw
    return bool(found_mw)


def _ramps_for_limits(scenario: Scenario) -> list[float]:
    """Ever slower ramps within every range and ramp limit, unless something else sets the ramp."""
    rates = [] if trades_work(scenario) else limits_mw_per_s(scenario)
    if not rates or (scenario.site_storage and scenario.site_storage.ramp_mw_per_s):
        return []
    return [float(f"{share * min(rates):.3g}") for share in RAMP_SHARES]
