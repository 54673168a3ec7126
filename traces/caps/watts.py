"""Each row's cap, and its mean power, in watts for one GPU."""

import re

import numpy as np

from powerctl.traces import names
from powerctl.traces.caps.sheet import Sheet
from powerctl.traces.cells.numbers import Floats
from powerctl.traces.columns.roles import named_by
from powerctl.traces.columns.units import GPU_W
from powerctl.traces.options import CapOptions
from powerctl.traces.remarks import Remarks, quote
from powerctl.traces.trace import TraceError

MOST_PERCENT = 120  # some cards can be set this far above their default limit
OVERSHOOT = 1.3  # a mean can exceed a cap that is below what the GPU can hold
_UNCAPPED = re.compile(r"(?i)un(capped|limited)|no[ _-]?(cap|limit|ne)|default|stock|max|off|0|-1")
_SHARE = frozenset({"share", "fraction", "frac", "ratio", "relative", "normalized", "normalised"})
_SEVERAL = names.TOTAL | names.PLACE | {"system", "wall", "job", "ac"}
_EACH = re.compile(r"(?i)(per|each|/)[ _]?(gpu|device|card)")


def read_caps_w(sheet: Sheet, options: CapOptions, remarks: Remarks) -> tuple[Floats, list[int]]:
    """NaN for a row that has no one cap. Also returns the columns that were used."""
    columns = named_by(sheet.table, options, "cap_column") or _cap_columns(sheet)
    values = np.array([sheet.values(at) for at in columns])
    at, limit_w = columns[0], _limit_w(sheet, columns, options)
    uncapped = np.array([[bool(_UNCAPPED.fullmatch(e)) for e in sheet.cells[c]] for c in columns])
    if not (values[~uncapped] > 0).any():
        raise TraceError(f"{sheet.titles(columns)} holds no caps. Set --cap-column to another.")
    unit = options.cap_unit or _stated_unit(sheet, at)
    unit = unit or _likely_unit(float(np.nanmax(values)), sheet.names[at], remarks)
    if unit in ("percent", "share") or uncapped.any():
        if np.isnan(limit_w).all():
            cause = "has uncapped rows" if uncapped.any() else "is relative to the GPU's limit"
            raise TraceError(
                f"{quote(sheet.names[at])} {cause}. Give the limit with --gpu-limit-w."
            )
        remarks.note(f"The GPU's limit is taken as {np.nanmax(limit_w):,.0f} W.")
    size = {"percent": limit_w / 100, "share": limit_w}.get(unit, names.WATTS.get(unit, np.nan))
    caps_w = np.where(uncapped, limit_w, values * size)
    if not GPU_W[0] <= np.nanmax(caps_w, initial=0) <= GPU_W[1]:
        raise TraceError(
            f"the highest cap in {quote(sheet.names[at])} is {np.nanmax(caps_w, initial=0):,.6g} "
            "W, which is not one GPU's. Give each GPU's cap, or correct it with --cap-unit."
        )
    mixed = np.ptp(caps_w, axis=0) > 0.5
    if mixed.all():
        raise TraceError(
            f"{sheet.titles(columns)} differ in every row, so no row has one cap for all its GPUs. "
            "Sweep all GPUs together; if one column is the cap, name it with --cap-column."
        )
    remarks.warn("Rows whose GPUs have different caps were left out", count=mixed.sum())
    cap_w = caps_w.mean(axis=0)
    remarks.warn("Rows with no cap were left out", count=(~(cap_w > 0)).sum())
    remarks.note(f"Cap: {sheet.titles(columns)}, in {unit}.")
    return np.where(mixed | ~(cap_w > 0), np.nan, cap_w.round(6)), columns


