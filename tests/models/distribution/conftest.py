import numpy as np
import pytest

import powerctl

LOADS = ["it_mw", "cooling_mw", "network_mw", "loss_mw"]
GIVERS = [
    *("capacitor_mw", "rack_battery_mw", "site_storage_mw"),
    *("ups_mw", "standby_mw", "generation_mw"),
]


class Watched:
    """A run without the judge of `sustained`, whose energy has been checked to close."""

    def __init__(self, scenario):
        self.emulator = powerctl.Emulator(scenario)
        self.emulator.advance(scenario.run.duration_s)
        self.figures, self.series = self.emulator.plant.figures(), self.emulator.series()
        self.load_mw = self.series[LOADS].sum(axis=1)
        assert self.figures["energy_balance_error"] < 1e-6
        left_mw = self.load_mw - self.series[GIVERS].sum(axis=1)
        np.testing.assert_allclose(self.series.grid_mw, left_mw, rtol=0, atol=1e-9)

    def at(self, time_s):
        return self.series.iloc[int(np.searchsorted(self.series.time_s, time_s - 1e-9))]

    def between(self, from_s, to_s):
        return self.series[self.series.time_s.between(from_s - 1e-9, to_s - 1e-9)]

    def times(self, kind):
        return [each.time_s for each in self.emulator.plant.log if each.kind == kind]

    def details(self, kind):
        return [each.detail for each in self.emulator.plant.log if each.kind == kind]


@pytest.fixture(scope="session")
def flat(site):
    """Makes a site whose load is level, with no cooling."""
    level = {"jobs.pretrain.swing": 0, "buildings.hall.cooling": "none"}
    return lambda keys=None, *events: site(level | (keys or {}), *events)


@pytest.fixture(scope="session")
def watch(flat):
    return lambda keys=None, *events: Watched(flat(keys, *events))
