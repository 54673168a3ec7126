"""Logs of inference requests, as people save them."""

import json
import random
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from powerctl.traces import TraceError, TraceOptions
from powerctl.traces.requests import RequestOptions, read_requests

REAL = Path(__file__).parents[3] / "shared/data/requests/azure_llm_conversation_2023.csv"
START, EPOCH_S = datetime(2026, 5, 14, 10), 1778752800
COUNTS = [6, 12, 3, 9, 18, 6, 15, 3, 12, 9, 21, 6]  # in each minute
DRAWS = random.Random(0)
TIMES_S = sorted(
    60 * at + DRAWS.randrange(1, 479) / 8 for at, n in enumerate(COUNTS) for _ in range(n)
)
TIMES_S[0], TIMES_S[-1] = 0, 720


def lines(header, row, points):
    """`row` is an f-string of the seconds s, the date d, the Unix time u, an index i and n."""
    values = (
        {"s": s, "d": START + timedelta(seconds=s), "u": EPOCH_S + s, "i": i, "n": n}
        for i, (s, n) in enumerate(points)
    )
    return "\n".join([header, *(eval(f"f{row!r}", each) for each in values)]) + "\n"


def by_request(header, row):
    return lines(header, row, ((s, 1) for s in TIMES_S))


def by_minute(header, row, counts=COUNTS):
    return lines(header, row, ((60 * at, n) for at, n in enumerate(counts)))


@pytest.fixture
def demand(tmp_path):
    def read(text, general=None, **options):
        (tmp_path / "log").write_text(text, encoding="utf-8")
        return read_requests(tmp_path / "log", RequestOptions(**options), general)

    return read


def check(read, counts=COUNTS, tokens=False):
    assert read.edges_s == pytest.approx(60 * np.arange(len(counts) + 1))
    assert 60 * read.requests_per_s == pytest.approx(counts)
    if tokens:
        assert read.prompt_tokens_per_s == pytest.approx(1200 * read.requests_per_s)
        assert read.generated_tokens_per_s == pytest.approx(40 * read.requests_per_s)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("TIMESTAMP,ContextTokens,GeneratedTokens", "{d},1200,40"),
        ("arrived_at,num_prefill_tokens,num_decode_tokens", "{s},1200,40"),
        (
            "Timestamp,Elapsed time,Request tokens,Response tokens,Total tokens",
            "{s},{i/7},1200,40,9",
        ),
        ("end_time,start_time,input_len,output_len,max_output_tokens", "{u+70},{u},1200,40,99"),
        ("request_id,time_ms,isl,osl,qps", "r{i},{u*1000:.0f},1200,40,5"),
        ("ts,count,input_tokens,output_tokens", "{u},1,1200,40"),
        ("request_rate,send_time,prompt_len,output_tokens", "5,{s},1200,40"),
        ("Date;Time;tokens_in;tokens_out", "{d:%d.%m.%Y;%H:%M:%S,%f};1200;40"),
    ],
)
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_row_for_each_request(demand, header, row, shuffled):
    header, *rows = by_request(header, row).splitlines()
    if shuffled:
        random.Random(1).shuffle(rows)
    check(demand("\n".join([header, *rows, ""])), tokens=True)


def test_times_alone(demand):
    read = demand(by_request("timestamp", "{d}"))
    check(read)
    assert (read.start_s, read.prompt_tokens_per_s) == (EPOCH_S, None)


def test_a_requests_messages_are_not_requests(demand):
    usage = {"prompt_tokens": 1200, "completion_tokens": 40, "total_tokens": 1240}
    rest = {"messages": [{"role": "system"}, {"role": "user"}], "usage": usage}
    text = "\n".join(json.dumps({"created": EPOCH_S + s} | rest) for s in TIMES_S)
    check(demand(text), tokens=True)


def test_tokens_with_a_thousands_mark(demand):
    read = demand(by_request("time_s;prompt_tokens", "{s};{'1.100' if i % 2 else 900}"))
    assert read.total(read.prompt_tokens_per_s) == 1000 * sum(COUNTS)


