"""Folders, `powerctl trace`, the bundled samples, and a trace as a job's shape."""

import gzip
import json
import runpy
import subprocess
import sys
from dataclasses import fields
from pathlib import Path
from typing import get_args

import pytest
from trace_logs import METER, SMI, is_the_load, mlperf, wide

import powerctl
import powerctl.traces
from powerctl.engine.shapes import load_shapes
from powerctl.errors import InputError
from powerctl.models.loads.measured import TraceKeys
from powerctl.traces import TraceError, TraceOptions, find_traces, read_trace, with_flags, with_keys

SAMPLES = Path(powerctl.traces.__file__).with_name("samples")


@pytest.fixture
def folder(tmp_path):
    def write(**texts):
        (tmp_path / "logs").mkdir(exist_ok=True)
        for name, text in texts.items():
            (tmp_path / "logs" / name).write_text(text)
        return tmp_path / "logs"

    return write


def test_files_that_overlap_are_one_trace(folder):
    path = folder(node_1=mlperf(0), node_2=mlperf(1), README="2 nodes", notes="Ran fine.")
    assert [each.path for each in find_traces([path])] == [path]
    assert len(find_traces([path], "each")) == 3
    trace = read_trace(path)
    is_the_load(trace)
    assert "left out. In 'notes'" in trace.warnings[0]


def test_files_that_do_not_overlap_are_a_trace_each_until_aligned(folder):
    path = folder(a=mlperf(0), b=mlperf(1, shift_s=3600))
    assert [each.path.name for each in find_traces([path])] == ["a", "b"]
    with pytest.raises(TraceError, match="--align"):
        read_trace(path)
    is_the_load(read_trace(path, TraceOptions(align="start")))


def test_folders_within_a_folder_are_traces_too(folder):
    path = folder(a=mlperf(0), b=mlperf(1))
    (path.parent / "alone").write_text(SMI)
    assert [each.path.name for each in find_traces([path.parent])] == ["alone", "logs"]


@pytest.mark.parametrize(
    "files", [{"bmc": mlperf(0), "pdu": mlperf(1)}, {"bmc": mlperf(0), "x": SMI}]
)
def test_two_views_of_one_node_are_not_added(folder, files):
    with pytest.raises(TraceError, match="--select"):
        read_trace(folder(**files))
    assert read_trace(folder(), TraceOptions(select="bmc")).mean_w == 350.25


def test_a_node_that_cannot_be_read_is_not_left_out(folder):
    with pytest.raises(TraceError, match=r"c: .*--unit"):
        read_trace(folder(a=METER, b=METER, c=METER.replace("(W)", "")))


def test_json_and_text(cli, folder):
    path = folder(log=SMI) / "log"
    shown = json.loads(cli("trace", path, "--json").stdout)
    expected = {"format": "nvidia-smi", "devices": 2, "duration_s": 20, "interval_s": 1}
    assert shown.items() >= (expected | {"mean_w": 900.5, "peak_w": 1050.5}).items()
    assert [each["swing_w"] for each in shown["by_device"]] == pytest.approx([90, 180])
    assert "Sum, as logged   900.5 W  270 W" in cli("trace", path).stdout


def test_one_bad_file_among_separate_traces_fails_alone(cli, folder):
    done = cli("trace", folder(a=SMI, b="time,power\n0,1\n1,2\n"), "--json")
    good, bad = json.loads(done.stdout)
    assert (done.returncode, good["devices"], "--unit" in bad["error"]) == (1, 2, True)


@pytest.mark.parametrize(
    "flags",
    [
        "--unit kw",
        "--from-s nan",
        "--to-s 2 --from-s 3",
        "--devices 0",
        "--each --combine",
        "--power-column nope",
        "--select nope",
        "--chart x.png",
    ],
)
def test_a_bad_flag_is_named(cli, folder, flags):
    done = cli("trace", folder(log=SMI) / "log", *flags.split())
    assert (done.returncode, done.stdout, flags.split()[0] in done.stderr) == (2, "", True)


@pytest.mark.slow
def test_the_chart_draws_the_sum_and_keeps_names_as_text(cli, folder, page):
    path = folder(log=METER.replace("PDU", "<img src=x>")) / "log"
    assert cli("trace", path, "--chart", "c.html").returncode == 0
    assert "--force" in cli("trace", path, "--chart", "c.html").stderr
    page.goto(Path("c.html").resolve().as_uri())
    page.wait_for_selector(".scatterlayer .trace")
    peaks = page.evaluate("document.querySelector('.js-plotly-plot').data.map(d => d.y.at(-1))")
    assert (peaks, page.locator("img").count()) == ([1050.5, 400.25, 650.25], 0)


def test_the_samples_are_what_their_generator_writes():
    texts = runpy.run_path(str(SAMPLES / "generate.py"))["samples"]()
    assert texts == {each.path.name: each.path.read_text() for each in find_traces([SAMPLES])}
    assert all("not a measurement" in text[:80] for text in texts.values())
    # 52 s of steps, 70 % at 0.96 and 30 % at 0.45 of 700 W, and 8 s at 0.25.
    mean_w = 4 * 700 * (52 * (0.7 * 0.96 + 0.3 * 0.45) + 8 * 0.25) / 60
    assert read_trace(SAMPLES / "generated-nvidia-smi.csv").mean_w == pytest.approx(mean_w, 2e-3)


