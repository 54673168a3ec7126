"""Files from the browser. An uploaded scenario can name only what was uploaded with it."""

import base64
import binascii
import re
import tempfile
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

from powerctl import bundled
from powerctl.errors import InputError, writing
from powerctl.models.core.parameters import suggest
from powerctl.scenario import archive, schema
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario
from powerctl.scenario.text import parse

MAX_UPLOAD_BYTES = 32_000_000
TOO_LARGE = (
    f"The upload is larger than the limit of {MAX_UPLOAD_BYTES / 1e6:g} MB. "
    "Name the file in a scenario, and start the dashboard on that."
)


def receive(names: list[str], contents: list[str], inside: Path) -> list[Path]:
    """Write the data URLs of one upload to a new folder."""
    try:
        blobs = [base64.b64decode(each.partition(",")[2]) for each in contents]
    except binascii.Error:
        raise InputError("The upload arrived damaged. Try it again.") from None
    if sum(map(len, blobs)) > MAX_UPLOAD_BYTES:
        raise InputError(TOO_LARGE)
    with writing(inside):
        # The files of one trace go by their folder's name, as in the head of the page.
        title = _plain(f"{PureWindowsPath(names[0]).stem} and {len(names) - 1} more")
        folder = Path(tempfile.mkdtemp(dir=inside), title)
        folder.mkdir()
        paths = [folder / _plain(name) for name in names]
        if len(set(paths)) < len(paths):
            raise InputError("Two of the files have the same name. Rename one.")
        for path, blob in zip(paths, blobs, strict=True):
            path.write_bytes(blob)
    return paths


def scenario_among(files: list[Path]) -> Scenario | None:
    """The scenario of an upload, if it has one. It may come in the archive that Download gives."""
    found = [
        each
        for each in files
        if ".toml" in map(str.lower, each.suffixes) or archive.is_archive(each)
    ]
    if len(found) > 1:
        raise InputError("That is more than one scenario. Upload one at a time.")
    if not found:
        return None
    file, others = found[0], [each for each in files if each not in found]
    if archive.is_archive(file):
        folder = Path(tempfile.mkdtemp(dir=file.parent))
        unpacked = archive.unpack(file, folder, 8 * MAX_UPLOAD_BYTES)
        packed = {each.relative_to(folder).as_posix(): each for each in folder.rglob("*")}
        scenario = _uploaded_scenario(unpacked, packed.get)
    else:
        by_name = {each.name: each for each in others}
        scenario = _uploaded_scenario(file, lambda path: by_name.get(_plain(path)))
    named = str(scenario.tables())
    if unused := [each.name for each in others if repr(str(each)) not in named]:
        raise InputError(
            f"{file.name} does not name {unused[0]}. To replay it as a trace, upload the scenario "
            "first, and then the trace by itself."
        )
    return scenario


def _uploaded_scenario(file: Path, find: Callable[[str], Path | None]) -> Scenario:
    tables = {"name": re.sub(r"(?i)\.toml.*", "", file.name)} | parse(file.read_bytes(), file.name)
    known = bundled.scenario_files()
    if "extends" in tables and str(tables["extends"]) not in known:
        fix = suggest(str(tables["extends"]), known)
        raise InputError(f"{file.name}: extends: an upload can extend only a bundled name. {fix}")

    paths: dict[Path, str] = {}  # by uploaded file, the scenario's path that it stands for

    def uploaded(dotted: str, path: str) -> str:
        if dotted == "controller.kind":
            raise InputError(
                f"{file.name}: {dotted}: an upload cannot load Python. Choose a built-in "
                f"controller, or start with: powerctl dashboard {file.name}"
            )
        if (match := find(path)) is None:
            raise InputError(
                f"{file.name}: {dotted}: an upload cannot read the server's files. "
                f"Select {_plain(path)} together with the scenario."
            )
        if PureWindowsPath(other := paths.setdefault(match, path)) != PureWindowsPath(path):
            raise InputError(
                f"{file.name}: {dotted}: {path} has the same name as {other}, and an upload keeps "
                "no folders. Rename one of them, in the scenario too."
            )
        return str(match)

    schema.map_paths(tables, uploaded)
    try:
        scenario = load(tables)
    except InputError as error:
        raise InputError(f"{file.name}:{str(error).removeprefix('scenario:')}") from None
    scenario._source = file.name
    return scenario


def _plain(name: str) -> str:
    """A file's own name, without folders or anything else that a file system acts on."""
    return re.sub(r"[^\w .+()-]", "_", PureWindowsPath(name).name)[-60:].strip(". ") or "file"
