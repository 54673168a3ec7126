"""The wheel holds every package and data file, under one top-level name."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAPPED = ("controllers", "dashboard", "models", "traces")


def test_the_wheel_is_whole_and_runs_outside_the_checkout(tmp_path):
    uv = shutil.which("uv", path=Path(sys.executable).parent)
    if uv is None:
        pytest.skip("uv is missing; `make test` installs it")
    source = tmp_path / "source"
    for folder in ("powerctl", *MAPPED):
        skipped = shutil.ignore_patterns("__pycache__", *(MAPPED if folder == "powerctl" else ()))
        shutil.copytree(ROOT / folder, source / folder, ignore=skipped)
    files = [path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()]
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run([uv, "build", "--quiet", "--wheel", "-o", tmp_path, source], check=True)

    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info" not in name}
        wheel.extractall(tmp_path / "site")
    assert packed == {f"powerctl/{name.removeprefix('powerctl/')}" for name in files}
    code = "import powerctl; print(powerctl.load().rack_count, powerctl.__file__)"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path / "site", capture_output=True, text=True
    )
    assert done.stdout.startswith(f"1152 {tmp_path}")
