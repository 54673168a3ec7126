"""What a reader should know before trusting a run's figures."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from powerctl.engine.shapes import trace_warnings
from powerctl.models.core.platforms import MEASURED_CAP_SHARE
from powerctl.models.core.topology import BUILDING
from powerctl.models.loads.fleet.settings import is_idle_key
from powerctl.models.plant.plant import Plant
from powerctl.results.goodput import goodput_warnings
from powerctl.results.thermal import thermal_key_in_use, thermal_warnings
from powerctl.scenario import schema
from powerctl.scenario.model import Scenario

if TYPE_CHECKING:
    from powerctl.engine.emulator import Emulator

STEPS_A_PHASE = 2
LOW_COMPUTE_SHARE = 0.25
LEAST_WINDOWS = 2
_SHAPE_KEYS = ("period_s", "compute_share", "edge_s", "jitter_share")


def warnings(emulator: "Emulator") -> list[str]:
    plant, scenario = emulator.plant, emulator.scenario
    found = trace_warnings(emulator.trace_notes)
    lowest_share = plant.state.workload.caps["lowest_share"][0]
    if lowest_share < MEASURED_CAP_SHARE:
        found.append(
            f"Caps went down to {lowest_share:.0%} of the limit. The bundled speed tables are "
            f"extrapolated below {MEASURED_CAP_SHARE:.0%}, so throughput there is a guess."
        )
    found += [
        f"The controller asked for {field} past its range, and got the range's end."
        for field in sorted(plant.actuators.clipped)
    ]
    found += _shape_warnings(scenario, capped=lowest_share < 1)
    if scenario.hil and scenario.hil.commands:
        found.append(
            "hil.commands plays back recorded commands, which do not react to a changed scenario."
        )
    late = sum(
        event.at_s is not None and event.at_s >= scenario.run.duration_s
        for event in scenario.events
    )
    if late:
        found.append(f"{late} of the events come after run.duration_s, and did not happen.")
    if skipped := sorted({each.detail for each in plant.log if each.kind == "event_skipped"}):
        found.append(
            f"A site trace is the load as measured, so these events did not happen: "
            f"{', '.join(skipped)}. To apply them, use the scope gpu or node."
        )
    window_s = scenario.site.ceiling_window_s
    if scenario.run.duration_s < LEAST_WINDOWS * window_s:
        found.append(
            f"site.ceiling_window_s is {window_s:g} s, so the verdict rests largely on the opening "
            "load, at which the meter is taken to have stood before the run. Raise run.duration_s "
            f"to at least {LEAST_WINDOWS * window_s:g}."
        )
    found += _breaker_warnings(plant)
    found += goodput_warnings(plant)
    return found + emulator.weather_warnings + thermal_warnings(plant, scenario)


def _breaker_warnings(plant: Plant) -> list[str]:
    tree = plant.state.tree
    heating = np.flatnonzero((tree.goal_heat > tree.trip_heat) & ~tree.dead)
    if not len(heating):
        return []
    goal, tau_s = tree.goal_heat[heating], np.array(tree.taus_s)[tree.kind[heating] - BUILDING]
    left_s = tau_s * np.log((goal - tree.heat[heating]) / (goal - tree.trip_heat))
    first = left_s.argmin()
    return [
        f"{len(heating):,} breaker(s) are overloaded as the run ends. If that goes on, "
        f"{plant.spec.topology.ids[heating[first]]}, at {goal[first] ** 0.5:.0%} of its rating, "
        f"trips about {left_s[first]:,.0f} s later. Raise run.duration_s to see."
    ]


def _shape_warnings(scenario: Scenario, capped: bool) -> Iterator[str]:
    for name, job in scenario.jobs.items():
        if job.trace is not None:
            continue
        phase_s = job.period_s * min(job.compute_share, 1 - job.compute_share)
        if job.swing and 0 < phase_s < STEPS_A_PHASE * scenario.run.step_s:
            yield (
                f"jobs.{name} has a phase of {phase_s:.3g} s, too short for run.step_s. Its energy "
                "is right, but its swing and peaks are understated."
            )
        if capped and job.compute_share < LOW_COMPUTE_SHARE:
            yield (
                f"jobs.{name} computes for only {job.compute_share:.0%} of a step, yet slows under "
                "a cap as much as the platform's table says. That overstates the cost of a cap, "
                "and can make its mean load rise. Give the platform a speed_by_cap for this job."
            )


def assumed_values(scenario: Scenario) -> dict[str, Any]:
    """The keys in use that stand at a default which is our assumption."""
    return {
        dotted: table[name]
        for dotted, field, table, name in schema.walk(scenario.tables())
        if schema.mark(field, "standing") == "assumed"
        and table[name] == field.default
        and table.get("enabled", True)
        and _in_use(scenario, dotted, field.description or "", table)
    }


def _in_use(scenario: Scenario, dotted: str, description: str, table: dict[str, Any]) -> bool:
    group, name = dotted.partition(".")[0], dotted.rpartition(".")[2]
    if group == "controller" and ":" in description:  # it opens with the kinds that read it
        return scenario.controller.kind in description.partition(":")[0].split(", ")
    if group == "cooling":
        return thermal_key_in_use(scenario, dotted)
    if is_idle_key(scenario, group, name, table):
        return False
    if group == "breakers":
        return (name == "delay_s") == (scenario.breakers.preset == "micrologic")
    if group == "jobs" and name.startswith("checkpoint"):
        return "checkpoint_every_s" in table
    if name == "support_on_backup":
        return any(event.kind == "utility_loss" for event in scenario.events)
    return not (group == "jobs" and name in _SHAPE_KEYS and "trace" in table)
