"""Each input in cases/ gives its right values through the command line, or is refused as listed."""

import json
import re
from functools import reduce
from pathlib import Path

import pytest

CASES = Path(__file__).with_name("cases")
EXPECTED = json.loads((CASES / "expected.json").read_text(encoding="utf-8"))
# By file: what its refusal must say, and the flags that it advises, which give the right values.
REFUSED = {
    "weather-two-stations.csv": ("several stations: 'AAA', 'BBB'.*Keep the rows of one", None),
    "ipmi-psu-in-and-out.json": ("Power Out.*cannot be added.*--select", ["--select", "*In"]),
    "meter-import-export-rows.csv": ("'Export'.*cannot be added.*--select", ["--select", "Import"]),
    "microseconds-since-boot.csv": ("from boot.*--time-unit", ["--time-unit", "us"]),
    "meter-all-negative.txt": ("negative.*--sign negative", ["--sign", "negative"]),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_case(cli, name):
    case = EXPECTED[name]
    command = [CASES / each if each == name else each for each in case["command"]]
    done = cli(*command, "--json")
    if name in REFUSED:
        words, flags = REFUSED[name]
        assert case["refusal_ok"] and done.returncode == 2
        assert re.search(words, done.stderr)
        if flags is None:
            return
        done = cli(*command, *flags, "--json")
    assert done.returncode == 0, done.stderr
    shown = json.loads(done.stdout)
    found = {key: reduce(dict.get, key.split("."), shown) for key in case["expected"]}
    assert found == pytest.approx(case["expected"], rel=0.01)
    if "warning_has" in case:
        assert case["warning_has"] in str(shown["warnings"])
