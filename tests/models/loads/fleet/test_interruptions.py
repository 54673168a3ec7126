import math

import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl.models.loads.fleet.events import Faults
from tests.validation.record import CALIBRATION, agrees

RACK_STEP_MW = 64 * (1400 - 180) / 1e6  # a rack's working GPUs, from full power to idle
STEADY = {"jobs.pretrain.swing": 0, "run.step_s": 0.1, "run.duration_s": 200}
STEADY |= {"jobs.pretrain.restart_s": 30, "jobs.pretrain.rejoin_s": 10}
# Nothing but the fleet calls on Python, so that days take a second.
LONG = {"run.step_s": 1, "controller.period_s": 86400, "sensors.poll_s": 3600}


def fault(at_s, **keys):
    return {"kind": "interruption", "at_s": at_s} | keys


def times(result, kind):
    return result.events.time_s[result.events.kind == kind].tolist()


def lost_s(result):
    losses, duration_s = result.summary["goodput_losses"], result.summary["duration_s"]
    return {cause: share * duration_s for cause, share in losses.items() if share > 1e-12}


def renewal_goodput(mean_s, every_s, stall_s, write_s, restart_s):
    """Daly's model, with a checkpoint that counts once it is written in full."""
    survives = math.exp(-(restart_s + write_s - stall_s) / mean_s)
    return every_s * survives / (mean_s * math.expm1((every_s + stall_s) / mean_s))


def test_32768_working_gpus_take_523_racks():
    summary = powerctl.run(powerctl.load("interruptions", {"run.duration_s": 1})).summary
    sizes = [summary[key] for key in ("gpus_working", "racks", "gpus_installed")]
    assert sizes == [32768, 523, 37656] and summary["fleet"]["spare_racks"] == 11


def test_faults_come_every_1_43_hours_with_their_mix_of_causes():
    counts, causes = [], []
    for seed in range(40):
        scenario = powerctl.load("interruptions", {"run.seed": seed})
        process, faults = Faults(scenario, "pretrain", 32768), []
        while (fault := process.draw(512))[0] <= scenario.run.ticks(360 * 3600):
            faults.append(fault[1:])
        counts.append(len(faults))
        causes += [cause for cause, _ in faults]
    agrees(
        "Time between faults at 47,000 GPU-hours, over 40 seeds",
        360 / np.mean(counts),
        47000 / 32768,
        "h",
        rel=0.03,
    )
    assert np.var(counts) / np.mean(counts) == approx(1, abs=0.6)  # as of a Poisson process
    assert causes.count("nvlink_switch") / len(causes) == approx(0.1, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "stall_s"), [("blocking", 20), ("async", 2)])
def test_goodput_and_the_rate_match_the_renewal_formula(site, mode, stall_s):
    job = {"racks": 2, "mtbi_gpu_h": 128 * 400 / 3600, "period_s": 2, "restart_s": 40}
    job |= {"checkpoint_every_s": 99, "checkpoint_s": 20, "checkpoint_mode": mode}  # 50 steps
    keys = LONG | {f"jobs.pretrain.{name}": value for name, value in job.items()}
    keys |= {"fleet.gpu_repair_s": 100, "fleet.rack_repair_s": 100, "buildings.hall.racks": 6}
    runs = [
        powerctl.run(site(keys | {"run.duration_s": 40000, "run.seed": seed})).summary
        for seed in range(12)
    ]
    assert np.mean([run["interruptions"] for run in runs]) == approx(100, rel=0.087)  # three s.e.
    expected = renewal_goodput(400, 100, stall_s, 20, 40)
    agrees(
        "Goodput over 12 seeds, against the renewal formula",
        np.mean([run["goodput"] for run in runs]),
        expected,
        abs=0.02,
    )
    assert all(run["throughput"] == approx(1) for run in runs)


