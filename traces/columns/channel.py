"""What every format is read into, before anything is chosen, cleaned or added."""

import re
from dataclasses import dataclass, field

import numpy as np

from powerctl.traces.cells.numbers import Floats
from powerctl.traces.columns.formats import Format
from powerctl.traces.names import Role


@dataclass(eq=False)
class Channel:
    """One quantity of one device, in the order of the file."""

    quantity: str  # a column's or a metric's name
    role: Role
    labels: dict[str, str]
    time_s: Floats
    values: Floats  # NaN where there is no reading
    unit: str | None = None  # where the cells carry one
    column: int = 0  # tells two columns of one name apart
    name: str = ""  # the device's, once it is known
    counter_step_s: float | None = None  # between readings, where the power is from a counter


@dataclass
class Log:
    format: Format
    channels: list[Channel]
    local: bool = False  # on a wall clock with no offset
    models: list[str] = field(default_factory=list)  # text that may name the GPU
    one_clock: bool = False  # the channels are columns beside one column of times
    guessed: dict[str, str] = field(default_factory=dict)  # by label: its column, of no known kind


def split_labels(name: str) -> tuple[str, dict[str, str]]:
    """A Prometheus series as Grafana names it: 'METRIC{gpu="0"}'."""
    metric, brace, rest = name.partition("{")
    labels = dict(re.findall(r'(\w+)="?([^",}]*)', rest))
    if not (brace and labels):
        return name, {}
    return labels.pop("__name__", metric.strip()) or "value", labels


def from_pairs(
    quantity: str, labels: dict[str, str], readings: list[tuple[float, float]]
) -> Channel:
    """Power, from pairs of a time and a reading."""
    time_s, values = np.array(readings, float).reshape(-1, 2).T
    timed = np.abs(time_s) < 1e12
    return Channel(quantity, "power", labels, time_s[timed], values[timed])
