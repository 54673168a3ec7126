"""The scenarios that come with powerctl. Each file opens with a one-line comment on itself."""

from pathlib import Path

DEFAULT = "prometheus"


def scenario_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def description(path: Path) -> str:
    return path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
