"""What holds for any mix of faults, trains and burn-ins."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import powerctl
from powerctl.models.core.racks import SERVICED
from powerctl.scenario.saving import save_scenario
from tests.strategies import table


def one_of(*values):
    return st.sampled_from(values)


SECONDS = st.floats(0, 5)
SOME_SECONDS = st.floats(0.01, 12)
PLACE = one_of(None, "a-1", "a-2/row-1", "b")
EVENT = st.one_of(
    table(
        kind=st.just("interruption"),
        radius=one_of("gpu", "rack", "replica", "job"),
        target=PLACE | st.just("pretrain"),
        duration_s=st.none() | SOME_SECONDS,
    ),
    table(kind=st.just("burn_in"), target=PLACE | st.just("first"), duration_s=SOME_SECONDS),
    table(kind=one_of("pause_job", "utility_loss"), duration_s=SOME_SECONDS),
)
JOB = table(
    racks=st.integers(3, 6),
    period_s=st.floats(0.2, 5),
    ramp_s=SECONDS,
    start_s=st.none() | SECONDS,
    stop_s=st.none() | st.floats(6, 30),
    mtbi_gpu_h=st.none() | st.floats(1, 3),
    restart_s=SECONDS,
    restart_stagger_s=SECONDS,
    rejoin_s=SECONDS,
    checkpoint_every_s=st.none() | SOME_SECONDS,
    checkpoint_s=SOME_SECONDS,
    checkpoint_mode=one_of("blocking", "async"),
)
TRAIN = table(
    target=PLACE,
    work=one_of("firmware", "upkeep"),
    domain_racks=st.integers(1, 4),
    domain_s=st.floats(1, 9),
    start_s=SECONDS,
    repeat=st.booleans(),
)
SCENARIO = table(
    run=table(duration_s=st.just(30), step_s=one_of(0.03, 0.1, 1), seed=st.integers(0, 9)),
    site=table(ceiling_mw=st.floats(0.5, 4)),
    buildings=table(
        a=table(
            racks=st.integers(6, 9),
            count=st.just(2),
            fibre_km=st.floats(0, 60),
            row_rating_kw=st.none() | st.floats(100, 1200),
        ),
        b=table(working_gpus=st.integers(1, 99), platform=one_of("clemente", "hgx-h100")),
    ),
    jobs=st.builds(
        lambda a, b, kind: {"first": a | kind, "pretrain": b | {"replicas": 3}},
        JOB,
        JOB,
        one_of({}, {"replicas": 2}, {"synchronised": False}),
    ),
    fleet=table(gpu_repair_s=SOME_SECONDS, rack_repair_s=SOME_SECONDS),
    maintenance=st.dictionaries(one_of("x", "y"), TRAIN),
    controller=table(kind=one_of("dimmer", "three-band", "none")),
    rack_battery=st.none() | table(energy_kwh=st.floats(0.01, 1)),
)


@pytest.mark.slow
@settings(max_examples=25)
@given(SCENARIO, st.lists(st.tuples(SECONDS, st.none() | EVENT), min_size=3, max_size=8))
def test_time_and_energy_close_and_the_saved_scenario_repeats(tables, pieces):
    emulator = powerctl.Emulator(powerctl.load(tables))
    fleet = emulator.plant.devices["fleet"]
    for seconds, event in pieces:
        emulator.advance(seconds)
        if event:
            emulator.inject(event)
        held = [rack for train in fleet.trains if train.held is not None for rack in train.held]
        assert len(set(held)) == len(held) == emulator.plant.racks.is_out(SERVICED).sum()
        for index, job in enumerate(fleet.jobs):
            assert sorted(job.racks) == np.flatnonzero(fleet.pool.owner == index).tolist()
    emulator.advance(99)
    result = emulator.result()
    assert result.summary["energy_balance_error"] < 1e-6
    assert np.isfinite(result.timeseries.to_numpy()).all()
    for job in result.summary["jobs"].values():
        shares = [job["goodput"], *job["goodput_losses"].values()]
        assert sum(shares) == approx(1) and min(shares) >= -1e-12

    with tempfile.TemporaryDirectory() as folder:
        save_scenario(result.scenario, Path(folder))
        again = powerctl.run(powerctl.load(folder))
    pd.testing.assert_frame_equal(again.timeseries, result.timeseries, check_exact=True)
    pd.testing.assert_frame_equal(again.events, result.events)
    assert again.summary["goodput"] == result.summary["goodput"]