def _cap_columns(sheet: Sheet) -> list[int]:
    """One column, or one for each GPU."""
    found = [at for at in sheet.having("cap") if not _of_several(sheet.names[at])]
    for is_meant in (
        lambda at: len(set(sheet.cells[at])) > 1,
        lambda at: not names.has(sheet.names[at], frozenset({"tdp", "tgp"})),
        lambda at: _stated_unit(sheet, at) not in ("percent", "share"),
        lambda at: "enforced" in names.words(sheet.names[at]),
    ):
        found = list(filter(is_meant, found)) or found
    if not found:
        raise TraceError(
            f"no column of one GPU's power cap was found among {_all(sheet)}. Name it with "
            "--cap-column. If those are not the columns' names, set --header-row."
        )
    if len({names.family(sheet.names[at]) for at in found}) > 1:
        raise TraceError(f"{sheet.titles(found)} could each be the cap. Set --cap-column to one.")
    return found


def _all(sheet: Sheet) -> str:
    return sheet.titles(list(range(len(sheet.names))))


def _of_several(name: str) -> bool:
    return names.has(name, _SEVERAL) and not _EACH.search(name)


def _stated_unit(sheet: Sheet, at: int) -> str | None:
    name = f"{sheet.names[at]} {sheet.suffix(at)}"
    if "%" in name or names.has(name, frozenset({"pct", "percent", "percentage"})):
        return "percent"
    return sheet.unit(at) or ("share" if names.has(name, _SHARE) else None)


def _likely_unit(highest: float, name: str, remarks: Remarks) -> str:
    fits = (u for u in ("W", "mW") if MOST_PERCENT < highest * names.WATTS[u] <= GPU_W[1])
    if (unit := next(fits, None)) is None:
        raise TraceError(
            f"the unit of {quote(name)} is not stated, and it reaches {highest:g}. If it is one "
            "GPU's cap, set --cap-unit to mW, W or kW, or to percent or share of the limit."
        )
    remarks.warn(
        f"No unit is stated for {quote(name)}; {unit} was taken from its size. If not, set "
        "--cap-unit."
    )
    return unit


def _limit_w(sheet: Sheet, caps: list[int], options: CapOptions) -> Floats:
    """By row: the table's own, or else the option's."""
    for at in sheet.having("limit", "cap"):
        rated = sheet.roles[at] == "limit" or names.has(sheet.names[at], frozenset({"tdp", "tgp"}))
        if rated and at not in caps and (unit := sheet.unit(at)) in names.WATTS:
            return sheet.values(at) * names.WATTS[unit]
    return np.full(len(sheet.cells[0]), options.gpu_limit_w or np.nan)


def read_power_w(
    sheet: Sheet, columns: list[int], cap_w: Floats, given: bool, remarks: Remarks
) -> tuple[Floats, list[int]]:
    """The mean for each GPU, and the columns used. NaN unless its name and its size both fit."""
    absent = np.full(len(cap_w), np.nan)
    if not columns:
        return absent, []
    own = [at for at in columns if given or not _of_several(sheet.names[at])]
    own = [at for at in own if _EACH.search(sheet.names[at])] or own
    own = [at for at in own if names.has(sheet.names[at], names.GPU) and not given] or own
    counts = sheet.having("gpus")[:1]
    totals = [at for at in columns if counts and names.has(sheet.names[at], names.GPU)]
    used = own or totals[:1]
    cause = "may be the total of several GPUs"
    if len({names.family(sheet.names[at]) for at in used}) > 1:
        cause = "could each be the GPU's power"
    elif used:
        sizes = [names.WATTS.get(sheet.unit(at) or "W", np.nan) for at in used]
        power_w = np.mean([sheet.values(at) * e for at, e in zip(used, sizes, strict=True)], axis=0)
        if not own:
            power_w = power_w / np.maximum(sheet.values(counts[0]), 1)
        if not (power_w > OVERSHOOT * cap_w).any():
            if (power_w > GPU_W[0]).any():
                divided = "" if own else f", divided by {sheet.titles(counts)}"
                remarks.note(f"Power for each GPU: {sheet.titles(used)}{divided}.")
                return np.where(power_w > 0, power_w, np.nan), used + counts * (not own)
            cause = "is too small to be a GPU's watts"
    remarks.warn(
        f"No power was read: {sheet.titles(used or columns)} {cause}. Give a column of one GPU's "
        "mean power with its unit, and name it with --gpu-power-column."
    )
    return absent, []
