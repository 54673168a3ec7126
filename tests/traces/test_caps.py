"""Power-cap sweeps, as people save them."""

import json
from pathlib import Path

import pytest

from powerctl.traces import TraceError, TraceOptions
from powerctl.traces.caps import CapOptions, read_caps

REAL = Path(__file__).parents[3] / "shared/data/powercap"
# Cap in W, throughput, time per step and mean W. The speeds are 0.5, 0.8 and 1.
POINTS = ((400, 1000, 2, 380), (200, 500, 4, 198), (300, 800, 2.5, 295))
CAPS_W, SPEEDS, POWER_W = (200, 300, 400), (0.5, 0.8, 1), (198, 295, 380)
RATES = (
    "throughput|tokens/s|tokens_per_sec|Samples per second|it/s|TFLOPS|tok_s|Perf (%)|steps/min"
    "|tokens/s/GPU|imagesPerSecond|tokens_per_gpu_per_s|steps_s"
)
TIMES = (
    "time|step_time_s|s/it|sec_per_step|Time per epoch (min)|iter_ms|runtime|ms/token|step (s)"
    "|iteration latency|avg_sec_per_iter|seconds"
)


def table(header, *rows):
    """Each of `rows` is written for each point, as an f-string of c, r, t and p."""
    points = [dict(zip("crtp", point, strict=True)) for point in POINTS]
    return "\n".join([header, *(eval(f"f{row!r}", e) for row in rows for e in points)]) + "\n"


@pytest.fixture
def caps(tmp_path):
    def read(text, general=None, **options):
        (tmp_path / "sweep").write_text(text, encoding="utf-8")
        return read_caps(tmp_path / "sweep", CapOptions(**options), general)

    return read


def check(read, names=("workload",), power_w=None):
    assert [each.name for each in read.workloads] == list(names)
    for each in read.workloads:
        assert each.caps_w == pytest.approx(CAPS_W)
        assert each.speeds == pytest.approx(SPEEDS)
        assert each.power_w == (power_w and pytest.approx(power_w))


@pytest.mark.parametrize("name", RATES.split("|"))
def test_names_of_throughput(caps, name):
    check(caps(table(f"cap_w,{name}", "{c},{r}")))


@pytest.mark.parametrize("name", TIMES.split("|"))
def test_names_of_time(caps, name):
    check(caps(table(f"cap_w,{name}", "{c},{t}")))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Power Limit (kW),speed", "{c/1000},{r}"),
        ("power.limit [mW],speed", "{c*1000},{r}"),
        ("POWERCAP,speed", "{c*1000},{r}"),
        ("PL,speed", "{c} W,{r} tok/s"),
        ("cap %,tdp_w,speed", "{c/4},400,{r}"),
        ("cap_pct,cap_w,speed", "{c/4},{c},{r}"),
        ("cap,default limit (W),speed", "{c/4}%,400,{r}"),
        ("cap_w,step", "{c},{f'{t} s' if t > 2 else '2000 ms'}"),
        ("limit_0,limit_1,optimal_limit,time,energy", "{c},{c},{c-5},{t},{t*p}"),
        ("cap_w,tokens/s,tokens/J,latency_ms,step_time,duration", "{c},{r},{r/p},{c},{t},60"),
        ("run,cap_w,speed", "{c},{c},{r}"),
        ("Sweep of May\n\nCap [W];Zeit;Step time", "{c};14.05.2026;{str(t).replace('.', ',')}"),
    ],
)
def test_units_and_other_columns(caps, header, row):
    check(caps(table(header, row)))


@pytest.mark.parametrize(
    ("header", "rows", "names"),
    [
        ("model,cap_w,speed", ["a,{c},{r}", "b,{c},{3*r}"], "a b"),
        ("what,cap_w,speed", ["a,{c},{r}", "b,{c},{3*r}"], "a b"),
        ("model,bs,cap_w,speed", ["a,8,{c},{r}", "a,16,{c},{3*r}"], "a/bs=8 a/bs=16"),
        ("model,seed,cap_w,speed", ["a,1,{c},{r*0.99}", "a,2,{c},{r*1.01}"], "a"),
        ("model,cap_w,speed", ["{'a' * (c == 400)},{c},{r}", "{'b' * (c == 400)},{c},{r}"], "a b"),
        ("cap_w,a tokens/s,b_step_time", ["{c},{r},{t}"], "a b"),
        ("cap_w,llama-8b,gpt", ["{c},{t},{3*t}"], "llama-8b gpt"),
        ("cap_w,run1 tok/s,run2 tok/s", ["{c},{r*0.99},{r*1.01}"], "workload"),
    ],
)
def test_workloads(caps, header, rows, names):
    check(caps(table(header, *rows)), names.split())


@pytest.mark.parametrize(
    "header", ["model,200 W,300 W,400 W", "Cap (W),200,300,400", "job,tps_200w,tps_300w,tps_400w"]
)
def test_a_column_for_each_cap(caps, header):
    check(caps(f"{header}\na,5,8,10\nb,10,16,20\n"), "ab")