@pytest.mark.parametrize(
    ("preset", "goodput"), [("pretraining", 0.85), ("reinforcement-learning", 0.9)]
)
def test_the_presets_times_give_metas_goodput(preset, goodput):
    job = powerctl.load("single-job", {"jobs.pretrain.preset": preset}).jobs["pretrain"]
    times_s = job.checkpoint_every_s, job.checkpoint_stall_s, job.checkpoint_s, job.restart_s
    agrees(
        "Meta's goodput in pre-training and reinforcement learning",
        renewal_goodput(job.mtbi_gpu_h * 3600 / 32768, *times_s),
        goodput,
        "",
        CALIBRATION,
        abs=0.005,
    )


def test_a_presets_keys_can_be_changed_and_removed():
    keys = {"jobs.pretrain.mtbi_gpu_h": None, "jobs.pretrain.checkpoint_s": 5}
    job = powerctl.load(powerctl.load("interruptions", keys)).jobs["pretrain"]
    assert (job.mtbi_gpu_h, job.checkpoint_s, job.checkpoint_every_s) == (None, 5, 900)


def test_one_fault_moves_the_meter_by_a_replica_with_paft_and_by_the_job_without(site):
    def step_mw(replicas):
        run = powerctl.run(site(STEADY | {"jobs.pretrain.replicas": replicas}, fault(50)))
        return (run.timeseries.iloc[499] - run.timeseries.iloc[505])[["it_mw", "grid_mw"]]

    one, whole = step_mw(8), step_mw(None)
    assert (one.it_mw, whole.it_mw) == approx((2 * RACK_STEP_MW, 16 * RACK_STEP_MW))
    assert one.grid_mw / whole.grid_mw == approx(1 / 8, rel=0.05)
    assert 1 < whole.grid_mw / whole.it_mw < 1.1  # losses fall too


def test_the_other_replicas_repeat_the_step_and_go_on(site):
    result = powerctl.run(site(STEADY | {"jobs.pretrain.replicas": 4}, fault(50)))
    assert times(result, "replica_rejoin") == [60]
    # The run opens 1.4 s into a step of 4 s.
    assert lost_s(result) == approx({"rejoin": 10 / 4, "redone": 51.4 % 4})


@pytest.mark.parametrize(
    ("mode", "at_s", "redone_s"),
    [("blocking", 60, 7.4), ("blocking", 50, 42.6), ("async", 60, 15.4), ("async", 50, 48)],
)
def test_a_restart_redoes_the_work_since_the_last_whole_checkpoint(site, mode, at_s, redone_s):
    # The first checkpoint is written from 42.6 s to 52.6 s.
    keys = {"jobs.pretrain.checkpoint_every_s": 40, "jobs.pretrain.checkpoint_mode": mode}
    result = powerctl.run(site(STEADY | keys, fault(at_s)))
    assert times(result, "job_restart") == [at_s + 30]
    assert (lost_s(result)["redone"], lost_s(result)["restart"]) == approx((redone_s, 30))
    assert result.summary["throughput"] == approx(1) and not result.summary["warnings"]


def test_without_checkpoints_all_work_is_lost_and_the_summary_says_so(site):
    summary = powerctl.run(site(STEADY, fault(50, duration_s=100))).summary
    assert summary["goodput"] == approx(50 / 200)
    assert "checkpoint_every_s" in summary["warnings"][0]


def test_a_staggered_restart_ramps_evenly(site):
    result = powerctl.run(site(STEADY | {"jobs.pretrain.restart_stagger_s": 40}, fault(50)))
    assert result.timeseries.it_mw.diff().max() / 0.1 == approx(16 * RACK_STEP_MW / 40)
    assert lost_s(result)["ramp"] == approx(40, abs=0.11)


def test_spare_gpus_go_first_then_spare_racks_then_the_job_waits_for_a_repair(site):
    keys = STEADY | {"jobs.pretrain.racks": 15, "jobs.pretrain.restart_s": 2}
    keys["fleet.gpu_repair_s"] = 150
    result = powerctl.run(site(keys, *(fault(5 * n, radius="gpu") for n in range(1, 19))))
    assert times(result, "no_spares") == [90]  # nine faults in each of two racks
    assert times(result, "job_restart")[-2:] == [87, 5 + 150 + 2]
    assert lost_s(result)["waiting"] == approx(155 - 90)


