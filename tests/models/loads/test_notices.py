import pytest
from pytest import approx

import powerctl
from powerctl import Command
from powerctl.hil.messages import TelemetryMessage
from powerctl.models.core.signals import Notice
from powerctl.wire import encode

COARSE = {"run.step_s": 0.1, "run.duration_s": 200}


def job(**keys):
    return COARSE | {f"jobs.pretrain.{name}": value for name, value in keys.items()}


def notices_at(scenario, *times_s):
    emulator = powerctl.Emulator(scenario)
    for time_s in times_s:
        emulator.advance(time_s - emulator.time_s)
        yield emulator.telemetry().notices


def test_a_start_and_a_stop_are_announced_and_stay_while_they_ramp(site):
    scenario = site(job(start_s=50, stop_s=70, ramp_s=4, notice_s=30))
    seen = [
        [(each.kind, each.in_s) for each in notices]
        for notices in notices_at(scenario, 19, 20, 45, 52, 60, 73, 80)
    ]
    assert seen == [
        [],
        [("start", 30)],
        [("start", 5), ("stop", 25)],
        [("start", -2), ("stop", 18)],
        [("stop", 10)],
        [("stop", -3)],
        [],
    ]


def test_a_checkpoint_comes_within_its_announced_spread_and_no_later_for_the_notice(site):
    keys = job(checkpoint_every_s=61, checkpoint_s=7)
    [[notice]] = notices_at(site(keys | {"jobs.pretrain.notice_s": 30}), 40)
    assert notice == Notice("pretrain", "checkpoint", approx(21), 7, approx(4))
    logs = [powerctl.run(site(keys | {"jobs.pretrain.notice_s": s})).events for s in (0, 30, 99)]
    assert 61 <= logs[0].time_s[0] <= 65 and logs[0].equals(logs[1]) and logs[0].equals(logs[2])


@pytest.mark.parametrize(("error", "in_s"), [(0.2, [36, 9]), (-0.2, [24, 0])])
def test_a_wrong_notice_is_off_by_its_share(site, error, in_s):
    scenario = site(job(start_s=50, notice_s=30, notice_error_share=error))
    assert [each.in_s for [each] in notices_at(scenario, 20, 47)] == approx(in_s)


def test_notices_cross_the_wire(site):
    telemetry = powerctl.Emulator(site(job(stop_s=9, notice_s=30))).telemetry()
    head = {"run": "a", "step": 0, "due": [], "layout_version": 1}
    message = TelemetryMessage.model_validate_json(encode(head | vars(telemetry) | {"layout": 0}))
    assert message.notices == telemetry.notices == [Notice("pretrain", "stop", 9, 0, 0)]


def test_site_storage_holds_the_meter_at_a_setpoint_but_not_over_the_ceiling(site):
    emulator = powerctl.Emulator(site(COARSE | {"site_storage": {}, "site.ceiling_mw": 3}))
    assert emulator.step(Command(meter_setpoint_mw=2.99)).meter_mw == approx(2.99)
    assert emulator.step(Command(meter_setpoint_mw=4)).meter_mw == approx(0.98 * 3, rel=1e-3)


def test_a_command_lowers_the_floor_and_does_not_slow_the_job(site):
    def series(share, command):
        emulator = powerctl.Emulator(site(COARSE | {"gpu_floor.share": share}))
        emulator.step(command)
        emulator.advance(20)
        return emulator.series()[["it_mw", "burnt_mw", "throughput"]].to_numpy()

    assert series(0.9, Command(gpu_floor_share={"pretrain": 0.7})) == approx(series(0.7, None))
    with pytest.raises(powerctl.InputError, match=r"no \[gpu_floor\]"):
        powerctl.Emulator(site()).step(Command(gpu_floor_share=0.5))
