"""What the name of a column in a power-cap sweep says about it."""

import re
from typing import Literal

from powerctl.traces import names
from powerctl.traces.tables.layout import is_value
from powerctl.traces.tables.table import Table

# A duration is a time that does not say for how much work. A limit is the most that a cap may be.
CapRole = Literal[
    "cap", "limit", "throughput", "step time", "duration", "power", "gpus", "work", "repeat",
    "workload", "setting", "other", "unknown",
]  # fmt: skip

_SECOND = "(s|secs?|seconds?|ms|msec|us|mins?|minutes?|h|hrs?|hours?)"
_STEP = "(steps?|its?|iters?|iterations?|epochs?|batch|batches)"
_WORK = rf"({_STEP}|[km]?tok(en)?s?|samples?|im(g|age)s?|seq(uence)?s?|req(uest)?s?|frames?)"
_CAP = "((power|pwr)?(caps?|limits?|lim)|pl|tdp|tgp|budget|setpoint|leistungslimit|limite)"
_RATE = "(throughput|thr?pt|tput|goodput|speed(up)?|perf(ormance)?|[tqirsfw]ps|[tgp]?flops?|mfu)"
_TIME = "(time|duration|runtime|walltime|elapsed)"
# Matched against whole words of a name, with single spaces between them. The first role wins.
_ROLES: tuple[tuple[CapRole, str], ...] = (
    (
        "other",
        r"per (k?w|watts?|j|joules?|k?wh)|eff(iciency)?|edp|std(ev|dev)?|sd|err(or)?|ci|var"
        r"|optim(al|um)|best|loss|drop|change|delta|savings?|reduction|overhead|increase|peak"
        r"|p (50|90|95|99)|temp(erature)?|clocks?|freq(uency)?|[mg]hz|fan|mem(ory)?|util\w*"
        r"|energy|[km]?j|joules?|k?wh|cost|accuracy|learning|violation|throttl\w+|ttft|tpot|itl"
        r"|first token|timestamp|date(time)?|start(ed)?|end (time|at)|notes?|comments?|cpu"
        r"|time limit|ppl|perplexity|slowdown (pct|percent)|degradation",
    ),
    ("limit", rf"(max(imum)?|default|rated) (\w+ )*{_CAP}"),
    ("other", "min(imum)? .*|max(imum)?"),
    ("step time", rf"^{_SECOND} (per )?{_WORK}|slowdown"),
    ("throughput", rf"{_RATE}|(per|{_WORK}) (gpu )?{_SECOND}|{_WORK} rate"),
    ("step time", rf"{_STEP}( ?{_TIME}| latency| {_SECOND})|({_TIME}|{_SECOND}) (\w+ )?{_WORK}"),
    ("duration", rf"{_TIME}|^(total |wall )?{_SECOND}$"),
    ("other", "latency"),
    ("cap", _CAP),
    ("power", "power|pwr|draw|[km]?w|watts?"),
    ("gpus", "^((num|n|number|number of|no of) gpus?|n?gpus|gpu count|world size)$"),
    ("work", rf"^(total |num |n )?{_WORK}(?<=s)( done| completed| processed)?$"),
    ("repeat", "run|trial|rep|repeat|repetition|replicate|seed|attempt|^iter(ation)?$"),
    ("workload", "workload|model|network|job|benchmark|task|dataset|app(lication)?|^name$"),
    ("setting", "batch|bs|size|precision|dtype|gpu|device|config|experiment|[dtp]p|len(gth)?"),
)
_NO_WORKLOAD = re.compile(
    rf"{_SECOND}|{_WORK}|{_RATE}|{_TIME}|per|gpu|total|mean|avg|average|median|norm(ali[sz]ed)?"
    r"|rel(ative)?|pct|percent|rate|latency|power|pwr|draw|[km]?w|watts?|in"
)


def _plain(name: str) -> str:
    text = " ".join(names.words(name.replace("/", " per ").replace("%", " percent ")))
    # Alone before a unit of time, these are timed and not counted: 'epoch_s', 'iter (ms)'.
    return re.sub(rf"\b(iter|iteration|epoch|batch|step) (?={_SECOND}\b)", r"step time ", text)


def role_of(name: str, suffix: str = "") -> CapRole:
    """`suffix` is the unit in its cells."""
    text = _plain(f"{name} {suffix}")
    return next((role for role, each in _ROLES if re.search(rf"\b({each})\b", text)), "unknown")


def workload_in(name: str) -> str:
    """What a column's name says beside its quantity: 'llama-8b' of 'llama-8b (tokens/s)'."""
    parts = re.findall(r"[^\s_/()\[\],:]+", name)
    own = (e for e in parts if not all(map(_NO_WORKLOAD.fullmatch, names.words(e))))
    return " ".join(own)


def caps_across(table: Table) -> dict[int, tuple[str, str]]:
    """Where there is a column for each cap, as in 'tokens/s at 300 W': its cap and its quantity.

    A header of bare caps looks like a row of readings, so the table may have no names.
    """
    headed = any(table.names)
    header = table.names if headed else [cells[0] for cells in table.sample]
    roles = list(map(role_of, header))
    watts = any(cells[-1].endswith("W") for cells in table.sample)  # a log with no header
    if not headed and (is_value(header[0]) or len(table.sample[0]) < 2 or watts):
        return {}
    unit = "?" if not headed and roles[0] == "cap" else ""
    pattern = re.compile(
        rf"(?i)(?<![\d.])((?:[2-9]\d|\d{{3,}}|\d(?=\.))(?:\.\d+)?)(?!\d)[ _]?(k?W|%){unit}(?![a-z])"
    )
    across = {}
    for at, name in enumerate(header):
        if (found := pattern.search(name)) and (at or headed):
            rest = re.sub(rf"(?i)@|\b(at|{_CAP})\b", "", pattern.sub("", name).replace("_", " "))
            cap = f"{found[1]} {found[2] or names.unit_of(header[0]) or '%' * ('%' in header[0])}"
            across[at] = cap.strip(), " ".join(rest.split()) or "value"
    own = any(role == "cap" for at, role in enumerate(roles) if at not in across and headed)
    caps = {float(cap.split()[0]) for cap, _ in across.values()}
    numbered = any(cap + 1 in caps for cap in caps)  # 'Outlet 21 W' and 'Outlet 22 W'
    return across if len(caps) > 1 and not (own or numbered) else {}
