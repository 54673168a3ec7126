"""What a sized store costs, beside the training that it saves.

The other way to make a site hold is to cap its GPUs. So the store is set against the best of the
scenario's controller, a Dimmer that caps for the peaks, and the highest static cap that holds.
"""

from collections.abc import Callable, Iterator
from typing import Any

from powerctl.batch.variants import Keys, variant
from powerctl.results.wording import span
from powerctl.scenario.model import Scenario
from powerctl.sizing.search import Search
from powerctl.sizing.trials import Trials
from powerctl.sizing.whole_passes import pace_caveats

HOURS_A_YEAR = 8760
CAP_TOLERANCE, SERVED_TOLERANCE = 0.005, 0.001
FIGURES = ("without_storage", "saved_gpu_hours_a_year", "saved_a_year", "payback_years")
OWN_CONTROLLER = "the scenario's controller"
EVENTS_RECUR = (
    "The store's yearly saving takes the scenario's events to come again every {}. If they are "
    "rarer, work it out from a scenario without them."
)
FAULTS_RECUR = (
    "The store's yearly saving takes the random faults of one run of {} to come again and again. "
    "For a steadier figure, work it out from a scenario without faults."
)
CAPPED_FOR_EVENTS = (
    "The store's yearly saving is set against {}, which must hold in the scenario's events and is "
    "taken to stay on all year. If you would cap only in those events, the store saves less."
)


def store_worth(trials: Trials, keys: Keys, warn: Callable[[str], None]) -> dict[str, Any] | None:
    """Return the answer's `cost`, or None if neither storage nor GPU time has a price."""
    scenario = variant(next(iter(trials.scenarios.values())), keys)
    prices, store = scenario.prices, scenario.site_storage
    if not (prices and store):
        return None
    sizes = {"mw": store.power_mw, "mwh": store.energy_mwh}
    each = {unit: getattr(prices, f"site_storage_per_{unit}") for unit in sizes}
    parts = [each[unit] * size for unit, size in sizes.items() if each[unit] is not None]
    if not parts and prices.gpu_per_hour is None:
        return None
    cost = sum(parts) if parts else None
    for words in _price_caveats(sizes, each, keys) if parts else ():
        warn(words)
    found: dict[str, Any] = {"storage": cost} | dict.fromkeys(FIGURES)
    bare = dict(_without_storage(trials, scenario, _served_with(trials, keys)))
    ways = {name: _training_gpus(trials, way) for name, way in bare.items()}
    if ways:
        best = max(ways, key=ways.__getitem__)
        saved_h = (_training_gpus(trials, keys) - ways[best]) * HOURS_A_YEAR
        saved = None if prices.gpu_per_hour is None else saved_h * prices.gpu_per_hour
        payback = cost / saved if cost is not None and saved and saved > 0 else None
        found |= dict(zip(FIGURES, (best, saved_h, saved, payback), strict=True))
        case, capped = trials.cases[0], bare[best]
        summary = trials.paced(trials.trial(case, capped), capped).summary
        for words in pace_caveats(
            trials.scenario_of(case, capped), trials.summaries.inputs, summary
        ):
            warn(f"Under {best}, which the store's saving is set against: {words}")
        run_s = scenario.run.duration_s
        if any(0 < at_s < run_s for each in scenario.events for at_s in each.moments_s()):
            warn(EVENTS_RECUR.format(span(run_s)))
        if any(job.mtbi_gpu_h for job in scenario.jobs.values()):
            warn(FAULTS_RECUR.format(span(run_s)))
        if best != OWN_CONTROLLER and any(case.events for case in trials.scenarios.values()):
            warn(CAPPED_FOR_EVENTS.format(best))
    return found


def _price_caveats(
    sizes: dict[str, float], prices: dict[str, float | None], sized: Keys
) -> Iterator[str]:
    """Yield each part of the store that has no price, or whose size is not in the answer."""
    for unit, label, key in (("mw", "MW", "power_mw"), ("mwh", "MWh", "energy_mwh")):
        size = f"{sizes[unit]:,g} {label}"
        if prices[unit] is None and sizes[unit]:
            yield (
                f"The store's price leaves out its {size}. To count that, set "
                f"prices.site_storage_per_{unit}."
            )
        elif prices[unit] and f"site_storage.{key}" not in sized and all(sizes.values()):
            yield (
                f"The store's price counts {size}, the value of site_storage.{key}, which was "
                "not sized. To size both power and energy, use --storage."
            )


def _served_with(trials: Trials, keys: Keys) -> Keys:
    """Return minimums that keep inference as it is with the store. Lost requests have no price."""
    least: dict[str, float] = {}
    for case in trials.cases:
        for name, figures in trials.trial(case, keys).summary["jobs"].items():
            if (job := trials.scenarios[case.name].jobs[name]).serves:
                own = max(figures["served_share"] - SERVED_TOLERANCE, job.min_throughput)
                least[name] = min(own, least.get(name, 1.0))
    return {f"jobs.{name}.min_throughput": each for name, each in least.items()}


def _without_storage(
    trials: Trials, scenario: Scenario, served: Keys
) -> Iterator[tuple[str, Keys]]:
    """Yield each way to hold in every case with no store, however slowly that trains."""
    training = (f"jobs.{name}" for name, job in scenario.jobs.items() if not job.serves)
    bare: dict[str, Any] = {f"{table}.min_throughput": 0 for table in ("site", *training)}
    bare |= {"site_storage.enabled": False, **served}
    peak = bare | {"controller.kind": "dimmer", "controller.aim": "peak"}
    for name, keys in ((OWN_CONTROLLER, bare), ("a Dimmer that aims at peaks", peak)):
        if not trials.failure(keys):
            yield name, keys

    def static(cap_w: float) -> Keys:
        return bare | {"controller.kind": "static", "controller.gpu_cap_w": cap_w}

    platforms = scenario.platforms_used().values()
    search = Search(
        lambda cap_w: not trials.failure(static(cap_w)),
        min(each.gpu_min_w for each in platforms),
        max(each.gpu_limit_w for each in platforms),
        largest=True,
        tolerance=CAP_TOLERANCE,
        whole_scan=False,
    )
    if cap_w := search.run():
        yield f"a static cap of {cap_w:,g} W", static(cap_w)


def _training_gpus(trials: Trials, keys: Keys) -> float:
    """Return the first case's training, as uncapped GPUs."""
    case = trials.cases[0]
    trial = trials.paced(trials.trial(case, keys), keys)
    summary, jobs = trial.summary, trials.scenarios[case.name].jobs
    training = {name: job for name, job in summary["jobs"].items() if not jobs[name].serves}
    return trial._replace(summary=summary | {"jobs": training}).work_gpus
