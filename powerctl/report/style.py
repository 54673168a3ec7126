"""One colour and one label for each signal, everywhere. The palette is Okabe and Ito's."""

from typing import Any, NamedTuple

BLUE, SKY, GREEN, ORANGE = "#0072B2", "#56B4E9", "#009E73", "#E69F00"
VERMILION, PURPLE, GREY, OLIVE = "#D55E00", "#CC79A7", "#8C939B", "#999933"
# For jobs, buildings and runs: things that users name.
CYCLE = ("#8664D0", "#B8860B", "#44AA99", "#AA4499", "#117733", "#882255", "#6699CC", OLIVE)


class Signal(NamedTuple):
    label: str
    colour: str
    dash: str = "solid"


SIGNALS = {
    "load_mw": Signal("Load before storage", GREY),
    "grid_mw": Signal("Utility meter", BLUE),
    "ceiling_mw": Signal("Ceiling", VERMILION, "dash"),
    "generation_mw": Signal("Generators", "#A0522D"),
    "voltage_pu": Signal("Site bus", "#7B5EA7"),
    "meter_voltage_pu": Signal("At the meter", BLUE),
    "frequency_hz": Signal("Frequency", "#1B7F79"),
    "ups_mw": Signal("UPS batteries", SKY),
    "ups_soc": Signal("UPS batteries", SKY),
    "standby_mw": Signal("Standby generators", OLIVE),
    "standby_hz": Signal("Standby generators", OLIVE),
    "capacitor_mw": Signal("Capacitor trays", ORANGE),
    "rack_battery_mw": Signal("Rack batteries", PURPLE),
    "site_storage_mw": Signal("Site storage", GREEN),
    "capacitor_soc": Signal("Capacitor trays", ORANGE),
    "rack_battery_soc": Signal("Rack batteries", PURPLE),
    "site_storage_soc": Signal("Site storage", GREEN),
    "gpu_max_c": Signal("Hottest GPU", "#D1456B"),
    "supply_max_c": Signal("Warmest coolant supply", "#2A9DB0"),
    "dry_bulb_c": Signal("Outdoor dry bulb", OLIVE),
    "wet_bulb_c": Signal("Outdoor wet bulb", OLIVE, "dot"),
    "cooling_mw": Signal("Fans, pumps and chillers", "#5F7FD8"),
    "throttled_racks": Signal("Throttled racks", "#A0714F"),
}

# Charts offer an upload to Plotly's cloud unless told not to.
CONFIG = {"displaylogo": False, "showSendToCloud": False, "responsive": True}
GRID = "rgba(128, 134, 142, 0.2)"
INK = "#727a85"  # legible on a light page and on a dark one


def base_layout(height_px: int) -> dict[str, Any]:
    return {
        "height": height_px,
        "margin": {"l": 70, "r": 170, "t": 36, "b": 48},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "hovermode": "x unified",
        "hoverlabel": {"bgcolor": "#ffffff", "font": {"color": "#1c2128"}, "namelength": -1},
        "showlegend": True,
    }


def axis(title: str, **more: Any) -> dict[str, Any]:
    return {"title": {"text": title}, "gridcolor": GRID, "zerolinecolor": GRID, **more}
