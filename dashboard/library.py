"""The saved runs and batches that a page may open. A page names them by key, never by path."""

import os
import time
from functools import lru_cache
from pathlib import Path

from powerctl.batch import overview
from powerctl.batch.results import Batch, is_batch, open_batch
from powerctl.batch.wording import headline
from powerctl.dashboard.readings import nothing
from powerctl.dashboard.snapshot import WHOLE_RUN_S, Snapshot, Verdict, verdict_of
from powerctl.engine.folder import SERIES, SUMMARY
from powerctl.engine.result import Result, open_run
from powerctl.errors import InputError
from powerctl.limits.assessment import Finding, assess_saved
from powerctl.report.timeline import Line, run_lines
from powerctl.scenario.bodies import Rules

NEEDED = "status holds sustained failures warnings stores jobs limits duration_s wall_s".split()  # noqa: SIM905
BATCH_KEPT_S = 2.0  # a batch has a summary for each item, too many to read for every frame


class SavedRun:
    def __init__(self, folder: Path) -> None:
        self.folder, self._result = folder, open_run(folder)
        self._findings: dict[str, list[Finding]] = {}
        result, summary = self._result, self._result.summary
        if lacking := [name for name in NEEDED if name not in summary]:
            fix = "Restore it, or run its scenario.toml again."
            raise InputError(f"{folder}: {SUMMARY} is damaged: it has no {lacking[0]}. {fix}")
        warnings = [Line(WHOLE_RUN_S, "warning", "", each) for each in summary["warnings"]]
        lines, verdict = warnings + run_lines(result), verdict_of(summary)
        if errors := [each.detail for each in lines if each.kind == "controller_error"]:
            verdict = Verdict("bad", "Stopped", [*errors, *verdict.reasons])
        self._snapshot = Snapshot(
            stamp=f"{folder} {summary['wall_s']}",
            scenario=result.scenario,
            series=result.series,
            lines=lines,
            figures=summary,
            verdict=verdict,
            pace="saved run" if summary["status"] == "complete" else "saved, interrupted",
            origin=f"a saved run of {result.scenario.name}",
        )

    def findings(self, rules: Rules) -> list[Finding]:
        if (key := repr(rules)) not in self._findings:
            self._findings[key] = assess_saved(self._result, rules)
        return self._findings[key]

    def snapshot(self) -> Snapshot:
        return self._snapshot

    def result(self) -> Result:
        return self._result


class Library:
    """What is in `folder`, and the run or batch that the command named."""

    def __init__(self, folder: Path, named: Path | None = None) -> None:
        self.folder, self._named = folder, named
        self._known: dict[str, Path] = {}

    def runs(self) -> list[str]:
        """Newest first, each batch's runs together."""
        found = {}
        for top in self._tops():
            for summary in [*top.glob(SUMMARY), *sorted(top.glob(f"[!.]*/{SUMMARY}"))]:
                found[summary.parent.as_posix()] = summary.parent
        self._known = found
        return list(found)

    def first_named(self) -> str | None:
        """The run that the command named, or its batch's first. None if it named a scenario."""
        if self._named is None or not os.path.isdir(self._named):  # noqa: PTH112 - overlong names
            return None
        inside = [key for key in self.runs() if Path(key).is_relative_to(self._named)]
        return inside[0] if inside else None

    def batches(self) -> list[str]:
        return [top.as_posix() for top in self._tops() if is_batch(top)]

    def run(self, key: str) -> SavedRun:
        if key not in self._known:
            self.runs()
        try:
            folder = self._known[key]
            written = (folder / SUMMARY).stat().st_mtime_ns, (folder / SERIES).exists()
        except (KeyError, OSError):
            raise InputError(f"{key}: no such run any more. Choose another under Runs.") from None
        return _open(folder.absolute(), folder, written)

    def is_batch(self, key: str) -> bool:
        return key not in self._known and key in self.batches()

    def batch(self, key: str) -> Batch:
        if key not in self.batches():
            raise InputError(f"{key}: no such batch any more. Choose another.")
        return _open_batch(Path(key).absolute(), int(time.monotonic() / BATCH_KEPT_S))

    def batch_snapshot(self, key: str) -> Snapshot:
        batch = self.batch(key)
        tones = [overview.tone(row) for row in batch.rows]
        tone = next((each for each in ("bad", "warn") if each in tones), "good")
        holding = sum(bool(row.summary and row.summary["holds"]) for row in batch.rows)
        words = f"{holding:,} of {len(tones):,} hold"
        reasons = [headline(batch), "Open an item under Runs, Batches."]
        return nothing(key, Verdict(tone, words, reasons), "a batch")

    def _tops(self) -> list[Path]:
        inside = [each for each in self.folder.glob("*") if each.is_dir()]
        inside.sort(key=lambda each: each.stat().st_mtime, reverse=True)
        return list(dict.fromkeys([self._named, *inside] if self._named else inside))


@lru_cache(maxsize=4)
def _open(_where: Path, folder: Path, _written: object) -> SavedRun:
    return SavedRun(folder)


@lru_cache(maxsize=2)
def _open_batch(folder: Path, _period: int) -> Batch:
    return open_batch(folder)
