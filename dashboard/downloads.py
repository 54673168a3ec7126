"""A run's scenario, data and report, as files for the browser."""

import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlencode

from dash import Dash
from flask import Response, request, send_file

from powerctl.dashboard.room import LIVE, Room
from powerctl.dashboard.snapshot import Source
from powerctl.errors import InputError
from powerctl.files import write_csv, write_text
from powerctl.report.page import report_html
from powerctl.results.export import export_csv
from powerctl.scenario.saving import INPUTS, save_scenario


def _scenario(source: Source, folder: Path) -> Path:
    """One file, or with its input files an archive."""
    inside = folder / "scenario"
    inside.mkdir()
    result = source.result()
    save_scenario(result.scenario, inside, result.inputs)
    if (inside / INPUTS).exists():
        return Path(shutil.make_archive(str(inside), "zip", inside))
    return inside / "scenario.toml"


def _csv(source: Source, folder: Path) -> Path:
    export_csv(source.result(), folder / "timeseries.csv")
    return folder / "timeseries.csv"


def _parquet(source: Source, folder: Path) -> Path:
    source.result().series.write(folder / "timeseries.parquet")
    return folder / "timeseries.parquet"


def _events(source: Source, folder: Path) -> Path:
    write_csv(folder / "events.csv", source.result().events)
    return folder / "events.csv"


def _report(source: Source, folder: Path) -> Path:
    write_text(folder / "report.html", report_html(source.result()))
    return folder / "report.html"


FILES: dict[str, tuple[str, Callable[[Source, Path], Path]]] = {
    "scenario": ("Scenario", _scenario),
    "csv": ("Data (CSV)", _csv),
    "parquet": ("Data (Parquet)", _parquet),
    "events": ("Events", _events),
    "report": ("Report", _report),
}


def link(what: str, key: str) -> str:
    return f"/download/{what}?{urlencode({'run': key})}"


def connect(app: Dash, room: Room) -> None:
    @app.server.get(f"/download/<any({', '.join(FILES)}):what>")
    def download(what: str) -> Response:
        folder = tempfile.TemporaryDirectory(
            prefix="powerctl-download-", ignore_cleanup_errors=True
        )
        with folder:  # the open file outlives its folder
            try:
                key = request.args.get("run", room.first)
                source = room.source(key)
                path = FILES[what][1](source, Path(folder.name))
            except InputError as error:
                return Response(str(error), 404, mimetype="text/plain")
            name = source.snapshot().scenario.name if key == LIVE else Path(key).name
            run = re.sub(r"\W+", "-", name).strip("-")[:60] or "run"
            return send_file(
                path.open("rb"), as_attachment=True, download_name=f"{run}-{path.name}"
            )
