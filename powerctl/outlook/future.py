"""A copy of a run that goes on with the load as it is, watched one window at a time."""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from powerctl.models.core.arrays import Flags, Floats, Records
from powerctl.models.core.queue import Rank
from powerctl.models.loads.fleet.device import Fault
from powerctl.models.loads.progress import walks_phases
from powerctl.models.loads.workload import NEVER_S
from powerctl.models.plant.plant import Plant
from powerctl.outlook import under_way
from powerctl.outlook.allowance import LONGEST_S
from powerctl.outlook.weather import hold_weather, warmer_k
from powerctl.results.verdict import store_states

LEAST_WINDOW_S, MOST_WINDOW_S, CYCLES_A_WINDOW = 30.0, 600.0, 6
SETTLING_WINDOWS, CHARGED_SHARE = 3, 0.02
MOST_CHECKPOINTS = 3  # of the largest jobs, which bounds the time that a site of many jobs takes
FLAT_OUT_SHARE = 0.995  # of the generators' load limit, which leaves room for a mean's ripple
_FREQUENCIES = "frequency_hz", "standby_hz"  # each reads 0 while nothing turns
_SAMPLED_AT = np.linspace(0, 1, 30)[1:]  # 29 times, out of step with a window's six cycles
_SAMPLE_WEIGHTS = np.sin(np.pi * _SAMPLED_AT) ** 2 / (np.sin(np.pi * _SAMPLED_AT) ** 2).sum()


class Charge(NamedTuple):
    """A store's charge through a window, as a share of its energy."""

    mean: float
    low: float
    high: float


class Window(NamedTuple):
    end_s: float  # since the end of the run
    resting: bool  # whether a job that will come back did not train in full
    charges: dict[str, Charge]
    battery_soc: Floats  # by rack, the mean charge of its battery
    heat: Floats  # of each node's breaker and then each feed's, as the window ends
    ups_j: Floats  # by building, the energy in its UPS as the window ends
    ups_overloading: Flags  # by building, whether its UPS is on battery with its overload timer up
    supply_c: Floats  # by building, the mean of the warmest coolant
    kept_j: Floats  # by building, the heat made so far less the heat sent outdoors
    made_j: Floats
    peak_share: float  # the meter's highest trailing mean since the last window ÷ the ceiling
    grid_mw: float  # with any generation; the means through the window
    cooling_mw: float
    cap_w: float
    frequency_hz: Floats  # of the site bus and the slowest standby; NaN unless it ran throughout
    flat_out: bool  # whether the generators on the site bus gave all that they can
    worked_s: Floats  # as `worked_so_far` gives it


class Checkpoint(NamedTuple):
    """The jobs that write their checkpoints together."""

    jobs: Flags
    every_s: float
    due_in_s: float  # from the end of the run


def worked_so_far(jobs: Records) -> Floats:
    """Return what has been done and what could have been, as two rows.

    There is a column for each job's work and running time. Then there is one for each job's served
    and offered demand, which goes on coming while an inference job is paused or down.
    """
    return np.block([[jobs["work_s"], jobs["served_s"]], [jobs["running_s"], jobs["demand_s"]]])


