"""Each kind of file gives the same figures however a person or a spreadsheet saved it."""

import csv
import io
import json
import re

import pytest

# By kind: a table, and a figure of it from its closed form.
SAMPLES = {
    "power": (
        "host,time_s,power_w\nnode,0,1000.5\nnode,1,1200.5\nnode,2,1400.5\nnode,3,1600.5\n",
        lambda shown: shown["mean_w"] == pytest.approx(1300.5),
    ),
    "weather": (
        "time,dry_bulb_c\n2026-05-14 10:00,-1.5\n2026-05-14 11:00,2.5\n2026-05-14 12:00,6.5\n",
        lambda shown: shown["dry_bulb_mean_c"] == pytest.approx(2.5),
    ),
    "requests": (
        "model,time_s,prompt_tokens\nllama,0.5,1200\nllama,0.7,300\nllama,3.5,1800\n",
        lambda shown: (shown["requests"], shown["prompt_tokens"]) == (3, 3300),
    ),
    "caps": (
        "model,cap_w,tokens_per_s\nllama,200,600.5\nllama,300,960.8\nllama,400,1201.0\n",
        lambda shown: (
            [each["speeds"] for each in shown["workloads"]] == [pytest.approx([0.5, 0.8, 1])]
        ),
    ),
}


def json_lines(text):
    return "".join(json.dumps(row) + "\n" for row in csv.DictReader(io.StringIO(text)))


VARIANTS = {
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "european": lambda text: text.replace(",", ";").replace(".", ","),
    "titled": lambda text: "Exported data\n\n" + text.replace("\n", "\n\n"),
    "quoted": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "capitals": lambda text: text.upper(),
    "thousands": lambda text: re.sub(r",1(\d{3}(\.\d)?)\n", r',"1,\1"\n', text),
    "coloured": lambda text: re.sub(r"\n([^,]+)", "\n\x1b[32m\\1\x1b[0m", text, count=1),
}
NOT_FOR_WEATHER = {
    "commented json": lambda text: "// edited\n" + json_lines(text),
    "json with a last comma": lambda text: json_lines(text)[:-2] + ",}\n",
}
FOR_CAPS = {
    "respelt": lambda text: text.replace("llama", "\uff2clama.", 1),
    "totalled": lambda text: text + "Total,900,2762.3\n",
}
CASES = [
    *((kind, name) for kind in SAMPLES for name in VARIANTS),
    *((kind, name) for kind in ("power", "requests", "caps") for name in NOT_FOR_WEATHER),
    *(("caps", name) for name in FOR_CAPS),
]


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_a_variant(cli, tmp_path, kind, name):
    text, is_right = SAMPLES[kind]
    saved = (VARIANTS | NOT_FOR_WEATHER | FOR_CAPS)[name](text)
    (tmp_path / "file").write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    done = cli("trace", "file", "--json")
    assert done.returncode == 0, done.stderr
    assert is_right(json.loads(done.stdout))
