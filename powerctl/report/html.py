"""Pieces of a page that works offline. All text that goes in is escaped."""

import json
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

from powerctl.report import style
from powerctl.report.panels import Figure


def document(title: str, body: Iterable[str]) -> str:
    from plotly.offline import get_plotlyjs

    css, script = (
        Path(__file__).with_name(name).read_text(encoding="utf-8")
        for name in ("report.css", "report.js")
    )
    script = f"const CONFIG = {json.dumps(style.CONFIG)};\n{script}"
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<link rel="icon" href="data:,"><title>{escape(title)}</title><style>{css}</style></head>'
        f"<body><main>{''.join(body)}</main>"
        f"<script>{get_plotlyjs()}</script><script>{script}</script></body></html>"
    )


def tag(name: str, text: Any, css_class: str = "") -> str:
    attribute = f' class="{css_class}"' if css_class else ""
    return f"<{name}{attribute}>{escape(str(text))}</{name}>"


def section(title: str, lead: str, *parts: str) -> str:
    heading = tag("h2", title) + (tag("p", lead, "lead") if lead else "")
    return f"<section>{heading}{''.join(parts)}</section>"


def chart(figure: Figure) -> str:
    data = json.dumps(figure, separators=(",", ":")).replace("<", "\\u003c")
    return (
        f'<div class="chart"></div><script class="figure" type="application/json">{data}</script>'
    )


def table(rows: Iterable[Sequence[Any]], head: Sequence[str] = ()) -> str:
    return table_of(("".join(tag("td", cell) for cell in row) for row in rows), head)


def table_of(lines: Iterable[str], head: Sequence[str]) -> str:
    """Each line is a row's cells, as HTML. On paper the head is repeated on each sheet."""
    top = f"<thead><tr>{''.join(tag('th', cell) for cell in head)}</tr></thead>" if head else ""
    return f"<table>{top}{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def bullets(lines: Iterable[str], css_class: str = "") -> str:
    return f'<ul class="{css_class}">{"".join(tag("li", line) for line in lines)}</ul>'


def tiles(figures: Iterable[tuple[str, str]]) -> str:
    cells = (f"<div>{tag('dt', label)}{tag('dd', value)}</div>" for label, value in figures)
    return f'<dl class="tiles">{"".join(cells)}</dl>'
