"""Maintenance trains, burn-in and the network."""

import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl.models.core.racks import SERVICED

SITE = {"jobs.pretrain.racks": 12, "jobs.pretrain.swing": 0, "jobs.pretrain.restart_s": 5}
SITE |= {"run.step_s": 1, "run.duration_s": 300}
TRAIN = {"domain_racks": 4, "domain_s": 50}


def times(result, kind):
    return result.events.time_s[result.events.kind == kind].tolist()


def holds_by_step(scenario):
    """The result, and [step, rack] flags: held for maintenance, and at work."""
    emulator, held, working = powerctl.Emulator(scenario), [], []
    while not emulator.finished:
        emulator.advance(1)
        held.append(emulator.plant.racks.is_out(SERVICED))
        working.append(emulator.plant.state.racks.job != -1)
    return emulator.result(), np.array(held), np.array(working)


def test_a_train_holds_one_domain_at_a_time_and_visits_each_once(site):
    result, held, working = holds_by_step(site(SITE | {"maintenance.fw": TRAIN}))
    assert held.sum(axis=1).max() == 4 and (held.sum(axis=0) == 50).all()
    assert not (held & working).any()
    assert result.summary["interruptions"] == 0
    assert result.summary["goodput_losses"]["maintenance"] == approx(4 * 5 / 300)
    assert result.summary["goodput"] == approx(1 - 4 * 5 / 300)  # a planned move loses no work


def test_a_train_stops_on_an_empty_buffer_until_a_repair_refills_it(site):
    keys = SITE | {"maintenance.fw": TRAIN | {"start_s": 20}, "fleet.rack_repair_s": 100}
    result, held, _ = holds_by_step(
        site(keys, {"kind": "interruption", "at_s": 10, "radius": "rack"})
    )
    assert times(result, "maintenance_stop") == [20] and times(result, "maintenance")[0] == 110
    assert not held[:110].any()
    assert result.summary["fleet"]["maintenance"]["fw"]["stopped_s"] == 90


def test_no_two_kinds_of_work_share_a_rack(site):
    keys = SITE | {"jobs.pretrain.racks": 2, "maintenance.a": TRAIN, "maintenance.b": TRAIN}
    burn_in = {"kind": "burn_in", "at_s": 10, "target": "hall/row-1", "duration_s": 200}
    _, held, working = holds_by_step(site(keys | {"run.duration_s": 400}, burn_in))
    assert (held.sum(axis=0) == 2 * 50).all()
    assert not (held & working).any() and working[50:210, :8].all()


def test_upkeep_switches_racks_off_and_firmware_does_not(site):
    def it_mw(work):
        keys = SITE | {"maintenance.fw": TRAIN | {"work": work}}
        return powerctl.run(site(keys)).timeseries.it_mw[30]

    assert it_mw("firmware") - it_mw("upkeep") == approx(4 * (135 - 72 * (1.4 - 0.18)) / 1e3)


@pytest.mark.parametrize("target", [None, "hall"])
def test_burn_in_draws_the_nameplate_and_the_job_returns(site, target):
    burn_in = {"kind": "burn_in", "at_s": 50, "duration_s": 100, "target": target}
    result = powerctl.run(site(SITE, burn_in))
    run, summary = result.timeseries, result.summary
    assert run.it_mw[50:150].to_numpy() == approx(16 * 0.135)
    assert run.it_mw[155] == approx(run.it_mw[0]) and (run.gpu_cap_mean_w == 1400).all()
    assert summary["goodput_losses"]["burn_in"] == approx(105 / 300, abs=0.02)
    assert (summary["goodput"], summary["throughput"]) == approx((195 / 300, 1))


@pytest.mark.parametrize(("km", "racks"), [(2, 32), (120, 32), (120, 16)])
def test_fibre_lengthens_the_step_of_a_job_that_spans_buildings(site, km, racks):
    keys = {"buildings.hall.count": 2, "buildings.hall.fibre_km": km / 2, "run.duration_s": 400}
    result = powerctl.run(site(keys | {"jobs.pretrain.racks": racks}))
    it_mw = result.timeseries.it_mw.to_numpy()
    rises = np.flatnonzero(np.diff((it_mw > it_mw.mean()).astype(int)) > 0)
    period_s = 4 + (racks > 16) * 200 * 2 * km * 4.9e-6  # light takes 4.9 µs a kilometre of fibre
    assert np.diff(rises).mean() * 0.01 == approx(period_s, abs=3e-4)
    assert result.summary["goodput"] == approx(4 / period_s, abs=1e-3)


@pytest.mark.parametrize(("racks", "fabrics"), [(288, 1), (289, 2), (576, 2)])
def test_each_20736_gpus_need_another_fabric(site, racks, fabrics):
    keys = {"fabric": {}, "buildings.hall.racks": racks, "run.duration_s": 0.1}
    network_mw = powerctl.run(site(keys)).timeseries.network_mw[0]
    assert network_mw == approx(0.08 * 0.135 * (0.7 * racks + 0.3 * 288 * fabrics))
