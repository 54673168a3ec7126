"""Reads a GPU power-cap sweep: speed, and mean power, against the cap."""

from powerctl.traces.caps.reading import CapTable, Sweep, read_caps
from powerctl.traces.options import CapOptions

__all__ = ["CapOptions", "CapTable", "Sweep", "read_caps"]
