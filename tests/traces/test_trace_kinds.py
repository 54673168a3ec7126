"""`powerctl trace` tells the kinds of file apart, and none is read as a power log."""

import json

import pytest

from powerctl.traces import TraceError

CAPS = {
    "with power": "cap_w,tokens/s,power_w\n200,5,198\n300,8,295\n400,10,380\n",
    "time and energy": "power_limit,time,energy_j\n400,2,760\n300,2.5,737\n200,4,792\n",
    "dated": "timestamp,power.limit [W],power.draw [W],it/s\n2026-05-14 10:00,200,198,5\n"
    "2026-05-14 10:05,300,295,8\n2026-05-14 10:10,400,380,10\n",
    "wide": "cap_w,llama\n200,5\n300,8\n400,10\n",
    "a column a cap": "model,200 W,300 W,400 W\nllama,5,8,10\n",
}
REQUESTS = {
    "tokens": "time_s,prompt_tokens\n0,500\n0.7,300\n3.1,800\n",
    "with energy": "time_s,request_id,energy_j\n0,a,500\n0.7,b,300\n3.1,c,800\n",
    "no tokens": "time_s,latency_ms\n0,500\n0.7,300\n3.1,800\n",
    "counts": "time_s,requests\n0,2\n60,1\n",
    "demand": "time_s,demand_rps\n0,2\n1,1\n",
}


@pytest.fixture
def shown(cli, tmp_path):
    def show(text, *flags):
        (tmp_path / "file").write_text(text)
        return cli("trace", "file", *flags)

    return show


@pytest.mark.parametrize("name", CAPS)
def test_a_cap_table(read, shown, name):
    for options in ({}, {"unit": "W"}, {"interval_s": 1}):
        with pytest.raises(TraceError, match="table of power caps"):
            read(CAPS[name], **options)
    summary = json.loads(shown(CAPS[name], "--json").stdout)
    assert summary["workloads"][0]["speeds"] == pytest.approx([0.5, 0.8, 1])
    assert "300 W  0.800" in shown(CAPS[name]).stdout


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_log(read, shown, name):
    for options in ({}, {"unit": "W"}):
        with pytest.raises(TraceError, match="log of requests"):
            read(REQUESTS[name], **options)
    assert json.loads(shown(REQUESTS[name], "--json").stdout)["requests"] == 3
    assert "request log" in shown(REQUESTS[name]).stdout


@pytest.mark.parametrize("rows", [6, 40, 400])
def test_a_power_log_may_have_a_moving_cap_and_a_throughput(read, rows):
    lines = (f"{s},{300 + 100 * (2 * s // rows)},250,{9 + s % 3},{s * s % 71}" for s in range(rows))
    text = "\n".join(["time_s,cap_w,power_w,tokens/s,requests", *lines, ""])
    assert read(text).mean_w == 250


def test_a_kinds_own_options_ask_for_it(shown):
    done = shown("watts,score\n200,5\n400,10\n", "--cap-column", "watts", "--to-s", "9", "--json")
    summary = json.loads(done.stdout)
    assert summary["kind"] == "caps" and "not used: --to-s" in summary["warnings"][-1]
    assert shown("", "--workload", "a", "--request-unit", "row").returncode == 2
