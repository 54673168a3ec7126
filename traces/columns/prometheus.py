"""The reply to a Prometheus range query."""

from dataclasses import replace
from typing import Any

from powerctl.traces.cells.numbers import float_or_nan
from powerctl.traces.columns import formats
from powerctl.traces.columns.channel import Log, from_pairs
from powerctl.traces.columns.tabular import choose_metrics
from powerctl.traces.options import TraceOptions
from powerctl.traces.remarks import Remarks, quote
from powerctl.traces.trace import TraceError


def series_in(value: Any) -> list[Any]:
    """The series of a range query: from the API's reply, a part of it, or several replies."""
    if isinstance(value, list):
        return [series for each in value if isinstance(each, dict) for series in series_in(each)]
    if not isinstance(value, dict):
        return []
    if value.get("status") == "error":
        raise TraceError(f"Prometheus answered {quote(value.get('error'))}. Fix the query.")
    if "resultType" in value and (value["resultType"] != "matrix" or not value.get("result")):
        raise TraceError(
            "the query gave no range of readings. Use query_range, over the job's time."
        )
    if "metric" in value and "values" in value:
        return [value]
    return series_in(value.get("data", value.get("result")))


def read_series(series: list[Any], options: TraceOptions, remarks: Remarks) -> Log:
    channels = []
    for each in series:
        try:
            labels = {key: str(text) for key, text in each["metric"].items()}
            readings = [(float(time_s), float_or_nan(value)) for time_s, value in each["values"]]
        except (ValueError, TypeError, AttributeError, OverflowError):
            raise TraceError(
                "a series is not labels with [time, value] pairs. Export it again."
            ) from None
        quantity = labels.pop("__name__", "value")
        for number, key in enumerate((options.device_column or "").split(","), 1):
            if key.strip() in labels:
                labels[f"device {number}"] = labels.pop(key.strip())
        channels.append(from_pairs(quantity, labels, readings))
    format = formats.detect([channel.quantity for channel in channels])
    models = [channel.labels.get("modelName", "") for channel in channels]
    return Log(
        replace(format, name="prometheus"),
        choose_metrics(channels, format, options, remarks),
        models=models,
    )
