"""An answer in words."""

from collections.abc import Callable
from typing import Any

from powerctl.results.wording import amount
from powerctl.uncertainty.wording import assumptions, how_to_know, percent
from powerctl.words import count_of

Answer = dict[str, Any]
NO_BOUND = (
    "not known. The bound covers only the ceiling and the grid limits within these runs, and "
    "they ask for no store"
)
_AFTER_THE_RUN = ". It leaves out what comes after the runs, which is what binds here"
CASES_HEAD = ("Case", "Seed", "Throughput", "Bound (MW)", "Bound (MWh)")


def key_lines(
    answer: Answer, largest: bool, most_work: bool = False
) -> tuple[str, list[tuple[str, str]]]:
    """A headline, and labelled lines."""
    key, value, binds = answer["key"], answer["value"], answer["binds"]
    rows = [] if binds is None else [("Binds", f"at {binds['value']:.10g}, {_cause(binds)}")]
    if sure := answer["confidence"]:
        return _confident_key_lines(answer, sure, largest, most_work, rows)
    if value is None:
        return f"The site holds at none of the {len(answer['tried'])} values of {key} tried.", rows
    best = "largest" if largest else "smallest"
    headline = f"{key} = {value:.10g} is the {best} at which the site holds and is sustained."
    if most_work:
        headline = f"{key} = {value:.10g} does the most work of the values at which the site holds."
        rows = rows or [("Binds", "nothing: no larger value that was tried does more work")] * any(
            each["value"] > value for each in answer["tried"]
        )
    return headline + _buts(answer), rows + _cost(answer)


def _buts(answer: Answer) -> str:
    """Return what the headline must add, where the answer holds only in its own runs."""
    longer, other, words = answer.get("longer_run"), answer.get("other_moments"), ""
    if longer and not longer["holds"]:
        words = f" But it fails in a run of {longer['duration_s']:,g} s."
    if other and None in other.values():
        words += " It fails at other moments, and nothing that was tried holds at all of them."
    elif other:
        sizes = f"{other['value']:.10g}" if "value" in other else store_words(other)
        words += f" To hold at the other moments that were tried, it takes {sizes}"
        words += ", with no allowance for the assumptions." if answer["confidence"] else "."
    return words


def _confident_key_lines(
    answer: Answer, sure: Answer, largest: bool, most_work: bool, binds: list[tuple[str, str]]
) -> tuple[str, list[tuple[str, str]]]:
    key, value, share = answer["key"], answer["value"], _share(sure)
    rows = _sampled(sure, lambda sizes: f"{sizes['value']:.10g}") + binds
    if value is None:
        return f"No value of {key} that was tried holds in {share}.", rows
    best = f"is the {'largest' if largest else 'smallest'} that holds"
    best = "does the most work of the values that hold" if most_work else best
    return f"{key} = {value:.10g} {best} in {share}.{_buts(answer)}", rows + _cost(answer)


def _share(sure: Answer) -> str:
    return f"{percent(sure['share'])} of the sampled assumptions"


def _sampled(sure: Answer, sizes: Callable[[Answer], str]) -> list[tuple[str, str]]:
    """The plain answer, and what the samples showed."""
    count, plain = sure["samples"], sure["plain"]
    what = assumptions(sure["assumptions"]) + ", named by --vary" * sure["only_named"]
    held = f"{round(sure['holds_share'] * count):,} hold at {sizes(sure['checked_at'])}"
    rows = [
        ("Plain answer", f"{sizes(plain)}, which holds in {percent(plain['holds_share'])} of them"),
        ("Samples", f"{count:,}, of {what}"),
        ("Of those", f"{held}; {sure['must_hold']:,} must, to allow for the luck of the draw"),
    ]
    if sure["throughput_p5"] is not None:
        rows.append(("Their throughput", f"{sure['throughput_p5']:.3f} at the 5th percentile"))
    if drivers := sure["drivers"]:
        ends = (f"{'high' if each['correlation'] > 0 else 'low'} {each['key']}" for each in drivers)
        rows.append(("Those that fail tend to have", ", ".join(ends)))
        rows.append(("To narrow it, begin by", how_to_know(drivers[0])))
    return rows


def store_words(sizes: Answer) -> str:
    if not sizes["power_mw"]:
        return "no site storage"
    return f"{sizes['power_mw']:.10g} MW and {sizes['energy_mwh']:.10g} MWh"


