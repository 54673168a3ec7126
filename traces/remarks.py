"""What a read tells the user: warnings of what was dropped, filled or assumed, and plain notes."""

from collections.abc import Iterable

from powerctl.traces.trace import TraceError


class NoTrace(TraceError):
    """The file holds no readings at all, so a folder can do without it."""


class Remarks:
    """Each remark is made once, however many devices or files give cause for it."""

    def __init__(self) -> None:
        self.notes: dict[str, None] = {}
        self.file = ""  # the one being read, where there are several
        self._warnings: dict[str, tuple[int, dict[str, None]]] = {}

    def note(self, text: str) -> None:
        self.notes[text] = None

    def warn(self, text: str, device: str = "", count: int | None = None) -> None:
        """With a count, the text names what was counted. A count of 0 says nothing."""
        if count == 0:
            return
        total, places = self._warnings.get(text, (0, {}))
        if place := " ".join(filter(None, (self.file, device))):
            places[place] = None
        self._warnings[text] = total + int(count or 0), places

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(
            (f"{text}: {total:,}." if total else text) + (f" In {some(places)}." if places else "")
            for text, (total, places) in self._warnings.items()
        )


def quote(text: object) -> str:
    """Users' text, short and with no control characters."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def some(names: Iterable[object], most: int = 4) -> str:
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quote, names[:most])) + rest
