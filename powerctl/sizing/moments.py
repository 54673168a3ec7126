"""Tries a store at many moments of each start, stop and checkpoint, and grows it until it holds.

What a store needs depends on where in their steps the jobs are as one of them changes. With several
jobs it can differ by a fifth from one moment to another.
"""

import statistics
from collections.abc import Iterable
from itertools import product

import numpy as np

from powerctl.batch.variants import Keys
from powerctl.engine.shapes import load_shapes
from powerctl.outlook.allowance import LONGEST_S
from powerctl.sizing.cases import LEAD_S, change_at_s, earliest_s
from powerctl.sizing.shrinking import ENERGY, LEAST_SIZE, MOST_SIZE, POWER, size_search, what_binds
from powerctl.sizing.trial import Case, Trial
from powerctl.sizing.trials import Trials

MOMENTS_A_JOB, MOST_MOMENTS = 6, 18
GOLDEN = (5**0.5 - 1) / 2  # whose multiples spread evenly, however many are taken
MOST_TURNS, SEEDS_A_TURN = 3, 1000
ENDS, DRIFT_RESTORES = 2, 4
"""That many more moments are very early, and as many come after this many times `restore_s`.
That is the time constant of the charge's drift, so 98 % of the drift has then come."""
NEAR_SHARE, NEAR_MOMENTS = 0.7, 3
"""A change is tried at every moment if it fails at one of a few with this share of either size.
The sizes are cut one at a time, because a smaller inverter moves less energy and may then hold."""
PLATEAU_S = 5.0  # a trace's extremes are those of its mean over this, so that no spike is taken
GROWTHS, MOST_CURES_AGAIN = (1.05, 1.15, 1.5, 3, 10), 4
LEAST_ROOM_SHARE, ROOM_PER_SPREAD = 0.03, 0.7
"""The room for the moments that were not tried is 3 %, plus this share of the gap between the
median need and the greatest. For a bell-shaped spread that adds over one standard deviation."""
SPREAD_SHARES, SPREAD_MOMENTS = (0.98, 0.95, 0.9, 0.82, 0.7), 5


def moments_of(trials: Trials, name: str, turn: int = 0) -> list[Case]:
    """Return a change at other moments, each with a seed of its own. Each turn has new ones.

    They cover a training step and a poll, or as much of a trace as the case runs. Where there is a
    trace, its highest and lowest points come first.

    A store that the swing saturates drifts away from its target charge. So later turns also reach
    back to when the run had just opened, and on to when that drift has had its time.
    """
    scenario = trials.scenarios[name]
    shapes, _ = trials.summaries.inputs.opened(scenario, load_shapes, "jobs")
    stepping = [each for each in scenario.jobs.values() if each.steps]
    swinging, reach_s = len(stepping) + len(shapes), scenario.run.duration_s
    # One job has only the phase of its step. Several drift against each other too.
    spans_s = [LEAD_S if swinging > 1 else 1.0, *(each.period_s for each in stepping)]
    spans_s += [len(each.level) * each.interval_s for each in shapes.values()]
    # A controller answers a change sooner or later, by where it falls between two polls.
    polled = scenario.controller.kind not in ("none", "static")
    spans_s += [scenario.sensors.poll_s, scenario.controller.period_s] * polled
    count = min(max(MOMENTS_A_JOB * max(swinging, polled), NEAR_MOMENTS), MOST_MOMENTS)
    count = MOST_MOMENTS if shapes else count
    at_s = change_at_s(scenario, name)
    span_s = min(max(spans_s), reach_s)
    shares = (turn * count + 1 + np.arange(count)) * GOLDEN % 1
    far_s = max(reach_s, LONGEST_S)
    plateaus_s = (each.extremes_s(at_s, far_s, PLATEAU_S).values() for each in shapes.values())
    laters_s = [begins_s + PLATEAU_S / 2 for both in plateaus_s for begins_s in both]
    if turn:
        earlier_s = at_s - earliest_s(scenario, name)
        # A plan holds the charge at its target, and its long runs are slow.
        most_s = reach_s if scenario.controller.kind == "predictive" else LONGEST_S
        drift_s = min(DRIFT_RESTORES * scenario.site_storage.restore_s, most_s)
        laters_s += [-earlier_s * (1 - each / 2) for each in shares[:ENDS]] * (earlier_s > 0)
        laters_s += [drift_s + span_s * each / 2 for each in shares[:ENDS]]
        laters_s += ((span_s + earlier_s) * shares - earlier_s).tolist()
    else:
        laters_s += (span_s * shares).tolist()
    first_seed = scenario.run.seed + trials.seeds + turn * SEEDS_A_TURN
    seeded = enumerate(laters_s, first_seed)
    return [Case(name, seed % 2**32, float(each)) for seed, each in seeded]


