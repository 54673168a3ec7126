"""A sensitivity study in words, for the terminal and the page alike."""

import math
from typing import Any

import numpy as np

from powerctl.words import count_of

Answer = dict[str, Any]
HEAD = ("Assumption", "Low", "High", "At low", "At high", "Effect", "Basis")
SHOWN_CAP_SHARE = 0.7  # where a speed table is read, to stand for it in a cell
_STANDINGS = {"given": "your range"}


def shown(value: Any) -> str:
    """Return a key's value, short enough for a cell."""
    if isinstance(value, list):
        speed = np.interp(SHOWN_CAP_SHARE, *np.array(value).T)
        return f"speed {speed:.2f} at a {100 * SHOWN_CAP_SHARE:.0f} % cap"
    return str(value).lower() if isinstance(value, bool) else f"{value:,.6g}"


def figure_text(answer: Answer, value: float | None) -> str:
    """Give every figure of a study the same decimals: enough to show its largest effect."""
    if value is None:
        return "none"
    spread = answer["samples"] or {}
    scale = max([row["effect"] for row in answer["keys"]], default=0)
    scale = scale or (spread.get("p95") or 0) - (spread.get("p5") or 0) or abs(answer["base"]) or 1
    return f"{value:,.{min(max(2 - math.floor(math.log10(scale)), 0), 12)}f}"


def headline(answer: Answer) -> str:
    base, spread = figure_text(answer, answer["base"]), answer["samples"]
    words = f"{answer['figure']} is {base} as the scenario stands"
    if spread and spread["p5"] is not None:
        low, high = (figure_text(answer, spread[each]) for each in ("p5", "p95"))
        return f"{words}, and from {low} to {high} in 90 % of the samples."
    return f"{words}."


def moving(answer: Answer) -> list[dict[str, Any]]:
    """Return the rows worth a line: any with an effect, another verdict, or no figure."""
    return [
        row
        for row in answer["keys"]
        if row["effect"]
        or row["standing"] == "given"
        or None in (row["at_low"], row["at_high"])
        or {row["holds_at_low"], row["holds_at_high"]} != {answer["holds"]}
    ]


def label(row: dict[str, Any]) -> str:
    if row["with"] and row["key"].startswith("weather."):
        return f"{row['key']} and the rest of the weather"
    return " and ".join([row["key"], *(each.rpartition(".")[2] for each in row["with"])])


def cells(answer: Answer, row: dict[str, Any]) -> tuple[str, ...]:
    """Under HEAD. An end at which the verdict is not the scenario's says so."""
    verdict = " (fails)" if answer["holds"] else " (holds)"
    at_ends = (
        figure_text(answer, row[f"at_{end}"])
        + verdict * (row[f"holds_at_{end}"] is (not answer["holds"]))
        for end in ("low", "high")
    )
    standing = _STANDINGS.get(row["standing"], row["standing"])
    effect = figure_text(answer, row["effect"])
    return (label(row), shown(row["low"]), shown(row["high"]), *at_ends, effect, standing)


def sample_rows(answer: Answer) -> list[tuple[str, str]]:
    if not (spread := answer["samples"]):
        return []
    percentiles = ", ".join(figure_text(answer, spread[each]) for each in ("p5", "p50", "p95"))
    return [
        ("Samples", f"{spread['count']:,}, of {assumptions(spread['assumptions'])} together"),
        ("5th, 50th and 95th percentiles", percentiles),
        ("The site holds in", percent(spread["holds_share"])),
        ("It holds and is sustained in", percent(spread["sustained_share"])),
    ]


def assumptions(count: int) -> str:
    return count_of(count, "assumption")


def percent(share: float) -> str:
    return f"{100 * share:.4g} %"


def scope(answer: Answer) -> str:
    if answer["only_named"]:
        return "Only the keys named by --vary moved. Add --with-assumed to move the others too."
    moved = f"Each of {assumptions(len(answer['keys']))} moved by itself across its range."
    if stated := ", ".join(answer["stated"]):
        return f"{moved} The scenario gives these, so they did not: {stated}."
    return moved


def advice(answer: Answer) -> str:
    """Return the sentence that says which measurement would narrow the answer most."""
    figure, rows = answer["figure"], [row for row in answer["keys"] if row["effect"]]
    if not rows:
        drivers = answer["samples"]["drivers"] if answer["samples"] else []
        if drivers:
            first = f"{how_to_know(drivers[0])} would narrow this answer most"
            return f"No assumption moves {figure} by itself. Together they do, and {first}."
        if answer["samples"] and answer["samples"]["p5"] != answer["samples"]["p95"]:
            return f"Assumptions move {figure} only together. More --samples may show which."
        more = "" if answer["samples"] else " Add --samples to move them all together."
        return f"No assumption moves {figure} by itself, so no one measurement narrows it.{more}"
    top = rows[0]
    what = how_to_know(top)
    fails = answer["holds"] and False in (top["holds_at_low"], top["holds_at_high"])
    return (
        f"{what[0].upper()}{what[1:]} would narrow this answer most: by itself it moves {figure} "
        f"by {figure_text(answer, top['effect'])}."
    ) + " The site fails at an end of its range, which may be what moves the figure." * fails


def how_to_know(assumption: Answer) -> str:
    """Return what a user does to replace this assumption, as the subject of a sentence."""
    key = assumption["key"]
    table, name = key.partition(".")[0], key.rpartition(".")[2]
    if assumption["standing"] == "fitted":
        return f"fitting {key} to more measurements"
    if table == "weather":
        return f"giving the site's own weather ({key}, or weather.file)"
    if name in ("speed_by_cap", "compute_level"):
        return f"measuring {key} with a cap sweep (powerctl calibrate --caps)"
    if table == "jobs" and name in ("swing", "period_s", "compute_share", "checkpoint_s"):
        return f"measuring {key} from a power log (powerctl calibrate --trace)"
    if table == "controller":
        return f"setting {key} as your controller has it"
    if table in ("site_storage", "capacitor", "rack_battery", "gpu_floor"):
        return f"setting {key} as your equipment has it"
    return f"measuring {key}"
