"""Says when the scenario's files hold worse weather, or a higher load, than a size's runs met."""

from datetime import timedelta

import numpy as np

from powerctl.engine.shapes import load_shapes
from powerctl.engine.weather import air_through, read_record
from powerctl.outlook.doubts import WARMER_K
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario

HIGHER_SHARE = 0.02  # a smaller excess of a log's later peak is not worth a note
LEAD_S = 60.0  # by which a run opens before that peak


def missed_heat(scenario: Scenario, inputs: InputFiles) -> list[str]:
    """Return a warning for the dry bulb, or else the wet bulb, if the file goes over the run's."""
    if not scenario.weather.file or all(e.cooling == "none" for e in scenario.buildings.values()):
        return []
    record = inputs.opened(scenario, read_record, "weather")
    air, end_s = air_through(record, scenario), scenario.run.duration_s
    times_s = np.append(air.time_s[air.time_s < end_s], end_s)
    bulbs = ("dry", air.dry_c, record.air.dry_c), ("wet", air.wet_c, record.air.wet_c)
    for bulb, run_c, file_c in bulbs:
        if file_c.max() <= (most_c := np.interp(times_s, air.time_s, run_c).max()) + WARMER_K:
            continue
        after = timedelta(seconds=record.air.time_s[file_c.argmax()])
        fix = "Cut the file so that it opens at that hour."
        if first := record.first_on(scenario.run.start_time):
            fix = f"To size for that, set run.start_time to {first + after:%Y-%m-%dT%H:%M:%S}."
        return [
            f"The runs had a {bulb} bulb of at most {most_c:.0f} °C, but the weather file reaches "
            f"{file_c.max():.0f} °C, when cooling draws more. {fix}"
        ]
    return []


def missed_peaks(scenario: Scenario, inputs: InputFiles) -> list[str]:
    """Return a warning for each log whose highest load comes after the run's end."""
    found = []
    for name, shape in inputs.opened(scenario, load_shapes, "jobs")[0].items():
        job = scenario.jobs[name]
        played_s = max(scenario.run.duration_s - (job.start_s or 0), 0.0)
        met = shape.level[: int(played_s / shape.interval_s) + 2].max()
        if met <= 0 or (higher := shape.level.max() / met - 1) <= HIGHER_SHARE:
            continue
        peak_s = (job.trace_from_s or 0) + shape.level.argmax() * shape.interval_s
        found.append(
            f"The runs play only the first {played_s:,.0f} s of the log of job {name}. It later "
            f"goes {higher:.0%} higher, so this answer may not hold then. To size for that, set "
            f"jobs.{name}.trace_from_s to {max(peak_s - LEAD_S, 0):.0f}."
        )
    return found
