"""Reads EPW, TMY3 and plain CSV weather files."""

from powerctl.traces.weather.reading import WeatherFile, is_weather, read_weather

__all__ = ["WeatherFile", "is_weather", "read_weather"]
