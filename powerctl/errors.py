"""The one error that bad input raises."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """Its message names the place, the cause and the fix."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write into an InputError."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = "Free some space, or choose" if full else "Choose"
        cause = error.strerror or error
        raise InputError(f"{path}: cannot write ({cause}). {fix} another place.") from error
