"""What is always in view: the verdict, and the figures of the moment."""

import math
from typing import NamedTuple

import numpy as np
from dash import html

from powerctl.dashboard.designs import DESIGNS, heat_trouble
from powerctl.dashboard.messages import plain
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.widgets import Panes
from powerctl.dashboard.wording import clock, flow_words, megawatts, shown
from powerctl.models.plant.devices import STORE_LABELS
from powerctl.report import style
from powerctl.results.wording import span

TILES = {
    "meter": ("Utility meter", "grid_mw"),
    "headroom": ("Headroom", "ceiling_mw"),
    "cap": ("GPU cap", None),
    "throughput": ("Throughput", None),
    **{store: (label, f"{store}_soc") for store, label in STORE_LABELS.items()},
    "gpu": ("Hottest GPU", "gpu_max_c"),
    "pue": ("PUE", None),
    "time": ("Emulated time", None),
}


class Reading(NamedTuple):
    value: str
    detail: str = ""
    tone: str = ""


UNKNOWN, NOT_MODELLED = Reading("–", "", "idle"), Reading("–", "not modelled", "idle")


def layout() -> html.Section:
    verdict = html.Div([html.Strong(id="verdict-words"), html.P(id="verdict-note")], id="verdict")
    reasons = html.P([html.Span(id="verdict-reason"), html.Span(id="basis", className="note")])
    tiles = html.Div([_tile(name) for name in TILES], id="tiles")
    return html.Section([verdict, tiles, html.Div(reasons, id="reasons", tabIndex=0)], id="status")


def _tile(name: str) -> html.Dl:
    label, signal = TILES[name]
    colour = {"--signal": style.SIGNALS[signal].colour} if signal else None
    figures = html.Dd(id=f"tile-{name}"), html.Dd(id=f"detail-{name}")
    return html.Dl([html.Dt(label, id=f"label-{name}"), *figures], id=f"{name}-tile", style=colour)


def draw(snapshot: Snapshot) -> Panes:
    verdict, mean = snapshot.verdict, f"{span(snapshot.scenario.site.ceiling_window_s)} mean"
    supply = style.SIGNALS[snapshot.supply]
    whose = "generators'" if snapshot.is_island else "meter's"
    holding = f"No trip, no lost load, and the {whose} {mean} has kept to the ceiling."
    reasons = list(map(plain, verdict.reasons))
    if snapshot.in_force and (grace := snapshot.in_force.ceiling.grace):
        allowed = f"in which the meter may read up to {megawatts(grace[1])}"
        reasons.append(f"A grace period runs for another {grace[0]:,.0f} s, {allowed}.")
    basis = f" Power here is a {mean}, as the ceiling is judged. Charts draw every step."
    panes = {
        "verdict.className": verdict.tone,
        "verdict.aria-busy": str(verdict.looking_ahead).lower(),
        "verdict-words.textContent": verdict.words,
        "verdict-note.textContent": "Looking ahead…" * verdict.looking_ahead,
        "verdict-reason.textContent": " ".join([*(reasons or [holding]), *_too_hot(snapshot)]),
        "basis.textContent": basis * snapshot.every_step,
        "label-meter.textContent": supply.label,
        "meter-tile.--signal": supply.colour,
        "page.className": "stale" * snapshot.stale,
    }
    for name, reading in readings(snapshot).items():
        panes |= {f"tile-{name}.textContent": reading.value, f"tile-{name}.className": reading.tone}
        panes[f"detail-{name}.textContent"] = reading.detail
    return panes


def _too_hot(snapshot: Snapshot) -> list[str]:
    """The tile has room only for a count of these racks, so this says which cooling they have."""
    return [
        f"{title} cooling has {trouble} now."
        for design, title in DESIGNS.items()
        if (trouble := heat_trouble(snapshot, design))
    ]


