"""The options of every command that reads traces.

    @takes_trace_options
    def command(path: Path, trace_options: TraceOptions, combine: Combine = False, ...): ...

The decorator puts one flag for each field of TraceOptions in the place of `trace_options`.
`trace_options.job_keys()` gives them as a job's `trace_*` keys.
`takes_cap_options` and `takes_request_options` do the same for `cap_options` and `request_options`.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from powerctl.errors import InputError
from powerctl.traces import TraceError, TraceOptions
from powerctl.traces.options import CapOptions, Grouping, RequestOptions, flag

Combine = Annotated[
    bool, typer.Option("--combine", help="A folder's files are the devices of one trace.")
]
Each = Annotated[bool, typer.Option("--each", help="A folder's files are one trace each.")]

# By field of TraceOptions: type, metavar, help. TraceOptions checks the values.
_FLAGS = {
    "align": (str, "clock|start", "Line devices up by their clocks (default) or first readings."),
    "from_s": (float, "S", "Skip the trace before this time."),
    "to_s": (float, "S", "Skip the trace after this time."),
    "time_column": (str, "COLUMN", "A name, or a position from 1."),
    "power_column": (str, "COLUMNS", "The columns or nested fields to add, with commas or *."),
    "device_column": (str, "COLUMNS", "What names each row's device, or none."),
    "devices": (int, "N", "How many devices take turns in rows that do not name them."),
    "select": (str, "DEVICES", "The devices to keep, by name, with commas or *."),
    "unit": (str, "UNIT", "mW, W, kW or MW; for an energy counter mJ, J, Wh, kWh or MWh."),
    "interval_s": (float, "S", "Time between a device's rows, in place of a time column."),
    "time_unit": (str, "UNIT", "Of times that are numbers: ns, us, ms, s, min, h or d."),
    "date_order": (str, "dmy|mdy|ymd", "Of dates such as 01/02/2026."),
    "decimal": (str, "point|comma", "The decimal mark, in numbers such as 1,234."),
    "sheet": (str, "NAME", "The sheet of a workbook."),
    "energy": (str, "counter|interval", "Whether energy is a running sum, or each interval's."),
    "header_row": (int, "N", "The line that names the columns, counted from 1."),
    "time_format": (str, "FORMAT", "How the times are written, such as '%d/%m/%Y %H:%M'."),
    "sign": (str, "positive|negative|both", "The sign that a load has; both, if it also exports."),
    "where": (str, "COLUMN=VALUES", "The rows to keep. != drops them, and ; joins conditions."),
}
_CAP_FLAGS = {
    "cap_column": (str, "COLUMNS", "The power cap, or one for each GPU."),
    "throughput_column": (str, "COLUMNS", "The work done in a unit of time."),
    "step_time_column": (str, "COLUMNS", "The time that a fixed amount of work takes."),
    "gpu_power_column": (str, "COLUMNS", "One GPU's mean power, or none."),
    "workload_column": (str, "COLUMNS", "What names each row's workload, or none."),
    "workload": (str, "NAMES", "The workloads to keep, with commas or *."),
    "cap_unit": (str, "UNIT", "mW, W or kW; or percent or share of the GPU's limit."),
    "gpu_limit_w": (float, "W", "The GPU's limit, for relative caps and uncapped rows."),
}
_REQUEST_FLAGS = {
    "request_column": (str, "COLUMNS", "Each interval's count or rate of requests."),
    "request_unit": (str, "UNIT", "What a row holds: row, count, counter, per_s, per_min, per_h."),
    "prompt_column": (str, "COLUMN", "The prompt tokens, or none."),
    "generated_column": (str, "COLUMN", "The generated tokens, or none."),
    "demand_step_s": (float, "S", "The interval that requests are counted over."),
}
Command = Callable[..., None]


def _takes(
    argument: str, kind: type, flags: dict[str, Any], panel: str | None = None
) -> Callable[[Command], Command]:
    """Give a command flags in the place of one argument, and report TraceErrors as bad input."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapped(**given: Any) -> None:
            try:
                options = kind(**{name: given.pop(name) for name in flags})
                command(**{argument: options}, **given)
            except TraceError as error:
                raise InputError(str(error)) from None

        own = inspect.signature(command).parameters.values()
        parameters = [each for each in own if each.name != argument]
        parameters += [_parameter(name, panel, *rest) for name, rest in flags.items()]
        wrapped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapped.__annotations__ = {each.name: each.annotation for each in parameters}
        return wrapped

    return decorate


takes_trace_options = _takes("trace_options", TraceOptions, _FLAGS)
takes_cap_options = _takes("cap_options", CapOptions, _CAP_FLAGS, "Cap tables")
takes_request_options = _takes("request_options", RequestOptions, _REQUEST_FLAGS, "Request logs")


def grouping(combine: bool, each: bool) -> Grouping | None:
    if combine and each:
        raise InputError("--combine and --each contradict each other. Leave one out.")
    return "combine" if combine else "each" if each else None


def _parameter(
    name: str, panel: str | None, kind: type, metavar: str, text: str
) -> inspect.Parameter:
    option = typer.Option(flag(name), metavar=metavar, help=text, rich_help_panel=panel)
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
