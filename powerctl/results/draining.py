"""Whether a store is still draining, cycle over cycle, as the run ends."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.models.core.ledger import LOAD
from powerctl.models.plant.plant import Plant
from powerctl.models.sources.site_storage import SiteStore
from powerctl.results.series import Series

SHORT_S, LONG_S = 4.0, 40.0
# A drain is too slight to count only if it is so both for the store and for the site. By the first
# alone, a large enough store would cure any.
SLOWEST_EMPTYING_S, LEAST_LOAD_SHARE = 7 * 86400.0, 2e-4
# Entries of the event log at which a job's load falls for a while, and at which it comes back.
RESTS = ("checkpoint", "pause_job", "job_interrupted")
WAKES = ("pause_job_end", "job_restart", "replica_rejoin")
# And those after which an earlier drain may be over.
CURES = ("ceiling", "ceiling_end", "set", "set_end", "job_stop", "burn_in_end", "peer_back")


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
    load_w = plant.ledger.totals[plant.places[LOAD]] / max(plant.time_s, 1e-9)
    least_w = min(capacity_j / SLOWEST_EMPTYING_S, LEAST_LOAD_SHARE * load_w)
    for view in _views(plant, len(soc)):
        fall = _fall_per_step(view.of(soc), view, layout.target_soc)
        found_w = fall * capacity_j / plant.spec.run.step_s
        if found_w > max(least_w, drain_w) and not _will_stop(plant, store, series, view, found_w):
            drain_w = found_w
    left = soc[-1]
    if store == "rack_battery" and (keys := plant.spec.rack_battery) and left > keys.reserve_share:
        left -= keys.reserve_share  # it stops shaving there
    empty_in_s = float(left * capacity_j / drain_w) if drain_w else None
    return {"draining": bool(drain_w), "empty_in_s": empty_in_s}


def _views(plant: Plant, rows: int) -> Iterator[View]:
    """Of the last few training steps, the last minutes, and the last checkpoints."""
    run, jobs = plant.spec.run, plant.state.jobs.jobs
    cycle_s = float((jobs["compute_s"] * jobs["stretch"] + jobs["communicate_s"]).max())
    short = run.period_ticks(max(SHORT_S, 2 * cycle_s))
    long = min(run.period_ticks(max(LONG_S, 3 * cycle_s)), rows // 3)
    for view in (View(short, short, 0.35), View(long, long, 0.1)):
        yield view
        yield from (view._replace(back=back) for back in _since_rests(plant, view.span))
    for keys in plant.spec.jobs.values():
        if keys.checkpoint_every_s:
            yield View(long, run.ticks(keys.checkpoint_every_s + keys.checkpoint_s), 0.25)


def _since_rests(plant: Plant, span: int) -> Iterator[int]:
    """Steps since each of the last rests began, while they follow too closely to show a drain."""
    run, jobs = plant.spec.run, plant.state.jobs.jobs
    reach = span + run.ticks((jobs["checkpoint_s"] + jobs["ramp_s"] + jobs["stagger_s"]).max())
    down = ((jobs["working_share"] < 1) & ~jobs["ended"]).any()
    from_tick, left = -1 if down else plant.tick - reach, len(jobs) + 1
    for entry in reversed(plant.log):
        tick = run.ticks(entry.time_s)
        if tick < from_tick or entry.kind in CURES or not left:
            return
        if entry.kind in WAKES:
            from_tick = -1  # its rest may have been long
        elif entry.kind in RESTS:
            yield plant.tick - tick
            from_tick, left = tick - reach, left - 1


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
        if back_s is None or (since := plant.tick - run.ticks(back_s)) >= view.back + view.span:
            return False
        soc = series.column(f"{store}_soc")[-since - 1 :]
        return bool(soc[-1] >= soc[0])
    site = plant.state.site_storage
    if site.firmware["held_back_tick"][0] < end_tick - view.lag:
        return True
    soc, power_mw, grid_mw = (
        view.of(series.column(name)).copy()
        for name in ("site_storage_soc", "site_storage_mw", "grid_mw")
    )
    ceiling_w = plant.devices["ceiling"].outlook().now_mw * 1e6
    return spare_recharge_w(site, soc, power_mw * 1e6, grid_mw * 1e6, ceiling_w) > drain_w


def spare_recharge_w(
    site: SiteStore, soc: Floats, power_w: Floats, grid_w: Floats, ceiling_w: float
) -> float:
    """How much more the cells would gain over this stretch, were they all but empty.

    The lower its charge, the higher the firmware aims the meter. That counts only while the
    ceiling and the inverter leave room.
    """
    inverter, cell, store = site.setting, site.setting.cell, site.firmware[0]
    if inverter.command[0] or inverter.measured[0]:
        return 0.0
    most_w = inverter.most_restore_w
    ripple = soc - np.linspace(soc[0], soc[-1], len(soc))
    now_w, lowest_w = (
        min((inverter.target_j - each * cell.capacity_j) * inverter.restore_per_s, most_w)
        for each in (soc.mean(), ripple.mean() - ripple.min())
    )
    room_w = ceiling_w - store["margin_w"] - grid_w if inverter.hold_ceiling else np.inf
    more_w = np.clip(np.minimum(room_w, power_w + cell.power_w), 0, max(lowest_w - now_w, 0))
    more_w[power_w >= 0.999 * cell.power_w] = 0  # it is asked for more than that already
    return float(more_w.mean() * (1 - cell.in_loss))
