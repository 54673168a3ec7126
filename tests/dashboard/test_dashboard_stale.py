"""Figures that have stopped coming look stale. The broker is a real Mosquitto."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from powerctl.dashboard.room import WATCHED
from powerctl.scenario.saving import save_scenario


@contextmanager
def command(*arguments):
    line = [sys.executable, "-m", "powerctl", *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.slow
def test_the_command_prints_only_its_address_and_a_hang_turns_the_page_grey(screen, page, tmp_path):
    (tmp_path / "own.py").write_text("class Own:\n  def step(self, t): print('a turn')")
    keys = "--set", "controller.kind=own.py:Own", "--set", "run.step_s=0.1"
    with command("dashboard", "single-job", *keys, "--port", 0, "--json") as server:
        url = json.loads("".join(server.stdout.readline() for _ in range(3)))["url"]
        assert url.startswith("http://127.0.0.1:")
        screen.open_without_charts(url)
        server.send_signal(signal.SIGSTOP)
        screen.says("offline", "These figures are old")
        expect(page.locator("#status")).to_have_css("filter", "grayscale(1)")
        page.click("#play")
        screen.tells("bad", "That was not sent")
        server.send_signal(signal.SIGCONT)
        expect(page.locator("#offline")).to_be_hidden()
        page.goto("about:blank")
        server.terminate()
        assert server.stdout.read() == ""  # what the controller prints stays out of the JSON


@pytest.mark.slow
def test_a_lost_broker_and_a_silent_plant_are_told_apart(
    serve, small, screen, page, mosquitto_with, until, tmp_path
):
    broker, hil = mosquitto_with(), {"mode": "realtime", "start_wait_s": 0}
    keys = {"name": "rig", "hil": hil, "run.duration_s": 900, "rack_battery": False}
    save_scenario(small(keys, {"kind": "utility_loss", "at_s": 2, "duration_s": 1}), tmp_path)
    served = serve(small(), first=WATCHED, broker=broker.address)
    verdict, watched = page.locator("#verdict-words"), served.room.watched
    page.goto(f"{served.url}#runs?part=watch&window=0")  # which has no chart to redraw
    with command("hil", "scenario.toml", "--broker", broker.address.url, "--out", "rig") as plant:
        expect(verdict).to_have_text("Does not hold")
        for stop, start, words in (
            (
                lambda: broker.process.send_signal(signal.SIGSTOP),
                lambda: broker.process.send_signal(signal.SIGCONT),
                "No broker",
            ),
            (broker.stop, broker.start, "No broker"),  # which sends the plant's last will
            (
                lambda: plant.send_signal(signal.SIGSTOP),
                lambda: plant.send_signal(signal.SIGCONT),
                "No telemetry",
            ),
        ):
            stop()
            expect(verdict).to_have_text(words)
            expect(page.locator("#tiles")).to_have_css("filter", "grayscale(1)")
            start()
            expect(verdict).to_have_text("Does not hold")
        page.click("#tab-power")
        page.reload()
        screen.says("log", "broker lost")
        screen.says("log", "may be missing")
        screen.until_drawn("power-chart", "plot._fullData[1]?.y.some(Number.isNaN)")
        page.click("#tab-runs")
        page.click("#save-run >> text=Save the telemetry")
        screen.tells("good", "Saved the readings")
        (saved,) = Path("runs").glob("rig-telemetry-*/telemetry.csv")
        assert pd.read_csv(saved)["grid_mw"].isna().sum() >= 3

        broker.process.kill()
        expect(verdict).to_have_text("No broker")
        plant.kill()
    broker.process.wait()
    broker.start()
    until(lambda: watched.snapshot().verdict.words != "No broker")
    expect(verdict).to_have_text("No telemetry")
    screen.says("verdict-reason", "load went unserved")
