"""How much is enough: searches over runs, and the best that any control law could do."""

from powerctl.sizing.one_key import size_key
from powerctl.sizing.storage import size_storage

__all__ = ["size_key", "size_storage"]
