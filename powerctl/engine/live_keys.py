"""What `set` events have made of each key. The latest that has not ended counts."""

from typing import Any

from powerctl.scenario.model import SetKey


class LiveKeys:
    def __init__(self) -> None:
        self._lasting: dict[str, Any] = {}  # by key: its value once every timed event has ended
        self._timed: dict[str, list[SetKey]] = {}

    def begin(self, event: SetKey, before: Any) -> None:
        timed = self._timed.setdefault(event.key, [])
        if event.duration_s is None:
            timed.clear()
            self._lasting[event.key] = event.value
            return
        self._lasting.setdefault(event.key, before)
        timed.append(event)

    def end(self, event: SetKey) -> Any:
        """Returns the key's value from now on."""
        timed = self._timed[event.key]
        timed[:] = [each for each in timed if each is not event]
        return timed[-1].value if timed else self._lasting[event.key]
