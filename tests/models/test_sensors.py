import numpy as np
from pytest import approx

import powerctl


def watch(scenario):
    seen = []

    class Watcher:
        step = seen.append

    return seen, powerctl.run(scenario, Watcher()).timeseries


def test_a_poll_is_a_late_biased_mean(site):
    seen, run = watch(site({"sensors.delay_s": 1.5, "sensors.bias_share": 0.02}))
    assert seen[7].grid_mw == approx(1.02 * run.grid_mw[:300].mean())
    assert seen[8].grid_mw == approx(1.02 * run.grid_mw[300:600].mean())
    assert seen[8].device_age_s == approx(2)
    assert seen[8].device_mw[1] == approx(seen[8].grid_mw)


def test_point_samples_alias_where_means_do_not(site):
    def spread(averaged):
        keys = {"sensors.averaged": averaged, "jobs.pretrain.period_s": 3.1, "run.duration_s": 300}
        polls = np.array([each.grid_mw for each in watch(site(keys))[0][4::3]])
        return np.ptp(np.convolve(polls, np.ones(3) / 3, "valid")) / polls.max()

    assert spread(False) > 0.3 and spread(True) < 0.03


def test_noise_and_loss_have_their_rates(site):
    keys = {"sensors.noise_share": 0.02, "sensors.loss_share": 0.25, "jobs.pretrain.swing": 0}
    seen = watch(site(keys | {"buildings.hall.racks": 800}))[0][4::3]
    rows = np.array(seen[0].layout.device_kinds) == "row"
    readings = np.array([each.device_mw[rows] for each in seen])
    assert readings.std() / readings.mean() == approx(0.02, rel=0.15)
    assert np.mean([each.device_age_s[rows] > 3 for each in seen]) == approx(0.25, abs=0.04)


def test_lost_telemetry_holds_and_ages(site):
    seen, _ = watch(site({}, {"kind": "telemetry_loss", "at_s": 10, "target": "hall/row-2"}))
    row = seen[0].layout.device_ids.index("hall/row-2")
    assert seen[30].device_mw[row] == seen[10].device_mw[row]
    assert seen[30].device_age_s[row] == 21
    assert np.delete(seen[30].device_age_s, row).max() == 3


def test_rack_detail_is_opt_in(site):
    assert watch(site())[0][5].racks is None
    last = watch(site({"sensors.rack_detail": True}, exact=False))[0][-1]
    assert len(set(last.racks.power_kw)) == 16
