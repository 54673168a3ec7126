"""An answer in words."""

from typing import Any

from powerctl.results.wording import amount

Answer = dict[str, Any]
CASES_HEAD = ("Case", "Seed", "Throughput", "Bound (MW)", "Bound (MWh)")


def key_lines(
    answer: Answer, largest: bool, most_work: bool = False
) -> tuple[str, list[tuple[str, str]]]:
    """A headline, and labelled lines."""
    key, value, binds = answer["key"], answer["value"], answer["binds"]
    rows = [] if binds is None else [("Binds", f"at {binds['value']:.10g}, {_cause(binds)}")]
    if value is None:
        return f"The site holds at none of the {len(answer['tried'])} values of {key} tried.", rows
    best = "largest" if largest else "smallest"
    headline = f"{key} = {value:.10g} is the {best} at which the site holds and is sustained."
    if most_work:
        headline = f"{key} = {value:.10g} does the most work of the values at which the site holds."
        rows = rows or [("Binds", "nothing: past this value, slower jobs outweigh any gain")] * any(
            each["value"] > value for each in answer["tried"]
        )
    return headline, rows + _cost(answer)


def storage_lines(answer: Answer) -> tuple[str, list[tuple[str, str]]]:
    power_mw, energy_mwh, binds = answer["power_mw"], answer["energy_mwh"], answer["binds"]
    rows = [("Set for the limits", f"{key}={each:g}") for key, each in answer["settings"].items()]
    if answer["jobs_tried"]:
        rows.append(("Jobs that start and stop in turn", ", ".join(answer["jobs_tried"])))
    if power_mw is None:
        rows.append(("Binds", _case(binds["power"])))
        return "The site does not hold even with ample site storage.", rows
    if power_mw == 0:
        return "The site holds in every case without site storage.", rows + _cost(answer)
    for name, unit in (("power", "MW"), ("energy", "MWh")):
        if each := binds[name]:
            rows.append(
                (f"{name.capitalize()} binds", f"at {each['value']:g} {unit}, {_case(each)}")
            )
    headline = f"Site storage of {power_mw:.10g} MW and {energy_mwh:.10g} MWh holds in every case."
    return headline, rows + _cost(answer)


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
    rows = [
        ("Throughput (1 is uncapped)", f"{answer['throughput']:.3f}{least}"),
        ("Working GPUs", f"{answer['gpus_working']:,}"),
        ("Work, as uncapped GPUs", f"{answer['work_gpus']:,.0f}"),
        *(
            (f"Job {name}", f"{job['racks']:,} racks, throughput {job['throughput']:.3f}")
            for name, job in answer["jobs"].items()
        ),
    ]
    if bound := answer["bound"]:
        sizes = f"{amount(bound['power_mw'])} MW and {amount(bound['energy_mwh'])} MWh"
        rows.append(("With perfect foresight", f"at least {sizes}, on the same load"))
    return rows


def _case(binds: dict[str, Any]) -> str:
    job = f" of {binds['job']}" if binds["job"] else ""
    return f"in the {binds['case']} case{job}, {_cause(binds)}"


def _case_name(case: dict[str, Any]) -> str:
    return " of ".join(filter(None, (case["case"], case["job"])))


def _cause(binds: dict[str, Any]) -> str:
    where = binds["where"]
    named = where == "site" or where in binds["detail"] or binds["kind"] == "draining"
    return f"{binds['detail']}{'' if named else f', in {where}'} (seed {binds['seed']})"
