"""A series against limits: the worst value of each, when it came, and the verdict."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from powerctl.limits import spectrum
from powerctl.limits.bus import UNITS, BusGauge
from powerctl.limits.meter_record import whole_meter
from powerctl.limits.method import method
from powerctl.limits.readings import BUS_COLUMNS, BusRecord, Gauge, Power, Traced
from powerctl.limits.windows import Blocks
from powerctl.limits.wording import with_units
from powerctl.models.core.arrays import Floats
from powerctl.models.core.signals import GridLimit
from powerctl.models.sources.utility import STIFF
from powerctl.results.record import RunRecord
from powerctl.results.series import Series
from powerctl.scenario.bodies import Rules, gather
from powerctl.scenario.limits import BusLimit, Limit
from powerctl.scenario.model import Scenario

Finding = dict[str, Any]  # an entry of a summary's `limits`
ROUNDING = 1e-9
_MAY_EXPORT = "the log had negative readings, which were dropped but may be exports"
_TOO_NEAR = "it is too near its limit to tell"


def rules_of(scenario: Scenario) -> Rules:
    return gather(scenario.site.grid_rules, scenario.limits)


def limits_for_controllers(scenario: Scenario) -> dict[str, GridLimit]:
    """Return the rules that can be assessed, as the layout gives them."""
    return {
        name: GridLimit(
            rule.kind,
            rule.allowed_mw(scenario.site.ceiling_mw) or 0.0,
            rule.window_s or 0.0,
            rule.average_s or 0.0,
            rule.low_hz or 0.0,
            rule.high_hz or 0.0,
            rule.combine,
        )
        for name, rule in rules_of(scenario).items()
        if isinstance(rule, Limit)
    }


def assess(
    mw: Floats,
    step_s: float,
    scenario: Scenario,
    start_s: float = 0.0,
    interval_s: float = 0.0,
    trace_s: float = 0.0,
) -> list[Finding]:
    """An evenly spaced series against the scenario's limits, as in a summary's `limits`."""
    power = Power.of(mw, step_s, interval_s, start_s)._replace(traced=Traced(trace_s))
    return assess_rules(power, rules_of(scenario), scenario.site.ceiling_mw)


def assess_run(
    series: Series, scenario: Scenario, interval_s: float, jobs: Iterable[Any] = ()
) -> list[Finding]:
    if not (rules := rules_of(scenario)):
        return []
    power = meter_of(series, scenario, interval_s)._replace(traced=Traced.by(jobs, scenario))
    found = assess_rules(power, rules, scenario.site.ceiling_mw)
    if not power.start_s:
        return found
    kept = f"; only from {power.start_s:,g} s on, because the earlier series was not kept"
    return [each | {"method": f"{each['method']}{kept}"} for each in found]


def is_too_near(finding: Finding) -> bool:
    """Return whether a limit was not assessed because its reading is within its own error."""
    return (finding["reason"] or "").startswith(_TOO_NEAR)


def combined(latest: Finding, earlier: Finding) -> Finding:
    """Return a rule's finding over two stretches of one run."""
    pair = latest, earlier
    if all(each["verdict"] != "fail" for each in pair) and any(map(is_too_near, pair)):
        return next(filter(is_too_near, pair))
    latest_mw, earlier_mw = (each["measured_mw"] for each in pair)
    worse = earlier_mw is None or (latest_mw or 0) > earlier_mw * (1 + ROUNDING)
    found = latest if worse else earlier
    for name, choose in (("first_at_s", min), ("unfiltered_mw", max), ("meter_range_mw", max)):
        known = [each[name] for each in pair if each[name] is not None]
        found = found | {name: choose(known, default=None)}
    return found


def meter_of(series: Series, scenario: Scenario, interval_s: float) -> Power:
    """A run's `grid_mw`, read a batch at a time, and from the run's start if that was saved."""
    step_s = scenario.run.step_s
    start_s = float(next(series.batches(["time_s"])).iloc[0, 0]) if series.rows else 0.0
    if start_s and (whole := whole_meter(series, round(start_s / step_s) + series.rows)):
        series, start_s = whole, 0.0

    def blocks(name: str) -> Blocks:
        return (batch[name].to_numpy() for batch in series.batches([name]))

    columns = {name: partial(blocks, name) for name in BUS_COLUMNS if name in series.names}
    return Power(
        partial(blocks, "grid_mw"),
        series.rows,
        step_s,
        interval_s=interval_s,
        start_s=start_s,
        gap_s=start_s,
        bus=BusRecord(columns, nominal_hz_of(scenario)),
    )


