"""What to tell the user when no size of site storage holds."""

from typing import Any

from powerctl.scenario.model import Scenario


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
    if failed:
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
    if any(store["draining"] for store in summary["stores"].values()):
        advice.append(
            "No store can carry a mean load above the ceiling: cap the jobs, or raise it."
        )
    return advice


def _is_sudden_cut(event: Any) -> bool:
    return event.kind == "ceiling" and not (event.notice_s or event.ramp_s or event.grace_s)
