"""What the plant's own controller and models do while a peer owns a part of the site."""

import pytest
from pytest import approx

import powerctl
from powerctl import Command
from powerctl.engine.beside_peers import local_controller
from powerctl.hil.screening import for_plant
from powerctl.scenario.inputs import InputFiles

pytestmark = pytest.mark.slow
STORE = {"site_storage": {"energy_mwh": 1, "power_mw": 2}, "site.ceiling_mw": 4}
SWITCH = {"at_s": 3, "kind": "set", "key": "controller.kind", "value": "predictive"}


def beside(scenario):
    controller = local_controller(scenario, scenario.hil, InputFiles.read(scenario))
    return powerctl.Emulator(scenario, controller)


@pytest.mark.parametrize(("kind", "events"), [("predictive", []), ("dimmer", [SWITCH])])
def test_the_predictive_controller_leaves_the_meter_to_the_peer_that_owns_it(site, kind, events):
    keys = {"controller.kind": kind, "hil.peers.p.owns": ["meter_setpoint_mw"]}
    emulator = beside(site(STORE | keys | {"jobs.pretrain.swing": 0}, *events))
    emulator.plant.apply(Command(meter_setpoint_mw=1.2))
    emulator.advance(20)
    assert emulator.series(15).grid_mw.to_numpy() == approx(1.2)


def test_it_does_not_plan_with_a_store_whose_power_a_peer_commands(site):
    keys = {"controller.kind": "predictive", "hil.peers.p.owns": ["site_storage_mw"]}
    emulator = beside(site(STORE | keys))
    emulator.advance(10)
    assert not emulator.plan.store_mw.any()


class Echo:
    """A real inverter that gives at once whatever it is asked for."""

    def step(self, telemetry):
        return Command(site_storage_measured_mw=telemetry.site_storage_setpoint_mw)


def test_a_real_inverter_in_an_island_droops_as_one_that_follows_the_grid(site):
    keys = STORE | {"generators.gas": {"count": 3, "power_mw": 1.1, "dispatch_mw": 1.3}}
    keys |= {"controller.period_s": 0.01, "run.duration_s": 12}
    loss = {"kind": "utility_loss", "at_s": 2}
    real = powerctl.run(site(keys, loss), Echo())
    alike = {"site_storage.grid_forming": False, "site_storage.delay_s": 0.01}
    model = powerctl.run(site(keys | alike | {"site_storage.response_s": 0}, loss))
    sags_hz = [60 - each.timeseries.frequency_hz.min() for each in (real, model)]
    assert sags_hz[0] == approx(sags_hz[1], rel=0.02)
    assert any("cannot form the grid" in each for each in real.summary["warnings"])


@pytest.mark.parametrize("lost", [True, False])
def test_a_real_inverter_that_cannot_hold_an_island_alone_says_so(site, lost):
    keys = STORE | {"site_storage.grid_forming": True, "run.duration_s": 5}
    events = [{"kind": "utility_loss", "at_s": 2}] * lost
    summary = powerctl.run(site(keys, *events), Echo()).summary
    assert any("cannot form the grid" in each for each in summary["warnings"]) == lost


class FlatOut:
    """A real GPU at its limit, which feels nothing of the plant."""

    def step(self, telemetry):
        return Command(job_load_share={"pretrain": 1.0})


@pytest.mark.parametrize(
    ("keys", "events"),
    [
        ({"run.duration_s": 240}, [{"kind": "fan_failure", "at_s": 5}]),
        ({"gpu_floor": {}, "jobs.pretrain.start_s": 10, "run.duration_s": 30}, []),
    ],
)
def test_a_real_gpu_is_held_by_the_throttle_and_the_floors_ramp(site, keys, events):
    scenario = site(keys | {"jobs.pretrain.swing": 0, "run.step_s": 0.1}, *events)
    real, model = powerctl.run(scenario, FlatOut()), powerctl.run(scenario)
    it_mw = model.timeseries.it_mw.to_numpy()
    assert it_mw[-1] < 0.9 * 2.004
    assert real.timeseries.it_mw.to_numpy() == approx(it_mw, rel=0.01)
    assert real.summary["holds"]


