"""Follows docs/tutorial.md as a reader would: saves its files, and runs its commands."""

import re
import runpy
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NUMBER = r"\d+(?:\.\d+)?"


def is_shown(line, output):
    """Return whether a line of the output begins with these words, and figures within 15 %."""
    pattern = f"({NUMBER})".join(map(re.escape, re.split(NUMBER, " ".join(line.split()))))
    shown = pytest.approx(list(map(float, re.findall(NUMBER, line))), rel=0.15)
    matches = (re.match(pattern, " ".join(each.split())) for each in output.splitlines())
    return any(list(map(float, each.groups())) == shown for each in matches if each)


@pytest.mark.slow
def test_the_tutorial(cli, monkeypatch):
    page, output = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8"), ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        lines = block.splitlines()
        if language == "toml":
            Path(lines[0].removeprefix("# ")).write_text(block, encoding="utf-8")
        elif language == "text":
            assert [each for each in lines if not is_shown(each, output)] == [], output
        else:
            for line in lines:
                output = follow(line, cli, monkeypatch)

    # The script's GPUs fall from 665 to 350 W, in a rack of 32 with 6.4 kW of other load.
    job = tomllib.loads(Path("fitted.toml").read_text(encoding="utf-8"))["jobs"]["pretrain"]
    true = {"period_s": 6, "compute_share": 0.75, "compute_level": 665 / 700}
    true["swing"] = 32 * (665 - 350) / (32 * 665 + 6400)
    assert {key: job[key] for key in true} == pytest.approx(true, rel=0.02)
    for name in re.findall(r"`([\w/-]+\.html)`", page):
        assert Path(name).is_file(), name


def follow(line, cli, monkeypatch):
    """Run one line of shell in this process, and return what powerctl printed."""
    program, *arguments = shlex.split(line, comments=True)
    if program == "cd":
        monkeypatch.chdir(*arguments)
        return ""
    if program == "python":
        monkeypatch.setattr(sys, "argv", arguments)
        runpy.run_path(str(ROOT / arguments[0]), run_name="__main__")
        return ""
    assert program == "powerctl"
    done = cli(*arguments)
    assert done.returncode == line.endswith("# exits with 1"), done.stdout + done.stderr
    return done.stdout
