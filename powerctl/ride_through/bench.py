"""A site in steady training, and what its meter reads when a copy of it is disturbed."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from powerctl.batch.variants import in_steady_training, variant
from powerctl.engine.emulator import Emulator
from powerctl.engine.shapes import load_shapes
from powerctl.errors import InputError
from powerctl.models.core.arrays import Floats
from powerctl.models.core.device import Entry
from powerctl.models.distribution.ride_through import NORMAL_PU, RideThrough
from powerctl.results.backup_caveats import unpaid_fans
from powerctl.results.series import MemorySeries
from powerctl.ride_through import peaks
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario

COARSEST_STEP_S = 0.01  # a supply's hold-up is about two of these
LEAD_S, LEAST_SEARCH_S, MOST_SEARCH_S = 2.0, 5.0, 60.0
IN_STEP_SHARE = 0.02  # within which the IT load follows that of the undisturbed site
MOMENTS = 6  # of a training step, on a site with trays
LOOK_EVERY_S = 0.1  # at each job's trays
LEAST_WATCH_S, MOST_WATCH_S, MOST_WEATHER_S = 20.0, 320.0, 3600.0


class Disturbance(NamedTuple):
    """A voltage or a frequency, held once or several times."""

    duration_s: float
    voltage_pu: float = 1.0
    frequency_hz: float | None = None
    starts_s: Sequence[float] = (0.0,)

    @property
    def end_s(self) -> float:
        return self.starts_s[-1] + self.duration_s

    def events(self, at_s: float) -> list[dict[str, Any]]:
        keys: dict[str, Any] = {"kind": "voltage_dip", "voltage_pu": self.voltage_pu}
        if self.frequency_hz:
            keys = {"kind": "frequency_excursion", "frequency_hz": self.frequency_hz}
        return [
            keys | {"at_s": at_s + each, "duration_s": self.duration_s} for each in self.starts_s
        ]


class Response(NamedTuple):
    """What the meter read, a step at a time from the start of a disturbance."""

    disturbance: Disturbance
    step_s: float
    mw: Floats
    usual_mw: Floats  # what it would have read undisturbed
    voltage_pu: Floats
    log: list[Entry]
    drift_s: float  # a training step if the jobs ended out of step with the undisturbed, or else 0
    hides_a_loss: bool  # as it ends, a store is taking up load that is still lost or on backup

    @property
    def time_s(self) -> Floats:
        return np.arange(len(self.mw), dtype=np.float64) * self.step_s

    @property
    def watched_s(self) -> float:
        return len(self.mw) * self.step_s - self.disturbance.end_s

    @property
    def share(self) -> Floats:
        """The draw as a share of the undisturbed one, so that the job's own swing is left out."""
        return self.mw / self.usual_mw

    def row(self, time_s: float) -> int:
        return round(time_s / self.step_s)