def nominal_hz_of(scenario: Scenario) -> float:
    return float((scenario.utility or STIFF).frequency_hz)


def saved_power(result: RunRecord) -> Power:
    summary = result.summary
    power = meter_of(result.series, result.scenario, summary["meter_interval_s"])
    return power._replace(traced=Traced.by(summary["jobs"].values(), result.scenario))


def added_rule_warnings(result: RunRecord, rules: Rules) -> list[str]:
    """A run gives these warnings only for the limits that it had."""
    found = []
    if not rules_of(result.scenario):
        found.append(
            f"The limits cover only the {result.summary['duration_s']:,g} s that were run, which "
            "may leave out a checkpoint, a stop or the rest of a log. To learn what they leave "
            "out, give the same folder and --limits to `powerctl run`."
        )
    kinds = {(each.keys if isinstance(each, BusLimit) else each).kind for each in rules.values()}
    if result.scenario.is_island and kinds != {"frequency"}:
        found.append(
            "An island's meter reads 0 MW, and its voltage is taken to stay at 1 pu. So only a "
            "limit on frequency says anything of it."
        )
    return found


def assess_saved(result: RunRecord, rules: Rules, rating_mw: float | None = None) -> list[Finding]:
    """A saved run against any rules. For the run's own, its summary has the finding."""
    own_mw, own = result.scenario.site.ceiling_mw, rules_of(result.scenario)
    known = {
        each["name"]: each
        for each in result.summary["limits"]
        if "first_at_s" in each  # which the first release did not give
        if rating_mw in (None, own_mw) and own.get(each["name"]) == rules.get(each["name"])
    }
    others = {name: rule for name, rule in rules.items() if name not in known}
    found = assess_rules(saved_power(result), others, rating_mw or own_mw) if others else []
    known |= {each["name"]: each for each in found}
    return [with_units(known[name]) for name in rules]


def assess_rules(power: Power, rules: Rules, rating_mw: float | None) -> list[Finding]:
    blank = dict.fromkeys(("name", "measured_mw", "max_mw", "at_s", "verdict", "margin_mw"))
    blank |= {"verdict": "not_assessed", "method": None, "reason": None}
    blank |= dict.fromkeys(("first_at_s", "unfiltered_mw", "meter_range_mw"))
    found = (
        _measure(rule, power, rating_mw) if isinstance(rule, Limit) else _measure_bus(rule, power)
        for rule in rules.values()
    )
    return [
        with_units(blank | {"name": name} | each) for name, each in zip(rules, found, strict=True)
    ]


def blurred_ramps(power: Power, rules: Rules) -> list[str]:
    """A warning for each ramp whose window is under two of the series' intervals."""
    return [
        f"{name}: its window is one reading long. If each reading is a mean, a step can read as "
        f"little as half its size. Use readings at most {rule.window_s / 2:g} s apart."
        for name, rule in rules.items()
        if isinstance(rule, Limit) and rule.kind == "ramp" and rule.window_s and not rule.average_s
        if power.interval_s * (1 - 1e-6) <= rule.window_s < 1.999 * power.interval_s
    ]


