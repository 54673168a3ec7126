"""What `powerctl.calibrate` returns."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from powerctl.calibration import page, wording
from powerctl.calibration.findings import Findings
from powerctl.errors import InputError, writing
from powerctl.files import refuse_existing, write_text
from powerctl.scenario.editing import edited_text
from powerctl.scenario.loading import Source, load
from powerctl.scenario.model import Scenario


@dataclass(eq=False)
class Calibration:
    scenario: Scenario = field(repr=False)  # with the fitted values and their ranges
    fitted: dict[str, Any]  # by dotted key
    ranges: dict[str, tuple[Any, Any]]
    errors: dict[str, float]  # on data that the fit had not seen: shares, or K where named so
    undetermined: dict[str, str]  # by dotted key, the reason
    warnings: list[str]
    findings: Findings = field(repr=False)
    _source: Source = field(repr=False)
    _overrides: dict[str, Any] = field(repr=False)

    @classmethod
    def of(
        cls, source: Source, overrides: dict[str, Any], base: Scenario, found: Findings
    ) -> "Calibration":
        found.warnings[:] = dict.fromkeys(found.warnings)
        found.warnings += (
            f"The fit replaced the value that --set gave {each}."
            for each in overrides
            if each in found.fits
        )
        return cls(
            with_fits(base, found),
            found.values,
            {dotted: (fit.low, fit.high) for dotted, fit in found.fits.items()},
            {name: check.error for name, check in found.checks.items()},
            found.undetermined,
            [*found.warnings, *wording.undetermined(found)],
            found,
            source,
            overrides,
        )

    def summary(self) -> dict[str, Any]:
        """What `powerctl calibrate --json` prints."""
        ranges = {dotted: {"low": low, "high": high} for dotted, (low, high) in self.ranges.items()}
        figures = {"fitted": self.fitted, "errors": self.errors, "warnings": self.warnings}
        return figures | {"ranges": ranges, "undetermined": self.undetermined}

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
        """Write the scenario, and beside it the page of measured against modelled. Returns that."""
        path = Path(path)
        report = check_outputs(path, overwrite)
        comments = {dotted: wording.comment(fit) for dotted, fit in self.findings.fits.items()}
        text = edited_text(self._source, self._overrides, self.scenario, comments, path.parent)
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        write_text(report, page.calibration_html(self.scenario.name, self.findings))
        write_text(path, text)
        return report


def check_outputs(path: Path, overwrite: bool) -> Path:
    """Refuse a name that will not do, and return the page's."""
    if path.suffix.lower() != ".toml" or path.is_dir():
        raise InputError(f"--out {path}: the result is a scenario file. End its name with .toml.")
    report = path.with_suffix(".html")
    for each in (path, report):
        refuse_existing(each, overwrite)
    return report


def with_fits(scenario: Scenario, found: Findings) -> Scenario:
    entries = {dotted: fit._asdict() for dotted, fit in found.fits.items()}
    return load(scenario, found.values | {"fitted": entries})
