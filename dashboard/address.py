"""A page's address, such as `#site?focus=north/row-3`. It holds all that a reload must keep."""

from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlencode

NARROW_PX = 640


class Choices(NamedTuple):
    """What a page asks to see."""

    view: str
    source: str
    address: Mapping[str, str]  # the keys after the view's name
    window_s: float = 0.0  # 0 is all there is
    zoom: list[float] | None = None
    width_px: float = 960  # of the views, at the type size that figures are laid out for

    @property
    def narrow(self) -> bool:
        return self.width_px < NARROW_PX

    def one_of(self, key: str, known: Any) -> str:
        """The address's value, or else the first of those known."""
        return self.address[key] if self.address.get(key) in known else next(iter(known))

    def link(self, view: str | None = None, **changes: Any) -> str:
        """This address with changes. None drops a key."""
        keys = {
            key: value for key, value in {**self.address, **changes}.items() if value is not None
        }
        return f"#{view or self.view}{'?' * bool(keys)}{urlencode(keys, safe='/:,')}"
