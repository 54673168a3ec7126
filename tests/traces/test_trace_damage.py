"""Files as people, Windows and spreadsheets save them; damaged files; files that are too large."""

import csv
import gzip
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trace_logs import FORMATS, METER, SMI, is_the_load, mlperf

from powerctl.traces import TraceError
from powerctl.traces.opening import source


def cells(change, **dialect):
    def rewrite(text):
        out = io.StringIO()
        csv.writer(out, **dialect).writerows(change(list(csv.reader(text.splitlines()))))
        return out.getvalue()

    return rewrite


def header(change):
    return cells(lambda rows: [list(map(change, rows[0])), *rows[1:]])


ANY_TEXT = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n") + "\n\n",
    "code fence": lambda text: f"```text\n{text}\n```\n",
    "no-break spaces": lambda text: text.replace(" ", "\u00a0"),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16, no BOM": lambda text: text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip, no trailer": lambda text: gzip.compress(text.encode())[:-8],
}
TABLES = {
    "semicolons": cells(list, delimiter=";"),
    "tabs": cells(list, delimiter="\t"),
    "quotes": cells(list, quoting=csv.QUOTE_ALL),
    "decimal comma": lambda text: text.replace(",", ";").replace(".25", ",25"),
    "quoted decimal comma": cells(
        lambda rows: [[c.replace(".25", ",25") for c in r] for r in rows]
    ),
    "exponents": lambda text: re.sub(r"\d+\.25", lambda found: f"{float(found[0]):E}", text),
    "sep line": lambda text: "sep=,\n" + text,
    "title": lambda text: "Power export, hall 2\n\n" + text,
    "padded details": cells(
        lambda rows: (
            [
                [*each, *[""] * (len(rows[0]) - 2)]
                for each in (("Exported", "2026-03-15 08:00"), ("Interval", "1"), ("", ""))
            ]
            + rows
        )
    ),
    "bare separators": cells(lambda rows: rows + [[""] * len(rows[0])] * 3),
    "empty column": cells(lambda rows: [[*row, ""] for row in rows]),
    "rows end in a comma": cells(lambda rows: rows[:1] + [[*row, ""] for row in rows[1:]]),
    "reversed columns": cells(lambda rows: [row[::-1] for row in rows]),
    "pandas index": cells(
        lambda rows: [[at - 1 if at else "", *row] for at, row in enumerate(rows)]
    ),
    "line break in a cell": cells(
        lambda rows: [[*row, "see\nnote" if at else "Note"] for at, row in enumerate(rows)]
    ),
    "units row": cells(
        lambda rows: [rows[0], ["W" * ("W" in name) for name in rows[0]], *rows[1:]]
    ),
    "upper case": header(str.upper),
    "lower case": header(str.lower),
    "line break in a name": header(lambda name: re.sub(r" (?=[\[(])", "\n", name)),
}


@pytest.mark.parametrize("change", ANY_TEXT)
def test_any_format_however_it_is_saved(read, change):
    for case in ("smi", "dmon", "dcgmi", "prometheus", "wattameter", "meter, European"):
        is_the_load(read(ANY_TEXT[change](FORMATS[case][1])))
    assert read(ANY_TEXT[change](mlperf(0))).mean_w == 350.25


@pytest.mark.parametrize("change", TABLES)
def test_a_table_however_it_is_saved(read, change):
    for text in (SMI, METER):
        is_the_load(read(TABLES[change](text)))


@pytest.mark.parametrize(
    "number", ["1,234.5", "1.234,5", "1 234,5", "1\u00a0234,5", "1'234.5", "１２３４.５"]
)
def test_thousands_marks(read, number):
    assert read(f"time_s;power_w\n0;{number}\n1;{number}\n").mean_w == 1234.5


def test_blocks_may_end_anywhere(read, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 701)
    for case in ("smi, repeated header", "dmon", "meter, European"):
        is_the_load(read(FORMATS[case][1].replace("\n", "\r\n").encode("utf-16")))


def _binary():
    table, book = pd.read_csv(io.StringIO(METER), parse_dates=["Time"]), io.BytesIO()
    table.to_excel(book)
    return [table.to_parquet(), book.getvalue(), gzip.compress(SMI.encode(), mtime=0)]


WHOLE = [text.encode() for _, text in FORMATS.values()] + [mlperf(0).encode(), *_binary()]
SCRAPS = [
    b"",
    b"\n",
    b",",
    b";",
    b'"',
    b"-",
    b".",
    b" ",
    b"#",
    b"e999",
    b"9" * 20,
    b"\xff",
    b"nan",
    b"{",
]
EDITS = st.tuples(
    st.floats(0, 1),
    st.sampled_from([0, 1, 5, 60, 10**6]),
    st.sampled_from(SCRAPS) | st.binary(max_size=4),
)


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@settings(max_examples=400)
@given(st.sampled_from(range(len(WHOLE))), st.lists(EDITS, min_size=1, max_size=5))
def test_a_damaged_file_gives_a_result_or_a_clear_error(read, which, edits):
    content = WHOLE[which]
    for share, removed, added in edits:
        at = int(share**2 * len(content))  # most often near the header
        content = content[:at] + added + content[at + removed :]
    try:
        trace = read(content)
    except TraceError as error:
        assert re.fullmatch(r"\S+log: .+\. .+\.", str(error))
    else:
        assert np.isfinite(trace.power_w).all() and trace.power_w.min() >= 0
        assert 0 <= trace.mean_w <= trace.peak_w * (1 + 1e-9) and trace.duration_s > 0


@pytest.mark.parametrize(
    "pack", [bytes, gzip.compress, lambda data: gzip.compress(data[:999]) * 200]
)
def test_input_past_the_limit_is_refused_before_it_is_parsed(read, monkeypatch, pack):
    monkeypatch.setattr(source, "MAX_BYTES", 100_000)
    monkeypatch.delattr(source.Source, "blocks")
    with pytest.raises(TraceError, match="limit is 100,000 bytes"):
        read(pack(SMI.encode() * 50))
