"""A thread whose runs end at their next poll once nobody wants their answer."""

import threading
from collections.abc import Callable
from contextlib import suppress


class _Cancelled(BaseException):
    """It is no `Exception`, so that nothing on the way takes it for a controller's fault."""


class Background(threading.Thread):
    """Starts at once. A run left going as Python ends can abort it, so cancel and join this."""

    def __init__(self, name: str, work: Callable[[], None]) -> None:
        super().__init__(name=name, target=work, daemon=True)
        self.cancelled = False
        self.start()

    def run(self) -> None:
        with suppress(_Cancelled):
            super().run()

    def cancel(self) -> None:
        self.cancelled = True


def stop_if_cancelled() -> None:
    thread = threading.current_thread()
    if isinstance(thread, Background) and thread.cancelled:
        raise _Cancelled
