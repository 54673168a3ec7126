"""Findings in words, for the terminal, the report and the dashboard alike."""

from collections.abc import Iterable
from typing import Any

from powerctl.results.wording import amount

HEAD = ("Limit", "Verdict", "Worst", "Allowed", "Margin", "Worst at (s)", "Method")
DEVIATION = "deviation from"  # opens the method of a limit that reads the distance from nominal
SCREENING = (
    "This is a screening on RMS quantities, not proof of compliance. A utility's study also needs "
    "what powerctl leaves out: its own network, unbalance and harmonics, and electromagnetic "
    "transient models of the supplies and inverters."
)


def with_units(finding: dict[str, Any]) -> dict[str, Any]:
    """Give a finding in megawatts the fields that every kind has. Earlier releases saved none."""
    if "unit" in finding:
        return finding
    names = {"measured": "measured_mw", "allowed": "max_mw", "margin": "margin_mw"}
    return finding | {name: finding[own] for name, own in names.items()} | {"unit": "MW"}


def reading(finding: dict[str, Any], name: str = "measured") -> str:
    """Return a finding's `measured`, `allowed` or `margin` with its unit, or nothing."""
    value, unit = (with_units(finding)[each] for each in (name, "unit"))
    if value is None:
        return ""
    # Four figures would not tell 59.495 Hz from 59.5 Hz.
    return f"{_megawatts(value) if unit == 'MW' else f'{round(value, 4):g}'} {unit}"


def rows(findings: Iterable[dict[str, Any]]) -> list[tuple[str, ...]]:
    """A row under HEAD for each."""
    return [
        (
            each["name"],
            each["verdict"].replace("_", " "),
            *(reading(each, name) for name in ("measured", "allowed", "margin")),
            "" if each["at_s"] is None else f"{each['at_s']:,g}",
            each["reason"] or ". ".join(filter(None, (each["method"], filter_note(each)))),
        )
        for each in findings
    ]


def filter_note(finding: dict[str, Any]) -> str:
    """What a reader must know of a filtered reading. It is empty for any other."""
    if finding.get("unfiltered_mw") is None:  # runs saved by earlier releases lack the field
        return ""
    return (
        f"{_megawatts(finding['measured_mw'])} MW is what the assumed filter gives. Unfiltered, "
        f"the worst reading is {_megawatts(finding['unfiltered_mw'])} MW, and the meter's whole "
        f"range is {_megawatts(finding['meter_range_mw'])} MW"
    )


def shortfall(finding: dict[str, Any]) -> str:
    """Why a limit that did not pass keeps the site from holding."""
    name = f"limit {finding['name']}"
    if finding["verdict"] == "fail":
        worst, allowed = reading(finding), reading(finding, "allowed")
        what = "deviation" if finding["method"].startswith(DEVIATION) else "reading"
        text = f"{name} failed, with its worst {what} of {worst} where {allowed} is allowed"
        notes = [f"the worst is at {finding['at_s']:,g} s"]
        if finding["unfiltered_mw"] is not None:
            unfiltered = _megawatts(finding["unfiltered_mw"])
            notes.append(f"it is what the assumed filter gives, and {unfiltered} MW unfiltered")
        return f"{text} ({'; '.join(notes)})"
    reason = finding["reason"]
    keys = {
        "it needs a sample": "run.step_s, or use a finer site trace",
        "it needs": "run.duration_s",
        "a job's trace": "the job's trace to a finer log",
        "it is too near": "the job's trace to a finer log",
    }
    fix = next((f" (set {key})" for start, key in keys.items() if reason.startswith(start)), "")
    return f"{name} was not assessed, which is not a pass: {reason}{fix}"


def sources(grid_rules: Iterable[str]) -> list[str]:
    """Where each of the bundled limits comes from, and how we read it."""
    from powerctl.scenario.bodies import bundled_bodies

    bodies = {name: bundled_bodies()[name] for name in grid_rules}
    return [
        f"{name} is from {each.headline}. {each.source}. {each.note}".strip()
        for name, each in bodies.items()
    ]


def _megawatts(value: float | None) -> str:
    return "" if value is None else amount(round(value, 9))
