"""What holds for every valid scenario."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import powerctl
from powerctl.models.rack.battery import RackBattery
from powerctl.models.rack.capacitor import Capacitor
from powerctl.scenario.saving import save_scenario
from tests.strategies import table
from tests.validation.record import agrees


def between(low, high):
    return st.floats(low, high)


EVENT = st.one_of(
    table(
        kind=st.sampled_from(["pause_job", "utility_loss", "telemetry_loss"]),
        duration_s=between(0.01, 9),
    ),
    table(
        kind=st.just("ceiling"),
        ceiling_mw=between(0.1, 9),
        ramp_s=between(0, 3),
        notice_s=between(0, 2),
    ),
    table(
        kind=st.just("set"),
        key=st.just("controller.kind"),
        value=st.sampled_from(["none", "dimmer"]),
    ),
    table(
        kind=st.just("set"),
        key=st.just("site.ceiling_mw"),
        value=between(0.1, 9),
        duration_s=between(0.1, 3),
    ),
)
JOB = table(
    period_s=between(0.05, 8),
    compute_share=between(0.05, 1),
    swing=between(0, 0.5),
    priority=st.integers(0, 2),
    ramp_s=between(0, 3),
    start_s=st.none() | between(0, 10),
    checkpoint_every_s=st.none() | between(1, 10),
)
SCENARIO = st.fixed_dictionaries(
    {
        "run": table(
            duration_s=st.just(20),
            step_s=st.sampled_from([0.004, 0.01, 0.03, 0.25, 1]),
            seed=st.integers(0, 9),
        ),
        "site": table(ceiling_mw=between(0.2, 9), support_on_backup=st.booleans()),
        "buildings": table(
            a=table(
                racks=st.integers(2, 20),
                count=st.integers(1, 2),
                row_rating_kw=st.none() | between(100, 1200),
            ),
            b=table(
                racks=st.integers(1, 9),
                platform=st.sampled_from(["catalina", "san-miguel", "hgx-h100"]),
            ),
        ),
        "jobs": st.builds(lambda a, b: {"first": a | {"racks": 1}, "pretrain": b}, JOB, JOB),
        "controller": table(kind=st.sampled_from(["dimmer", "three-band", "none"])),
    },
    optional={
        "capacitor": table(
            energy_kj=between(0.01, 200),
            power_kw=between(1, 200),
            resistance_mohm=st.none() | between(0.01, 50),
        ),
        "rack_battery": table(
            energy_kwh=between(0.001, 4), power_kw=between(1, 200), reserve_share=between(0, 1)
        ),
        "site_storage": table(
            energy_mwh=between(1e-5, 1), power_mw=between(0.01, 9), delay_s=between(0, 0.3)
        ),
        "gpu_floor": table(share=between(0.3, 0.9), hold_s=between(0, 5)),
    },
)


@pytest.mark.slow
@given(SCENARIO, st.lists(st.tuples(between(0, 19), EVENT), max_size=4))
def test_energy_closes_and_no_store_leaves_its_limits(tables, events):
    scenario = powerctl.load(
        tables | {"events": [event | {"at_s": at_s} for at_s, event in events]}
    )
    emulator = powerctl.Emulator(scenario)
    state, spec = emulator.plant.state, emulator.scenario
    tray_j = 1e3 * (spec.capacitor or Capacitor()).energy_kj
    battery_j = 3.6e6 * (spec.rack_battery or RackBattery()).energy_kwh
    for _ in range(20):
        emulator.advance(1)
        for energy_j, capacity_j in (
            (state.capacitor.energy_j, tray_j),
            (state.rack_battery.energy_j, battery_j),
            (state.site_storage.energy_j, state.site_storage.setting.cell.capacity_j),
        ):
            assert -1e-12 * capacity_j <= energy_j.min() and energy_j.max() <= capacity_j * (
                1 + 1e-12
            )
    result = emulator.result()
    run = result.timeseries
    assert np.isfinite(run.to_numpy()).all()
    agrees(
        "Energy balance of random scenarios", result.summary["energy_balance_error"], 0, abs=1e-6
    )
    stores_mw = run.capacitor_mw + run.rack_battery_mw + run.site_storage_mw
    load_mw = run.it_mw + run.cooling_mw + run.network_mw + run.loss_mw
    assert run.grid_mw.to_numpy() == approx((load_mw - stores_mw).to_numpy(), abs=1e-9)
    for name, store in emulator.plant.layout.stores.items():
        assert run[f"{name}_mw"].abs().max() <= store.power_mw * (1 + 1e-12)


@pytest.mark.parametrize(
    "term", ["loss_mw", "capacitor_loss_mw", "rack_battery_loss_mw", "site_storage_loss_mw"]
)
def test_dropping_any_loss_breaks_the_balance(site, term):
    emulator = powerctl.Emulator(
        site({"capacitor": {}, "rack_battery.spike_share": 0, "site_storage": {}})
    )
    emulator.advance(20)
    assert emulator.plant.energy_balance_error() < 1e-9
    (place,) = (at for each, at in emulator.plant.places.items() if each.name == term)
    emulator.plant.ledger.totals[place] = 0
    assert emulator.plant.energy_balance_error() > 1e-5


@pytest.mark.slow
@given(SCENARIO, st.lists(st.tuples(between(0, 4), st.none() | EVENT), max_size=6))
def test_a_run_in_odd_pieces_equals_the_rerun_of_its_saved_scenario(tables, pieces):

    emulator = powerctl.Emulator(powerctl.load(tables))
    for seconds, event in pieces:
        emulator.advance(seconds)
        if event:
            emulator.inject(event)
    emulator.advance(99)
    result = emulator.result()
    with tempfile.TemporaryDirectory() as folder:
        save_scenario(result.scenario, Path(folder))
        again = powerctl.run(powerctl.load(folder))
    pd.testing.assert_frame_equal(again.timeseries, result.timeseries, check_exact=True)
    pd.testing.assert_frame_equal(again.events, result.events)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["prometheus", "single-job", "battery-recharge"])
def test_halving_the_step_moves_the_figures_by_under_one_percent(name):
    quiet = {f"jobs.{job}.jitter_share": 0 for job in powerctl.load(name).jobs} | {
        "sensors.noise_share": 0
    }
    coarse, fine = (
        powerctl.run(powerctl.load(name, quiet | {"run.step_s": step_s})).summary
        for step_s in (0.01, 0.005)
    )
    for figure in ("grid_peak_mw", "grid_mean_mw", "throughput"):
        agrees(
            "Peak, mean and throughput at a 5 ms step, against 10 ms",
            fine[figure],
            coarse[figure],
            rel=0.01,
        )
