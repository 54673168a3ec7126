"""The command, the guard and uploads, without a browser."""

import base64
import http.client
import re
import subprocess
import sys
import zipfile
from contextlib import closing
from io import BytesIO
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import powerctl
from powerctl.dashboard import serving, uploads
from powerctl.dashboard.actions import failure_words
from powerctl.dashboard.library import Library
from powerctl.dashboard.messages import plain
from powerctl.dashboard.replaying import Reading, sample_traces
from powerctl.dashboard.room import Room
from powerctl.dashboard.wording import inputs_words

TRACE = "time_s,power_w\n0,300\n1,700\n2,300\n3,700\n"
EXTENDS = 'extends = "single-job"\n'
SMI = sample_traces()["generated-nvidia-smi.csv"].read_text()


def ask(url, path="/", method="GET", headers=None, body=None):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    connection.request(method, path, body, headers or {})
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def upload(room, files):
    contents = [f"data:,{base64.b64encode(text.encode()).decode()}" for text in files.values()]
    room.upload(list(files), contents, Reading())


@pytest.fixture
def room(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(Room(small(), Library(Path("runs")))) as opened:
        yield opened


def press_pause(url, headers):
    return ask(
        url, "/act/play", "POST", {"Content-Type": "application/json"} | headers, "{}"
    ).status


def test_only_its_own_page_can_drive_it(serve, small):
    served = serve(small())
    for headers in (
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "elsewhere.test", "Origin": "http://elsewhere.test"},  # a name pointed at us
    ):
        assert press_pause(served.url, headers) == 403
        assert ask(served.url, "/download/scenario", headers=headers).status == 403
    assert served.room.live.playing
    assert press_pause(served.url, {"Origin": served.url.rstrip("/")}) == 200
    assert not served.room.live.playing

    linked = ask(served.url, headers={"Sec-Fetch-Site": "cross-site"})
    assert linked.status == 200
    assert "frame-ancestors 'none'" in linked.headers["Content-Security-Policy"]


def test_a_page_can_open_only_listed_runs(serve, small):
    served = serve(small())
    for folder in ("runs/listed", "private"):
        powerctl.run(small({"run.duration_s": 1}), out=folder)
    assert ask(served.url, "/download/csv?run=runs/listed").body.startswith(b"time_s,")
    for key in ("private", "runs/../private"):
        assert ask(served.url, f"/download/csv?run={key}").status == 404


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (EXTENDS + 'controller.kind = "own.py:Own"', "cannot load Python"),
        (EXTENDS + 'jobs.pretrain.trace = "kept.csv"', "cannot read the server's files"),
        (EXTENDS + 'jobs.pretrain.trace = "HERE/kept.csv"', "cannot read the server's files"),
        ('extends = "HERE/kept.toml"', "only a bundled name"),
        (
            EXTENDS + 'events = [{kind = "set", key = "controller.kind", value = "own.py:Own"}]',
            "does not exist|only a built-in",
        ),
        ("[site", "up.toml: not valid TOML"),
    ],
)
def test_an_upload_cannot_reach_code_or_files(room, tmp_path, text, words):
    code = "open('ran', 'w')"
    for name, kept in (("kept.csv", TRACE), ("kept.toml", EXTENDS), ("own.py", code)):
        Path(name).write_text(kept)
    before = room.live
    with pytest.raises(powerctl.InputError, match=words):
        upload(room, {"up.toml": text.replace("HERE", tmp_path.as_posix()), "own.py": code})
    assert room.live is before and not Path("ran").exists()


