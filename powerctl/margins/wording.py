"""The margins in words, for the terminal and the page alike."""

from typing import Any

HEAD = ("Loop", "Verdict", "Gain margin", "Phase margin", "Delay margin", "Turns unstable at")
Margins = dict[str, dict[str, Any]]


def verdict(margins: dict[str, Any]) -> str:
    large = margins["large_step_critical_value"]
    if not margins["stable"]:
        return "unstable"
    return "cycles after a large step" if large and margins["value"] >= large else "stable"


def troubled(margins: Margins) -> list[str]:
    return [name for name, each in margins.items() if verdict(each) != "stable"]


def rows(margins: Margins) -> list[tuple[str, ...]]:
    def shown(loop: dict[str, Any], field: str, unit: str) -> str:
        if loop[field] is None:
            return "infinite" if loop["stable"] else "none"
        return f"{loop[field]:,.1f} {unit}"

    return [
        (
            name,
            verdict(each),
            shown(each, "gain_margin_db", "dB"),
            shown(each, "phase_margin_deg", "deg"),
            shown(each, "delay_margin_s", "s"),
            _critical(each),
        )
        for name, each in margins.items()
    ]


def _critical(margins: dict[str, Any]) -> str:
    if not margins["critical_value"]:
        return ""
    text = f"{margins['key']} = {margins['critical_value']:.3g}"
    if large := margins["large_step_critical_value"]:
        text += f", or {large:.3g} after a large step"
    return f"{text} (it is {margins['value']:g})"


def left_out(absent: dict[str, str]) -> list[str]:
    return [f"No model of {name}: {reason}." for name, reason in absent.items()]
