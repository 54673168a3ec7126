"""The report's section on wear and wasted energy."""

from powerctl.models.plant.devices import STORE_LABELS
from powerctl.report import html
from powerctl.results.record import RunRecord
from powerctl.results.wear import DEPTHS
from powerctl.results.wording import amount

_FIGURES = {
    "loss_mwh": "Energy lost in this run (MWh)",
    "equivalent_cycles_per_day": "Equivalent full cycles a day",
    "rainflow_cycles_per_day": "Rainflow cycles a day",
}


def wear_section(result: RunRecord) -> str:
    stores, burnt_mwh = result.summary["stores"], result.summary["burnt_mwh"]
    if not stores:
        return ""
    rows = [
        [label, *(amount(each[name]) for each in stores.values())]
        for name, label in _FIGURES.items()
    ]
    by_depth = [
        {entry["up_to_depth_share"]: amount(entry["cycles_per_day"]) for entry in each["rainflow"]}
        for each in stores.values()
    ]
    rows += [
        [
            f"of those, {100 * low:g} to {100 * high:g} % deep",
            *(each.get(high, "") for each in by_depth),
        ]
        for low, high in zip((0, *DEPTHS), DEPTHS, strict=False)
        if any(high in each for each in by_depth)
    ]
    lead = (
        "A day's figures are this run's, repeated for 24 hours, with its events. Rainflow cycles "
        "are those of the mean charge over all units."
    )
    if burnt_mwh:
        lead += f" The GPU floor burnt another {amount(burnt_mwh)} MWh."
    return html.section(
        "Wear", lead, html.table(rows, ("", *map(STORE_LABELS.__getitem__, stores)))
    )
