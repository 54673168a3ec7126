"""The reply to a Prometheus range query."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from powerctl.traces.cells.numbers import float_or_nan
from powerctl.traces.columns import formats, kinds
from powerctl.traces.columns.channel import Log, from_pairs
from powerctl.traces.columns.tabular import choose_metrics
from powerctl.traces.options import TraceOptions
from powerctl.traces.remarks import Remarks, quote
from powerctl.traces.tables.reshaping import kept_by
from powerctl.traces.trace import TraceError

MAX_DEPTH = 6


def series_in(value: Any, remarks: Remarks) -> list[Any]:
    """The series of a range query: from the API's reply, a part of it, or several replies."""
    pages = list(_pages(value, remarks, 0))
    if pages and not any(pages):
        raise _no_range()
    text = "Replies with no series were passed over, so their time has no readings"
    remarks.warn(text, count=sum(not page for page in pages))
    return [series for page in pages for series in page]


def _no_range() -> TraceError:
    return TraceError("the query gave no range of readings. Use query_range, over the job's time.")


def _pages(value: Any, remarks: Remarks, depth: int) -> Iterator[list[Any]]:
    if isinstance(value, list) and depth < MAX_DEPTH:
        for each in value:
            yield from _pages(each, remarks, depth + 1)
    if not isinstance(value, dict) or depth >= MAX_DEPTH:
        return
    if value.get("status") == "error" and "error" in value:
        raise TraceError(f"Prometheus answered {quote(value.get('error'))}. Fix the query.")
    if value.get("status") == "success":
        _repeat_remarks(value, remarks)
    if "resultType" in value and value["resultType"] != "matrix":
        raise _no_range()
    if "resultType" in value and not value.get("result"):
        yield []
    elif "metric" in value and "values" in value:
        yield [value]
    else:
        yield from _pages(value.get("data", value.get("result")), remarks, depth + 1)


def _repeat_remarks(reply: dict[str, Any], remarks: Remarks) -> None:
    for key in ("warnings", "infos"):
        said = reply.get(key) or []
        for text in said[:20] if isinstance(said, list) else [said]:
            remarks.warn(f"The server said: {str(text)[:300]!r}.")
    if reply.get("isPartial"):  # VictoriaMetrics
        remarks.warn("The server said that its reply is partial, so devices may be missing.")


def labels_and_readings(series: Any) -> tuple[dict[str, str], list[tuple[float, float]]]:
    try:
        labels = {key: str(text) for key, text in series["metric"].items()}
        return labels, [(float(time_s), float_or_nan(value)) for time_s, value in series["values"]]
    except (ValueError, TypeError, AttributeError, OverflowError):
        raise TraceError(
            "a series is not labels with [time, value] pairs. Export it again."
        ) from None


def read_series(series: list[Any], options: TraceOptions, remarks: Remarks) -> Log:
    channels, found = [], list(map(labels_and_readings, series))
    kinds.refuse_requests(list({e.get("__name__", ""): None for e, _ in found}), options)
    for condition in options.conditions():
        texts = list(dict.fromkeys(labels.get(condition.column, "") for labels, _ in found))
        kept = dict(zip(texts, kept_by(condition, texts), strict=True))
        found = [each for each in found if kept[each[0].get(condition.column, "")]]
    if not found:
        raise TraceError("no series meets all that --where asks. Leave a condition out.")
    for labels, readings in found:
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
