"""Keeps a character that the console's encoding lacks from ending a command."""

import codecs
import io
import sys

_HANDLER = "powerctl.spell"
_PLAIN = {"°": "deg", "×": "x", "÷": "/", "−": "-", "≤": "<=", "≥": ">=", "±": "+/-", "τ": "tau"}


def spell_out_missing_characters() -> None:
    codecs.register_error(_HANDLER, _spelled)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_HANDLER)


def _spelled(error: UnicodeError) -> tuple[str, int]:
    """Other characters become the escapes of TOML, so that what `init` prints is still valid."""
    if not isinstance(error, UnicodeEncodeError):
        raise error
    letter = error.object[error.start]
    escape = f"\\u{ord(letter):04x}" if ord(letter) <= 0xFFFF else f"\\U{ord(letter):08x}"
    return _PLAIN.get(letter, escape), error.start + 1
