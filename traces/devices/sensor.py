"""What a log says about its sensors: each device's limit, and the averaging of its readings."""

import re

import numpy as np

from powerctl.traces import names
from powerctl.traces.columns import units
from powerctl.traces.columns.channel import Channel, Log
from powerctl.traces.remarks import Remarks

MOST_OVER_LIMIT = 1.5  # a device that draws more is not the one that the limit is for
# NVML's reference, at nvmlDeviceGetPowerUsage: the reading is a 1 s mean on Ampere and later,
# but not on the GA100 chip (A100, A800, A30). Tesla, Quadro, TITAN and GTX ended before Ampere.
NVML_MEAN_S = 1.0
_MODEL = re.compile(r"\b(NVIDIA [A-Z]|GeForce|RTX|G?[HB][12]00\b|L40)")
_UNAVERAGED = re.compile(
    r"\b(A100X?|A800|A30X?|G?V100[A-Z]*|G?P100|P40|T4G?|K80|M[46]0|PG50\d)\b"
    r"|\b(?i:Tesla|Quadro|TITAN|GTX)\b|\bRTX ?20[678]0|\b(NVIDIA|GRID) [KMPT]\d"
    r"|GeForce (GT|MX ?[1-4])"
)


def limit_w(log: Log, devices: list[Channel]) -> float | None:
    """The mean over devices of the highest limit in force."""
    places = {frozenset(each.labels.items()) for each in devices}
    limits = [each for each in log.channels if each.role == "limit" and _is_in_force(each)]
    # A Grace Hopper module has a limit of its own, beside its GPU's.
    of_module = "module" in names.words(devices[0].quantity)
    limits = [each for each in limits if ("module" in names.words(each.quantity)) == of_module]
    limits = [each for each in limits if frozenset(each.labels.items()) in places] or limits
    for word in ("enforced", "current"):  # the limit that acts, beside the one that was asked for
        limits = [each for each in limits if word in names.words(each.quantity)] or limits
    if not limits or log.format.scope == "site":
        return None

    def highest_w(limit: Channel) -> float:
        stated = (limit.unit, names.unit_of(limit.quantity), devices[0].unit, "W")
        return np.nanmax(limit.values) * next(names.WATTS[u] for u in stated if u in names.WATTS)

    mean_w = float(np.mean(list(map(highest_w, limits))))
    draw_w = np.mean([each.values.mean() for each in devices])
    one_kind = len({names.family(each.quantity.replace("column ", "")) for each in limits}) == 1
    return mean_w if one_kind and draw_w < MOST_OVER_LIMIT * mean_w else None


def _is_in_force(limit: Channel) -> bool:
    """Not power.max_limit, which bounds the setting. AMD's 'max power' is the setting."""
    bound = names.has(limit.quantity, names.NOT_THE_SETTING) and "limit" in limit.quantity.lower()
    return not bound and bool((limit.values > 0).any())


def averaging_s(log: Log, device: Channel, remarks: Remarks) -> float:
    instant = names.has(device.quantity, names.INSTANT) or device.role == "energy"
    nvml = log.format.nvml or (log.format.name == "wattameter" and units.is_gpu(device))
    if not nvml or instant:
        return 0.0
    texts = {text.replace("_", " ") for text in log.models}
    models = [text for text in texts if _MODEL.search(text) or _UNAVERAGED.search(text)]
    unaveraged = models and all(map(_UNAVERAGED.search, models))
    if unaveraged and not names.has(device.quantity, names.AVERAGE):
        remarks.note("NVML does not average the readings of the GPUs that the log names.")
        return 0.0
    unnamed = "" if models else " The log names no model, so that is assumed."
    remarks.note(
        "Each reading is taken to be a mean over 1 s, as on NVIDIA's GPUs since Ampere, except the "
        f"A100.{unnamed} The instant reading shows faster swings."
    )
    return NVML_MEAN_S
