"""Runs an answer once more, and says what it costs."""

from collections.abc import Callable
from operator import itemgetter
from pathlib import Path
from typing import Any

from powerctl.errors import InputError
from powerctl.outlook.demand import NOT_AGAIN
from powerctl.results.limit_caveats import UNCHANGED, UNPLAYED, UNREJECTED
from powerctl.results.wording import cautions
from powerctl.scenario.model import Scenario
from powerctl.sizing.bound import Bound, bound_of
from powerctl.sizing.event_moments import has_other_moments
from powerctl.sizing.lasting import as_written, longer_s
from powerctl.sizing.trial import Case, Trial
from powerctl.sizing.trials import Keys, Trials
from powerctl.sizing.unmet import missed_heat, missed_peaks
from powerctl.sizing.whole_passes import pace_caveats
from powerctl.sizing.worth import store_worth

CRUSHED_THROUGHPUT = 0.95


def confirm(
    trials: Trials,
    keys: Keys,
    of_a_store: bool,
    out: Path | None,
    overwrite: bool,
    job: str | None = None,
    written_s: float | None = None,
) -> dict[str, Any]:
    """The answer's figures, over every case and seed. With `out`, the runs are saved.

    The cases of `job` are saved as start, stop and checkpoint, and the others with their job's
    name. `written_s` is the length of a longer run of the scenario as it is written.
    """
    rows, trials_made = [], list[Trial]()
    warnings: list[str] = []
    # The bound rests on the meter's limits, and an island has no meter.
    with_bound = of_a_store and not any(each.is_island for each in trials.scenarios.values())
    runs_s = _longer_runs(trials, written_s)
    for case, duration_s in runs_s.items():
        trials.begin(case, {**keys, "run.duration_s": duration_s})
    for case in trials.cases:
        result = trials.run(case, keys)
        summary, first_seed = (
            result.summary,
            all(each.case.name != case.name for each in trials_made),
        )
        trials_made.append(Trial(case, summary, forbidden=trials.forbidden))
        if not trials_made[-1].passes:
            fix = "Seed whatever its controller draws at random, so that runs repeat."
            raise InputError(f"{result.scenario.source}: the answer held once, then not. {fix}")
        trials_made[-1] = trials.paced(trials_made[-1], keys)
        paced = trials_made[-1].summary
        warnings += pace_caveats(result.scenario, trials.summaries.inputs, paced)
        row = case.figures() | {"throughput": paced["throughput"]}
        if with_bound:
            row["bound"] = bound_of(result, warnings.append)._asdict()
        rows.append(row)
        # Where each change has a case of its own, the cases make up for each other.
        covered = [UNCHANGED] * (len(trials.scenarios) > 1) + [UNPLAYED] * bool(row["job"])
        covered += [UNREJECTED] * (result.scenario.is_island and has_other_moments(trials, keys))
        found = (one for one in cautions(summary) if not any(each in one for each in covered))
        moved = has_other_moments(trials, keys)  # to the peak of inference, among other times
        warnings += [one.replace(f" {NOT_AGAIN}", "") if moved else one for one in found]
        if out is not None and first_seed:
            name = case.name.removesuffix(f"-{job}") if row["job"] == job else case.name
            result.save(out / name if len(trials.scenarios) > 1 else out, overwrite)
    throughput = min(row["throughput"] for row in rows)
    first = trials_made[0]
    speeds = {name: _least_throughput(trials_made, name) for name in first.summary["jobs"]}
    warnings += _speed_warnings(result.scenario, throughput, speeds)
    warnings += missed_heat(result.scenario, trials.summaries.inputs)
    warnings += missed_peaks(trials.scenario_of(first.case, keys), trials.summaries.inputs)
    longer = (_longer_run(trials, case, keys, s, warnings.append) for case, s in runs_s.items())
    longer_run = min(filter(None, longer), key=itemgetter("holds", "duration_s"), default=None)
    return {
        "throughput": throughput,
        "gpus_working": summary["gpus_working"],
        "work_gpus": min(
            each.work_gpus for each in trials_made if each.case.name == first.case.name
        ),
        "jobs": {
            name: {"racks": each["racks"], "throughput": speeds[name]}
            for name, each in first.summary["jobs"].items()
        },
        "bound": {name: max(row["bound"][name] for row in rows) for name in Bound._fields}
        if with_bound
        else None,
        "cost": store_worth(trials, keys, warnings.append) if of_a_store else None,
        "cases": rows,
        "longer_run": longer_run,
        "other_moments": None,
        "hardest_moment": None,
        "warnings": list(dict.fromkeys(warnings)),
    }


def _speed_warnings(scenario: Scenario, throughput: float, speeds: dict[str, float]) -> list[str]:
    """Name what is slow and has no minimum. A job that never ran has a speed of 0."""
    if throughput < CRUSHED_THROUGHPUT and not scenario.has_min_throughput:
        return [
            f"At this answer the jobs lose {1 - throughput:.0%} of their speed. "
            "Set site.min_throughput to the least that you would accept."
        ]
    return [
        f"At this answer job {name} loses {1 - speed:.0%} of its speed. "
        f"Set jobs.{name}.min_throughput to the least that you would accept."
        for name, speed in speeds.items()
        if 0 < speed < CRUSHED_THROUGHPUT
        and not (scenario.site.min_throughput or scenario.jobs[name].min_throughput)
    ]


def _least_throughput(trials: list[Trial], job: str) -> float:
    runs = (each.summary["jobs"][job] for each in trials)
    return min((each["throughput"] for each in runs if each["running_s"]), default=0.0)


def _longer_runs(trials: Trials, written_s: float | None) -> dict[Case, float]:
    """Return how long the first case is to run, and the scenario as written if that is another."""
    first = trials.cases[0]
    runs_s = {first: longer_s(trials.scenarios[first.name], trials.summaries.inputs)}
    return runs_s | ({as_written(trials): written_s} if written_s else {})


def _longer_run(
    trials: Trials, case: Case, keys: Keys, duration_s: float, warn: Callable[[str], None]
) -> dict[str, Any] | None:
    try:
        trial = trials.trial(case, {**keys, "run.duration_s": duration_s})
    except InputError as error:  # the limit on steps, the end of the weather, or a full disk
        warn(f"The answer could not be tried for {duration_s:,g} s. {error}")
        return None
    if not trial.passes:
        warn(
            f"The answer does not last for {duration_s:,g} s: {trial.binding()['detail']}. Size "
            "again with a longer run.duration_s."
        )
    return {"duration_s": duration_s, "holds": bool(trial.passes)}


def unconfirmed() -> dict[str, Any]:
    """The same fields, where nothing holds."""
    nulls = dict.fromkeys(("throughput", "gpus_working", "work_gpus", "bound", "cost"))
    nulls |= dict.fromkeys(("longer_run", "other_moments", "hardest_moment"))
    return nulls | {"jobs": {}, "cases": [], "warnings": []}
