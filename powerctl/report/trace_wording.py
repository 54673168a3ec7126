"""A trace in words, for the terminal and the chart's page alike."""

from typing import Any

from powerctl.results.wording import amount, span
from powerctl.traces import Trace

SWING_HEAD = ("Device", "Mean", "Swing (5th to 95th percentile)")
SWEEP_HEAD = ("Workload", "Cap", "Speed", "Mean for each GPU")


def unit_for(power_w: float) -> tuple[str, float]:
    return ("MW", 1e6) if power_w >= 1e6 else ("kW", 1e3) if power_w >= 1e4 else ("W", 1.0)


def power(power_w: float) -> str:
    unit, size_w = unit_for(power_w)
    return f"{amount(power_w / size_w)} {unit}"


def figures(trace: Trace, period_s: float | None) -> list[tuple[str, str]]:
    averaged = f", each over {span(trace.averaging_s)}" if trace.averaging_s else ""
    limit = f", limit {power(trace.limit_w)} each" if trace.limit_w else ""
    return [
        ("Format", trace.format),
        ("Devices", f"{trace.devices:,}{limit}"),
        ("Scope", trace.scope or "not stated"),
        ("Duration", span(trace.duration_s)),
        ("Readings", f"every {span(trace.interval_s)}{averaged}"),
        ("Mean", power(trace.mean_w)),
        ("Peak", power(trace.peak_w)),
        ("Swing", power(trace.swing_w)),
        ("Period", _period(period_s)),
    ]


def _period(period_s: float | None) -> str:
    if period_s is None:
        return "not shown"
    return f"{period_s:.4g} s" if period_s < 1000 else span(period_s)


def weather_figures(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """Of a weather file's summary."""
    low_c, mean_c, high_c = (summary[f"dry_bulb_{each}_c"] for each in ("min", "mean", "max"))
    pressure_pa, elevation_m = summary["pressure_pa"], summary["elevation_m"]
    return [
        ("Format", f"weather, {summary['format']}"),
        ("Duration", span(summary["duration_s"])),
        ("Readings", f"{summary['readings']:,}, every {span(summary['interval_s'])}"),
        ("Dry bulb", f"{low_c:.1f} to {high_c:.1f} °C, mean {mean_c:.1f} °C"),
        ("Pressure", f"{pressure_pa:,.0f} Pa" if pressure_pa else "not stated; sea level is used"),
        ("Elevation", "not stated" if elevation_m is None else f"{elevation_m:,.0f} m"),
    ]


def request_figures(summary: dict[str, Any]) -> list[tuple[str, str]]:
    tokens = {kind: summary[f"{kind.lower()}_tokens"] for kind in ("Prompt", "Generated")}
    return [
        ("Format", "request log"),
        ("Duration", span(summary["duration_s"])),
        ("Requests", f"{summary['requests']:,.0f}"),
        ("Mean", f"{amount(summary['mean_per_s'])} a second"),
        ("Peak", f"{amount(summary['peak_per_s'])} a second, over {span(summary['interval_s'])}"),
        *(
            (f"{kind} tokens", "not stated" if n is None else f"{n:,.0f}")
            for kind, n in tokens.items()
        ),
    ]


def cap_figures(summary: dict[str, Any]) -> list[tuple[str, str]]:
    return [("Format", "cap table"), ("Workloads", f"{len(summary['workloads']):,}")]


FIGURES = {"weather": weather_figures, "requests": request_figures, "caps": cap_figures}


def sweeps(summary: dict[str, Any]) -> list[tuple[str, str, str, str]]:
    """A cap table's points, with each workload's name beside its first."""
    return [
        (
            "" if at else printable(each["name"]),
            power(cap_w),
            f"{each['speeds'][at]:.3f}",
            power(each["power_w"][at]) if each["power_w"] else "not read",
        )
        for each in summary["workloads"]
        for at, cap_w in enumerate(each["caps_w"])
    ]


def swings(trace: Trace, most: int) -> list[tuple[str, str, str]]:
    """Each device beside the sum, and beside what the sum would do if all moved together."""
    shown, rest = trace.by_device[:most], trace.devices - most
    rows = [(printable(each.name), power(each.mean_w), power(each.swing_w)) for each in shown]
    rows += [(f"and {rest:,} more", "", "")] * (rest > 0)
    together_w = sum(each.swing_w for each in trace.by_device)
    return [
        ("Sum, as logged", power(trace.mean_w), power(trace.swing_w)),
        ("Sum, if in step", power(trace.mean_w), power(together_w)),
        *rows,
    ]


def printable(name: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in name[:120])
