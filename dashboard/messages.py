"""The emulator's messages, for someone who has the page's controls and no file or command line.

No sentence is rewritten. An aside is left out, a key becomes the name of its control, and advice on
the page's own ways is added at the end.
"""

import re

from powerctl.errors import InputError
from powerctl.models.loads.job import Job
from powerctl.report.key_words import KEY_LABELS, sentence_case, words_and_unit

ASIDES = (
    r" \((see trace_|in replay, |in a scenario, |set run\.duration_s)[^)]*\)",
    r"\b(jobs\.[^.:]+\.trace(_scope)?|weather): ",  # where in a scenario
    r",? without quotes( or a decimal point)?|; the unit is in the key's name",  # how to write TOML
)
TRACE_FIELDS = {
    "trace_scope =": "Trace scope",
    "trace_scope": "Trace scope",
    "--scope": "Trace scope",
    "trace_unit": "Trace unit",
}
CONTROL_NAMES = TRACE_FIELDS | {
    "weather.dry_bulb_c": "the dry bulb",
    "weather.wet_bulb_c": "the wet bulb",
    "dry_bulb_c": "the dry bulb",
    "wet_bulb_c": "the wet bulb",
    "controller.gpu_cap_w": "the static cap",
    "site.ceiling_mw": "the site's ceiling",
    "--broker:": "Broker:",
    "--site-id": "Site id",
}
OTHER_TRACE_KEYS = [
    name for name in Job.model_fields if name.startswith("trace_") and name not in TRACE_FIELDS
]
NEXT_UPLOAD = "Trace scope and Trace unit apply to the next upload."
NO_FIELD = "The page has no field for that key: upload a scenario that sets it, with the trace."

_ASIDE = re.compile("|".join(ASIDES))
_NAMES = "|".join(map(re.escape, [*CONTROL_NAMES, *OTHER_TRACE_KEYS]))
_NAME = re.compile(rf"(?<![\w/.-])({_NAMES})(?![\w=-]|\.\w)")  # and no part of a file's name
_PLACE = re.compile(r"(?:event: )?(?:value: )?(?:([\w.]+): )?")


class WordedError(InputError):
    """Its message is shown as it is, because the keys in it are those that the user must type."""


def plain(message: str) -> str:
    message = _ASIDE.sub("", message)
    named = set(_NAME.findall(message))
    advice = [NEXT_UPLOAD] * bool(named & TRACE_FIELDS.keys())
    advice += [NO_FIELD] * bool(named - CONTROL_NAMES.keys())
    return " ".join([_NAME.sub(lambda key: CONTROL_NAMES.get(key[0], key[0]), message), *advice])


def refusal(label: str, error: InputError) -> WordedError:
    """Return the error under the label of the control that was used, and of its field."""
    message = _ASIDE.sub("", str(error))
    start = _PLACE.match(message)
    assert start  # every part of it is optional
    place, problem = start[1] or "", message[start.end() :]
    labels = dict.fromkeys(filter(None, (label, key_label(place))))
    return WordedError(": ".join([*labels, problem if place == "key" else plain(problem)]))


def key_label(key: str) -> str:
    """Return the label of a key's field. A dotted key that has no control stays as it is."""
    if "." in key and key not in KEY_LABELS:
        return key
    words, unit = KEY_LABELS.get(key) or words_and_unit(key)
    return sentence_case(words) + (f" ({unit})" if unit else "")
