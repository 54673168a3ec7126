"""`size --storage`: the least inverter power, and then the least energy at that power."""

import math
from functools import partial
from pathlib import Path
from typing import Any

from powerctl.batch.summaries import Summaries
from powerctl.batch.variants import Keys, variant
from powerctl.batch.workers import Tell, choose_workers
from powerctl.errors import InputError
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.loading import Source, as_scenario
from powerctl.scenario.model import Scenario
from powerctl.scenario.validation import check_job
from powerctl.sizing import trade
from powerctl.sizing.advice import larger_fails, near_checkpoints, slow_recharge
from powerctl.sizing.assurance import Confidence
from powerctl.sizing.confident import ConfidentSearch
from powerctl.sizing.confirming import confirm, unconfirmed
from powerctl.sizing.event_moments import at_other_moments
from powerctl.sizing.lasting import longer_s
from powerctl.sizing.moments import LEAST_ROOM_SHARE, scaled
from powerctl.sizing.page import write_report
from powerctl.sizing.run_length import left_to_the_fork, lengthened, long_enough
from powerctl.sizing.shrinking import (
    ENABLED,
    ENERGY,
    POWER,
    Sizer,
    ample_store,
    least_size,
)
from powerctl.sizing.storage_search import (
    cases_like,
    cases_of,
    keys_at,
    lasting_size,
    plain_size,
    sizes_of,
)
from powerctl.sizing.trials import Progress, Trials
from powerctl.sizing.wording import storage_lines
from powerctl.sizing.work_guard import trades_work
from powerctl.uncertainty.choosing import Ranges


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
        trials = Trials(cases_of(scenario, job, inputs), summaries, seeds, progress, screens=True)
        overwrite = overwrite or bool(asked)
        answer, trials = _size(scenario, trials, job, tolerance, asked, folder, overwrite)
    longer = long_enough(variant(scenario, answer["settings"]), inputs)
    answer["warnings"] += lengthened(scenario, longer.run.duration_s)
    answer["warnings"] += left_to_the_fork(trials.scenarios.get("scenario", longer))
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
) -> tuple[dict[str, Any], Trials]:
    """Return the answer, and the trials of the search that found it."""
    if trades_work(scenario):
        trials.guard_work(ample_store(trials))
    written = trials.scenarios.get("scenario")
    written_s = longer_s(written, trials.summaries.inputs) if written else None
    answer, trials = lasting_size(scenario, trials, job, tolerance, written_s)
    answer["warnings"] += larger_fails(scenario, trials.most_power_mw)
    if asked and answer["power_mw"] is not None:
        settled = variant(scenario, answer["settings"])
        _make_confident(answer, asked, settled, trials, job, tolerance)
    if answer["power_mw"] is None:
        return unconfirmed() | answer | {"runs": trials.runs}, trials
    keys = keys_at(sizes_of(answer))
    figures = confirm(trials, keys, POWER in keys, out, overwrite, answer["job"], written_s)
    figures["warnings"] += answer["warnings"] + near_checkpoints(scenario, answer["jobs_tried"])
    if (other := at_other_moments(trials, keys, partial(_larger, tolerance))).hardest:
        sizes = scaled(dict(other.sizes), [ENERGY], 1 + LEAST_ROOM_SHARE) if other.sizes else {}
        figures["other_moments"] = {"power_mw": sizes.get(POWER), "energy_mwh": sizes.get(ENERGY)}
    figures["hardest_moment"] = other.hardest
    figures["warnings"] += other.warnings + slow_recharge(scenario, answer["binds"]["power"])
    if trades_work(scenario):
        rows, warn = figures["cases"], figures["warnings"].append
        figures["trade"] = trade.trade_figures(trials, keys, ample_store(trials), rows, warn)
        figures["trade"]["dimmer"] = _size_for_dimmer(scenario, trials, job, tolerance)
    return answer | figures | {"runs": trials.runs}, trials


def _larger(tolerance: float, trials: Trials, keys: Keys) -> Keys | None:
    """Return a store that holds in all of these trials, and is in neither size under `keys`."""
    if trials.failure(ample := ample_store(trials)):
        return None
    least = {key: keys.get(key, 0.0) for key in ample}
    if (found := Sizer(trials, tolerance, least).run())[POWER] == least[POWER]:
        return found
    # More power can need more energy, so the power gets its room first.
    roomier = scaled(least | {POWER: found[POWER]}, [POWER], 1 + LEAST_ROOM_SHARE)
    return Sizer(trials, tolerance, roomier).run()


def _size_for_dimmer(
    scenario: Scenario, trials: Trials, job: str | None, tolerance: float
) -> dict[str, float | None]:
    """Return the plain answer under the Dimmer, with the store left to its firmware."""
    dimmed = variant(scenario, {"controller.kind": "dimmer"})
    own = trials.with_cases(cases_like(trials, dimmed, job))
    own.most_power_mw = math.inf  # which was found under the other controller
    answer, own = plain_size(dimmed, own, job, tolerance)
    trials.runs = own.runs
    return {name: answer[name] for name in ("power_mw", "energy_mwh")}


def _make_confident(
    answer: dict[str, Any],
    asked: Confidence,
    scenario: Scenario,
    trials: Trials,
    job: str | None,
    tolerance: float,
) -> None:
    """Raise the plain answer, in place, until it holds in enough samples."""
    search = ConfidentSearch(
        asked,
        scenario,
        trials,
        [POWER, ENERGY, *answer["settings"]],
        keys_at,
        lambda sampled: cases_like(trials, sampled, job),
        sizes_of(answer),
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
