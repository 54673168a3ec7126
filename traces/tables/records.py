"""JSON records, however they are nested, as one table."""

import json
import re
from typing import Any

from powerctl.traces import names
from powerctl.traces.cells import dates
from powerctl.traces.opening.source import refuse_over
from powerctl.traces.remarks import NoTrace, Remarks
from powerctl.traces.tables.table import Table, rows_as_text, text_table
from powerctl.traces.trace import TraceError

Record = dict[str, Any]
MAX_CELLS = 20_000_000
MAX_DEPTH = 20
_BETWEEN = re.compile(r"[\s,]*")
_GPU_KEY = re.compile(r"(?i)(card|gpu)[ _]?\d+")


def parse_json(data: bytes, remarks: Remarks) -> Any:
    """One value, or a list of them where several follow each other."""
    text, decoder, at = data.decode(errors="replace").strip(), json.JSONDecoder(), 0
    values: list[Any] = []
    mended = False
    while at < len(text):
        try:
            value, end = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            if not mended:  # people who edit it leave a comma after the last item
                text, mended = text[:at] + re.sub(r",(?=\s*[\]}])", " ", text[at:]), True
                continue
            if len(values) < 2 or text.find("\n", at) >= 0:
                fix = "Export it again."
                raise TraceError(f"its JSON is damaged or cut short ({error}). {fix}") from None
            remarks.warn("The last line is cut short, and was dropped.")
            break
        values.append(value)
        at = _BETWEEN.match(text, end).end()  # type: ignore[union-attr]
    return values[0] if len(values) == 1 else values


def json_table(value: Any, remarks: Remarks) -> Table:
    records = _flat(value, "", 0)
    if len(records) < 2:
        raise NoTrace(
            "its JSON is neither a Prometheus range query nor a list of records. Give one."
        )
    return records_table(records, remarks)


def records_table(records: list[Record], remarks: Remarks) -> Table:
    keys = list(dict.fromkeys(key for record in records for key in record))
    refuse_over(len(keys) * len(records), MAX_CELLS, "cells")
    rows: list[list[Any]] = [keys, *([record.get(key) for key in keys] for record in records)]
    return text_table(iter([rows_as_text(rows)]), remarks, header_first=True)


def _flat(value: Any, path: str, depth: int) -> list[Record]:
    """A nested field is named by its path, with dots. A list's records each get a row."""
    if depth > MAX_DEPTH:
        return []
    if isinstance(value, list):
        return [row for each in value for row in _flat(each, path, depth + 1)]
    if not isinstance(value, dict):
        return []
    if listed := _as_list(value, outermost=not depth):
        return _flat(listed, path, depth + 1)
    own: Record = {}
    lists: dict[str, list[Record]] = {}
    for key, each in value.items():
        if isinstance(each, dict) and each.keys() == {"value", "unit"}:
            own[path + key] = f"{each['value']} {each['unit']}"
        elif not isinstance(each, dict | list):
            own[path + key] = each
        elif rows := _flat(each, f"{path}{key}.", depth + 1):
            if len(rows) == 1 and isinstance(each, dict) and not _as_list(each):
                own |= rows[0]
            else:
                lists[key] = rows
    if len(lists) == 1:
        ((key, rows),) = lists.items()
        lists[key] = _shortened(rows, path, key, own)
    refuse_over(len(own) * sum(map(len, lists.values())), MAX_CELLS, "cells")
    return [own | row for rows in lists.values() for row in rows] or [own] * bool(own)


def _shortened(rows: list[Record], path: str, key: str, own: Record) -> list[Record]:
    """'data' or 'samples' says nothing about the fields in it, but 'power_limits' does."""
    if names.role_of(key) != "unknown" and not names.is_time(key):
        return rows
    short = {name: path + name[len(path + key) + 1 :] for row in rows for name in row}
    short = {name: name if new in own else new for name, new in short.items()}
    return [{short[name]: cell for name, cell in row.items()} for row in rows]


def _as_list(value: Record, outermost: bool = False) -> list[Record]:
    """The records of an object that holds them by GPU or by time, or holds a list a column."""
    inner = {key: each for key, each in value.items() if isinstance(each, dict)}
    rest = {key: each for key, each in value.items() if key not in inner}
    if inner and all(map(_GPU_KEY.fullmatch, inner)):
        return [rest | {"gpu": key} | each for key, each in inner.items()]
    if inner and all(map(dates.is_stamp, inner)):
        return [rest | {"time": key} | each for key, each in inner.items()]
    columns = {
        key: each
        for key, each in value.items()
        if isinstance(each, list) and each and not isinstance(each[0], dict | list)
    }
    tabular = any(map(names.is_time, columns)) or (outermost and len(columns) == len(value) > 1)
    if tabular and len(set(map(len, columns.values()))) == 1:
        rest = {key: each for key, each in value.items() if key not in columns}
        rows = zip(*columns.values(), strict=True)
        return [rest | dict(zip(columns, row, strict=True)) for row in rows]
    return []
