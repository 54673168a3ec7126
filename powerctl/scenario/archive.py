"""A scenario that travels with its input files, as the zip archive that the dashboard gives."""

import atexit
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

from powerctl.errors import InputError, writing

SCENARIO = "scenario.toml"
MAX_UNPACKED_BYTES = 2_000_000_000


def is_archive(path: Path) -> bool:
    """A workbook is a zip archive too, so it counts only if it holds a scenario."""
    try:
        with zipfile.ZipFile(path) as archive:
            return SCENARIO in archive.namelist()
    except (OSError, ValueError, zipfile.BadZipFile):
        return False


def unpack(path: Path, folder: Path | None = None, most_bytes: int = MAX_UNPACKED_BYTES) -> Path:
    """Return its scenario's file. Without a folder, that lasts until the process ends."""
    if folder is None:
        folder = Path(tempfile.mkdtemp(prefix="powerctl-scenario-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with zipfile.ZipFile(path) as archive, writing(folder):
        if sum(each.file_size for each in archive.infolist()) > most_bytes:
            fix = f"Unpack it yourself, and name its {SCENARIO} on the command line."
            raise InputError(f"{path}: it holds more than {most_bytes / 1e6:,g} MB. {fix}")
        try:
            archive.extractall(folder)  # which keeps every name inside the folder
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise InputError(f"{path}: cannot be unpacked ({error}). Download it again.") from None
    return folder / SCENARIO
