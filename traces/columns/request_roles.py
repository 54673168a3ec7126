"""What the name of a column in a log of inference requests says about it."""

import re
from typing import Literal

from powerctl.traces import names

RequestRole = Literal["arrival", "end", "id", "count", "rate", "prompt", "generated", "other"]

_REQUESTS = "(requests|reqs|queries|calls|hits|arrivals|invocations)"
_REQUEST = f"({_REQUESTS}|request|req|query|arrival)"
_SIZE = "(tokens?|toks?|len|lens|length)"
_ARRIVAL = "(arriv(al|ed?)|received?|submit(ted)?|created|start(ed)?|sent|send|enqueued?)"
_AROUND = "(request|req|at|on|time|timestamp|ts|date|utc|unix|epoch|offset|[mun]?s|sec|seconds)"
_PER = r"(per )?(s|sec|second|min|minute|h|hr|hour)"
# Matched against whole words of a name, with single spaces between them. The first role wins.
_ROLES: tuple[tuple[RequestRole, str], ...] = (
    (
        "other",
        r"max(imum)?|peak|limit|mean (\w+ )?tokens|avg (\w+ )?tokens|cached?|details|cost|price"
        r"|latency|duration|inter ?arrival|first token|ttft|bytes|fail\w*|errors?|running|waiting"
        r"|active|queued|pending|concurrent|flight|per (token|request|req)"
        r"|(tokens?|toks?) (per )?(s|sec|second)|bucket$|fans?|pumps?|speed",
    ),
    (
        "prompt",
        rf"(prompt|context|input|in|prefill|request|req) ?{_SIZE}|{_SIZE} (in|input|prompt)",
    ),
    ("prompt", "isl|prompt eval count"),
    ("generated", rf"(gen|generat\w+|output|out|completion|decode|response|new) ?{_SIZE}"),
    ("generated", rf"{_SIZE} (out|output|generated|completion)|osl|eval count"),
    ("id", "(request|req) ?(id|uuid)"),
    ("rate", rf"[rq]p[smh]|{_REQUEST} (rate|{_PER})$|{_REQUEST} (rate|per(?! \d| interval))"),
    ("rate", rf"{_REQUEST} {_PER} (\d+ [a-z]+|avg|average|mean)"),
    # As Prometheus's rules and queries are named: job:requests:rate5m, rate(requests_total[5m]).
    ("rate", rf"{_REQUEST} (\w+ )*(irate|rate \d+ [a-z]+)"),
    ("rate", rf"^(sum (\w+ )*)?i?rate (?!limit)(\w+ )*{_REQUEST}"),
    ("count", rf"{_REQUESTS}|{_REQUEST} (count|total|success total)|(num|n) {_REQUEST}|^count$"),
    ("end", r"end(ed)?|finish(ed)?|complet(ed|ion)|done|response"),
    ("arrival", rf"^({_AROUND} )*{_ARRIVAL}( {_AROUND})*$"),
)
_PER_SECONDS = {"rpm": 60.0, "qpm": 60.0, "rph": 3600.0, "qph": 3600.0, "rps": 1.0, "qps": 1.0}
_PROMETHEUS_RATE = re.compile(r":\w*rate\d+[smh]|\bi?rate\(")


def role_of(name: str) -> RequestRole:
    text = " ".join(names.words(name.partition("{")[0].replace("/", " per ")))
    return next((role for role, each in _ROLES if re.search(rf"\b({each})\b", text)), "other")


def period_s(name: str) -> float | None:
    """The time that a rate is for, where its name says. A window that it is a mean over is not."""
    short = (_PER_SECONDS[word] for word in names.words(name) if word in _PER_SECONDS)
    rest = " ".join(names.words(names.split_windows(name)[0].replace("/", " per ")))
    per = re.search(r"\bper (\w+)", rest)
    unit = (per and names.time_unit_of(per[1].replace("day", "d"))) or names.time_unit_of(rest)
    if not unit and _PROMETHEUS_RATE.search(name) and "*" not in name:
        unit = "s"
    return next(short, names.SECONDS.get(unit or ""))
