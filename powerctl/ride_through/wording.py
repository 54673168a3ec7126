"""A ride-through study in words, for the terminal and the report alike."""

from typing import Any

from powerctl.results.wording import amount
from powerctl.ride_through.clauses import DRAW_MEAN_S, DRAW_TOLERANCE_SHARE
from powerctl.ride_through.code import Code

Figures = dict[str, Any]
HEAD = ("Case", "Verdict", "Dropped (MW)", "Recovered (s)", "Current", "Clause")
POOR_FIT_SHARE = 0.1
METHOD = (
    "Each case is a square dip at the meter, which begins at the site's highest load. With "
    "capacitor trays it is tried at other moments too, such as when they are emptiest. A job that "
    "follows a log, or is seldom at its peak, is held at that peak throughout. The "
    "scenario's own events, starts, stops and checkpoints are left out. The draw is compared with "
    "that of an undisturbed copy of the site, so the job's own swing does not count against it. "
    f"During a dip we allow it {DRAW_TOLERANCE_SHARE:.0%} under what the code asks, on a "
    f"{DRAW_MEAN_S:g} s mean. This is a screening on RMS quantities, not proof of compliance."
)


def headline(figures: Figures) -> str:
    cases = figures["cases"]
    failed = sum(each["verdict"] == "fail" for each in cases)
    every = f"all {len(cases)} cases" if len(cases) > 1 else "the code's only case"
    if failed and len(cases) == 1:
        return f"The site fails {every}."
    if failed:
        return f"The site fails {failed} of the code's {len(cases)} cases."
    if figures["not_assessed"]:
        return f"The site passes what can be assessed, in {every}."
    return f"The site passes {every}."


def rows(figures: Figures) -> list[tuple[str, ...]]:
    return [
        (
            each["name"],
            each["verdict"],
            amount(round(each["dropped_mw"], 3)),
            "not back" if each["recovered_s"] is None else f"{each['recovered_s']:g}",
            f"{each['current_share']:.0%}",
            each["clause"],
        )
        for each in figures["cases"]
    ]


def findings(figures: Figures) -> list[str]:
    """Why each case fails. One that passes is told of only if the site lost racks in it."""
    lines = []
    for each in figures["cases"]:
        cause = "".join(f" {line[0].upper()}{line[1:]}." for line in each["gave_way"])
        if each["reasons"]:
            lines.append(f"{each['name']}: {'; '.join(each['reasons'])}.{cause}")
        elif each["racks_dropped"]:
            lines.append(f"{each['name']}: the code is met, but racks went down.{cause}")
    return lines


def sources(code: Code) -> list[str]:
    unassessed = (f"Not assessed: {each}" for each in code.not_assessed)
    return [f"{code.headline}. {code.source}.", *code.readings, *unassessed]


def fit_error(perc1: Figures) -> str:
    words = f"PERC1's RMS error is {perc1['fitted']['rms_share']:.1%} of the load on the "
    words += f"{perc1['fitted']['dips']} dips that it was fitted to"
    if unseen := perc1["unseen"]:
        words += f", and {unseen['rms_share']:.1%} on the code's {unseen['dips']} other dips. On "
        words += f"the worst of those it is {unseen['worst_dip_rms_share']:.1%}"
    if (
        max(each["worst_dip_rms_share"] for each in (perc1["fitted"], unseen) if each)
        > POOR_FIT_SHARE
    ):
        words += ". The model describes this site poorly, so give the planner the curves too"
    if free := perc1["undetermined"]:
        words += f". No dip determines {', '.join(free)}, so any value serves as well"
    return f"{words}."


def perc1_file(perc1: Figures) -> str:
    """The parameters as TOML, with what a planner must know of them."""
    notes = (
        f"PERC1 for an emulated site that draws {amount(perc1['load_mw'])} MW at the meter.",
        fit_error(perc1),
        "Lfm, Tdelay and Tv are chosen, and Vrecon is from the scenario. The rest are fitted.",
        "Reactive power is not fitted. PERC1 has no dip counter and no overvoltage trip.",
    )
    values = (f"{name} = {each:g}" for name, each in perc1["parameters"].items())
    return "\n".join([*(f"# {each}" for each in notes), *values, ""])
