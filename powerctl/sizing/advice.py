"""What to tell the user about a size of site storage, or when no size holds."""

import math
from typing import Any

from powerctl.errors import InputError
from powerctl.scenario.model import Scenario
from powerctl.sizing.scales import limits_mw_per_s
from powerctl.sizing.shrinking import ENABLED
from powerctl.sizing.trials import Trials
from powerctl.sizing.work_guard import trades_work

MORE_MARGIN = (
    "The predictive controller keeps the meter just under the ceiling, so a rise that it did not "
    "foresee can pass it. Raise controller.margin_share."
)
NO_STORE_NEEDED = (
    "The scenario as written also holds with no site storage at all. Use --storage to see "
    "whether a start, a stop or a checkpoint needs a store."
)


def larger_fails(scenario: Scenario, most_power_mw: float) -> list[str]:
    """Warn if the search had to keep under a power, since a margin on the answer may pass it."""
    if math.isinf(most_power_mw):
        return []
    words = (
        f"With an inverter of over {most_power_mw:.3g} MW the site can fail, so the search kept "
        "under that. A large one holds the meter up through a lull, and the load's return then "
        "passes the ceiling."
    )
    return [words, *[MORE_MARGIN] * trades_work(scenario)]


def no_store_needed(trials: Trials) -> list[str]:
    """A store that smooths can drain, and so fail, on a site that would hold without it."""
    try:
        return [] if trials.failure({ENABLED: False}) else [NO_STORE_NEEDED]
    except InputError:  # the scenario cannot be run without its store
        return []


def why_no_store_helps(scenario: Scenario, summary: dict[str, Any]) -> list[str]:
    """`summary` is that of a run that failed with an ample store."""
    kinds = {each["kind"] for each in summary["failures"]}
    advice = []
    failed = {each["unit"] == "Hz" for each in summary["limits"] if each["verdict"] == "fail"}
    if True in failed or "island_blackout" in kinds:
        return [
            "Site storage moves the frequency only in an island, and only for a time. The "
            "generators must be able to carry the mean load. Where their droop alone takes the "
            "frequency out of its limit, give them a restore_s."
        ]
    if failed and (steep := _steep_cuts(scenario, summary["grid_peak_mw"])):
        advice.append(
            f"The ceiling of events.{steep[0]} falls faster than a grid limit lets the meter, and "
            "site storage follows it down. Lengthen that event's ramp_s, or give it a notice_s and "
            "use the predictive controller, which begins early."
        )
    if failed and any(each.kind == "utility_loss" for each in scenario.events):
        advice.append(
            "An outage takes the meter to 0 MW at once, and no store can slow that. Size for the "
            "grid limit on a scenario without the utility_loss, and for the outage on one without "
            "the limit."
        )
    elif failed:
        advice.append(
            "Site storage acts after site_storage.delay_s and response_s, so a sharp edge passes "
            "it at any size. Soften the edges with [capacitor] or [gpu_floor], shorten those "
            "times, or slow the meter with site_storage.smoothing_s or ramp_mw_per_s."
        )
    if kinds & {"breaker_trip", "racks_dropped", "unserved"}:
        advice.append("Site storage is at the meter, and does nothing for the devices below it.")
    if "over_ceiling" in kinds and any(_is_sudden_cut(each) for each in scenario.events):
        advice.append(
            "A ceiling event takes effect at once, and site storage of any size needs time to "
            "answer it. Give the event the notice_s, ramp_s or grace_s that the utility allows."
        )
    if "over_ceiling" in kinds and trades_work(scenario):
        advice.append(MORE_MARGIN)
    window_s = scenario.site.ceiling_window_s
    if "over_ceiling" in kinds and any(_is_within(each, window_s) for each in scenario.events):
        advice.append(
            f"The ceiling is judged on a mean over {window_s:g} s, which is longer than a ceiling "
            "event allows the site to get down. Give it a longer notice_s or grace_s."
        )
    return advice + _why_it_drains(scenario, summary)


def _why_it_drains(scenario: Scenario, summary: dict[str, Any]) -> list[str]:
    draining = [name for name, store in summary["stores"].items() if store["draining"]]
    if not draining:
        return []
    if any(each.kind == "utility_loss" and not each.duration_s for each in scenario.events):
        return ["No store can carry an outage that never ends. Give the event a duration_s."]
    if "site_storage" not in draining:
        return [
            "The stores in the racks drain, and site storage cannot refill them. Let them recharge "
            "faster, or shave less."
        ]
    return [
        "No store can carry a mean load that, with its own losses, is above the ceiling less "
        "site_storage.margin_share. Cap the jobs, raise the ceiling or lower that margin."
    ]


def _steep_cuts(scenario: Scenario, peak_mw: float) -> list[int]:
    """Return the events that take the ceiling under the meter faster than a limit allows."""
    most_mw_per_s = min(limits_mw_per_s(scenario), default=math.inf)
    return [
        index
        for index, each in enumerate(scenario.events)
        if each.kind == "ceiling" and each.ceiling_mw < peak_mw
        if scenario.site.ceiling_mw - each.ceiling_mw > most_mw_per_s * each.ramp_s
    ]


def _is_sudden_cut(event: Any) -> bool:
    return event.kind == "ceiling" and not (event.notice_s or event.ramp_s or event.grace_s)


def _is_within(event: Any, window_s: float) -> bool:
    return event.kind == "ceiling" and 0 < event.notice_s + event.ramp_s + event.grace_s < window_s


def near_checkpoints(scenario: Scenario, jobs_tried: list[str]) -> list[str]:
    """Return the warning that routine checkpoints were not in the cases of a start or a stop."""
    routine = [
        f"jobs.{name} writes one every {job.checkpoint_every_s:,g} s"
        for name, job in scenario.jobs.items()
        if job.checkpoint_every_s and job.pauses_for_checkpoints
    ]
    words = (
        f"Starts and stops were tried with no checkpoint near them, but {', and '.join(routine)}. "
        "A start or a stop within some minutes of a checkpoint can need a larger store, because "
        "the charge is not yet back at its target. To size for that, give a job a start_s or a "
        "stop_s at such a time, and a run that lasts past both."
    )
    together = (
        "Jobs' checkpoints were tried together only where they fell so in the longer run. They "
        "meet differently each time, so check the answer with a run of a day."
    )
    return [words, together][: min(len(routine), 2) * bool(jobs_tried)]


def slow_recharge(scenario: Scenario, binds: dict[str, Any] | None) -> list[str]:
    """Return a hint if the power is set by a drain, which the firmware's recharge limit causes."""
    by_firmware = scenario.controller.kind != "predictive"
    if not (binds and binds["kind"] == "draining" and scenario.site_storage and by_firmware):
        return []
    share = scenario.site_storage.restore_power_share
    words = (
        f"With less power the store drains. Its firmware recharges with at most {share:.0%} of the "
        "inverter, so a higher site_storage.restore_power_share may allow a smaller one."
    )
    return [words] * (share < 1)