def test_a_failed_rack_is_off_until_repaired_and_its_spare_takes_its_cap(site):
    class ByJob:
        def step(self, telemetry):
            first = telemetry.time_s == 0
            return powerctl.Command(gpu_cap_w={"pretrain": 1000}) if first else None

    keys = STEADY | {"jobs.pretrain.racks": 15, "fleet.rack_repair_s": 100}
    run = powerctl.run(site(keys, fault(50, radius="rack")), ByJob()).timeseries
    idle_rack_mw = (135 - 72 * (1.4 - 0.18)) / 1e3
    assert run.it_mw[400] - run.it_mw[[1000, 1600]].to_numpy() == approx([idle_rack_mw, 0])
    assert run.gpu_cap_mean_w[10:].to_numpy() == approx(1000)


def test_a_spare_of_another_platform_does_not_stand_in(site):
    keys = {"jobs.pretrain.racks": 16, "buildings.old": {"racks": 4, "platform": "hgx-h100"}}
    assert times(powerctl.run(site(STEADY | keys, fault(50, radius="rack"))), "no_spares") == [50]


def test_racks_that_drop_restart_once_the_utility_is_back(site):
    result = powerctl.run(site(STEADY, {"kind": "utility_loss", "at_s": 50, "duration_s": 20}))
    assert result.summary["interruption_causes"] == {"utility_loss": 1}
    assert times(result, "job_restart") == [100]


def test_a_utility_loss_of_one_step_is_an_interruption(site):
    blink = {"kind": "utility_loss", "at_s": 50, "duration_s": 0.1}
    assert powerctl.run(site(STEADY, blink)).summary["interruptions"] == 1


def test_after_a_trip_the_job_restarts_on_spares(site):
    keys = {"jobs.pretrain.racks": 16, "buildings.hall.rating_mw": 1, "buildings.annex.racks": 16}
    result = powerctl.run(site(STEADY | keys))
    assert result.summary["interruption_causes"] == {"breaker_trip": 1}
    assert times(result, "job_restart") == approx([times(result, "breaker_trip")[0] + 30])
    assert result.timeseries.it_mw.iloc[-1] == approx(16 * 0.12524)


def test_a_shutdown_from_heat_is_an_interruption(site):
    result = powerctl.run(site(STEADY, {"kind": "pump_failure", "at_s": 5}))
    assert list(result.summary["interruption_causes"]) == ["thermal_shutdown"]
    assert times(result, "job_interrupted")[0] == times(result, "heat_shutdown")[0]


def test_a_pause_costs_goodput_and_a_cap_does_not(site):
    keys = STEADY | {"controller.kind": "static", "controller.gpu_cap_w": 700}
    summary = powerctl.run(site(keys, {"kind": "pause_job", "at_s": 9, "duration_s": 50})).summary
    assert (summary["goodput"], summary["throughput"]) == approx((0.75, 0.613))


def test_a_background_load_is_steady_and_fails_a_rack_at_a_time(site):
    keys = {"jobs.pretrain.preset": "background", "run.step_s": 0.1}
    it_mw = powerctl.run(site(keys, fault(20, radius="job"))).timeseries.it_mw
    mean_mw = 0.12524 * (0.7 + 0.3 * 0.65)
    assert it_mw[:200].to_numpy() == approx(16 * mean_mw)
    assert it_mw[200:].to_numpy() == approx(15 * mean_mw + 0.12524 - RACK_STEP_MW)


@pytest.mark.parametrize(
    ("keys", "events", "message"),
    [
        ({"jobs.pretrain.replicas": 17}, [], "jobs.pretrain.replicas"),
        ({"jobs.pretrain.preset": "pretrain"}, [], "pretraining"),
        ({"maintenance.fw": {"target": "hal"}}, [], "maintenance.fw.target.*'hall'"),
        ({}, [fault(1, target="pretrian")], "events.0.target.*'pretrain'"),
    ],
)
def test_bad_keys_are_named(site, keys, events, message):
    with pytest.raises(powerctl.InputError, match=message):
        site(keys, *events)
