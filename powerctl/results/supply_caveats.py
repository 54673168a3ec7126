"""What a reader should know before trusting a run's voltage, frequency and generation."""

from collections.abc import Iterator
from itertools import islice, pairwise

from powerctl.models.plant.plant import Plant
from powerctl.models.sources.utility import STIFF, GridEvent
from powerctl.scenario.model import Scenario

LONGEST_ISLAND_STEP_S = 0.05
"""A job's edges and an inverter's delay are this short, and a longer step averages them away."""
LOW_PU = 0.95
OVERLOAD_SHARE = 1.1  # a generator commonly carries a tenth over its rating for a while
ROUNDED_SHARE = 0.25  # of a dip's length, by which whole steps may change it without a warning


def supply_warnings(plant: Plant, scenario: Scenario) -> Iterator[str]:
    run, now = scenario.run, plant.state.bus.now[0]
    if now["island_ticks"] and run.step_s > LONGEST_ISLAND_STEP_S:
        yield (
            f"run.step_s is {run.step_s:g} s, too coarse for an island. The load and the frequency "
            f"are means over each step, so their extremes are understated. Use "
            f"{LONGEST_ISLAND_STEP_S:g} or less."
        )
    for event in scenario.events:
        if isinstance(event, GridEvent) and (asked_s := event.duration_s):
            lasted_s = run.seconds(run.period_ticks(asked_s))
            told = event.kind == "voltage_dip" and asked_s < run.step_s  # with the ride-through
            if abs(lasted_s - asked_s) > ROUNDED_SHARE * asked_s and not told:
                yield (
                    f"A {event.kind} of {asked_s:g} s lasts {lasted_s:g} s in whole steps. Lower "
                    f"run.step_s to {max(asked_s / 4, 0.001):.2g} or less."
                )
                break
    yield from islice(_hidden_by_later(scenario), 1)
    if 0 < (low_pu := _lowest_under_load_pu(plant)) < LOW_PU:
        yield (
            f"The load takes the site bus down to {low_pu:.2f} pu, where it draws "
            f"{1 / low_pu - 1:.0%} more current than at 1 pu. Breakers here heat by power and not "
            "by current, so lower their ratings to match."
        )
    if plant.state.site_storage.firmware["followed"].any():
        yield (
            "The site was off the utility while a real inverter stood for its storage. That can "
            "only follow a setpoint, and cannot form the grid or hold an island alone. To judge "
            "a grid-forming store, run the scenario without that device."
        )
    yield from _generator_warnings(plant, scenario)
    if scenario.is_island:
        yield from _island_warnings(scenario)
    elif scenario.generators and (export_mw := -plant.mean_mw("grid_mw")) > 0:
        yield (
            f"The generators make more than the site uses, and it exports {export_mw:,.3g} "
            "MW on average. No limit applies to that. To stop it, lower their dispatch_mw."
        )
    if scenario.generators and scenario.prices and scenario.prices.counts_energy:
        yield "The cost and the carbon are those of the meter. The generators' fuel is in neither."


def _hidden_by_later(scenario: Scenario) -> Iterator[str]:
    """An event with no duration is meant to last until the next, unless they begin together."""
    nominal_hz = (scenario.utility or STIFF).frequency_hz
    for kind, key, usual in (
        ("voltage_dip", "voltage_pu", 1.0),
        ("frequency_excursion", "frequency_hz", nominal_hz),
    ):
        events = sorted(
            (each.at_s or 0.0, index, each.duration_s, abs(getattr(each, key) - usual))
            for index, each in enumerate(scenario.events)
            if each.kind == kind and (each.at_s or 0.0) < scenario.run.duration_s
        )
        for (at_s, index, lasts_s, depth), (next_s, later, _, its_depth) in pairwise(events):
            overlap_s = at_s + (lasts_s or 0.0) - next_s
            cut_short = next_s == at_s or overlap_s >= scenario.run.step_s
            if cut_short and its_depth < depth:
                yield (
                    f"events.{later} takes the place of the more severe events.{index} at "
                    f"{next_s:,g} s, because the latest {kind} is the one in force. To play both "
                    "in full, begin the milder one as the other ends."
                )


def _lowest_under_load_pu(plant: Plant) -> float:
    """After a dip or a collapse the run's lowest is no guide, so the latest stands in, or 0."""
    bus = plant.state.bus
    if not any(each.kind in ("voltage_dip", "voltage_collapse") for each in plant.log):
        return float(bus.now[0]["voltage_min_pu"])
    return float(bus.now[0]["voltage_pu"] * (not bus.grid[0]["dipping"]))


def _generator_warnings(plant: Plant, scenario: Scenario) -> Iterator[str]:
    for name, each in plant.devices["generators"].figures()["generators"].items():
        if each["peak_load_share"] > OVERLOAD_SHARE and not each["tripped_on_frequency"]:
            yield (
                f"The generators {name} carried up to {each['peak_load_share']:.0%} of their "
                "rating. They trip here only on frequency, so check their overload rating and "
                "their overcurrent relays."
            )
        keys = scenario.generators[name]
        raised = keys.dispatch_mw is not None and keys.output_mw > keys.dispatch_mw * (1 + 1e-9)
        if raised and not scenario.is_island:
            yield (
                f"The generators {name} give {keys.output_mw:,g} MW, because their dispatch_mw is "
                "under their min_load_share. Lower that share, or their count."
            )


def _island_warnings(scenario: Scenario) -> Iterator[str]:
    unjudged = [name for name, each in scenario.limits.items() if each.kind != "frequency"]
    if unjudged := unjudged + scenario.site.grid_rules:
        yield (
            "An island's meter reads 0 MW, and its voltage is taken to stay at 1 pu. So these "
            f"limits say nothing of its power or voltage: {', '.join(unjudged)}."
        )
