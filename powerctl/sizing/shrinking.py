"""Shrinks an ample store: first its power, and then its energy at that power."""

from typing import Any

from powerctl.batch.variants import Keys
from powerctl.sizing.scales import full_load_mw
from powerctl.sizing.search import MARGIN, Search
from powerctl.sizing.trial import Case, Trial
from powerctl.sizing.trials import Trials

POWER, ENERGY, ENABLED = "site_storage.power_mw", "site_storage.energy_mwh", "site_storage.enabled"
LEAST_SIZE, MOST_SIZE = 1e-6, 1e5  # that the two keys take
SEARCHED_SHARE = {POWER: 1e-3, ENERGY: 1e-6}  # of an ample store, as the bottom of each search


class Sizer:
    """Searches on the case that is known to bind, and checks each answer on all of them."""

    def __init__(self, trials: Trials, tolerance: float, least: Keys | None = None) -> None:
        self._trials, self._tolerance = trials, tolerance
        self._ample = ample_store(trials)
        self._least = {
            key: max(least_size(self._ample, key), (least or {}).get(key, 0)) for key in self._ample
        }
        self._sizes = {key: max(each, self._least[key]) for key, each in self._ample.items()}
        self.binds: dict[str, tuple[float | None, Trial] | None] = {}
        self.exceptions: list[str] = []
        self.searched: dict[str, list[dict[str, Any]]] = {}

    def run(self) -> dict[str, float]:
        while True:
            self._shrink(POWER)
            self._shrink(ENERGY)
            # With less energy the controller acts otherwise, and less power may then do.
            less_mw = (1 - MARGIN) * self._sizes[POWER]
            binding = [each[1].case for each in self.binds.values() if each]
            cases = sorted(self._trials.cases, key=lambda case: case not in binding)
            if less_mw < self._least[POWER] or self._trials.failure(
                self._sizes | {POWER: less_mw}, cases
            ):
                return self._sizes
            self._sizes[POWER] = less_mw

    def least_energy(self, sizes: dict[str, float]) -> dict[str, float]:
        """Shrink only the energy of a store that holds."""
        self._sizes = dict(sizes)
        self._shrink(ENERGY)
        return self._sizes

    def _shrink(self, key: str) -> None:
        """Search on one case. If another fails at its answer, search on that one from there up."""
        case = max(self._trials.cases, key=lambda case: self._use(case, key))
        low, most = self._least[key], self._sizes[key]
        failed: dict[float, bool] = {}  # the values that earlier cases ruled out
        while True:
            search = size_search(self._trials, case, self._sizes, key, low, self._tolerance, scan=4)
            sizes = self._sizes | {key: search.run() or most}
            other = self._trials.failure(sizes, self._trials.cases)
            if other is None or sizes[key] == most:
                break
            case, low = other.case, sizes[key]
            failed |= {value: False for value in search.tried if value <= low}
        self.binds[key] = what_binds(self._trials, case, self._sizes, key, search)
        self.exceptions += [
            f"Holding is not monotonic in {key}: it holds at {sizes[key]:g}, but not at {each:g}."
            for each in search.exceptions
        ]
        self.searched[key] = [
            {"value": each, "holds": held} for each, held in sorted((failed | search.tried).items())
        ]
        self._sizes = sizes

    def _use(self, case: Case, key: str) -> float:
        """Return how much of an ample store the case takes."""
        store = self._trials.trial(case, self._ample).summary["stores"]["site_storage"]
        if key == POWER:
            return max(store["discharge_peak_mw"], store["charge_peak_mw"])
        return store["soc_max"] - store["soc_min"]


def size_search(
    trials: Trials,
    case: Case,
    sizes: dict[str, float],
    key: str,
    low: float,
    tolerance: float,
    scan: int,
) -> Search:
    """Return a search of one case for the least of one size, from `low` up to what it is now."""

    def passes(value: float) -> bool:
        trials.expect((sizes | {key: each} for each in search.after(value)), [case])
        return not trials.failure(sizes | {key: value}, [case])

    search = Search(passes, low, sizes[key], tolerance=tolerance, scan=scan)
    return search


def what_binds(
    trials: Trials, case: Case, sizes: dict[str, float], key: str, search: Search
) -> tuple[float | None, Trial] | None:
    """Return the failing value next to a search's answer, with its run."""
    trial = None if search.beyond is None else trials.failure(sizes | {key: search.beyond}, [case])
    return trial and (search.beyond, trial)


def least_size(ample: Keys, key: str) -> float:
    return max(SEARCHED_SHARE[key] * ample[key], LEAST_SIZE)


def ample_store(trials: Trials) -> dict[str, float]:
    """Return a store that could carry the whole site through the longest case or event."""
    first = trials.cases[0]
    bare = trials.trial(
        first, {ENABLED: False}, look_ahead=False
    ).summary  # a site trace has no nameplate
    peak_mw = bare["grid_peak_mw"] + bare["generation_peak_mw"]
    power_mw = max(full_load_mw(trials.scenarios[first.name]), peak_mw)
    cases = trials.scenarios.values()
    lasts_s = [sum(event.duration_s or 0 for event in each.events) for each in cases]
    hours = max(*lasts_s, *(each.run.duration_s for each in cases)) / 3600
    sizes = {POWER: power_mw, ENERGY: 2.5 * power_mw * hours}
    sizes = {key: min(max(float(f"{size:.3g}"), 1e-3), MOST_SIZE) for key, size in sizes.items()}
    return sizes | {POWER: min(sizes[POWER], trials.most_power_mw)}
