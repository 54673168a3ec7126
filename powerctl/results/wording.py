"""A summary in words, for the terminal, the report and the dashboard alike."""

import re
from typing import Any

from powerctl.results.backup_wording import backup_details
from powerctl.results.fleet_wording import fleet_details
from powerctl.results.hil_wording import hil_details
from powerctl.words import count_of

Summary = dict[str, Any]
AT_PEAK = "at peak demand"  # ends the detail of a threat that waits for inference to peak


def _store(name: str) -> str:
    from powerctl.models.plant.devices import STORE_LABELS  # here, so that --help stays quick

    return STORE_LABELS[name]


def amount(value: float) -> str:
    """Four figures or so, and never an exponent for a large one."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def span(seconds: float) -> str:
    for unit_s, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * unit_s:
            return f"{seconds / unit_s:.3g} {unit}"
    return f"{seconds:.3g} s"


def standing(summary: Summary) -> tuple[str, str]:
    """The verdict's tone and its few words, from a summary's `failures` and `sustained`."""
    if _only_unassessed(summary):
        return "warn", "Limits not assessed"
    if summary["failures"]:
        return "bad", "Does not hold"
    if summary["sustained"] is False:
        return "warn", "Holds, not sustained"
    return "good", "Site holds"


def _only_unassessed(summary: Summary) -> bool:
    """A limit that failed has a time. One without was not assessed."""
    failed = summary["failures"]
    return bool(failed) and all(each["kind"] == "limit" and each["at_s"] is None for each in failed)


def headline(summary: Summary) -> str:
    if _only_unassessed(summary):
        verdict = "is not shown to hold, because limits were not assessed"
        verdict += ", and is not sustained" * (summary["sustained"] is False)
    elif summary["holds"]:
        endings = {True: " and is sustained", False: ", but is not sustained", None: ""}
        verdict = f"holds{endings[summary['sustained']]}"
    else:
        verdict = "does not hold" + (", and is not sustained" if threat_lines(summary) else "")
    if summary["status"] != "complete":
        return f"Interrupted at {summary['duration_s']:,g} s. Up to then the site {verdict}."
    return f"The site {verdict}."


def reasons(summary: Summary) -> list[str]:
    """What gave way, in order, and what is draining."""
    lines = []
    for index, failure in enumerate(summary["failures"]):
        where = "" if failure["where"] == "site" else f" in {failure['where']}"
        when = "Over the whole run"
        if failure["at_s"] is not None:
            when = f"{'Then' if index else 'First'} at {failure['at_s']:,g} s"
        lines.append(f"{when}{where}, {failure['detail']}.")
    lines += threat_lines(summary)
    return lines


def threat_lines(summary: Summary) -> list[str]:
    """Why the site is not sustained, apart from failures that only go on.

    A run saved in format 1 may know only of its stores.
    """
    threats = (summary.get("outlook") or {}).get("threats", ())
    at_peak = any(each["detail"].endswith(AT_PEAK) for each in threats)
    drains = f"would drain {AT_PEAK}, and be" if at_peak else "still draining, and"
    past_reserve = {"rack_battery": " past their reserve"}  # up to which they always recharge
    lines = [
        f"{_store(name)}: {drains} spent in about {span(store['empty_in_s'])}."
        if store["empty_in_s"]
        else f"{_store(name)}: spent, and not recharging{past_reserve.get(name, '')}."
        for name, store in summary["stores"].items()
        if store["draining"]
    ]
    failed = {pair for each in summary.get("failures", ()) for pair in _by_place(each)}
    for each in threats:
        if _by_place(each) - failed and each["kind"] not in ("draining", "still_dark"):
            where = "" if each["where"] == "site" else f" in {each['where']}"
            where += ", the first" * (", " in where)
            when = f"in about {span(each['in_s'])}"
            when += ", if not sooner" * each["detail"].endswith(AT_PEAK)
            lines.append(f"If the run went on, {each['detail']}{where} {when}.")
    return lines


def _by_place(failure: dict[str, Any]) -> set[tuple[str, str]]:
    return {(failure["kind"], place) for place in failure["where"].split(", ")}


def cautions(summary: Summary) -> list[str]:
    """The warnings, and what `sustained` takes for granted, for a study that shows no more."""
    assumes = (summary.get("outlook") or {}).get("assumes")
    return summary["warnings"] + [f"On whether the site is sustained: {assumes}"] * bool(assumes)


def without_figures(warning: str) -> str:
    """Return what stays the same in a warning from one run, or one moment, to another."""
    return re.sub(r"\d[\d,.]*", "", warning)


def scalings(summary: Summary) -> list[str]:
    """For each job whose log was scaled: by what factor, and how to have it unscaled."""
    traces = {name: job.get("trace") or {} for name, job in summary["jobs"].items()}
    return [
        f"jobs.{name}: {each['scaling']}" for name, each in traces.items() if each.get("scaling")
    ]


def figures(summary: Summary) -> list[tuple[str, str]]:
    """Labels and values, the most telling first."""
    rows = [
        ("Meter, mean", f"{amount(summary['grid_mean_mw'])} MW"),
        ("Meter, instant peak", f"{amount(summary['grid_peak_mw'])} MW"),
        ("Ceiling at the end", f"{amount(summary['ceiling_mw'])} MW"),
        ("Time over the ceiling", f"{summary['over_ceiling_s']:,g} s"),
        ("Throughput (1 is uncapped)", f"{summary['throughput']:.3f}"),
        ("Goodput (1 is no time lost)", f"{summary['goodput']:.3f}"),
        ("Interruptions", f"{summary['interruptions']:,}"),
        ("Breaker trips", f"{summary['breaker_trips']:,}"),
        ("Unserved", f"{amount(summary['unserved_mwh'])} MWh"),
    ]
    rows += supply_figures(summary)
    rows += [
        (f"Demand served ({name})", f"{job['served_share']:.2%}")
        for name, job in summary["jobs"].items()
        if job.get("served_share") is not None
    ]
    if summary["pue"]:
        rows.append(("PUE", f"{summary['pue']:.3f}"))
    if summary["gpu_max_c"]:
        if summary.get("pue_reason"):
            rows.append(("PUE", f"not known: {summary['pue_reason']}"))
        rows.append(("Hottest GPU", f"{summary['gpu_max_c']:.1f} °C"))
    if summary.get("water_m3"):
        rows.append(("Water taken", f"{amount(summary['water_m3'])} m³"))
        if summary["wue_l_kwh"]:
            rows.append(("WUE", f"{summary['wue_l_kwh']:.2f} L/kWh"))
    if summary["throttled_s"]:
        rows.append(("Throttled by heat", span(summary["throttled_s"])))
    if summary["burnt_mwh"]:
        rows.append(("Burnt by the GPU floor", f"{amount(summary['burnt_mwh'])} MWh"))
    if summary.get("energy_cost") is not None:
        rows.append(("Cost of the metered energy", amount(summary["energy_cost"])))
    if summary.get("carbon_kg") is not None:
        rows.append(("Carbon of the metered energy", f"{amount(summary['carbon_kg'])} kg"))
    return rows


def supply_figures(summary: Summary) -> list[tuple[str, str]]:
    """Those that say anything of this run. One saved by an earlier release has none."""
    rows = []
    if summary.get("generators"):
        mean, peak = (amount(summary[f"generation_{each}_mw"]) for each in ("mean", "peak"))
        rows.append(("Generation, mean and peak", f"{mean}, {peak} MW"))
    if summary.get("islanded_s"):
        rows.append(("Time as an island", span(summary["islanded_s"])))
    low_hz, high_hz = summary.get("frequency_min_hz"), summary.get("frequency_max_hz")
    if low_hz is not None and (low_hz != high_hz or summary["islanded_s"]):
        rows.append(("Frequency", f"{low_hz:.2f} to {high_hz:.2f} Hz"))
    low_pu, high_pu = summary.get("voltage_min_pu"), summary.get("voltage_max_pu")
    if low_pu is not None and (low_pu, high_pu) != (1, 1):
        rows.append(("Voltage at the site bus", f"{low_pu:.3f} to {high_pu:.3f} pu"))
    return rows


def details(summary: Summary) -> list[tuple[str, str]]:
    """The site, its jobs and its stores, a line each."""
    gpus = f"{summary['gpus_working']:,} of {summary['gpus_installed']:,} GPUs working"
    site = f"{count_of(summary['racks'], 'rack')}, {gpus}"
    rows = [("Site", site), ("Controller", summary["controller"])]
    for name, job in summary["jobs"].items():
        text = f"{count_of(job['racks'], 'rack')}, throughput {job['throughput']:.3f}, "
        if job.get("served_share") is not None:
            text += f"{job['served_share']:.2%} of its demand served, "
        text += f"last cap {job['gpu_cap_end_w']:,.0f} W"
        if trace := job.get("trace"):
            text += f"; trace at {trace['scope']} scope (format: {trace['format']})"
            text += f", limit {amount(trace['limit_w'])} W" if trace["limit_w"] else ""
            text += f", scaled by {amount(trace['scale'])}" if trace.get("scaling") else ""
        rows.append((f"Job {name}", text))
    for name, each in summary.get("generators", {}).items():
        text = f"{each['running']} of {each['count']} running at the end, "
        text += f"loaded to {each['peak_load_share']:.0%} at most"
        rows.append(
            (f"Generators {name}", text + "; tripped on frequency" * each["tripped_on_frequency"])
        )
    for name, store in summary["stores"].items():
        power = f"up to {amount(store['discharge_peak_mw'])} MW out "
        power += f"and {amount(store['charge_peak_mw'])} MW in"
        charge = f"charge {store['soc_min']:.0%} to {store['soc_max']:.0%}"
        wear = f"{amount(store['equivalent_cycles_per_day'])} full cycles a day"
        off = "" if store.get("enabled", True) else "; switched off at the end"
        rows.append((_store(name), f"{power}, {charge}, {wear}{off}"))
    if water_m3 := summary.get("water_m3"):
        parts = {"evaporated": "evaporated", "blowdown": "blown down", "drift": "as drift"}
        words = (f"{summary[f'{part}_m3'] / water_m3:.1%} {said}" for part, said in parts.items())
        rate = amount(water_m3 * 3600 / summary["duration_s"])
        rows.append(("Water", f"{rate} m³/h in the mean: {', '.join(words)}"))
    rows += backup_details(summary, amount, span)
    if assumes := (summary.get("outlook") or {}).get("assumes"):
        rows.append(("On whether it is sustained", assumes))
    rows += hil_details(summary.get("hil"))
    rows += fleet_details(summary)
    speed = summary["duration_s"] / max(summary["wall_s"], 1e-9)
    run = f"{span(summary['duration_s'])} in steps of {summary['step_s']:g} s, "
    run += f"computed at {speed:,.0f} times real time"
    return [*rows, ("Run", run), ("Energy balance error", f"{summary['energy_balance_error']:.1e}")]
