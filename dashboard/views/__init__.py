"""The views. Each is a module with:

- `TITLE`; `layout(room)`, its components; and `draw(room, snapshot, choices)`, their new values;
- `PANES`, those of the values that Plotly or Dash draws, and `TIME_CHARTS`, its charts
  that zoom in time;
- `CONTROLS`: by the id of a control, the key of the address that it sets;
- `EVERY_S`, the least time between its redraws, and `ALWAYS`, to redraw while the run stands too;
- if it has them, `ACTIONS` for its buttons and `connect(app, room)` for its callbacks.
"""

from types import ModuleType

from powerctl.dashboard.views import cooling, grid, power, runs, site, supply, what_if

VIEWS: dict[str, ModuleType] = {
    "power": power,
    "site": site,
    "supply": supply,
    "grid": grid,
    "cooling": cooling,
    "what-if": what_if,
    "runs": runs,
}