def test_times_in_whole_minutes_keep_the_last_minute(demand):
    points = [(60 * at, 1) for at, n in enumerate(COUNTS) for _ in range(n)]
    check(demand(lines("time,model", "{d},llama", points), demand_step_s=1))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,requests,failed requests", "{d},{n},1"),
        ("time,count", "{d},{n}"),
        ("time,total_requests", "{d},{n}"),
        ("time_s,qps", "{s},{n/60}"),
        ("time,Requests/min", "{d},{n}"),
        ("time,requests_per_hour", "{d},{n*60}"),
        ("time,requests 1,requests 2", "{d},1,{n-1}"),
        ("time,model,num_requests", "{d},a,1\n{d},b,{n-1}"),
        ("time,request_count", "{d},{n}\n{d},{n}"),
    ],
)
def test_a_row_for_each_interval(demand, header, row):
    check(demand(by_minute(header, row)))


def test_a_counter_keeps_its_difference_across_a_reset(demand):
    sums = np.cumsum([500, *COUNTS])
    sums[7:] -= sums[6]
    values = [[EPOCH_S + 60 * at, str(n)] for at, n in enumerate(sums)]
    series = {"metric": {"__name__": "vllm:request_success_total"}, "values": values}
    check(demand(json.dumps({"data": {"resultType": "matrix", "result": [series]}})))


def test_an_interval_with_no_row_has_no_requests(demand):
    points = [(60 * at, n) for at, n in enumerate(COUNTS) if at != 4]
    read = demand(lines("time,requests", "{d},{n}", points))
    check(read, [*COUNTS[:4], 0, *COUNTS[5:]])
    assert "no requests: 1" in str(read.warnings)


def test_a_clock_change_neither_loses_nor_adds_an_hour(demand):
    hours = [0, 1, 1, 2]  # 1 November 2026, in North America
    rows = (f"2026-11-01 {hour:02}:{minute:02},60" for hour in hours for minute in range(60))
    check(demand("\n".join(["time,requests", *rows, ""])), [60] * 240)


@pytest.mark.parametrize(
    ("text", "cause", "general", "options"),
    [
        (by_minute("time,load", "{d},{n}"), "even pace", {}, {"request_column": "load"}),
        (by_minute("time,chat requests,api calls", "{d},1,{n-1}"), "each be meant", {},
         {"request_column": "2,3"}),
        (by_minute("time,model,requests", "{d},a,{n}\n{d},Total,{n}"), "cannot be added",
         {"where": "model=a"}, {}),
        (by_minute("time,requests", "{d},{n}", np.cumsum([0, *COUNTS])), "keeps rising", {},
         {"request_unit": "counter"}),
        (by_request("time,request_id,event", "{d},{i},in\n{d},{i},out"), "several rows",
         {"where": "event=in"}, {}),
        (by_request("created,received", "{d},{d}"), "--time-column", {"time_column": "1"}, {}),
    ],
    ids=range(6),
)  # fmt: skip
def test_a_refusal_and_its_way_forward(demand, text, cause, general, options):
    with pytest.raises(TraceError, match=cause):
        demand(text)
    check(demand(text, TraceOptions(**general), **options))


def test_milliseconds_with_no_unit_are_not_taken_for_seconds(demand):
    text = by_request("timestamp,input_length", "{s // 3 * 3000:.0f},9")
    with pytest.raises(TraceError, match="--time-unit"):
        demand(text)
    assert demand(text, TraceOptions(time_unit="ms")).edges_s[-1] == pytest.approx(720, abs=3)


def test_a_power_log_is_no_request_log(demand):
    with pytest.raises(TraceError, match="log of power"):
        demand(by_request("time,power_w", "{d},300"))


@pytest.mark.skipif(not REAL.exists(), reason="the public data is not here")
def test_a_published_log_agrees_with_pandas():
    import pandas as pd

    frame, read = pd.read_csv(REAL, parse_dates=[0], index_col=0), read_requests(REAL)
    minutes = frame.resample("60s", origin="start").ContextTokens
    assert read.total(read.requests_per_s) == 19_366
    assert read.total(read.generated_tokens_per_s) == frame.GeneratedTokens.sum()
    assert 60 * read.requests_per_s[:57] == pytest.approx(minutes.count().to_numpy()[:57])
    assert 60 * read.prompt_tokens_per_s[:57] == pytest.approx(minutes.sum().to_numpy()[:57])