@pytest.mark.parametrize("path", ["../../kept.csv", "HERE/kept.csv"])
def test_an_archive_can_name_only_what_it_holds(room, tmp_path, path):
    packed = BytesIO()
    Path("kept.csv").write_text(TRACE)
    with zipfile.ZipFile(packed, "w") as archive:
        trace = path.replace("HERE", tmp_path.as_posix())
        archive.writestr("scenario.toml", f'{EXTENDS}jobs.pretrain.trace = "{trace}"')
    with pytest.raises(powerctl.InputError, match="cannot read the server's files"):
        room.upload(
            ["up.zip"], [f"data:,{base64.b64encode(packed.getvalue()).decode()}"], Reading()
        )


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"m.csv": "time_s,power\n0,40\n1,50\n2,45\n"}, "Set Trace unit to mW, W, kW or MW."),
        ({"m.csv": TRACE.replace("_w", " (MW)")}, 'Trace scope "site" is probably meant. To'),
        ({"a.csv": TRACE, "b.csv": SMI}, "Keep the files of one kind, or read one file at a time."),
        (dict.fromkeys(("g0.csv", "g1.csv", "g2.csv"), TRACE), "read one at a time."),
    ],
)
def test_what_is_said_of_a_trace_names_no_key_flag_or_folder(room, files, words):
    try:
        upload(room, files)
        said = plain(" ".join(room.live.warnings))
    except powerctl.InputError as error:
        said = failure_words(error)
    assert words in said
    assert not re.search(r"trace_|--|powerctl-uploads", said)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('site.ceiling_mw = "9"', "site.ceiling_mw: '9' is not valid here.*without quotes"),
        ('site.grid_rules = "ercot-2026"', "site.grid_rules: .* in square brackets"),
        ("[buildings.hall]\ncooling = facility", 'buildings.hall.cooling: .* = "facility"'),
    ],
)
def test_what_is_said_of_a_scenario_keeps_its_own_keys(room, line, words):
    with pytest.raises(powerctl.InputError) as refused:
        upload(room, {"win (1).TOML": EXTENDS + line})
    assert re.match(rf"win \(1\).TOML: .*{words}", failure_words(refused.value))


def test_the_head_of_the_page_names_the_files_of_a_trace(room):
    upload(room, dict.fromkeys(("g0.csv", "g1.csv", "g2.csv"), TRACE))
    assert inputs_words(room.live.opening, {}) == "pretrain follows g0 and 2 more"


def test_the_server_has_its_own_size_limits(serve, small, monkeypatch):
    served = serve(small())
    too_long = {"Content-Length": str(serving.MAX_REQUEST_BYTES + 1)}
    assert ask(served.url, "/_dash-update-component", "POST", too_long).status == 413
    monkeypatch.setattr(uploads, "MAX_UPLOAD_BYTES", 10)
    with pytest.raises(powerctl.InputError, match="larger than the limit"):
        upload(served.room, {"gpu.csv": TRACE})


def test_a_scenario_travels_with_its_trace_both_ways(serve, small):
    served = serve(small())
    text = EXTENDS + 'jobs.pretrain.trace = "logs/gpu.csv"'
    upload(served.room, {"up.toml": text, "../gpu.csv": TRACE})
    served.room.live.step(3)
    Path("again.zip").write_bytes(ask(served.url, "/download/scenario").body)
    again = powerctl.run(powerctl.load("again.zip"))
    assert again.timeseries.equals(served.room.live.result().timeseries)


def test_a_busy_port_is_a_clear_error(cli):
    with serving.listen("127.0.0.1", 0) as taken:
        done = cli("dashboard", "--port", taken.getsockname()[1])
    assert done.returncode == 2
    assert "already in use. Choose another with --port" in done.stderr


@pytest.mark.slow
def test_the_command_shows_a_saved_run_without_running_its_code(small, tmp_path):
    own = tmp_path / "own.py"
    own.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Own:\n  def step(self, t): pass")
    scenario = small({"run.duration_s": 1, "controller.kind": f"{own}:Own"})
    powerctl.run(scenario, out=tmp_path / "saved")
    (tmp_path / "ran").unlink()
    command = [sys.executable, "-m", "powerctl", "dashboard", "saved", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(word for word in server.stdout.readline().split() if "://" in word)
            assert url.startswith("http://127.0.0.1:")
            assert ask(url, "/_dash-layout").status == 200
            assert len(ask(url, "/download/csv").body.splitlines()) == 1 + 100
        finally:
            server.terminate()
    assert server.returncode == 0
    assert not (tmp_path / "ran").exists()
