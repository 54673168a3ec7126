"""Writes the JSON schemas into the protocol's reference page, for `make docs`."""

import inspect
import json
import re
import sys
from pathlib import Path
from typing import Any

from powerctl.hil import messages
from powerctl.models.core import signals

MARK = "<!-- `make docs` generates the rest of this page from the code. -->\n"
TOPICS = {
    "status": (messages.Status, None),
    "layout": (messages.LayoutMessage, signals.Layout),
    "telemetry": (messages.TelemetryMessage, signals.Telemetry),
    "meter": (messages.MeterMessage, messages.Meter),
    "command/{peer}": (messages.CommandMessage, signals.Command),
    "event": (messages.EventMessage, None),
    "error": (messages.Error, None),
    "log": (messages.LogLine, None),
}
# A field, and then its comment or its docstring.
_NOTE = re.compile(r'^    (\w+): [^#\n]*(?:# (.*)|\n    """(.*)""")', re.MULTILINE)


def schema(topic: str) -> dict[str, Any]:
    model, signal = TOPICS[topic]
    whole = model.model_json_schema()
    parts = [(part, getattr(signals, name, None)) for name, part in whole.get("$defs", {}).items()]
    for part, source in [(whole, signal), *parts]:
        part.pop("title")
        notes = _NOTE.findall(inspect.getsource(source)) if source else []
        for name, comment, docstring in notes:
            if name in part["properties"]:
                part["properties"][name]["description"] = comment or docstring
        for field in part["properties"].values():
            field.pop("title", None)
            field.pop("default", None)  # to leave a field out is not to send null
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | whole


def with_schemas(page: str) -> str:
    blocks = [f"\n### `{topic}`\n\n```json\n{_layout(schema(topic))}\n```\n" for topic in TOPICS]
    return page.partition(MARK)[0] + MARK + "".join(blocks)


def _layout(value: Any, indent: str = "", name: str = "") -> str:
    """JSON with one field to a line."""
    if name not in ("properties", "$defs") and not (
        isinstance(value, dict) and "properties" in value
    ):
        return json.dumps(value, ensure_ascii=False)
    inner = f"{indent}  "
    lines = [f'{inner}"{key}": {_layout(each, inner, key)}' for key, each in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_schemas(path.read_text(encoding="utf-8")), encoding="utf-8")