def test_a_real_gpu_warns_of_the_waits_that_it_leaves_out(site):
    keys = {"buildings.far": {"racks": 8, "fibre_km": 300}, "jobs.pretrain.checkpoint_every_s": 20}
    scenario = site(keys | {"run.step_s": 0.1})
    (told,) = (
        e
        for e in powerctl.run(scenario, FlatOut()).summary["warnings"]
        if "follows a real device" in e
    )
    assert "the fibre" in told and "its checkpoints" in told
    assert not any("goodput leave" in each for each in powerctl.run(scenario).summary["warnings"])


SERVING = {"preset": "inference", "burst_share": 0, "daily_swing_share": 0}


@pytest.mark.parametrize("first", ["hgx-h100", "clemente"])
def test_the_uncapped_draw_of_inference_is_the_mean_over_its_platforms(site, first):
    second = "clemente" if first == "hgx-h100" else "hgx-h100"
    keys = {"buildings.hall.platform": first, "buildings.other": {"racks": 8, "platform": second}}
    emulator = powerctl.Emulator(site(keys | {"jobs.pretrain": SERVING}))
    emulator.advance(10)
    telemetry = emulator.telemetry()
    assert telemetry.demand["pretrain"].uncapped_w == approx(telemetry.jobs["pretrain"].gpu_w, 1e-3)


@pytest.mark.parametrize(("load_share", "uncapped_w"), [(0.5, 1400), (0.3, 420)])
def test_a_real_gpu_at_its_cap_may_want_its_whole_limit(site, load_share, uncapped_w):
    emulator = powerctl.Emulator(site({"jobs.pretrain": SERVING, "hil": {}}))
    emulator.step(Command(gpu_cap_w=700, job_load_share={"pretrain": load_share}))
    emulator.advance(10)
    assert emulator.telemetry().demand["pretrain"].uncapped_w == approx(uncapped_w)
    assert any("cannot be run ahead" in each for each in emulator.warnings())


def test_a_run_still_warns_of_a_real_gpu_that_has_been_let_go(site):
    emulator = beside(site({"hil.peers.gpu.owns": ["job_load_share.pretrain"]}))
    for share in (0.9, None):
        emulator.plant.apply(Command(job_load_share={"pretrain": share}))
        emulator.advance(1)
    assert "A real device cannot be run ahead" in str(emulator.warnings())


def test_a_servers_share_is_that_of_the_whole_job_on_two_platforms(site):
    old = {"buildings.old": {"racks": 60, "platform": "hgx-h100", "cooling": "none"}}
    peer = {"owns": ["job_load_share.pretrain"], "load_scope": "node"}
    emulator, it_mw = beside(scenario := site(old | {"hil.peers.server": peer})), []
    for share in (1.0, 0.6):
        command = Command(job_load_share={"pretrain": share})
        emulator.plant.apply(for_plant(command, scenario.hil.peers["server"], emulator.plant))
        emulator.advance(1)
        it_mw.append(emulator.series().it_mw.iloc[-1])
    assert it_mw[1] == approx(0.6 * it_mw[0])


@pytest.mark.parametrize(
    ("keys", "warns"),
    [({}, True), ({"compute_level": 0.4, "swing": 0}, False), ({"start_s": 1}, False)],
)
def test_a_run_warns_if_it_opens_at_another_load_than_its_real_gpus(site, keys, warns):
    emulator = powerctl.Emulator(site({"jobs.pretrain": keys}))
    emulator.plant.apply(Command(job_load_share={"pretrain": 0.4}))
    emulator.advance(30)
    assert ("took that as a step" in str(emulator.warnings())) == warns


def test_a_real_inverter_that_is_out_of_service_is_asked_for_nothing(site):
    emulator = powerctl.Emulator(site(STORE, {"kind": "storage_outage", "at_s": 5}), Echo())
    emulator.advance(4)
    assert emulator.telemetry().site_storage_setpoint_mw
    emulator.advance(2)
    assert emulator.telemetry().site_storage_setpoint_mw == 0
