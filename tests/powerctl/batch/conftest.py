import subprocess
import sys
import time

import pandas as pd
import pytest

SITE = """
[run]
duration_s = 8
[site]
ceiling_mw = 3
[buildings.hall]
racks = 16
[jobs.pretrain]
"""

# Each call leaves its process id and its file's path in the working folder. It then does what
# `act` says, for as long as the file `trouble` is there.
CONTROLLER = """
import os, time
from pathlib import Path

class Scripted:
    def __init__(self, home, act="nothing"):
        trouble = Path(home, "trouble")
        with Path(home, f"{act}.calls").open("a") as calls:
            print(os.getpid(), __file__, file=calls)
        print("a controller's own print")
        while act == "wait" and trouble.exists():
            time.sleep(0.02)
        if act == "die_once" and trouble.exists():
            trouble.unlink()
            os._exit(9)
        if act == "die":
            os._exit(9)
        self.act = act

    def step(self, telemetry):
        if self.act == "raise":
            raise ValueError("no luck")
"""


class Desk:
    """A user's working folder, with a small scenario and a controller that misbehaves to order."""

    def __init__(self, path):
        self.path, self.trouble, self.started = path, path / "trouble", []
        (path / "site.toml").write_text(SITE)
        (path / "own.py").write_text(CONTROLLER)

    def sweep(self, acts, *more):
        return [
            *("sweep", "site.toml", "--vary", f"controller.options.act={acts}"),
            *("--set", "controller.kind=own.py:Scripted"),
            *("--set", f"controller.options.home={self.path}", *more),
        ]

    def calls(self, act):
        file = self.path / f"{act}.calls"
        lines = file.read_text().splitlines() if file.exists() else []
        return [(int(pid), path) for pid, _, path in (line.partition(" ") for line in lines)]

    def trace(self, name, low_w=300, seconds=6):
        file = self.path / name
        file.parent.mkdir(exist_ok=True)
        rows = (f"{n / 10},{700 if n % 20 < 14 else low_w}\n" for n in range(seconds * 10 + 1))
        file.write_text("time_s,power_w\n" + "".join(rows))
        return name

    def table(self, out="out"):
        return pd.read_csv(self.path / out / "results.csv", keep_default_na=False)

    def start(self, *arguments, **more):
        """The command line as a process, in a group of its own like a terminal's."""
        process = subprocess.Popen(
            [sys.executable, "-m", "powerctl", *arguments],
            cwd=self.path, text=True, start_new_session=True,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, **more,
        )  # fmt: skip
        self.started.append(process)
        return process

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + 120
        while not (found := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return found


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path)
    yield desk
    desk.trouble.unlink(missing_ok=True)
    for process in desk.started:
        process.kill()
        process.communicate()
