"""Fits to GPU temperatures."""

import numpy as np
import pytest

import powerctl
from powerctl.calibration.thermal import temperature_error_k
from powerctl.traces import TraceOptions
from powerctl.traces.temperatures import read_temperatures

JUNCTION, PLATE = "platforms.hgx-h100.junction_k_w", "platforms.hgx-h100.plate_w_k"


@pytest.mark.parametrize(
    ("job", "interval_s"),
    [({"start_s": 20, "stop_s": 70}, 0.1), ({"period_s": 12, "start_s": 20}, 1.0)],
)
def test_known_constants_are_recovered(hall, series, log, job, interval_s):
    keys = {JUNCTION: 0.02, PLATE: 70.0, "cooling.worst_flow_share": 1, "run.duration_s": 120}
    path = log(series(hall(job, keys)), interval_s=interval_s, hot=True)
    result = powerctl.calibrate(hall(), trace=path)
    assert result.fitted[JUNCTION] == pytest.approx(0.02, rel=0.15)
    assert result.fitted[PLATE] == pytest.approx(70, rel=0.25)
    for dotted in (JUNCTION, PLATE):
        assert result.ranges[dotted][0] <= keys[dotted] <= result.ranges[dotted][1]


def test_constants_are_not_carried_to_another_gpu(hall, series, log):
    path = log(series(hall({"start_s": 20}, {"run.duration_s": 40})), hot=True)
    result = powerctl.calibrate("single-job", trace=path)
    assert "such as hgx-h100" in result.undetermined["platforms.clemente.junction_k_w"]


def test_one_wattameter_gpu_predicts_the_other_three(hall, shared_data):
    path = shared_data / "traces" / "wattameter_nvml.log"
    wrong = hall(keys={JUNCTION: 0.006, PLATE: 63})
    result = powerctl.calibrate(wrong, trace=path, trace_options=TraceOptions(select="gpu-0*"))
    assert "1 GPU " in result.scenario.fitted[JUNCTION].source
    others = read_temperatures(path, TraceOptions())[1:]
    assert len(others) == 3
    for gpu in others:
        assert temperature_error_k(gpu, 1.0, result.scenario, "pretrain") < 1
        assert temperature_error_k(gpu, 1.0, wrong, "pretrain") > 5


LONG = "timestamp, index, power.draw [W], temperature.memory, temperature.gpu\n" + "".join(
    f"2026/01/05 10:00:0{second}.000, {gpu}, {100 + gpu + second} W, 70, {40 + 10 * gpu + second}\n"
    for second in range(6)
    for gpu in range(2)
)
WIDE = "time_s,gpu0_power_w,gpu1_power_w,inlet_temp_c,gpu1_temp_c,gpu0_temp_c\n" + "".join(
    f"{second},{100 + second},{101 + second},30,{50 + second},{40 + second}\n"
    for second in range(6)
)


@pytest.mark.parametrize("text", [LONG, WIDE])
def test_each_gpu_gets_its_own_die(tmp_path, text):
    (tmp_path / "log.csv").write_text(text)
    gpus = read_temperatures(tmp_path / "log.csv", TraceOptions(from_s=1))
    assert [each.power_w[0] for each in gpus] == [101, 102]
    np.testing.assert_array_equal(
        [each.temperature_c for each in gpus], [range(41, 46), range(51, 56)]
    )
