"""The unit of a channel."""

import re

import numpy as np

from powerctl.traces import names
from powerctl.traces.cells.numbers import Floats
from powerctl.traces.columns.channel import Channel
from powerctl.traces.columns.formats import Format
from powerctl.traces.columns.roles import no_power
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.trace import TraceError

GPU_W = (20, 2500)  # the range of a GPU's peak
LARGEST_SITE_W = 1e10
# What holds GPUs is often named for them: 'gpu-node-1', or 'gpu001', which is no GPU's index.
_HOLDS_GPUS = re.compile(r"\bgpus? (\d{3,}|(node|host|server|machine|rack|cluster|hall)s?\b)")


def settle_units(
    channels: list[Channel], format: Format, given: str | None, remarks: Remarks
) -> str:
    """Give every channel a unit, and return where they came from.

    It is the user's, the log's, the format's, or the only likely one.
    """
    sources = {"--unit": None} if given else {}
    for each in channels:
        stated = each.unit or names.unit_of(each.quantity)
        if given and stated and given.lower() != stated.lower():
            remarks.warn(
                f"{quote(each.quantity)} says {stated}, but was read in {given}, as --unit asks."
            )
        known = format.unit_of(each.quantity) if each.role != "unknown" else None
        if each.role == "energy" and known not in names.JOULES:
            known = None
        if not given and (stated or known):
            sources["the log" if stated else "the format"] = None
        each.unit = given or (
            known if stated == names.MILLI_OR_MEGA and known == "MW" else stated or known
        )
    parts = [each for each in channels if not names.has(each.quantity, names.TOTAL)] or channels
    unnamed = list(dict.fromkeys(each.quantity for each in parts if each.role == "unknown"))
    if len({names.family(name) for name in unnamed}) > 1:
        raise no_power(unnamed)
    if doubtful := [each for each in channels if each.unit == names.MILLI_OR_MEGA]:
        _assign(doubtful, _milli_or_mega(doubtful, remarks))
    if bare := [each for each in channels if each.unit is None]:
        _assign(bare, _likely_unit([each for each in parts if each.unit is None] or bare, remarks))
        sources["the size of the readings"] = None
    return " and ".join(sources)


def _assign(channels: list[Channel], unit: str) -> None:
    for each in channels:
        each.unit = unit


def _peaks(channels: list[Channel]) -> Floats:
    return np.array([np.nanpercentile(each.values, 99) for each in channels])


def is_gpu(channel: Channel) -> bool:
    """By its names. That of its host or its rack says nothing of what is measured."""
    own = (text for key, text in channel.labels.items() if not names.has(key, names.PLACE))
    return any(map(_names_gpu, (channel.quantity, *channel.labels, *own)))


def is_too_large_for_gpu(channel: Channel, unit_w: float) -> bool:
    """Whether a device that is only called 'gpu1', as a server may be, draws more than a GPU."""
    numbered = re.search(r"\bgpu \d", " ".join(names.words(channel.quantity)))
    if any(map(_names_gpu, channel.labels)) or (_names_gpu(channel.quantity) and not numbered):
        return False
    drawn_w = np.abs(channel.values[np.abs(channel.values) > 0]) * unit_w
    return len(drawn_w) > 0 and bool(np.percentile(drawn_w, 90) > GPU_W[1])


def _names_gpu(text: str) -> bool:
    return not names.GPU.isdisjoint(_HOLDS_GPUS.sub("", " ".join(names.words(text))).split())


def _milli_or_mega(channels: list[Channel], remarks: Remarks) -> str:
    """No meter reads 5,000 MW, and no server under 5 W."""
    milli = _peaks(channels).max() >= 5000
    word = "milliwatts" if milli else "megawatts"
    remarks.warn(f"'mw' was taken as {word}, from the size of the readings. If not, set --unit.")
    return "mW" if milli else "MW"


def _likely_unit(channels: list[Channel], remarks: Remarks) -> str:
    peaks, roles = _peaks(channels), {each.role for each in channels}
    where = some(dict.fromkeys(each.quantity for each in channels))
    unit = None
    if "energy" not in roles and all(map(is_gpu, channels)):
        # Up to 100, numbers that are not called power may be per cent or degrees.
        least = 100 if "unknown" in roles else GPU_W[0]
        likely = ("W",) if "unknown" in roles else ("W", "mW")
        unit = next((u for u in likely if least < peaks.max() * names.WATTS[u] < GPU_W[1]), None)
    elif roles == {"power"} and LARGEST_SITE_W / 1e3 < peaks.sum() < LARGEST_SITE_W:
        unit = "W"  # as kilowatts, it would be more than any site
    if unit is None:
        kinds = "mJ, J, Wh or kWh" if "energy" in roles else "mW, W, kW or MW"
        other = " If it is not the power, name that with --power-column." * ("unknown" in roles)
        raise TraceError(f"the unit of {where} is not stated. Set --unit to {kinds}.{other}")
    remarks.warn(
        f"No unit is stated for {where}; {unit} was taken from its size. If not, set --unit."
    )
    return unit
