"""A device takes one new file, its line in the list, and its call in the compiled loop."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx

ROOT = Path(__file__).parents[2]
MAPPED = ("controllers", "dashboard", "models", "traces")
PROGRAM = """import json, powerctl
from powerctl.wire import plain
tables = {
    "run": {"duration_s": 20}, "site": {"ceiling_mw": 9}, "buildings": {"hall": {"racks": 16}},
    "jobs": {"job": {}}, "solar": {"power_mw": 0.5},
    "events": [
        {"kind": "cloud", "at_s": 4, "duration_s": 4},
        {"kind": "set", "key": "solar.power_mw", "value": 1.5, "at_s": 12},
    ],
}
emulator = powerctl.Emulator(powerctl.load(tables))
emulator.advance(6)
emulator = emulator.fork()
emulator.advance(14)
result = emulator.result()
series, telemetry = result.timeseries.iloc[::100].to_dict("list"), plain(emulator.telemetry())
print(json.dumps({"summary": result.summary, "series": series, "telemetry": telemetry}))
"""


def insert(path, name, before, line):
    """Import a name from the new file, and use it in one line."""
    text = path.read_text(encoding="utf-8")
    assert text.count(before) == 1
    text = text.replace(
        "from powerctl", f"from powerctl.models.sources.solar import {name}\nfrom powerctl", 1
    )
    path.write_text(text.replace(before, f"    {line}\n{before}"), encoding="utf-8")


@pytest.mark.slow
def test_a_toy_device_reaches_the_series_the_balance_the_summary_and_telemetry(tmp_path):
    package = tmp_path / "powerctl"
    skipped = shutil.ignore_patterns("__pycache__", *MAPPED)
    for source, target in [("powerctl", package), *((each, package / each) for each in MAPPED)]:
        shutil.copytree(ROOT / source, target, ignore=skipped)
    models = package / "models"
    shutil.copy(ROOT / "tests/fixtures/toy/solar.py", models / "sources")
    insert(models / "plant/devices.py", "SolarArray", "    SiteBattery,\n", "SolarArray,")
    call = "load_w -= step_solar(plant.solar, values)"
    insert(models / "plant/loop.py", "step_solar", "    if step_supply(", call)

    own_cache = os.environ | {"POWERCTL_CACHE_DIR": str(tmp_path / "cache")}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, env=own_cache, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    summary, series, telemetry = json.loads(done.stdout).values()
    assert series["solar_mw"] == approx([0.5] * 4 + [0] * 4 + [0.5] * 4 + [1.5] * 8)
    loads_mw = sum(series[f"{use}_mw"][-1] for use in ("it", "cooling", "network", "loss"))
    assert series["grid_mw"][-1] == approx(loads_mw - 1.5)
    assert summary["energy_balance_error"] < 1e-9
    assert summary["solar_mwh"] == approx((0.5 * 8 + 1.5 * 8) / 3600)
    assert telemetry["readings"] == {"solar_mw": approx(1.5)}
