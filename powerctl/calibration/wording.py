"""A calibration in words, for the terminal, the page and the scenario's comments."""

from collections import defaultdict
from typing import Any

from powerctl.calibration.findings import Findings, Fit
from powerctl.words import count_of

FIT_HEAD = ("Key", "Value", "Range", "Fitted to")
CHECK_HEAD = ("Predicted without being fitted", "Error")


def headline(found: Findings) -> str:
    count, left = len(found.fits), len(found.undetermined)
    fitted = f"Fitted {count_of(count, 'key')}." if count else "No key could be fitted."
    return fitted + f" {left} could not be determined." * bool(left and count)


def fit_rows(found: Findings) -> list[tuple[str, ...]]:
    return [(key, _value(fit.value), _range(fit), fit.source) for key, fit in found.fits.items()]


def check_rows(found: Findings) -> list[tuple[str, str]]:
    return [
        (what, f"{error:.2f} {unit}" if unit else f"{100 * error:+.1f} %")
        for what, error, unit in found.checks.values()
    ]


def undetermined(found: Findings) -> list[str]:
    keys = defaultdict(list)
    for dotted, reason in found.undetermined.items():
        table, _, name = dotted.rpartition(".")
        keys[table, reason].append(name)
    return [
        f"Could not determine {', '.join(names)} of {table}. {reason}"
        for (table, reason), names in keys.items()
    ]


def comment(fit: Fit) -> str:
    return f"fitted to {fit.source}; {_range(fit)}"


def _value(value: Any) -> str:
    return f"{len(value)} points" if isinstance(value, list) else f"{value:,g}"


def _range(fit: Fit) -> str:
    if not isinstance(fit.value, list):
        return f"{fit.low:,g} to {fit.high:,g}"
    points = zip(fit.low, fit.value, fit.high, strict=True)
    factors = [(low[1] / own[1], high[1] / own[1]) for low, own, high in points]
    slowest, fastest = min(each[0] for each in factors), max(each[1] for each in factors)
    return f"{100 * (slowest - 1):+.1f} to {100 * (fastest - 1):+.1f} %"
