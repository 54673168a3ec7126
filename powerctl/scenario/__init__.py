"""Scenarios: their keys, and reading, changing and saving them."""
