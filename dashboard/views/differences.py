"""What differs between two runs' scenarios, in words and key by key."""

from collections import defaultdict
from itertools import zip_longest
from pathlib import Path
from typing import Any

from powerctl.dashboard.wording import event_words, lasting_words
from powerctl.report.key_words import SWITCHES, key_words, setting_label, value_words
from powerctl.scenario import schema
from powerctl.scenario.model import Scenario

SIZES = ("power_mw", "energy_mwh", "power_kw", "energy_kwh", "energy_kj", "racks", "kind")
SAME_KEYS = ("name", "run.duration_s")
MAX_SENTENCES = 12
ISLAND = "not connected"


def sentences(a: Scenario, b: Scenario) -> list[str]:
    found = [_key_sentence(*row) for row in key_rows(a, b)] + _event_sentences(a, b)
    more = len(found) - MAX_SENTENCES
    return found[:MAX_SENTENCES] + [f"And {more:,} more differences."] * (more > 0)


def key_rows(a: Scenario, b: Scenario) -> list[list[str]]:
    """The keys that differ, apart from events. A table that only one of them has is one row."""
    ours, theirs = _keys(a), _keys(b)
    tables = [{key.rpartition(".")[0] for key in keys} for keys in (ours, theirs)]
    rows = {}
    for key in ours | theirs:
        table = key.rpartition(".")[0]
        if not all(table in each for each in tables):
            rows[table] = [_gist(keys, table) for keys in (ours, theirs)]
        elif key not in SAME_KEYS and ours.get(key) != theirs.get(key):
            rows[key] = [_text(keys.get(key, "–")) for keys in (ours, theirs)]
    return [[key, *values] for key, values in rows.items()]


def _key_sentence(key: str, ours: str, theirs: str) -> str:
    if ISLAND in (ours, theirs):
        return f"Only {'A' if ours == ISLAND else 'B'} is an island, with no utility."
    if "–" in (ours, theirs):
        label = SWITCHES.get(key, key)
        return f"Only {'B' if ours == '–' else 'A'} has {label}: {theirs if ours == '–' else ours}."
    ours, theirs = (value_words(key, each) for each in (ours, theirs))
    return f"{setting_label(key)[0]}: {ours} in A, and {theirs} in B."


def _event_sentences(a: Scenario, b: Scenario) -> list[str]:
    """Events are paired by what they do, and not by their place in the list."""
    times_s: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for side, scenario in enumerate((a, b)):
        for event in scenario.events:
            times_s[event_words(event) + lasting_words(event)][side].append(event.at_s or 0)
    found = []
    for words, (ours, theirs) in times_s.items():
        own = (
            sorted(each for each in one if each not in other)
            for one, other in ((ours, theirs), (theirs, ours))
        )
        for a_s, b_s in zip_longest(*own):
            if a_s is None or b_s is None:
                at_s = b_s if a_s is None else a_s
                found.append(
                    (0, at_s, f"Only in {'B' if a_s is None else 'A'}, at {at_s:,g} s: {words}.")
                )
            else:
                found.append((1, a_s, f"At {a_s:,g} s in A, and at {b_s:,g} s in B: {words}."))
    return [sentence for *_, sentence in sorted(found)]


def _keys(scenario: Scenario) -> dict[str, Any]:
    """An input file counts by its name, because each run keeps a copy of its own."""
    tables: dict[str, Any] = scenario.tables() | {"events": []}
    schema.map_paths(tables, lambda _, path: Path(path).name)
    return {
        dotted: table[name] for dotted, _, table, name in schema.walk(tables) if name != "events"
    }


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    return str(value).removesuffix(".0")


def _gist(keys: dict[str, Any], table: str) -> str:
    if not any(key.startswith(f"{table}.") for key in keys):
        return "–"
    sizes = (
        key_words(name, keys[f"{table}.{name}"]) for name in SIZES if f"{table}.{name}" in keys
    )
    return ", ".join(sizes) or (ISLAND if keys.get(f"{table}.connected") is False else "present")