def readings(snapshot: Snapshot) -> dict[str, Reading]:
    now, last, figures = snapshot.now, snapshot.last, snapshot.figures
    time = {"time": Reading(clock(figures["duration_s"]), snapshot.pace)}
    if not snapshot.series.rows:
        return dict.fromkeys(TILES, UNKNOWN) | (time if snapshot.pace else {})
    tiles = time | {
        "meter": Reading(megawatts(now(snapshot.supply)), f"load {megawatts(now('load_mw'))}"),
        "headroom": _headroom(snapshot),
        "cap": Reading(
            shown(last("gpu_cap_mean_w"), "{:,.0f} W"),
            shown(last("gpu_cap_min_w"), "lowest {:,.0f} W", ""),
        ),
        "throughput": Reading(
            shown(100 * now("throughput"), "{:.1f} %"),
            shown(100 * figures.get("goodput", math.nan), "goodput {:.1f} %", ""),
        ),
        **{store: store_reading(snapshot, store) for store in STORE_LABELS},
        "gpu": _hottest(snapshot),
        "pue": _pue(snapshot),
    }
    return tiles | dict.fromkeys(("cap", "throughput") * snapshot.metered, NOT_MODELLED)


def _headroom(snapshot: Snapshot) -> Reading:
    if snapshot.site and snapshot.site.unfed[0]:
        return Reading("–", "supply lost" if snapshot.is_island else "utility lost", "bad")
    if "frequency_hz" in snapshot.series.names and snapshot.last("frequency_hz") == 0:
        return Reading("–", "bus dead", "bad")
    if _is_off_the_utility(snapshot):  # so the ceiling does not apply
        return Reading("–", "utility lost", "warn")
    ceiling_mw = snapshot.last("ceiling_mw")
    judged_mw = snapshot.now(snapshot.supply)
    headroom_mw = ceiling_mw - judged_mw
    reading = Reading(
        megawatts(headroom_mw), f"to {megawatts(ceiling_mw)}", "bad" * (headroom_mw < 0)
    )
    grace = snapshot.in_force and snapshot.in_force.ceiling.grace
    if grace and judged_mw <= grace[1]:
        return reading._replace(
            detail=f"grace, {grace[0]:,.0f} s left", tone="warn" * (headroom_mw < 0)
        )
    return reading


def _is_off_the_utility(snapshot: Snapshot) -> bool:
    if snapshot.is_island or "generation_mw" not in snapshot.series.names:
        return False
    if snapshot.site:
        return snapshot.site.utility_lost
    if "islanded" in snapshot.series.names:  # as telemetry says
        return bool(snapshot.last("islanded"))
    return snapshot.last("grid_mw") == 0 < snapshot.last("generation_mw")


def _hottest(snapshot: Snapshot) -> Reading:
    gpu_c, throttled = snapshot.last("gpu_max_c"), snapshot.last("throttled_racks")
    if not gpu_c:
        return NOT_MODELLED
    if snapshot.site:  # as the Site view ranks them; the series is up to a frame behind
        gpu_c = float(np.nan_to_num(snapshot.site.rack_gpu_c, nan=-np.inf).max())
    value = shown(gpu_c, "{:.1f} °C")
    if snapshot.site and (down := snapshot.site.cooling["shut_down"].sum()):
        return Reading(value, f"{down:,} shut down", "bad")
    if throttled > 0:
        return Reading(value, f"{throttled:,.0f} throttled", "warn")
    return Reading(value, shown(snapshot.last("dry_bulb_c"), "outdoors {:.0f} °C", ""))


def _pue(snapshot: Snapshot) -> Reading:
    if pue := snapshot.figures.get("pue"):
        return Reading(f"{pue:.3f}", "mean of the run")
    return NOT_MODELLED if snapshot.metered or snapshot.figures.get("pue_reason") else UNKNOWN


def store_reading(snapshot: Snapshot, store: str) -> Reading:
    if not snapshot.scenario.store_tables(store):
        return Reading("–", "none here", "idle")
    if snapshot.metered and store != "site_storage":
        return NOT_MODELLED
    state = snapshot.figures["stores"].get(store, {"enabled": False})
    if not state.get("enabled", True):  # a run saved by the first release lists only those on
        return Reading("off", "", "idle")
    if not (in_service := state.get("in_service_share", 1)):
        return Reading("out", "of service", "bad")
    soc, power_mw = snapshot.last(f"{store}_soc"), snapshot.now(f"{store}_mw")
    value = shown(100 * soc, "{:.0f} %")
    if in_service < 1:
        return Reading(value, f"{100 * (1 - in_service):.2g} % are out", "warn")
    return Reading(value, flow_words(power_mw), "warn" * (soc < 0.02))
