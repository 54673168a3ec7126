"""What is always in view: the verdict, the figures of the moment, and the event log."""

import math
from typing import Any, NamedTuple

import pandas as pd
from dash import html

from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.widgets import Panes
from powerctl.models.plant.devices import STORE_LABELS
from powerctl.report import style
from powerctl.results.verdict import FAILURE_WORDS

LOG_LINES = 40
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


def layout() -> html.Section:
    verdict = html.Div([html.Strong(id="verdict-words"), html.P(id="verdict-reason")], id="verdict")
    return html.Section([verdict, *(_tile(name) for name in TILES)], id="status")


def _tile(name: str) -> html.Dl:
    label, signal = TILES[name]
    colour = {"--signal": style.SIGNALS[signal].colour} if signal else None
    return html.Dl([html.Dt(label), html.Dd(id=f"tile-{name}"), html.Dd(id=f"detail-{name}")],
                   style=colour)  # fmt: skip


def draw(snapshot: Snapshot) -> dict[str, dict[str, str]]:
    """Attributes by element. The page sets them itself: they change too often to go by React."""
    tone, words, reasons = snapshot.verdict
    reason = " ".join(reasons) or "No trip, no lost load, and never over the ceiling."
    texts = {
        "verdict": {"className": tone, "title": reason},
        "verdict-words": {"textContent": words},
        "verdict-reason": {"textContent": reason},
        "interruptions": {
            "textContent": shown(snapshot.figures.get("interruptions"), "Interruptions: {:,}", "")
        },
    }
    for name, reading in readings(snapshot).items():
        texts[f"tile-{name}"] = {"textContent": reading.value, "className": reading.tone}
        texts[f"detail-{name}"] = {"textContent": reading.detail}
    return texts


def readings(snapshot: Snapshot) -> dict[str, Reading]:
    now, last, figures = snapshot.now, snapshot.last, snapshot.figures
    pue = figures.get("pue") or None
    return {
        "meter": Reading(megawatts(now("grid_mw")), f"load {megawatts(now('load_mw'))}"),
        "headroom": _headroom(snapshot),
        "cap": Reading(
            shown(last("gpu_cap_mean_w"), "{:,.0f} W"),
            shown(last("gpu_cap_min_w"), "lowest {:,.0f} W", ""),
        ),
        "throughput": Reading(
            shown(100 * now("throughput"), "{:.1f} %"),
            shown(100 * figures.get("goodput", math.nan), "goodput {:.1f} %", ""),
        ),
        **{store: _store(snapshot, store) for store in STORE_LABELS},
        "gpu": _hottest(snapshot),
        "pue": Reading(shown(pue, "{:.3f}"), "mean of the run" if pue else ""),
        "time": Reading(clock(figures["duration_s"]), snapshot.pace),
    }


def _headroom(snapshot: Snapshot) -> Reading:
    if snapshot.site and snapshot.site.unfed[0]:
        return Reading("–", "utility lost", "bad")
    ceiling_mw = snapshot.last("ceiling_mw")
    headroom_mw = ceiling_mw - snapshot.now("grid_mw")
    return Reading(megawatts(headroom_mw), f"to {megawatts(ceiling_mw)}", "bad" * (headroom_mw < 0))


def _hottest(snapshot: Snapshot) -> Reading:
    gpu_c, throttled = snapshot.last("gpu_max_c"), snapshot.last("throttled_racks")
    if not gpu_c:
        return Reading("–", "not modelled", "idle")
    if throttled > 0:
        return Reading(shown(gpu_c, "{:.1f} °C"), f"{throttled:,.0f} throttled", "warn")
    outdoors = shown(snapshot.last("dry_bulb_c"), "outdoors {:.0f} °C", "")
    return Reading(shown(gpu_c, "{:.1f} °C"), outdoors)


def _store(snapshot: Snapshot, store: str) -> Reading:
    keys = getattr(snapshot.scenario, store)
    if keys is None or not keys.enabled:
        return Reading("off" if keys else "–", "" if keys else "none here", "idle")
    soc = snapshot.last(f"{store}_soc")
    flow = store_flow(snapshot.now(f"{store}_mw"))
    return Reading(shown(100 * soc, "{:.0f} %"), flow, "warn" * (soc < 0.02))


def store_flow(power_mw: float) -> str:
    flow = f"{megawatts(abs(power_mw))} {'out' if power_mw > 0 else 'in'}"
    return flow if abs(power_mw) >= 5e-4 else "idle"


def log(snapshot: Snapshot) -> Panes:
    entries = pd.concat([snapshot.events, snapshot.actions]).sort_values("time_s", kind="stable")
    lines = [_log_line(*entry) for entry in entries.to_numpy()[: -LOG_LINES - 1 : -1]]
    return {"log.children": lines or html.Li("Nothing has happened yet.", className="note")}


def _log_line(time_s: float, kind: str, target: str, detail: str) -> html.Li:
    words: list[Any] = [
        html.B(kind.replace("_", " ")),
        f" {': '.join(filter(None, (target, detail)))}",
    ]
    bad = kind in FAILURE_WORDS or kind.endswith(("_error", "_refused"))
    tone = "bad" if bad else "warn" if kind == "warning" else None
    return html.Li([html.Time(f"{time_s:,.1f} s"), html.Span(words)], className=tone)


def shown(value: Any, form: str, missing: str = "–") -> str:
    return missing if value is None or math.isnan(value) else form.format(value).replace("-", "−")


def megawatts(value_mw: float) -> str:
    """With a steady number of decimals, so that a live figure does not jump about."""
    size = abs(value_mw)
    return shown(value_mw, f"{{:,.{0 if size >= 1000 else 1 if size >= 10 else 2}f}} MW")


def clock(time_s: float) -> str:
    minutes, seconds = divmod(int(time_s), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
