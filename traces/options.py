"""What a user may say about a trace, where its content does not."""

import math
import re
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple, get_args

from powerctl.traces.trace import TraceError

Align = Literal["clock", "start"]
DateOrder = Literal["dmy", "mdy", "ymd"]
Decimal = Literal["point", "comma"]
TimeUnit = Literal["ns", "us", "ms", "s", "min", "h", "d"]
Unit = Literal["uW", "mW", "W", "kW", "MW", "J", "mJ", "uJ", "kJ", "Wh", "kWh", "MWh"]
Energy = Literal["counter", "interval"]
Sign = Literal["positive", "negative", "both"]
CapUnit = Literal["mW", "W", "kW", "percent", "share"]
RequestUnit = Literal["row", "count", "counter", "per_s", "per_min", "per_h"]
Grouping = Literal["combine", "each"]

MAX_DEVICES = 100_000
_CHOICES = {
    "align": Align,
    "date_order": DateOrder,
    "decimal": Decimal,
    "energy": Energy,
    "sign": Sign,
    "time_unit": TimeUnit,
    "unit": Unit,
}


class Condition(NamedTuple):
    column: str
    values: str  # with commas, or with * for any text
    keeps: bool  # whether the rows that match are kept, or dropped


@dataclass(frozen=True)
class TraceOptions:
    """Each field is a flag (`--time-column`) and a job's key (`trace_time_column`)."""

    align: Align | None = None  # default: by clock
    from_s: float | None = None
    to_s: float | None = None
    time_column: str | None = None  # a name, or a position from 1
    power_column: str | None = None  # the same; several with commas, or with * for any text
    device_column: str | None = None
    devices: int | None = None  # how many take turns in rows that do not name them
    select: str | None = None  # the devices to keep, by name
    unit: Unit | None = None
    interval_s: float | None = None  # between a device's rows, in place of a time column
    time_unit: TimeUnit | None = None
    date_order: DateOrder | None = None
    decimal: Decimal | None = None
    sheet: str | None = None
    energy: Energy | None = None
    header_row: int | None = None  # the line that names the columns, from 1
    time_format: str | None = None  # in strptime's codes
    sign: Sign | None = None  # that a load has in the log, or both if it exports; default: positive
    where: str | None = None  # the rows to keep: COLUMN=VALUES or COLUMN!=VALUES, joined by ;

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            _check_choice(self, name, choices)
        for name, least in (("from_s", 0), ("to_s", 1e-6), ("interval_s", 1e-6)):
            value = getattr(self, name)
            if value is not None and not (math.isfinite(value) and least <= value <= 1e9):
                raise TraceError(f"{flag(name)} is {value:g}. Give seconds from {least:g} to 1e9.")
        if self.devices is not None and not 1 <= self.devices <= MAX_DEVICES:
            raise TraceError(f"--devices is {self.devices}. Give 1 to {MAX_DEVICES:,}.")
        if self.to_s is not None and self.to_s <= (self.from_s or 0):
            raise TraceError("The window ends before it starts. Set --to-s above --from-s.")
        if self.time_column and self.interval_s:
            raise TraceError("--time-column and --interval-s both give the times. Leave one out.")
        if self.header_row is not None and self.header_row < 1:
            raise TraceError(f"--header-row is {self.header_row}. Count the lines from 1.")
        if self.time_format is not None and "%" not in self.time_format:
            raise TraceError("--time-format has no % code. Write it like '%d/%m/%Y %H:%M'.")
        if self.time_format and (self.time_unit or self.interval_s):
            other = "--time-unit" if self.time_unit else "--interval-s"
            raise TraceError(f"--time-format and {other} both give the times. Leave one out.")
        self.conditions()

    def conditions(self) -> list[Condition]:
        """What `where` asks of a row."""
        found = []
        for part in self.where.split(";") if self.where is not None else ():
            column, equals, values = part.partition("=")
            if not (equals and column.removesuffix("!").strip()):
                fix = "Write COLUMN=VALUES or COLUMN!=VALUES, and join several with ';'."
                raise TraceError(f"--where is {self.where!r:.80}. {fix}")
            found.append(Condition(column.removesuffix("!").strip(), values, column[-1] != "!"))
        return found

    def job_keys(self) -> dict[str, object]:
        """The options that are set, as a job's keys."""
        return {f"trace_{name}": value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class CapOptions:
    """What a user may say about a cap table. Each field is a flag (`--cap-column`)."""

    cap_column: str | None = None  # a name, or a position from 1; one for each GPU with *
    throughput_column: str | None = None  # the same; several are a workload each
    step_time_column: str | None = None  # the time that a fixed amount of work takes
    gpu_power_column: str | None = None  # one GPU's mean power, or none
    workload_column: str | None = None  # the columns that name a row's workload, or none
    workload: str | None = None  # the workloads to keep, by name, with commas or *
    cap_unit: CapUnit | None = None
    gpu_limit_w: float | None = None  # for caps that are a share of it, and for uncapped rows

    def __post_init__(self) -> None:
        _check_choice(self, "cap_unit", CapUnit)
        if self.gpu_limit_w is not None and not 0 < self.gpu_limit_w < math.inf:
            raise TraceError(f"--gpu-limit-w is {self.gpu_limit_w:g}. Give one GPU's limit in W.")
        if self.throughput_column and self.step_time_column:
            raise TraceError(
                "--throughput-column and --step-time-column both give the speed. Leave one out."
            )


@dataclass(frozen=True)
class RequestOptions:
    """What a user may say about a request log. Each field is a flag (`--request-column`)."""

    request_column: str | None = None  # each interval's requests; several are added
    request_unit: RequestUnit | None = None  # row: each row is one request
    prompt_column: str | None = None  # of tokens, or none
    generated_column: str | None = None
    demand_step_s: float | None = None  # default: the log's own interval, or a minute

    def __post_init__(self) -> None:
        _check_choice(self, "request_unit", RequestUnit)
        if self.demand_step_s is not None and not 1e-3 <= self.demand_step_s <= 1e9:
            raise TraceError(f"--demand-step-s is {self.demand_step_s:g}. Give 0.001 to 1e9.")


def _check_choice(options: object, name: str, choices: object) -> None:
    if getattr(options, name) not in (None, *get_args(choices)):
        known = ", ".join(get_args(choices))
        raise TraceError(f"{flag(name)} is {getattr(options, name)!r}. Use one of: {known}.")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


_NAMES = [field.name for field in fields(TraceOptions)] + ["scope", "limit_w"]


def with_keys(message: str) -> str:
    """A reader's message, for someone who is editing a scenario."""
    pattern = rf"(?<![\w/-])({'|'.join(map(flag, _NAMES))})(?![\w-])"
    return re.sub(pattern, lambda found: "trace_" + found[1][2:].replace("-", "_"), message)


def with_flags(message: str) -> str:
    """The reverse, for a command that passes its flags on as a job's keys."""
    pattern = rf"(?<![\w/.])trace_({'|'.join(_NAMES[:-2])})(?!\w|\.\w)"
    return re.sub(pattern, lambda found: flag(found[1]), message)
