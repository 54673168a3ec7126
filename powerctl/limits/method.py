"""How a rule is measured, in words."""

from powerctl.limits.band_filter import edges_hz
from powerctl.limits.readings import Gauge


def method(gauge: Gauge) -> str:
    limit, window = gauge.limit, f"{gauge.window_s:g} s"
    if limit.kind == "spectrum":
        what = "sum of the sinusoids" if limit.combine == "sum" else "largest sinusoid"
        band = f"{limit.low_hz:g}-{limit.high_hz:g} Hz"
        text = f"{what} in {band}, zero to peak, in Hann windows of {window}"
        text += ", corrected for the lines between the log's readings" * gauge.power.traced.is_site
    else:
        text = f"{'max - min in' if limit.kind == 'range' else 'change across'} any {window}"
    if limit.or_longer:
        text += " or longer, less what the limit's rate allows in the extra time"
    if limit.average_s:
        text += f", of the {limit.average_s:g} s trailing mean"
    if limit.filtered:
        edges = {"high-pass": limit.low_hz, "low-pass": limit.high_hz}
        named = " and ".join(f"{hertz:g} Hz {kind}" for kind, hertz in edges.items() if hertz)
        text += f", after a causal order-{limit.filter_order} Butterworth {named}"
        step_s = gauge.power.step_s
        if limit.high_hz and "lowpass" not in edges_hz(limit, step_s):
            text += f" (the series ends at {0.5 / step_s:.3g} Hz, so the low-pass is left out)"
    return text