class Bench:
    """Holds the site at its highest load. Each trial runs a fork of it from there."""

    def __init__(self, scenario: Scenario) -> None:
        if scenario.utility and not scenario.utility.connected:
            fix = "Set utility.connected = true, or limit its frequency with [limits]."
            raise InputError(f"{scenario.source}: an island has no grid code to meet. {fix}")
        keys = {
            "run.step_s": min(scenario.run.step_s, COARSEST_STEP_S),
            "run.duration_s": min(scenario.run.duration_s, MOST_WEATHER_S),
        }
        inputs = InputFiles.read(scenario)
        steady = variant(
            in_steady_training(scenario, inputs, 0.0),
            keys | {"limits": None, "site.grid_rules": []},
        )
        shapes, notes = inputs.opened(steady, load_shapes, "jobs")
        if any(each.scope == "site" for each in shapes.values()):
            fix = "Use a trace of GPUs or nodes, or a generated job."
            raise InputError(f"{scenario.source}: a meter's log cannot show a dip's effect. {fix}")
        self.scenario = peaks.opened_at_work(steady, shapes, notes)
        self.step_s = self.scenario.run.step_s
        emulator = Emulator(self.scenario, inputs=inputs)
        emulator.trace_notes = notes  # the warnings are of the logs as the user gave them
        emulator.drop_the_end()
        unheld = emulator.fork()
        self._held = peaks.hold_at_peaks(emulator)
        self._normal = _run(unheld, peaks.LONGEST_STEP_S) if self._held else None
        emulator.advance(self._peak_in_s(emulator.fork()))
        self._site, self._twin, self._usual = emulator, emulator.fork(), np.empty((6, 0))
        self._usual_until(LEAST_SEARCH_S)
        self._emptiest_s = self._trays_emptiest_s()
        self._warnings = self._twin.warnings() + peaks.peak_warnings(self._held, notes)
        self._warnings += [*peaks.short_peak_warnings(shapes), *unpaid_fans(scenario)]
        self._warnings += peaks.capped_warnings(self._site)

    @property
    def warnings(self) -> list[str]:
        """These cover the undisturbed copy for as long as the trials so far have needed it."""
        twin = self._twin
        return [*self._warnings, *peaks.hunting_warnings(twin), *peaks.draining_warnings(twin)]

    @property
    def load_mw(self) -> float:
        """The mean at the meter as the cases begin."""
        return float(self._usual[0, : round(peaks.PEAK_S / self.step_s)].mean())

    @property
    def watch_s(self) -> float:
        """How long to run after a disturbance, to see whether the draw is back to stay."""
        floor = self.scenario.gpu_floor
        held_s = floor.hold_s if floor and floor.enabled else 0.0
        return max(LEAST_WATCH_S, 2 * held_s, min(4 * self._period_s, 2 * MOST_SEARCH_S))

    @property
    def _period_s(self) -> float:
        jobs = self.scenario.jobs
        return max((jobs[name].period_s for name in jobs if name not in self._held), default=0.0)

    @property
    def most_current_mw(self) -> float:
        """The highest current in normal operation, as the power that it is at 1 pu.

        That is with no job held, since a store that smooths the meter gives way to a held load.
        """
        mw, voltage_pu, *_ = self._usual if self._normal is None else self._normal
        return float((mw / np.maximum(voltage_pu, 1e-9)).max())

    def moments_s(self, disturbance: Disturbance) -> list[float]:
        """Return the times after the highest load at which to try a dip, the likely worst first.

        Trays that smooth a job are fullest as it begins to compute, and emptiest well after that.
        """
        if not self._emptiest_s or disturbance.voltage_pu >= NORMAL_PU:
            return [0.0]
        keys, lasts_s = self.scenario.ride_through or RideThrough(), disturbance.duration_s
        # They carry the load until the supplies have restarted and walked in.
        longer_s = lasts_s + keys.restart_delay_s + keys.walk_in_s * np.array([0, 0.5])
        before_s = np.r_[lasts_s * np.array([1, 0.5, 0]), longer_s]
        around_s = np.subtract.outer(self._emptiest_s, before_s).ravel()
        spread_s = self._period_s * np.arange(1, MOMENTS) / MOMENTS
        rows = np.r_[0, around_s.clip(0), spread_s] // self.step_s
        return list(dict.fromkeys((rows * self.step_s).tolist()))

    def fullest_meter_s(self, disturbance: Disturbance) -> list[float]:
        """Return when to try a dip for its current, if stores hold the meter down at the peak."""
        current = self._usual[0] / self._usual[1]
        met = current[: max(round(disturbance.duration_s / self.step_s), 1)].max()
        if disturbance.voltage_pu >= NORMAL_PU or met >= (1 - IN_STEP_SHARE) * current.max():
            return []
        row = int(current.argmax()) - round(disturbance.duration_s / 2 / self.step_s)
        return [max(row, 0) * self.step_s]

    def log_during(self, disturbance: Disturbance, later_s: float) -> list[Entry]:
        site = self._disturbed(disturbance, later_s)
        logged = len(site.plant.log)
        site.advance(disturbance.end_s)
        return site.plant.log[logged:]

    def _disturbed(self, disturbance: Disturbance, later_s: float) -> Emulator:
        site = self._site.fork()
        site.advance(round(later_s / self.step_s) * self.step_s)
        for event in disturbance.events(site.time_s):
            site.inject(event)
        return site

    def trial(self, disturbance: Disturbance, after_s: float, later_s: float = 0.0) -> Response:
        """Run a disturbance that begins `later_s` after the highest load, and `after_s` more."""
        site, length_s = self._disturbed(disturbance, later_s), disturbance.end_s + after_s
        first = round(later_s / self.step_s)
        logged = len(site.plant.log)
        mw, voltage_pu, own_mw, it_mw, cooling_mw, backup_mw = _run(site, length_s)
        usual = self._usual_until((first + len(mw)) * self.step_s)[:, first : first + len(mw)]
        usual_mw, _, usual_own_mw, usual_it_mw, usual_cooling_mw, usual_backup_mw = usual
        # Generators that answer it by droop are no loss of load, nor is storage that answers them.
        if disturbance.frequency_hz and self.scenario.generators:
            load_mw = mw + own_mw - usual_own_mw
            # Nor is a fall in the load that the grid never sees, as when generators have tripped.
            mw = np.maximum(load_mw, np.minimum(mw, usual_mw))
        later = slice(round((disturbance.end_s + after_s / 2) / self.step_s), None)
        in_step = np.allclose(it_mw[later], usual_it_mw[later], rtol=IN_STEP_SHARE)
        drift_s, log = 0.0 if in_step else self._period_s, site.plant.log[logged:]
        last = slice(-round(max(self._period_s, 1.0) / self.step_s), None)
        least_mw = IN_STEP_SHARE * usual_mw[last].mean()
        moved_mw = max((backup_mw - usual_backup_mw)[last].mean(), 0.0)
        lost_mw = moved_mw + (usual_it_mw - it_mw + usual_cooling_mw - cooling_mw)[last].mean()
        hides = bool(lost_mw - (usual_mw - mw)[last].mean() > least_mw)
        chillers_wait = bool(np.isfinite(site.plant.devices["cooling"].chillers_due_s()).any())
        dropped = any(each.kind == "racks_dropped" for each in log)
        hides &= chillers_wait or dropped or bool(moved_mw > least_mw)
        return Response(disturbance, self.step_s, mw, usual_mw, voltage_pu, log, drift_s, hides)

    def lasting_trial(
        self,
        disturbance: Disturbance,
        after_s: float,
        later_s: float,
        seems_back: Callable[[Response], bool],
    ) -> Response:
        """Run a trial, and watch for longer if the draw `seems_back` while a store hides a loss."""
        response = self.trial(disturbance, after_s, later_s)
        while response.hides_a_loss and after_s < MOST_WATCH_S and seems_back(response):
            after_s = min(4 * after_s, MOST_WATCH_S)
            response = self.trial(disturbance, after_s, later_s)
        return response

    def _peak_in_s(self, twin: Emulator) -> float:
        """All jobs open at their peaks. Only a lone training job is sure to be there again."""
        first, *others = self.scenario.jobs.values()
        lead_s = 0.0 if self._held or others or first.serves else LEAD_S
        twin.advance(lead_s)
        it_mw = _run(twin, min(max(2 * self._period_s, LEAST_SEARCH_S), MOST_SEARCH_S))[3]
        return lead_s + peaks.peak_row(it_mw, self.step_s) * self.step_s

    def _trays_emptiest_s(self) -> list[float]:
        """Return when the site's trays are emptiest, and then each job's, if there are several."""
        if not (self._period_s and self._site.plant.devices["capacitor"].enabled):
            return []
        twin, count = self._site.fork(), round(2 * self._period_s / LOOK_EVERY_S) + 1
        plant, by_job_j = twin.plant, []
        owners = plant.racks.job == np.arange(len(self.scenario.jobs))[:, None]
        for _ in range(count):
            twin.advance(LOOK_EVERY_S)
            by_job_j.append(owners @ plant.state.capacitor.energy_j)
        soc = twin.series(count * LOOK_EVERY_S).capacitor_soc.to_numpy()
        own_s = (np.argmin(by_job_j, axis=0) + 1) * LOOK_EVERY_S
        return [float(soc.argmin() * self.step_s), *own_s.tolist() * (len(owners) > 1)]

    def _usual_until(self, length_s: float) -> Floats:
        if (missing := round(length_s / self.step_s) - self._usual.shape[1]) > 0:
            self._usual = np.hstack([self._usual, _run(self._twin, missing * self.step_s)])
            self._check_usual()
        return self._usual

    def _check_usual(self) -> None:
        plant, source = self._twin.plant, self.scenario.source
        if plant.total_j("unserved_mw") > 0 or self._usual[1].min() <= 0:
            fix = "Run it with `powerctl run` to see why, and correct that first."
            if self._held:
                fix += (
                    f" If that run holds, the site cannot carry {', '.join(self._held)} at its "
                    "highest load throughout a case. Use a generated job with short steps."
                )
            raise InputError(f"{source}: the site loses load even with no dip. {fix}")
        if self._usual[0].min() <= 0:
            cause = "the site does not always draw from the grid, so it has no draw to return to."
            raise InputError(f"{source}: {cause} Lower its generators' dispatch_mw.")


def _run(site: Emulator, length_s: float) -> Floats:
    """Return the meter's power and voltage, own supply, IT and cooling load, and load on backup."""
    rows = round(length_s / site.in_force.run.step_s)
    site.advance(rows * site.in_force.run.step_s)
    series = site.recorder.series()
    assert isinstance(series, MemorySeries)
    latest = series.between(series.rows - rows, series.rows)
    own_mw = latest.column("generation_mw") + latest.column("site_storage_mw")
    meter = latest.column("grid_mw"), latest.column("meter_voltage_pu")
    backups = (latest.column(f"{each}_mw") for each in ("standby", "ups", "rack_battery"))
    backup_mw = sum(each.clip(0) for each in backups)
    loads = latest.column("it_mw"), latest.column("cooling_mw")
    return np.array([*meter, own_mw, *loads, backup_mw])
