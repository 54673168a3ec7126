"""What a fork could not see, in words for the outlook's `assumes`."""

import math
from collections.abc import Iterator

from powerctl.outlook.backup import backup_failures
from powerctl.outlook.beats import slowest_beat
from powerctl.outlook.future import Future
from powerctl.outlook.rounds import MEET_DIFFERENTLY, passes_a_round
from powerctl.outlook.threats import blackout_s
from powerctl.results.verdict import blackout_counts

WARMER_K = 1.0  # a smaller rise of the weather is not worth a note
ENDED_EARLY = (
    "An event of some hours was cut short to see what follows it, so the stores' charge and the "
    "water's heat were not as they would be at its end, and anything else that was under way may "
    "have ended in another order. To see those, raise run.duration_s past it."
)


def doubts(future: Future) -> Iterator[str]:
    if future.next_change_s() < math.inf:
        yield (
            "An event, a ramp, a repair, maintenance or the return from standby generators "
            "outlasts the time watched, so what follows its end was not seen. To see that, raise "
            "run.duration_s past it."
        )
    if future.skips:
        yield ENDED_EARLY
    if future.plant.state.intake.buildings["on_standby"].any():
        yield "The standby generators are taken never to run out of fuel."
    if future.cut_in_s() < math.inf:
        yield "A cut in the ceiling has yet to come in full, and what is left of it was not tried."
    yield from lasting_doubts(future)
    if beat := slowest_beat(future.plant.spec, future.working):
        yield beat.words
    if future.has_unseen_trace:
        yield (
            f"Only the next {future.elapsed_s:,.0f} s of a longer trace were watched. The rest of "
            "it may break the ceiling, slow a job, or drain a store a little further on each pass."
        )
    elif passes_a_round(future):
        yield MEET_DIFFERENTLY


def lasting_doubts(future: Future) -> Iterator[str]:
    """Yield those that still stand if a further fork goes on from where this one ends."""
    for each in backup_failures(future.news()):
        counted = " The verdict counts only what follows that." * (each["kind"] != "ups_empty")
        yield f"If the run went on, {each['detail']}.{counted}"
    if blackout_s(future) is not None and not blackout_counts(future.plant):
        yield (
            "If the run went on, the island would black out and leave its load to the backup. The "
            "verdict counts only what follows that."
        )
    if future.warmer_k > WARMER_K:
        yield (
            "The weather was held as the run left it, but the scenario's gets up to "
            f"{future.warmer_k:.0f} K warmer within a day. To try that, raise run.duration_s."
        )
