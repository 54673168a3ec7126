"""Cuts a range back to the part that the scenario takes, and says so."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from powerctl.batch.variants import Refused, variant
from powerctl.errors import InputError
from powerctl.scenario.model import Scenario
from powerctl.uncertainty.assumption import Assumption
from powerctl.uncertainty.wording import shown

SCAN, HALVINGS = 65, 12
_INERT = ("utility", "prices")  # at their defaults, these tables leave the site as it was


def within_reach(
    scenario: Scenario, assumptions: Sequence[Assumption]
) -> tuple[list[Assumption], list[str]]:
    """Return the assumptions as far as each can go by itself, with a warning for any cut."""
    assumptions, warnings = _adding_no_table(scenario, assumptions)
    kept = []
    for each in assumptions:
        refusals = [_refusal(scenario, each, end) for end in (0, 1)]
        if not (why := refusals[1] or refusals[0]):
            kept.append(each)
            continue
        full = f"{shown(each.at(0)[each.key])} to {shown(each.at(1)[each.key])}"
        middle_first = sorted(np.linspace(0, 1, SCAN).tolist(), key=lambda share: abs(share - 0.5))
        inside = next(
            (share for share in middle_first if not _refusal(scenario, each, share)), None
        )
        if inside is None and each.standing == "given":
            raise InputError(f"--vary {each.key}: the scenario refuses all of {full}. {why}")
        if inside is None:
            warnings.append(f"{each.key} is not varied: the scenario refuses all of {full}. {why}")
            continue
        ends = (_edge(scenario, each, inside, end) if refusals[end] else end for end in (0, 1))
        kept.append(cut := each.within(*ends))
        part = f"{shown(cut.at(0)[cut.key])} to {shown(cut.at(1)[cut.key])}"
        warnings.append(f"{each.key} goes from {part}, not {full}. The rest is refused: {why}")
    return kept, warnings


def _adding_no_table(
    scenario: Scenario, assumptions: Sequence[Assumption]
) -> tuple[list[Assumption], list[str]]:
    """Setting any key of a table adds that table, whose whole effect would pass for the key's."""
    added = {each.key: table for each in assumptions if (table := _added_by(scenario, each.key))}
    kept = [each for each in assumptions if each.key not in added or each.standing == "given"]
    warnings = [
        f"--vary {each.key} adds [{added[each.key]}], which the scenario lacks. So both its ends "
        "differ from the base by that too. Add the table to the scenario."
        for each in kept
        if each.key in added
    ]
    warnings += [
        f"The keys of [{table}] are not varied, because adding that table would also change how "
        "the racks meet a loss of supply. To vary them, add it to the scenario."
        for table in dict.fromkeys(added[each.key] for each in assumptions if each not in kept)
    ]
    return kept, warnings


def _added_by(scenario: Scenario, key: str) -> str | None:
    """Return the table that a key would add, if the site is another with that table in it."""
    table = key.rpartition(".")[0]
    above, _, name = table.rpartition(".")
    holder = scenario.value_of(above) if above else scenario
    if not isinstance(holder, BaseModel) or getattr(holder, name, True) is not None:
        return None
    loses_supply = scenario.feeds or scenario.event_kinds & {"utility_loss", "feed_loss"}
    return None if name in _INERT or (name == "ride_through" and not loses_supply) else table


def _refusal(scenario: Scenario, assumption: Assumption, share: float) -> str:
    try:
        variant(scenario, assumption.at(share))
    except Refused as error:
        return str(error.cause)
    return ""


def _edge(scenario: Scenario, assumption: Assumption, taken: float, refused: float) -> float:
    for _ in range(HALVINGS):
        middle = (taken + refused) / 2
        if _refusal(scenario, assumption, middle):
            refused = middle
        else:
            taken = middle
    return taken
