"""Keeps stdout for a command's JSON, whatever a user's controller prints."""

import os
import sys
from typing import TextIO

_reserved: TextIO | None = None


def reserve() -> None:
    """Send all other output to stderr until the process ends.

    Replacing `sys.stdout` for a while is not enough. A solver in C writes to the file descriptor,
    and a thread or an exit handler may print after the command has returned.
    """
    global _reserved
    if sys.stdout is not sys.__stdout__ or not (sys.stdout and sys.stderr):
        return  # a calling program has taken the streams over, or closed one
    sys.stdout.flush()
    descriptor = sys.stdout.fileno()
    _reserved = os.fdopen(
        os.dup(descriptor), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors
    )
    os.dup2(sys.stderr.fileno(), descriptor)
    sys.stdout = sys.stderr


def for_answer() -> TextIO:
    return _reserved or sys.stdout
