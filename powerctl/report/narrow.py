"""Changes to a chart's layout for a small screen, given as values by part of the layout.

A report's chart carries them in `layout.meta`, and report.js applies those that its width needs.
"""

from typing import Any

Layout = dict[str, Any]
NAME_PX = 16


def names_above_rows(layout: Layout) -> Layout:
    """For a chart with a row for each name, since a phone has no room beside the rows.

    Plotly's own labels inside a chart would hide the other axis's ticks, and can hang the page.
    """
    axis = layout["yaxis"]
    above = {"xref": "paper", "x": 0, "xanchor": "left", "yanchor": "bottom", "yshift": 9}
    names = [
        above | {"text": name, "y": row, "showarrow": False, "font": {"size": 11}}
        for name, row in zip(axis["ticktext"], axis["tickvals"], strict=True)
    ]
    bottom, top = axis["range"]
    return {
        "annotations": [*layout.get("annotations", ()), *names],
        "yaxis": {"showticklabels": False, "automargin": False, "range": [bottom, min(top, -0.8)]},
        "height": layout["height"] + NAME_PX * (len(names) + 1),
        "bargap": 0.7,
    }


def changed(layout: Layout, changes: Layout) -> Layout:
    return layout | {
        name: layout[name] | value if isinstance(value, dict) else value
        for name, value in changes.items()
    }