def test_json_lines(caps):
    lines = (json.dumps({"cap_w": c, "result": {"tokens_per_s": r}}) for c, r, *_ in POINTS)
    check(caps("\n".join(lines)))
    check(caps(json.dumps({"cap_w": CAPS_W, "throughput": SPEEDS})))


@pytest.mark.parametrize(
    ("header", "row", "power_w"),
    [
        ("avg_power", "{p}", POWER_W),
        ("power (kW),peak power", "{p/1000},{c}", POWER_W),
        ("total GPU power,power per GPU", "{8*p},{p}", POWER_W),
        ("gpu0_w,gpu1_w,node_w", "{p-2},{p+2},{2*p+300}", POWER_W),
        ("total_gpu_power_w,num_gpus", "{8*p},8", POWER_W),
        ("power_w", "{2*p}", None),
        ("total_power_w", "{p}", None),
        ("node_power_w,gpus", "{8*p+100},8", None),
    ],
)
def test_power_is_one_gpus_or_none(caps, header, row, power_w):
    read = caps(table(f"cap_w,speed,{header}", "{c},{r}," + row))
    check(read, power_w=power_w)
    assert ("No power was read" in str(read.warnings)) == (power_w is None)


@pytest.mark.parametrize(
    ("header", "row", "cause", "options"),
    [
        ("cap_w,tokens/s,step_time", "{c},{r},{p}", "disagree", {"throughput_column": "tokens/s"}),
        ("cap_w,latency_ms", "{c},{t}", "Latency", {"step_time_column": "latency_ms"}),
        ("cap_w,tokens_per_joule,energy", "{c},{r/p},{t*p}", "efficiency", None),
        ("cap_w,slowdown_pct", "{c},{50*t-100}", "no throughput", None),
        ("cap_w,perf", "{c},{t}", "2 times as fast", {"step_time_column": "perf"}),
        ("cap_w,metric,value", "{c},tps,{r}\n{c},eff,{r/p}", "different quantities", None),
        ("cap_w,a", "{c},{p}", "no throughput", None),
        ("cap_w,steps,duration_s", "{c},{r},60", "fixed amount of work", None),
        ("cap_pct,speed", "{c/4},{r}", "--gpu-limit-w", {"gpu_limit_w": 400}),
        ("cap,speed", "{c/4},{r}", "--cap-unit", {"cap_unit": "percent", "gpu_limit_w": 400}),
        ("cap_w,speed", "{c if c < 400 else 'none'},{r}", "uncapped", {"gpu_limit_w": 400}),
        ("cap_w,speed", "{8*c},{r}", "not one GPU's", None),
        ("node_cap_w,speed", "{2*c},{r}", "one GPU's power cap", None),
        ("watts,speed", "{c},{r}", "--cap-column", {"cap_column": "watts"}),
        ("cap_0,cap_1,speed", "{c},{c-50},{r}", "differ in every row", None),
        ("cap_w,speed", "{c},{f'{t}s/it' if t > 2 else '0.5it/s'}", "different units", None),
    ],
)
def test_a_refusal_and_its_way_forward(caps, header, row, cause, options):
    with pytest.raises(TraceError, match=cause):
        caps(table(header, row))
    if options:
        check(caps(table(header, row), **options))


def test_rows_whose_gpus_have_different_caps_are_left_out(caps):
    read = caps(table("cap_0,cap_1,speed", "{c},{c},{r}") + "400,200,510\n")
    check(read)
    assert "different caps were left out: 1" in str(read.warnings)


def test_a_workload_with_no_figures_is_pointed_out(caps):
    read = caps(table("cap_w,a tok/s,b tok/s,c tok/s", "{c},{r},,{r}"))
    check(read, "ac")
    assert "no figures was left out. In 'b tok/s'" in str(read.warnings)


def test_unlike_rows_are_not_averaged_as_repeats(caps):
    text = table("run,cap_w,speed", "a,{c},{r}", "b,{c},{3*r}")
    with pytest.raises(TraceError, match="--workload-column"):
        caps(text)
    check(caps(text, workload_column="run", workload="b"), "b")
    check(caps(text, TraceOptions(where="run=a")))


@pytest.mark.skipif(not REAL.is_dir(), reason="the public data is not here")
@pytest.mark.parametrize(
    ("file", "count", "name", "speed", "power_w"),
    [
        ("emerald_256gpu_llm.csv", 4, "ft_llama_8b_dolly", 0.240845, 99.8529),
        ("perseus_4xA100_llm.csv", 5, "bert-huge-uncased", 6.354815 / 11.076844, None),
        ("zeus_a40.csv", 53, "cifar100/shufflenetv2/batch_size=1024", 8.525 / 27.13, 106.8888),
    ],
)
def test_published_tables(file, count, name, speed, power_w):
    found = read_caps(REAL / file).workloads
    assert (len(found), found[0].name) == (count, name)
    assert found[0].speeds[0] == pytest.approx(speed, rel=1e-5)
    assert all(bool(each.power_w) == bool(power_w) for each in found)
    assert not power_w or found[0].power_w[0] == pytest.approx(power_w, rel=1e-5)


def test_a_comment_with_as_many_commas_as_the_header_is_not_the_header(caps):
    check(caps("# Made up, for a test\n" + table("power_cap_w,tokens_per_s", "{c},{r}")))
