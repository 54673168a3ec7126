"""Whether a store is still draining, cycle over cycle, as the run ends."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from powerctl.models.electrical.site_storage import spare_recharge_w
from powerctl.models.plant import Plant
from powerctl.models.signals import Floats
from powerctl.results.series import Series

SHORT_S, LONG_S = 4.0, 40.0
# A drain is too slight to count only if it is so both for the store and for the site. By the first
# alone, a large enough store would cure any.
SLOWEST_EMPTYING_S, LEAST_LOAD_SHARE = 7 * 86400.0, 2e-4
# Entries of the event log at which a job's load falls for a while, and at which it comes back.
RESTS = ("checkpoint", "pause_job", "job_interrupted")
WAKES = ("pause_job_end", "job_restart", "replica_rejoin")


class View(NamedTuple):
    """Three windows of `size` steps, `lag` apart, that end `back` steps before the run does."""

    size: int
    lag: int
    evenness: float  # each of the two falls must be this share of their sum
    back: int = 0

    @property
    def span(self) -> int:
        return self.size + 2 * self.lag

    def of(self, values: Floats) -> Floats:
        return values[max(len(values) - self.back - self.span, 0) : max(len(values) - self.back, 0)]


def drain_figures(plant: Plant, store: str, series: Series) -> dict[str, Any]:
    layout, soc = plant.layout.stores[store], series.column(f"{store}_soc")
    capacity_j, drain_w = layout.energy_mwh * 3.6e9, 0.0
    load_w = plant.state.meter.totals["load_j"][0] / max(plant.time_s, 1e-9)
    least_w = min(capacity_j / SLOWEST_EMPTYING_S, LEAST_LOAD_SHARE * load_w)
    for view in _views(plant, len(soc)):
        fall = _fall_per_step(view.of(soc), view, layout.target_soc)
        found_w = fall * capacity_j / plant.spec.run.step_s
        if found_w > max(least_w, drain_w) and not _will_stop(plant, store, series, view, found_w):
            drain_w = found_w
    empty_in_s = float(soc[-1] * capacity_j / drain_w) if drain_w else None
    return {"draining": bool(drain_w), "empty_in_s": empty_in_s}


def _views(plant: Plant, rows: int) -> Iterator[View]:
    """Of the last few training steps, the last minutes, and the last checkpoints."""
    run, jobs = plant.spec.run, plant.state.workload.jobs
    cycle_s = float((jobs["compute_s"] * jobs["stretch"] + jobs["communicate_s"]).max())
    short = run.period_ticks(max(SHORT_S, 2 * cycle_s))
    long = min(run.period_ticks(max(LONG_S, 3 * cycle_s)), rows // 3)
    for view in (View(short, short, 0.35), View(long, long, 0.1)):
        yield view
        if back := _since_rest(plant, view.span):
            yield view._replace(back=back)
    for keys in plant.spec.jobs.values():
        if keys.checkpoint_every_s:
            yield View(long, run.ticks(keys.checkpoint_every_s + keys.checkpoint_s), 0.25)


def _since_rest(plant: Plant, span: int) -> int:
    """Steps since the last rest began, if it reaches into the last `span` and so hides a drain.

    0 if there is none, or if anything else has happened since.
    """
    run, jobs = plant.spec.run, plant.state.workload.jobs
    reach = span + run.ticks((jobs["checkpoint_s"] + jobs["ramp_s"] + jobs["stagger_s"]).max())
    down = (jobs["working_share"] < 1) & ~jobs["ended"]
    if not plant.log or (plant.tick - run.ticks(plant.log[-1].time_s) > reach and not down.any()):
        return 0
    last = next((each for each in reversed(plant.log) if each.kind not in WAKES), None)
    return plant.tick - run.ticks(last.time_s) if last and last.kind in RESTS else 0


def _fall_per_step(soc: Floats, view: View, target_soc: float) -> float:
    """0 unless the mean charge falls through the view's windows.

    The fall, and the distance under the target, must be more than the charge's ripple explains.
    """
    size, lag = view.size, view.lag
    if size < 1 or len(soc) < view.span:
        return 0.0
    windows = [soc[index * lag :][:size] for index in range(3)]
    first, middle, last = np.average(windows, axis=1, weights=np.hanning(size + 2)[1:-1])
    fall = first - last
    # The calmest window, because a checkpoint in one of them is no ripple.
    ripple = min(np.ptp(each + fall * np.arange(size) / (2 * lag)) for each in windows)
    steady = min(first - middle, middle - last) > view.evenness * fall
    low = target_soc - last > min(3 * ripple, 0.1)
    return float(fall / (2 * lag)) if steady and low and fall > 0.5 * ripple else 0.0


def _will_stop(plant: Plant, store: str, series: Series, view: View, drain_w: float) -> bool:
    """Whether the fall's cause is over, or the store's own law will level it off before empty."""
    end_tick, run = plant.tick - view.back, plant.spec.run
    if store != "site_storage":
        back_s = max((e.time_s for e in plant.log if e.kind == "utility_loss_end"), default=None)
        return back_s is not None and run.ticks(back_s) > end_tick - view.span
    site = plant.state.site_store
    if site.state["held_back_tick"][0] < end_tick - view.lag:
        return True
    soc, power_mw, grid_mw = (
        view.of(series.column(name)).copy()
        for name in ("site_storage_soc", "site_storage_mw", "grid_mw")
    )
    ceiling_w = plant.ceiling.outlook(plant.tick).now_mw * 1e6
    return spare_recharge_w(site, soc, power_mw * 1e6, grid_mw * 1e6, ceiling_w) > drain_w
