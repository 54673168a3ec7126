"""A watched plant's figures come from telemetry alone, and must agree with the plant's series."""

import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl.dashboard import status
from powerctl.dashboard.readings import Readings, row_of, stand_in
from powerctl.dashboard.snapshot import Snapshot, Verdict
from powerctl.report.charts import LOAD_PARTS

FLAT = {"jobs.pretrain.swing": 0, "controller.kind": "none", "rack_battery": False}
GAS = {"generators.gas": {"power_mw": 3, "dispatch_mw": 1}}
LOSS = {"kind": "utility_loss", "at_s": 5}
UPS = {"buildings.hall.ups": {"power_mw": 3, "carries_cooling": True}}
STANDBY = UPS | {"buildings.hall.standby": {"power_mw": 4, "start_s": 2}}


def watched(scenario):
    emulator = powerctl.Emulator(scenario)
    emulator.advance(40)
    row = row_of(telemetry := emulator.telemetry())
    series = Readings(list(row), [np.array([list(row.values())])])
    figures, verdict = {"duration_s": 40, "stores": {}}, Verdict("idle", "", [])
    drawn = Snapshot("", stand_in("rig", telemetry), series, [], figures, verdict, "")
    return drawn, emulator.series().iloc[-1]


@pytest.mark.parametrize(("keys", "events"), [(GAS, []), (UPS, [LOSS]), (STANDBY, [LOSS])])
def test_the_load_includes_what_generators_and_backup_carry(small, keys, events):
    drawn, last = watched(small(FLAT | keys, *events))
    load_mw = last[list(LOAD_PARTS)].sum()
    assert load_mw - last.grid_mw > 0.9
    assert drawn.last("load_mw") == approx(load_mw, rel=1e-6)


def test_an_islands_headroom_is_that_of_its_generators(small):
    island = {"utility.connected": False, "site.ceiling_mw": 2, "site_storage": False}
    drawn, last = watched(small(FLAT | GAS | island))
    headroom = status.readings(drawn)["headroom"]
    assert last.generation_mw > 2
    assert headroom[::2] == (status.megawatts(2 - last.generation_mw), "bad")


def test_there_is_no_headroom_while_storage_holds_an_outage_alone(small):
    store = {"site_storage": {"power_mw": 4, "energy_mwh": 1, "grid_forming": True}}
    drawn, last = watched(small(FLAT | store, LOSS))
    assert last.site_storage_mw > 2
    assert status.readings(drawn)["headroom"][:2] == ("–", "utility lost")


def test_throughput_is_weighted_by_rated_power(small):
    keys = {"buildings.air": {"racks": 32, "platform": "hgx-h100"}}
    keys |= {"jobs.pretrain.buildings": ["hall"], "jobs.other": {"racks": 32, "buildings": ["air"]}}
    keys |= {"controller.kind": "static", "controller.gpu_cap_w": 700, "site.ceiling_mw": 9}
    drawn, last = watched(small(FLAT | keys))
    assert last["job.pretrain.throughput"] < 0.7 < 0.99 < last["job.other.throughput"]
    assert drawn.last("throughput") == approx(last.throughput, rel=1e-6)
