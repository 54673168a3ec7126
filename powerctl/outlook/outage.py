"""Times the threats of an outage by playing it, since each backup hands a new load to the next."""

from powerctl.outlook.allowance import allowance_s
from powerctl.outlook.backup import PLAYED_SHARE, emptied_batteries, timed_by_lost_racks
from powerctl.outlook.future import Future
from powerctl.outlook.threats import (
    SEEN_KINDS,
    Threat,
    as_one,
    blackout_s,
    failures,
    in_order,
    unserved,
)
from powerctl.results.verdict import blackout_counts


def as_played(threats: list[Threat], watched: Future, untouched: Future) -> list[Threat]:
    """Return the threats with the times that a longer run shows, and with what comes before them.

    `watched` is the fork that found them, and `untouched` stands at the end of the run.
    """
    of_backup = [each for each in threats if each.kind in (*SEEN_KINDS, "ups_empty", "draining")]
    if not (of_backup and (untouched.in_an_outage or watched.in_an_outage)):
        return threats
    trial, last_s = untouched.fork(), max(each.in_s for each in of_backup)
    until_s = min(PLAYED_SHARE * last_s + trial.window_s, allowance_s(trial.plant.spec))
    trial.resume_checkpoints()
    while trial.elapsed_s < until_s and trial.plant.ledger.last[trial.plant.columns["it_mw"]] > 0:
        trial.run.advance(trial.window_s)
    seen = [*as_one(emptied_batteries(trial), trial.window_s), *unserved(trial), *failures(trial)]
    times_s = {each.kind: each.in_s for each in seen}
    foretold = [
        each._replace(in_s=times_s[each.kind]) if _is_among(each, seen) else each
        for each in threats
    ]
    timed = timed_by_lost_racks(trial, foretold, seen)
    known, last_s = {each.kind for each in timed}, max(each.in_s for each in timed)
    missed = [each for each in seen if each.kind not in known and each.in_s <= last_s]
    if (out_s := blackout_s(trial)) is not None:
        timed = [e._replace(in_s=out_s) if _ends_the_island(e, trial, out_s) else e for e in timed]
    return in_order(timed + missed)


def with_blackout(threats: list[Threat], watched: Future) -> list[Threat]:
    """A blackout that backup covers is a threat, at its own time, if load is lost later."""
    kinds, out_s = {each.kind for each in threats}, blackout_s(watched)
    seen_so = "island_blackout" in kinds and blackout_counts(watched.plant)
    if out_s is None or seen_so or not kinds & {"racks_dropped", "unserved"}:
        return threats
    others = [each for each in threats if each.kind != "island_blackout"]
    return in_order([*others, Threat("island_blackout", "site", watched.uncut_s(out_s))])


def _is_among(threat: Threat, seen: list[Threat]) -> bool:
    places = set(threat.where.split(", "))
    return any(e.kind == threat.kind and e.where.split(", ")[0] in places for e in seen)


def _ends_the_island(threat: Threat, future: Future, blackout_s: float) -> bool:
    """A store is timed only to a window. With no generators, it is spent as its island ends."""
    near = abs(threat.in_s - blackout_s) <= future.window_s
    return near and threat[:2] == ("draining", "site_storage") and not future.plant.spec.generators
