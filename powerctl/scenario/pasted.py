"""Why TOML that looks right is not: how people type values, and what editors put in a file."""

import json
import re
import tomllib
from typing import Any

MAX_FAULTS = 20
MAX_REPARSED_CHARACTERS = 200_000
_HINTS = {
    r"^\s*```": "Remove the ``` lines of the code fence.",
    r"[\u00a0\u202f\u200b]": "That line has a no-break or invisible space. Type it again.",
    r"[“”‘’]": 'That line has curly quotes. Use straight ones: ".',
    r'"[^"]*\\': "In a Windows path, use / for each backslash, or put it in single quotes.",
    r"=\s*-?\d+,\d": "Write numbers with a decimal point, and no thousands mark.",
}
_ASSIGNMENT = re.compile(r"""\s*([\w.-]+)\s*=\s*(.*?)\s*(?:#[^"']*)?""")
_INLINE = re.compile(r"""([\w.-]+)\s*=\s*([^\s,{}\[\]"'][^,{}\[\]]*?)\s*(?=[,}])""")
_HEADER = re.compile(r"\s*\[\[?\s*([\w.\" -]+?)\s*\]\]?\s*(?:#.*)?")
_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(%|°?[A-Za-z][A-Za-z/]*)?")
_SWITCHES = {"true": "true", "yes": "true", "on": "true"}
_SWITCHES |= {"false": "false", "no": "false", "off": "false"}
# Units of one quantity, each as a multiple of the first.
_UNITS: tuple[dict[str, float], ...] = (
    {"w": 1, "kw": 1e3, "mw": 1e6, "gw": 1e9},
    {"j": 1, "kj": 1e3, "mj": 1e6, "wh": 3600, "kwh": 3.6e6, "mwh": 3.6e9, "gwh": 3.6e12},
    {"s": 1, "ms": 1e-3, "sec": 1, "min": 60, "h": 3600, "d": 86400},
)


def faults(text: str, error: Exception) -> list[str]:
    """Return each line's fault and its fix. A line that is understood is skipped to find more."""
    lines, found = text.split("\n"), list[str]()
    while True:
        at = re.search(r"at line (\d+)", str(error))
        index = int(at[1]) - 1 if at else len(text.rstrip().split("\n")) - 1
        fix = _fix(lines, index) if at or "end of document" in str(error) else None
        if fix is None:
            general = "Correct it there; `powerctl init` writes a valid file to start from."
            return found or [f"{error}. {general}"]
        found.append(f"{error}. {fix}")
        lines[index] = ""
        if len(found) == MAX_FAULTS or len(text) > MAX_REPARSED_CHARACTERS:
            return found
        try:
            tomllib.loads("\n".join(lines))
        except (ValueError, RecursionError) as later:
            error = later
        else:
            return found


def _fix(lines: list[str], index: int) -> str | None:
    line = lines[index][:1000]
    fix = next((fix for pattern, fix in _HINTS.items() if re.search(pattern, line)), None)
    whole = _ASSIGNMENT.fullmatch(line)
    pairs = [(whole[1], whole[2])] if whole else []
    if "{" in line:
        pairs = _INLINE.findall(line)
    for name, value in pairs:
        if not _parses(value) and (fix := fix or _value_fix(name, value)):
            headers = (_HEADER.fullmatch(each[:1000]) for each in reversed(lines[:index]))
            table = next((f"{each[1]}." for each in headers if each and "{" not in line), "")
            return f"{table}{name}: {fix}"
    return fix


def _parses(value: str) -> bool:
    try:
        tomllib.loads(f"value = {value}")
    except (ValueError, RecursionError):
        return False
    return True


def _value_fix(name: str, value: str) -> str | None:
    if not value:
        return "It has no value. Give it one, or remove the line."
    if value.lower() in _SWITCHES:
        return f"Write {name} = {_SWITCHES[value.lower()]}, in lower case."
    if fix := number_fix(name, value):
        return fix
    if value[0] == "[":
        return 'In a list, write numbers as 0.25 and text as "text", with commas between them.'
    if value[0] in "\"'":
        return "Close the quotes, and put nothing after them."
    if re.fullmatch(r"[-+]?[\d.,' ]+", value):
        return "Write numbers with a decimal point, and no thousands mark."
    return f"Text goes in quotes: {name} = {json.dumps(value, ensure_ascii=False)}."


def number_fix(name: str, typed: Any) -> str | None:
    """Return how to write a number that was typed with a unit, a percent sign or a bare point."""
    found = _QUANTITY.fullmatch(typed.strip()) if isinstance(typed, str) else None
    if found is None:
        return None
    number, unit, own = float(found[1]), found[2] or "", name.rpartition("_")[2].lower()
    if unit == "%":
        if own in ("w", "kw", "mw", "kj", "kwh", "mwh", "s", "c", "k", "racks", "gpus"):
            return "It is no share. Use a plain number; the unit is in the key's name."
        return f"Write a share as a fraction: {name} = {number / 100:.12g}."
    if not unit:
        return f"Write {name} = {number:.12g}, without quotes and with digits around any point."
    # mW and MW differ only in case, and a rate's unit is more than its last word.
    unit = "" if unit in ("mW", "mJ", "mWh") or "_per_" in name else unit.lower().lstrip("°")
    sizes = next((each for each in _UNITS if {unit, own} <= each.keys()), {own: 1.0})
    if unit not in sizes:
        return "Use a plain number, without quotes; the unit is in the key's name."
    return (
        f"Write {name} = {number * sizes[unit] / sizes[own]:.12g}; the unit is in the key's name."
    )


def backslash_fix(path: str) -> str | None:
    """Return the fix for a path that does not exist, if a backslash may be the cause."""
    escapes = {"\t": "t", "\n": "n", "\r": "r", "\b": "b", "\f": "f"}
    if letter := next((escapes[each] for each in path if each in escapes), None):
        return (
            f"In double quotes a backslash starts an escape, so \\{letter} was read as a control "
            "character. Use / for each backslash."
        )
    return "Use / for each backslash." if "\\" in path else None
