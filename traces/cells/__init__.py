"""Parsing the text of cells as numbers and dates."""
