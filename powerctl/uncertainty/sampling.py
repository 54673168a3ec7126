"""Draws all the assumptions together, as a Latin hypercube."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from powerctl.batch.items import MAX_ITEMS
from powerctl.batch.variants import Refused, variant
from powerctl.errors import InputError
from powerctl.models.core.arrays import Floats
from powerctl.models.core.draws import generator
from powerctl.scenario.model import Scenario
from powerctl.uncertainty.assumption import Assumption

MOST_DRAWS, DRAWS_OF_ONE_TABLE = 300, 30
CHANCE = 0.05  # that an assumption with no effect is named as a driver


@dataclass(frozen=True)
class Samples:
    assumptions: Sequence[Assumption]
    shares: Floats  # [sample, assumption]
    warnings: list[str]

    def __len__(self) -> int:
        return len(self.shares)

    def keys(self, sample: int) -> dict[str, Any]:
        return _keys(self.assumptions, self.shares[sample])

    def drivers(self, outcomes: Sequence[float | None]) -> list[dict[str, Any]]:
        """Return the assumptions whose rank correlation with an outcome is more than chance.

        Each comes with its standing and that correlation, the strongest first.
        """
        known = [index for index, each in enumerate(outcomes) if each is not None]
        values = [outcomes[index] for index in known]
        if len(known) < 3 or len(set(values)) < 2:
            return []
        tests = (stats.spearmanr(column, values) for column in self.shares[known].T)
        found = [
            {"key": each.key, "standing": each.standing, "correlation": float(test.statistic)}
            for each, test in zip(self.assumptions, tests, strict=True)
            if test.pvalue < CHANCE / len(self.assumptions)
        ]
        return sorted(found, key=lambda each: -abs(each["correlation"]))


def check_count(samples: Any) -> None:
    if not (isinstance(samples, int) and 2 <= samples <= MAX_ITEMS):
        raise InputError(f"--samples is {samples!r}. Give a whole number from 2 to {MAX_ITEMS:,}.")


def draw(scenario: Scenario, assumptions: Sequence[Assumption], count: int, use: str) -> Samples:
    """Return samples that the scenario takes. They follow from `run.seed`, and from their `use`."""
    random = generator(scenario.run.seed, f"samples for {use}")
    shares = stats.qmc.LatinHypercube(len(assumptions), rng=random).random(count)
    refusals = [_redraw(scenario, assumptions, row, random) for row in shares]
    warnings = []
    if refused := list(filter(None, refusals)):
        warnings.append(
            f"In {len(refused):,} of {count:,} samples the scenario refused some values together, "
            f"so those were drawn again. For example: {refused[0]}"
        )
    return Samples(assumptions, shares, warnings)


def _keys(assumptions: Sequence[Assumption], shares: Floats) -> dict[str, Any]:
    moved = (each.at(float(share)) for each, share in zip(assumptions, shares, strict=True))
    return {key: value for keys in moved for key, value in keys.items()}


def _redraw(
    scenario: Scenario, assumptions: Sequence[Assumption], row: Floats, random: np.random.Generator
) -> str:
    """Draw a sample's refused table again, in place, until it is taken. Returns the first cause."""
    first = ""
    for draws in range(1, MOST_DRAWS):
        try:
            variant(scenario, _keys(assumptions, row))
            return first
        except Refused as error:
            first, place = first or str(error.cause), error.cause.place
        tables = (each.key.rpartition(".")[0] for each in assumptions)
        blamed = np.array([table in (place, place.rpartition(".")[0]) for table in tables])
        if not blamed.any() or draws % DRAWS_OF_ONE_TABLE == 0:  # the cause may lie in another
            blamed[:] = True
        row[blamed] = random.random(blamed.sum())
    fix = "Set these keys in the scenario, or give them narrower ranges with --vary."
    raise InputError(f"{scenario.source}: hardly any sample is valid: {first} {fix}")
