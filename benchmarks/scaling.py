"""How the time and the memory of a run grow with its size, as medians of interleaved repeats."""

import tempfile
import time
from typing import Any

from timing import command, spread

import powerctl

REPEATS = 3


def site(
    racks: int = 1440, buildings: int = 5, jobs: int = 2, events: int = 0, duration_s: float = 120
) -> powerctl.Scenario:
    """Return a site with all three stores, under a ceiling that keeps the Dimmer at work."""
    pauses = {"kind": "pause_job", "target": "job0", "duration_s": duration_s / (events or 1) / 4}
    tables: dict[str, Any] = {
        "run": {"duration_s": duration_s},
        "site": {"ceiling_mw": 0.135 * racks},
        "buildings": {"hall": {"count": buildings, "racks": racks // buildings, "cooling": "aalc"}},
        "jobs": {f"job{each}": {"racks": racks // jobs} for each in range(jobs)},
        "capacitor": {},
        "rack_battery": {},
        "site_storage": {"power_mw": 0.02 * racks, "energy_mwh": 0.005 * racks},
        "events": [pauses | {"at_s": duration_s * each / events} for each in range(events)],
    }
    return powerctl.load(tables)


def seconds_of(scenario: powerctl.Scenario) -> float:
    """Return the time from a loaded scenario to its summary, without the look ahead."""
    began = time.perf_counter()
    emulator = powerctl.Emulator(scenario)
    emulator.advance(scenario.run.duration_s)
    emulator.result(look_ahead=False)
    return time.perf_counter() - began


def peak_mb(*arguments: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return command("run", "gigawatt", "--out", folder, *arguments).peak_mb


if __name__ == "__main__":
    seconds_of(site())  # the first run of a process also loads the compiled code
    for what, few, many in (
        ("racks", site(), site(racks=14_400)),
        ("duration", site(), site(duration_s=1200)),
        ("events", site(events=50), site(events=500)),
        ("jobs", site(jobs=4), site(jobs=40)),
        ("buildings", site(), site(racks=14_400, buildings=50)),
    ):
        ratios = (seconds_of(many) / seconds_of(few) for _ in range(REPEATS))
        print(f"ten times the {what}: {spread(ratios)} times the time")
    short_mb, long_mb = peak_mb(), peak_mb("--set", "run.duration_s=6000")
    print(f"gigawatt's peak memory: {short_mb:.0f} MB; {long_mb:.0f} MB at ten times the duration")
