"""Says when a size was found in milder air than the worst of the scenario's weather file."""

from datetime import timedelta

import numpy as np

from powerctl.engine.weather import air_through, read_record
from powerctl.outlook.doubts import WARMER_K
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario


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