def _measure(limit: Limit, power: Power, rating_mw: float | None) -> Finding:
    gauge, max_mw = Gauge(limit, power), limit.allowed_mw(rating_mw)
    known = {"max_mw": max_mw, "method": method(gauge)}
    if gauge.obstacle or max_mw is None:
        unrated = "it is a share of the site's rating, which --rating-mw gives"
        return known | {"reason": gauge.obstacle or unrated}
    worst_mw, at_s, first_at_s = -1.0, 0.0, None
    for time_s, mw in gauge.readings():
        mw = np.where(time_s >= power.counts_from_s, mw, -1.0)
        if first_at_s is None and (over := mw > max_mw * (1 + ROUNDING)).any():
            first_at_s = round(float(time_s[np.argmax(over)]), 9)
        # Of readings that differ only by rounding, the first tells when it began.
        if (peak_mw := float(mw.max())) > worst_mw * (1 + ROUNDING):
            worst_mw, at_s = peak_mw, float(time_s[np.argmax(mw >= peak_mw * (1 - ROUNDING))])
    passes = first_at_s is None
    if first_at_s is not None:
        first_at_s = min(first_at_s, gauge.early_breach_s(max_mw * (1 + ROUNDING)))
    if passes and power.traced.may_export:
        return known | {"reason": _MAY_EXPORT}
    if passes and (doubt := gauge.doubt or _too_near(gauge, worst_mw, max_mw)):
        return known | {"reason": doubt}
    if limit.filtered:
        known |= _unfiltered(limit, power)
    return known | {
        "first_at_s": first_at_s,
        "measured_mw": worst_mw,
        "at_s": round(at_s, 9),
        "verdict": "pass" if passes else "fail",
        "margin_mw": max_mw - worst_mw,
    }


def _too_near(gauge: Gauge, worst_mw: float, max_mw: float) -> str | None:
    """A job's trace is only part of the load, so what its straight lines hide is only bounded."""
    traced, power = gauge.power.traced, gauge.power
    if gauge.limit.kind != "spectrum" or traced.is_site or not traced.interval_s:
        return None
    if worst_mw <= spectrum.LEAST_KEPT_SHARE * max_mw:
        return None
    whole = Gauge(gauge.limit, power._replace(traced=traced._replace(is_site=True)))
    if (most_mw := max(float(mw.max()) for _, mw in whole.readings())) <= max_mw:
        return None
    return (
        f"{_TOO_NEAR}. It reads {worst_mw:.3g} MW, but may be up to {most_mw:.3g} MW, since "
        f"straight lines join a log's readings, which are {traced.interval_s:.3g} s apart"
    )


def _unfiltered(limit: Limit, power: Power) -> Finding:
    """A filter overshoots, so its reading can exceed all that the meter itself ever moved."""
    plain = Gauge(limit.model_copy(update={"low_hz": None, "high_hz": None}), power)
    ends_mw = [end for block in power.blocks() if len(block) for end in (block.min(), block.max())]
    return {
        "unfiltered_mw": max(float(mw.max()) for _, mw in plain.readings()),
        "meter_range_mw": float(max(ends_mw) - min(ends_mw)),
    }


def _measure_bus(rule: BusLimit, power: Power) -> Finding:
    """The worst reading is the one that leaves the least margin to either end of the band."""
    gauge = BusGauge(rule.keys, power)
    low, high = gauge.bounds
    known: Finding = {"measured": None, "allowed": min(low, high, key=abs), "margin": None}
    known |= {"unit": UNITS[rule.keys.kind], "method": gauge.method}
    if gauge.obstacle:
        return known | {"reason": gauge.obstacle}
    margin, worst, at_s, first_at_s = math.inf, 0.0, 0.0, None
    for time_s, readings in gauge.readings():
        margins = np.minimum(readings - low, high - readings)
        if first_at_s is None and (outside := margins < -ROUNDING).any():
            first_at_s = round(float(time_s[outside.argmax()]), 9)
        if margins.min() < margin - ROUNDING:
            at = np.argmax(margins <= margins.min() + ROUNDING)
            margin, worst, at_s = float(margins[at]), float(readings[at]), float(time_s[at])
    if first_at_s is None and gauge.doubt:
        return known | {"reason": gauge.doubt}
    if first_at_s is None and (most := worst * (1 + gauge.lost_share)) > high + ROUNDING:
        reads = f"It reads {worst:.3g}, but may really be up to {most:.3g}"
        fix = "Lower run.step_s" + ", or use a finer log" * bool(gauge.power.traced.resolution_s)
        return known | {"reason": f"{_TOO_NEAR}. {reads}. {fix}"}
    return known | {
        "measured": worst,
        "allowed": low if worst - low <= high - worst else high,
        "margin": margin,
        "first_at_s": first_at_s,
        "at_s": round(at_s, 9),
        "verdict": "pass" if first_at_s is None else "fail",
    }