def storage_lines(answer: Answer) -> tuple[str, list[tuple[str, str]]]:
    power_mw, binds, sure = answer["power_mw"], answer["binds"], answer["confidence"]
    rows, within = (_sampled(sure, store_words), f", in {_share(sure)}") if sure else ([], "")
    rows += [("Set for the limits", f"{key}={each:g}") for key, each in answer["settings"].items()]
    if answer["jobs_tried"]:
        rows.append(("Jobs that start and stop in turn", ", ".join(answer["jobs_tried"])))
    if power_mw is None:
        rows.append(("Binds", _case(binds["power"])))
        return (
            f"Even with ample site storage, the site does not hold in {_share(sure)}."
            if sure
            else "The site does not hold even with ample site storage.",
            rows,
        )
    if power_mw == 0:
        headline = f"The site holds in every case without site storage{within}."
        return headline + _buts(answer), rows + _cost(answer)
    for name, unit in (("power", "MW"), ("energy", "MWh")):
        if each := binds[name]:
            rows.append(
                (f"{name.capitalize()} binds", f"at {each['value']:g} {unit}, {_case(each)}")
            )
    headline = f"Site storage of {store_words(answer)} holds in every case{within}."
    return headline + _buts(answer), rows + _cost(answer)


def case_rows(answer: Answer) -> list[tuple[str, ...]]:
    """Under CASES_HEAD."""
    return [
        (
            _case_name(each),
            str(each["seed"]),
            f"{each['throughput']:.3f}",
            *(amount(round(figure, 9)) for figure in each.get("bound", {}).values()),
        )
        for each in answer["cases"]
    ]


def _cost(answer: Answer) -> list[tuple[str, str]]:
    least = ", the least of any run below" if len(answer["cases"]) > 1 else ""
    first = answer["cases"][0]
    one_case = all(each["case"] == first["case"] for each in answer["cases"])
    where = "" if one_case else f", in the {_case_name(first)} case"
    rows = [
        ("Throughput (1 is uncapped)", f"{answer['throughput']:.3f}{least}"),
        ("Working GPUs", f"{answer['gpus_working']:,}"),
        ("Work, as uncapped GPUs", f"{answer['work_gpus']:,.0f}{where}"),
        *(
            (f"Job {name}", f"{count_of(job['racks'], 'rack')}, throughput {job['throughput']:.3f}")
            for name, job in answer["jobs"].items()
        ),
    ]
    if bound := answer["bound"]:
        sizes = f"{amount(bound['power_mw'])} MW and {amount(bound['energy_mwh'])} MWh"
        told = f"at least {sizes}, on the same load{_AFTER_THE_RUN * _binds_later(answer)}"
        told = told if max(bound.values()) > 1e-9 else NO_BOUND
        rows.append(("With perfect foresight", told))
    if answer.get("trade"):
        rows += _trade(answer["trade"])
    if answer.get("cost"):
        rows += _worth(answer["cost"])
    return rows


def _worth(cost: Answer) -> list[tuple[str, str]]:
    rows = [] if cost["storage"] is None else [("The store costs", amount(cost["storage"]))]
    if cost["without_storage"] is None:
        return [*rows, ("Without it", "no cap that was tried makes the site hold")]
    saved_h, saved = cost["saved_gpu_hours_a_year"], cost["saved_a_year"]
    worth = "" if saved is None else f", worth {amount(abs(saved))}"
    rows += [
        ("Without it", f"the site holds at best under {cost['without_storage']}"),
        (
            f"Training that it {'saves' if saved_h >= 0 else 'loses'}",
            f"{amount(abs(saved_h))} GPU-hours a year{worth}",
        ),
    ]
    if (years := cost["payback_years"]) is not None:
        rows.append(("It pays for itself in", f"{years:.3g} years, before upkeep and wear"))
    return rows


def _trade(trade: Answer) -> list[tuple[str, str]]:
    bound, dimmer = trade["bound"], trade["dimmer"]
    sizes = f"{amount(bound['power_mw'])} MW and {amount(bound['energy_mwh'])} MWh"
    return [
        ("With caps and the floor too", f"at least {sizes}, shedding and burning as much"),
        (
            "Under the Dimmer",
            "no size holds" if dimmer["power_mw"] is None else store_words(dimmer),
        ),
        ("Work lost to save storage", f"{trade['work_lost_share']:.2%}, in the worst case"),
        ("Burnt in the GPU floor", f"{amount(trade['burnt_mwh'])} MWh, in the worst case"),
    ]


def _case(binds: dict[str, Any]) -> str:
    job = f" of {binds['job']}" if binds["job"] else ""
    return f"in the {binds['case']} case{job}, {_cause(binds)}"


def _case_name(case: dict[str, Any]) -> str:
    return " of ".join(filter(None, (case["case"], case["job"])))


def _cause(binds: dict[str, Any]) -> str:
    where = binds["where"]
    named = where == "site" or where in binds["detail"] or binds["kind"] == "draining"
    sample = f"sample {binds['sample']}, " if "sample" in binds else ""
    return f"{binds['detail']}{'' if named else f', in {where}'} ({sample}seed {binds['seed']})"


def _binds_later(answer: dict[str, Any]) -> bool:
    """Return whether a size is set by the verdict's fork, which the bound does not see."""
    binds = answer["binds"] or {}
    causes = [binds] if "kind" in binds else [each for each in binds.values() if each]
    return any(each.get("after_the_run") for each in causes)
