"""What the judge has found of a site's future."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from powerctl.outlook.backup import backup_failures, overloads
from powerctl.outlook.doubts import doubts
from powerctl.outlook.future import Future
from powerctl.outlook.threats import Threat


class Outlook(NamedTuple):
    threats: list[Threat]  # the earliest first
    watched_s: float
    doubts: list[str]  # what could not be seen; one may be empty or repeated
    backup_failures: list[dict[str, str]]
    overloads: dict[tuple[str, str], float]
    note: str = ""  # on the stores or the heat, which a later look at the site replaces
    marginal: bool = False
    rarely_over: bool = False  # whether only a checkpoint that was moved broke the ceiling
    fails_on_meeting: bool = False  # whether only checkpoints that were made to meet broke the site

    @classmethod
    def of(cls, future: Future, threats: list[Threat]) -> "Outlook":
        """Return the outlook of a fork that has shown those threats."""
        failures, over = backup_failures(future.plant.log), overloads(future.plant.figures())
        return cls(threats, future.elapsed_s, list(doubts(future)), failures, over)

    def after(self, watched_s: float) -> "Outlook":
        """Count the time for which the site was watched before this look at it."""
        return self._replace(watched_s=watched_s + self.watched_s)

    def with_backup_of(self, other: "Outlook") -> "Outlook":
        """Count what the backup did in an earlier look at the site too."""
        failures = other.backup_failures
        failures = failures + [each for each in self.backup_failures if each not in failures]
        over = {at: max(each, other.overloads.get(at, 0.0)) for at, each in self.overloads.items()}
        return self._replace(backup_failures=failures, overloads=other.overloads | over)

    def doubting(self, doubts: Iterable[str]) -> "Outlook":
        return self._replace(doubts=[*self.doubts, *doubts])

    def figures(self, held: str = "") -> dict[str, Any]:
        """Return the summary's `outlook`. `held` says what of the control could not run ahead."""
        notes = dict.fromkeys(filter(None, (held, *self.doubts, self.note)))
        return {
            "threats": [each.figures() for each in self.threats],
            "watched_s": self.watched_s,
            "assumes": " ".join(notes) or None,
            "marginal": self.marginal,
            "rarely_over_ceiling": self.rarely_over,
            "fails_if_checkpoints_meet": self.fails_on_meeting,
            "backup_failures": self.backup_failures,
            "backup_overloads": [
                {"kind": kind, "where": where, "peak_share": share}
                for (kind, where), share in self.overloads.items()
            ],
        }
