"""Reads EPW, TMY3 and plain CSV weather files."""

from powerctl.traces.weather.reading import WeatherFile, read_weather

__all__ = ["WeatherFile", "read_weather"]
