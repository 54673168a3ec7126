"""The views. Each is a module with:

- `layout(room)`, its components, and `draw(room, snapshot, choices)`, new values for its `PANES`;
- `CHOICES`, its own controls by name, and `TIME_CHARTS`, those of its charts that zoom in time;
- `EVERY_S`, the least time between its redraws, and `FOLLOWS_FILES`, to redraw while paused too;
- if it has callbacks of its own, `connect(app, room)`.
"""

from types import ModuleType

from powerctl.dashboard.views import cooling, grid, power, runs, site

VIEWS: dict[str, ModuleType] = {
    "power": power,
    "site": site,
    "grid": grid,
    "cooling": cooling,
    "runs": runs,
}
