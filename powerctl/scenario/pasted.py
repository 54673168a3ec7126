"""Why TOML that looks right is not: what web pages, word processors and Windows put in it."""

import re

_HINTS = {
    r"^\s*```": "Remove the ``` lines of the code fence.",
    r"[\u00a0\u202f\u200b]": "That line has a no-break or invisible space. Type it again.",
    r"[“”‘’]": 'That line has curly quotes. Use straight ones: ".',
    r'"[^"]*\\': "In a Windows path, use / or put it in single quotes.",
    r"=\s*-?\d+,\d": "Write numbers with a decimal point, and no thousands mark.",
}


def hint(text: str, error: Exception) -> str | None:
    found = re.search(r"at line (\d+)", str(error))
    lines = re.split(r"\r\n|\r|\n", text)
    line = lines[int(found[1]) - 1][:1000] if found else ""
    return next((fix for pattern, fix in _HINTS.items() if re.search(pattern, line)), None)