class Future:
    """Takes over a fork. Events that have begun still end, but no new one begins.

    No job starts, stops or fails, a trace repeats, and the weather stays as it is. Checkpoints wait
    for `checkpoint`, so that none hides a drain by falling in a window.
    """

    def __init__(self, fork: Any) -> None:
        self.run, self.plant = fork, fork.plant
        plant: Plant = self.plant
        self._began_s, jobs = plant.time_s, plant.state.jobs.jobs
        plant.close_frame()
        records = plant.queue.records
        records[:] = sorted(
            each
            for each in records
            if each.rank not in (Rank.BEGIN, Rank.JOB, Rank.PLAYBACK)
            and not isinstance(each.item, Fault)
        )
        self.warmer_k = warmer_k(plant)
        hold_weather(plant)
        self._every_s = jobs["checkpoint_every_s"].copy()
        self._kept = np.zeros(len(jobs), np.bool_)  # the jobs whose checkpoints are not held back
        self.first_checkpoint_s: float | None = None  # when one was first brought forward
        self._due_in_s = self._every_s - jobs["since_checkpoint_s"]
        jobs["checkpoint_every_s"], jobs["trace_loop"] = NEVER_S, True
        self.worked_s = worked_so_far(jobs)  # in the run itself
        self.path: tuple[tuple[float, Floats], ...] = ((0.0, self.worked_s),)  # of that, with times
        # By window, the highest load as a share of the ceiling, or of what trips its breaker.
        self.load_shares: tuple[float, ...] = ()
        self._logged, self._watched_tick = len(plant.log), plant.tick
        self.skips: tuple[tuple[float, float], ...] = ()  # when events were cut, and by how much
        self.shutdowns = plant.state.cooling.buildings["shutdowns"].copy()
        plant.state.meter.record[["over_ticks", "over_first_tick"]] = 0, -1

        phases_s = jobs["compute_s"] * jobs["stretch"] + jobs["communicate_s"]
        traced_s = (jobs["trace_count"] - 1) * jobs["trace_interval_s"]
        cycles_s = np.where(jobs["trace_count"] > 0, 2 * traced_s, CYCLES_A_WINDOW * phases_s)
        self.traced_s = np.where(self.working & (jobs["trace_count"] > 0), traced_s, 0.0)
        self.logs_were_played = False  # by a further fork
        longest_s = max(cycles_s[self.working].max(initial=0), plant.spec.site.ceiling_window_s)
        self.window_s = min(max(longest_s, LEAST_WINDOW_S), MOST_WINDOW_S)

    @property
    def elapsed_s(self) -> float:
        return self.plant.time_s - self._began_s

    @property
    def working(self) -> np.ndarray:
        jobs = self.plant.state.jobs.jobs
        return jobs["scheduled"] & ~jobs["ended"]

    @property
    def on_mains(self) -> bool:
        return bool(self.plant.state.intake.buildings["mains_good"].all())

    @property
    def in_an_outage(self) -> bool:
        """Whether backup or a passing island carries the site. Racks see no loss in an island."""
        bus = self.plant.state.bus.now[0]
        return not self.on_mains or bool(bus["islanded"] and not bus["permanent_island"])

    @property
    def has_unseen_trace(self) -> bool:
        """Whether a job has yet to go through all of its trace, which a cap makes longer."""
        jobs = self.plant.state.jobs.jobs
        seen_s = jobs["work_s"] - self.worked_s[0, : len(jobs)]
        unseen = (seen_s < self.traced_s) & ~jobs["stalled"]
        return bool(unseen.any()) and not self.logs_were_played

    @property
    def lag_s(self) -> float:
        """The longest that a cause may take to show in a cap, and then at the meter."""
        spec = self.plant.spec
        control_s = spec.sensors.poll_s + spec.sensors.delay_s + spec.controller.period_s
        control_s += spec.controller.stale_s + spec.gpu.cap_delay_s
        return spec.site.ceiling_window_s + control_s

    def checkpoints(self) -> list[Checkpoint]:
        """Return the checkpoints that move the load, the largest first."""
        jobs = self.plant.state.jobs.jobs
        pausing = self.working & walks_phases(jobs)
        pausing &= (self._every_s < NEVER_S) & ~self._kept
        times_s = np.array([self._every_s, self._due_in_s]).T
        found = []
        while pausing.any():
            first = pausing.argmax()
            together = pausing & (abs(times_s - times_s[first]) <= 1).all(axis=1)
            every_s = float(self._every_s[first] + jobs["checkpoint_s"][first])
            found.append(Checkpoint(together, every_s, max(float(self._due_in_s[first]), 0.0)))
            pausing &= ~together
        return sorted(found, key=lambda each: -jobs["rated_w"][each.jobs].sum())

    def fork(self) -> "Future":
        twin = copy.copy(self)
        twin.run = self.run.fork()
        twin.plant = twin.run.plant
        return twin

    def next_change_s(self) -> float:
        return under_way.next_change_s(self.plant)

    def ends_s(self) -> list[float]:
        """Return when the events that are under way end, from the end of the run, in order."""
        ticks = {each.tick for each in self.plant.queue.records if each.rank == Rank.END}
        return [tick * self.plant.spec.run.step_s - self._began_s for tick in sorted(ticks)]

    def next_end_s(self) -> float:
        return min(self.ends_s(), default=math.inf)

    def pass_changes(self, until_s: float) -> None:
        """Run just past the end of whatever is under way, if that comes by that time."""
        while (in_s := self.next_change_s()) < until_s - self.elapsed_s:
            self.run.advance(max(in_s, 0.0) + 1.0)

    def wait_out(self, until_s: float) -> None:
        """Run past the end of whatever ends within that time of the run's, and let the site settle.

        Events that would take over LONGEST_S are ended then, when the stir of their start has
        passed. `uncut_s` makes up for the time that this skips.
        """
        began_s, plant = self.elapsed_s, self.plant
        self.pass_changes(min(until_s, began_s + LONGEST_S))
        until_tick = plant.tick + plant.spec.run.ticks(until_s - self.elapsed_s)
        records = plant.queue.records
        ending = [each for each in records if each.rank == Rank.END and each.tick < until_tick]
        if ending:
            self.run.advance(max(min(until_s, began_s + LONGEST_S) - self.elapsed_s - 1.0, 0.0))
        if ending := [each for each in ending if each in plant.queue.records]:
            self.skips += ((self.elapsed_s, self.next_end_s() - self.elapsed_s),)
        plant.queue.drop(lambda due: due in ending)
        for each in ending:
            plant.queue.add(plant.tick, each.rank, each.owner, each.item)
        if ending or self.elapsed_s > began_s:
            self.run.advance(SETTLING_WINDOWS * self.window_s + self.lag_s)
        self.recharge(min(until_s, self.elapsed_s + LONGEST_S))

    def uncut_s(self, in_s: float) -> float:
        """Return when a time of this fork would come if no event had been cut short."""
        return in_s + sum(skipped_s for cut_s, skipped_s in self.skips if in_s >= cut_s)

    def recharge(self, until_s: float, watch: Callable[[bool], Window] | None = None) -> None:
        """Run on for as long as a battery is well under its target charge, and gaining."""
        watch = watch or self.watch
        stores, before = self.plant.layout.stores, dict[str, float]()
        names = [name for name in stores if name != "capacitor"]
        while names and self.elapsed_s + self.window_s < until_s:
            now = {name: each.mean for name, each in watch(False).charges.items()}
            names = [
                name
                for name in names
                if before.get(name, -1) < now.get(name, 1) < stores[name].target_soc - CHARGED_SHARE
            ]
            before = now

    def cut_in_s(self) -> float:
        """Return how soon the ceiling begins to fall: 0 while it does, and infinity for never."""
        now_mw, next_mw, in_s, ramp_s = self.plant.devices["ceiling"].outlook()
        return max(in_s - ramp_s, 0.0) if next_mw < now_mw else math.inf

    def watch(self, by_rack: bool = True) -> Window:
        """Run one more window. Without `by_rack` it is quicker, and has no `battery_soc`."""
        plant, jobs = self.plant, self.plant.state.jobs.jobs
        rested_s = jobs["rested_s"].copy()
        battery_soc = self._advance(by_rack)
        series = self.run.recorder.series()
        rows = series.between(series.rows - plant.spec.run.period_ticks(self.window_s), series.rows)
        weights = np.hanning(rows.rows + 2)[1:-1]  # which takes out a ripple of any period

        def mean(name: str) -> float:
            return float(np.average(rows.column(name), weights=weights))

        charges = {
            name: Charge(
                mean(f"{name}_soc"),
                rows.column(f"{name}_soc").min(),
                rows.column(f"{name}_soc").max(),
            )
            for name, store in store_states(plant).items()
            if store["enabled"]
        }
        names, buildings = plant.spec.topology.building_ids, plant.state.cooling.buildings
        resting = (jobs["rested_s"] > rested_s) & (jobs["envelope"] > 0) & self.working
        heat = np.r_[plant.state.tree.heat, plant.state.feeds.breakers["heat"]]
        ups, peak_share = plant.state.ups.units, self._peak_share(series)
        available_w = float(plant.state.bus.now[0]["available_w"])
        self.load_shares += (max(peak_share, math.sqrt(heat.max() / plant.state.tree.trip_heat)),)
        return Window(
            end_s=self.elapsed_s,
            resting=bool((resting & ~self._kept).any()),
            charges=charges,
            battery_soc=battery_soc,
            heat=heat,
            ups_j=ups["energy_j"].copy(),
            ups_overloading=ups["on_battery"] & (ups["over_s"] > 0) & ~ups["overloaded"],
            supply_c=np.array([mean(f"building.{name}.supply_max_c") for name in names]),
            kept_j=buildings["made_j"] - buildings["rejected_j"],
            made_j=buildings["made_j"].copy(),
            peak_share=peak_share,
            grid_mw=mean("grid_mw") + mean("generation_mw"),
            cooling_mw=mean("cooling_mw"),
            cap_w=mean("gpu_cap_mean_w"),
            frequency_hz=np.array(
                [mean(each) if rows.column(each).all() else np.nan for each in _FREQUENCIES]
            ),
            flat_out=mean("generation_mw") * 1e6 >= FLAT_OUT_SHARE * available_w,
            worked_s=worked_so_far(jobs),
        )

    def _advance(self, by_rack: bool) -> Floats:
        """Run a window. The series has only the site's charge, which hides one job's drain.

        A mean throughput can dip under its minimum and come back within a window.
        """
        batteries, paced = self.plant.devices["rack_battery"], self.plant.spec.has_min_throughput
        if not (by_rack and (batteries.keys or paced)):
            self.run.advance(self.window_s)
            return np.zeros(0)
        sum_j = np.zeros(self.plant.spec.rack_count)
        for share, weight in zip(np.diff(_SAMPLED_AT, prepend=0), _SAMPLE_WEIGHTS, strict=True):
            self.run.advance(share * self.window_s)
            sum_j += weight * batteries.state.energy_j
            self.note_work()
        return sum_j / np.maximum(batteries.capacities_j(), 1e-30)

    def note_work(self) -> None:
        """Add this moment to `path`, if the site has a minimum throughput."""
        if self.plant.spec.has_min_throughput:
            self.path += ((self.elapsed_s, worked_so_far(self.plant.state.jobs.jobs)),)

    def resume_checkpoints(self) -> None:
        """Let the jobs write their checkpoints as they fall due, from here on."""
        self.plant.state.jobs.jobs["checkpoint_every_s"] = self._every_s

    def watch_by_intervals(self, checkpoint: Checkpoint) -> None:
        """Take checkpoints as part of the steady load, with whole intervals in each window.

        Each window ends as that checkpoint is about to begin, when breakers are hottest.
        Checkpoints that come less often than the windows are still held back.
        """
        self.window_s = checkpoint.every_s * max(self.window_s // checkpoint.every_s, 1)
        self._kept = self._every_s <= self.window_s
        self.hold_checkpoints()
        self.run.advance(checkpoint.due_in_s)

    def pass_checkpoints(self, until_s: float) -> None:
        """Run to that time from the end of the run, with checkpoints as they fall due."""
        self.resume_checkpoints()
        self.run.advance(until_s - self.elapsed_s)
        since_s = self.plant.state.jobs.jobs["since_checkpoint_s"]
        self._due_in_s = self.elapsed_s + self._every_s - since_s
        self.hold_checkpoints()

    def hold_rare_checkpoints(self) -> None:
        """Hold back only those that a window of the ceiling may lack."""
        pause_s = self.plant.state.jobs.jobs["checkpoint_s"]
        self._kept = self._every_s + pause_s < self.plant.spec.site.ceiling_window_s
        self.hold_checkpoints()

    def hold_checkpoints(self) -> None:
        self.plant.state.jobs.jobs["checkpoint_every_s"] = np.where(
            self._kept, self._every_s, NEVER_S
        )

    def _peak_share(self, series: Any) -> float:
        spec, ticks = self.plant.spec, self.plant.tick - self._watched_tick
        width, self._watched_tick = (
            spec.run.period_ticks(spec.site.ceiling_window_s),
            self.plant.tick,
        )
        judged = self.plant.spec.ceiling_column
        grid_mw = series.between(max(series.rows - ticks, 0), series.rows).column(judged)
        sums, width = np.r_[0, grid_mw.cumsum()], min(width, len(grid_mw))
        ceiling_mw = max(self.plant.telemetry().ceiling_mw, 1e-9)
        return float((sums[width:] - sums[:-width]).max()) / width / ceiling_mw

    def checkpoint(self, due: Flags) -> None:
        """Have those jobs write a checkpoint as their present step ends, and wait for it."""
        jobs = self.plant.state.jobs.jobs
        self.first_checkpoint_s = self.first_checkpoint_s or self.elapsed_s
        jobs["checkpoint_every_s"][due], before = 0.0, jobs["checkpoints"][due]
        for _ in range(round(MOST_WINDOW_S)):
            self.run.advance(min(1, jobs["compute_s"][due].min()))
            jobs["checkpoint_every_s"][np.flatnonzero(due)[jobs["checkpoints"][due] > before]] = (
                NEVER_S
            )
            if (jobs["checkpoint_every_s"][due] == NEVER_S).all():
                break
        self.hold_checkpoints()
        self.run.advance(min(jobs["checkpoint_s"][due].max(), MOST_WINDOW_S))

    def news(self) -> list[Any]:
        """Return the entries of the log since the run ended."""
        return self.plant.log[self._logged :]

    def over_ceiling_in_s(self) -> float | None:
        """Return when the meter first goes over the ceiling after the run, if it does."""
        record, run = self.plant.state.meter.record[0], self.plant.spec.run
        if not record["over_ticks"]:
            return None
        return max(run.seconds(int(record["over_first_tick"])) - self._began_s, 0.0)

    def since_end_s(self, time_s: float) -> float:
        return round(time_s - self._began_s, 6)