def test_importing_the_package_is_cheap():
    code = "import sys, powerctl.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_every_option_is_a_job_key_with_the_same_choices():
    for field in fields(TraceOptions):
        ours, theirs = field.type, TraceKeys.model_fields[f"trace_{field.name}"].annotation
        assert get_args(ours) == get_args(theirs)
    message = "run--unit.csv: set --time-unit or --unit."
    assert with_keys(message) == "run--unit.csv: set trace_time_unit or trace_unit."
    assert with_flags(with_keys(message)) == message


@pytest.fixture
def traced(site, folder):
    def make(text, keys=None, **trace_keys):
        own = {f"jobs.pretrain.trace_{name}": value for name, value in trace_keys.items()}
        return site({"jobs.pretrain.trace": folder(log=text) / "log"} | own | (keys or {}))

    return make


@pytest.mark.parametrize(
    ("text", "keys", "scope", "limit_w", "last_level"),
    [
        (SMI, {}, "gpu", 700, 525.25 / 700),
        (SMI, {"limit_w": 1000.0, "select": "1", "to_s": 10.0}, "gpu", 1000, 0.55025),
        (METER, {}, "node", 525.25, 1),
        (METER, {"scope": "site"}, "site", None, 1050.5),
    ],
    ids=["logged limit", "keys", "peak", "site"],
)
def test_scaling(traced, text, keys, scope, limit_w, last_level):
    shapes, notes = load_shapes(traced(text, **keys))
    assert (notes["pretrain"]["scope"], notes["pretrain"]["limit_w"]) == (scope, limit_w)
    assert shapes["pretrain"].level[-1] == pytest.approx(last_level)


def test_a_scenario_is_told_the_key_and_not_the_flag(traced):
    with pytest.raises(InputError, match=r"jobs.pretrain.trace: .*Set trace_unit"):
        load_shapes(traced("time_s,power\n0,1\n1,2\n"))


@pytest.mark.parametrize(
    ("column", "step_s", "cause"),
    [
        ("power.draw.instant", 0.1, None),
        ("power.draw", 0.1, "averaged over 1 s"),
        ("power.draw.instant", 2, "sampled only every 2 s"),
    ],
)
def test_a_trace_too_slow_for_a_limit_is_pointed_out(traced, column, step_s, cause):
    text = wide(f"time_s, {column} [W]", lambda s, a, _: f"{s * step_s:.1f}, {a}")
    limit = {"limits.fast.kind": "range", "limits.fast.window_s": 1, "limits.fast.max_mw": 5}
    warnings = load_shapes(traced(text, limit))[1]["pretrain"]["warnings"]
    warnings = [each for each in warnings if "limits" in each]
    assert [cause in each and "fast" in each for each in warnings] == [True] * bool(cause)


def test_a_site_trace_is_the_load_and_a_saved_run_repeats_it(traced, tmp_path):
    text = wide("time_s;Last", lambda s, a, _: f"{s};{a}".replace(".", ","))
    scenario = traced(text, {"run.duration_s": 20}, scope="site", unit="kW")
    summary = powerctl.run(scenario, out=tmp_path / "run").summary
    assert summary["grid_mean_mw"] == pytest.approx(0.35025, rel=1e-3)
    (tmp_path / "logs/log").unlink()
    again = powerctl.run(powerctl.load(tmp_path / "run/scenario.toml")).summary
    assert again["grid_mean_mw"] == summary["grid_mean_mw"]


@pytest.mark.parametrize(
    ("sample", "scope", "warns"),
    [("site-meter", None, True), ("site-meter", "site", False), ("site-meter", "node", False),
     ("pdu", None, False)],
)  # fmt: skip
def test_a_sites_meter_taken_for_a_node_is_pointed_out(traced, sample, scope, warns):
    scenario = traced((SAMPLES / f"generated-{sample}.csv").read_text(), scope=scope)
    warnings = load_shapes(scenario)[1]["pretrain"]["warnings"]
    assert any('trace_scope = "site"' in each for each in warnings) == warns


@pytest.mark.parametrize(("glitch_w", "warns"), [(2400, True), (410, False)])
def test_a_glitch_that_sets_the_scale_is_pointed_out(traced, glitch_w, warns):
    text = wide("time_s,node_w", lambda s, a, _: f"{s},{glitch_w if s == 9 else a}")
    warnings = load_shapes(traced(text))[1]["pretrain"]["warnings"]
    assert any("scaled to its peak" in each for each in warnings) == warns


def test_a_packed_copy_beside_a_log_is_not_added_to_it(tmp_path):
    (tmp_path / "a.csv").write_text(METER)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(METER.encode()))
    is_the_load(read_trace(tmp_path))
