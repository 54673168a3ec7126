"""Fits a scenario to the user's own measurements."""

from powerctl.calibration.result import Calibration
from powerctl.calibration.study import calibrate

__all__ = ["Calibration", "calibrate"]