class Moments:
    def __init__(self, trials: Trials, tolerance: float) -> None:
        self._trials, self._tolerance = trials, tolerance
        self._changes = [name for name in trials.scenarios if "-" in name]
        self._near: list[str] = []  # the changes that come near to binding
        self.binds: dict[str, tuple[float | None, Trial]] = {}  # by key, where a moment grew it
        self.uncured: list[Trial] = []  # moments that room was sought for, which fail at any size

    def failure(self, keys: Keys) -> Trial | None:
        """Return the first failure at any moment, which becomes its case's hardest."""
        cases = (case for name in self._changes for case in moments_of(self._trials, name))
        if trial := self._trials.failure(keys, cases):
            self._trials.worst[trial.case.name] = trial.case
        return trial

    def grown(self, sizes: dict[str, float], most: Keys) -> dict[str, float] | None:
        """Return sizes that hold at every moment, or None if one fails at any size tried."""
        smaller = [scaled(sizes, [key], NEAR_SHARE) for key in sizes]
        few = {name: moments_of(self._trials, name)[:NEAR_MOMENTS] for name in self._changes}
        self._trials.expect(smaller, [cases[0] for cases in few.values()])
        self._near = [
            name
            for name, cases in few.items()
            if any(self._trials.failure(each, cases) for each in smaller)
        ]
        return self._at_every_moment(sizes, most, turn=0)

    def _at_every_moment(
        self, sizes: dict[str, float], most: Keys, turn: int
    ) -> dict[str, float] | None:
        left = [case for name in self._near for case in moments_of(self._trials, name, turn)]
        while trial := self._trials.failure(sizes, left):
            cured = self._cure(trial.case, sizes, most)
            if cured is None and turn:  # the other moments still need their room
                self.uncured.append(trial)
            else:
                self._trials.worst[trial.case.name] = trial.case
                if cured is None:
                    return None
            sizes, left = cured or sizes, left[left.index(trial.case) + 1 :]
        return self._cured(sizes, self._trials.cases, most)

    def with_room(
        self, sizes: dict[str, float], binding: dict[str, Case | None], most: Keys
    ) -> dict[str, float] | None:
        """Return the sizes with room for the moments that were not tried, or None if that fails.

        More power can need more energy, and at other moments than before. So the power gets its
        room first. The store is then tried at new moments, and the energy's room comes last.
        """
        share = self._room_share(sizes, POWER, binding[POWER])
        for turn in range(1, MOST_TURNS + 1):
            roomier = scaled(sizes, [POWER], 1 + share)
            if (grown := self._at_every_moment(roomier, most, turn)) is None:
                return None
            sizes, share = grown, LEAST_ROOM_SHARE
            if grown[POWER] == roomier[POWER]:  # or else its room has been used up
                break
        return self._with_energy_room(sizes, binding[ENERGY], most)

    def at_fixed_power(
        self, sizes: dict[str, float], binding: Case | None, most_mwh: float
    ) -> dict[str, float] | None:
        """Do as `grown` and `with_room` do, for a store whose power has its room already."""
        most = sizes | {ENERGY: most_mwh}
        grown = self.grown(sizes, most)
        grown = grown and self._at_every_moment(grown, most, turn=1)
        return grown and self._with_energy_room(grown, binding, most)

    def _with_energy_room(
        self, sizes: dict[str, float], binding: Case | None, most: Keys
    ) -> dict[str, float] | None:
        binds = self.binds[ENERGY][1].case if ENERGY in self.binds else binding
        roomier = scaled(sizes, [ENERGY], 1 + self._room_share(sizes, ENERGY, binds))
        return self._cured(roomier, self._trials.cases, most)

    def _cured(
        self, sizes: dict[str, float], cases: list[Case], most: Keys
    ) -> dict[str, float] | None:
        """Curing one case can fail another that held, so this may take a few rounds."""
        for _ in range(MOST_CURES_AGAIN):
            if not (trial := self._trials.failure(sizes, cases)):
                return sizes
            if (cured := self._cure(trial.case, sizes, most)) is None:
                break
            sizes = cured
        return None

    def _room_share(self, sizes: dict[str, float], key: str, binding: Case | None) -> float:
        """Return what to add to a size that this case binds."""
        if binding is None or binding.name not in self._changes:
            return LEAST_ROOM_SHARE * bool(self._changes)
        cases = moments_of(self._trials, binding.name)[:SPREAD_MOMENTS]
        self._trials.expect((scaled(sizes, [key], share) for share in SPREAD_SHARES), cases)
        needs = (self._need_share(case, sizes, key) for case in cases)
        return LEAST_ROOM_SHARE + ROOM_PER_SPREAD * (1 - statistics.median_high(needs))

    def _need_share(self, case: Case, sizes: dict[str, float], key: str) -> float:
        """Return the least share of a size with which a moment holds, to the nearest step."""
        held = 1.0
        for share in SPREAD_SHARES:
            if self._trials.failure(scaled(sizes, [key], share), [case]):
                break
            held = share
        return held

    def _cure(self, case: Case, sizes: dict[str, float], most: Keys) -> dict[str, float] | None:
        """Return the least growth of one size, or else of both, with which a moment holds."""
        choices = [*([key] for key in sizes), list(sizes)]
        self._trials.expect((scaled(sizes, keys, GROWTHS[0]) for keys in choices), [case])
        for growth, keys in product(GROWTHS, choices):
            larger = scaled(sizes, keys, growth)
            if all(larger[key] <= most[key] for key in keys) and not self._trials.failure(
                larger, [case]
            ):
                for key in keys:
                    larger[key] = self._least(case, larger, key, sizes[key])
                return larger
        return None

    def _least(self, case: Case, sizes: dict[str, float], key: str, low: float) -> float:
        search = size_search(self._trials, case, sizes, key, low, self._tolerance, scan=2)
        least = search.run() or sizes[key]
        if binds := what_binds(self._trials, case, sizes, key, search):
            self.binds[key] = binds
        return least


def scaled(sizes: dict[str, float], keys: Iterable[str], share: float) -> dict[str, float]:
    return sizes | {key: _allowed(float(f"{share * sizes[key]:.4g}")) for key in keys}


def _allowed(size: float) -> float:
    return min(max(size, LEAST_SIZE), MOST_SIZE)
