"""Every case of a grid code on one site."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from powerctl.errors import InputError
from powerctl.limits.assessment import nominal_hz_of
from powerctl.models.distribution.ride_through import NORMAL_PU
from powerctl.ride_through import probing
from powerctl.ride_through.bench import MOST_WATCH_S, Bench, Response
from powerctl.ride_through.clauses import STAYS_BACK_S, Case, cases_of, judge, recovered_s
from powerctl.ride_through.code import Code, read_code
from powerctl.ride_through.envelope import site_envelope
from powerctl.ride_through.fitting import Fit, fit_perc1
from powerctl.scenario.loading import Source, as_scenario
from powerctl.scenario.model import Scenario

DEFAULT_CODE = "ercot-nogrr-282"


class Study(NamedTuple):
    """`figures` is what `--json` prints."""

    scenario: Scenario
    code: Code
    figures: dict[str, Any]
    responses: list[Response]  # of each case
    fit: Fit


def ride_through(
    scenario: Source,
    code: str | Path | Code = DEFAULT_CODE,
    progress: Callable[[float], None] = lambda share: None,
) -> Study:
    """Try the site, in steady training, on each case of a bundled code or of a code's file."""
    scenario = as_scenario(scenario)
    rule = code if isinstance(code, Code) else read_code(code)
    if rule.nominal_hz not in (None, own_hz := nominal_hz_of(scenario)):
        cause = f"its code is for a {rule.nominal_hz:g} Hz grid, and the site's is {own_hz:g} Hz."
        raise InputError(f"{rule.body}: {cause} Choose another, or set utility.frequency_hz.")
    bench, cases, responses = Bench(scenario), cases_of(rule), []
    after_s = max(bench.watch_s, *(each.within_s + 2 * STAYS_BACK_S for each in rule.recovery))
    judged = []
    for index, case in enumerate(cases):
        verdict, response = _at_its_worst(bench, case, rule, after_s)
        judged.append(verdict)
        responses.append(response)
        progress(0.7 * (index + 1) / len(cases))
    warnings = bench.warnings
    for case, later_s in probing.probes_of(bench, rule):
        response = bench.lasting_trial(
            case.disturbance, after_s, later_s, partial(_seems_back, rule)
        )
        probed = judge(case, response, rule, bench.most_current_mw)
        if not probing.is_plainly_over(probed, rule):
            warnings += probing.near_miss(probed, rule)
        elif probed["current_share"] > max(each["current_share"] for each in judged):
            cases, responses, judged = [*cases, case], [*responses, response], [*judged, probed]
    dips = [
        response
        for case, response in zip(cases, responses, strict=True)
        if case.band and case.band.voltage_pu < NORMAL_PU
    ]
    fit = fit_perc1(bench, dips)
    figures = {
        "passes": all(each["verdict"] == "pass" for each in judged),
        "cases": judged,
        "code": rule.headline,
        "not_assessed": rule.not_assessed,
        "load_mw": bench.load_mw,
        "watched_s": max(after_s, *(round(each.watched_s) for each in responses)),
        "envelope": site_envelope(bench, rule),
        "perc1": fit.figures(),
        "warnings": [*dict.fromkeys(warnings), *_still_hidden(judged, responses)],
    }
    return Study(scenario, rule, figures, responses, fit)


def _still_hidden(judged: list[dict[str, Any]], responses: list[Response]) -> list[str]:
    names = [
        verdict["name"]
        for verdict, response in zip(judged, responses, strict=True)
        if response.hides_a_loss and verdict["recovered_s"] is not None
    ]
    words = (
        f"These cases count as recovered only because a store still takes up the load of lost "
        f"racks, of stopped chillers or of buildings on backup after {MOST_WATCH_S:g} s: "
        f"{', '.join(names)}. The draw may fall later, so try them in a run."
    )
    return [words] * bool(names)


def _seems_back(code: Code, response: Response) -> bool:
    return any(recovered_s(response, keys.share) is not None for keys in code.recovery)


def _moments_s(bench: Bench, case: Case, code: Code) -> Iterator[float]:
    yield from bench.moments_s(case.disturbance)
    if code.current:  # last, when the undisturbed copy has run for as long as a case
        yield from bench.fullest_meter_s(case.disturbance)


def _at_its_worst(
    bench: Bench, case: Case, code: Code, after_s: float
) -> tuple[dict[str, Any], Response]:
    """Return the first moment that fails, or else one that drops racks, or the most current."""
    tried = []
    for later_s in _moments_s(bench, case, code):
        response = bench.lasting_trial(
            case.disturbance, after_s, later_s, partial(_seems_back, code)
        )
        tried.append((judge(case, response, code, bench.most_current_mw), response))
        if tried[-1][0]["verdict"] == "fail":
            return tried[-1]
    return max(tried, key=lambda each: (each[0]["racks_dropped"], each[0]["current_share"]))
