"""The comparisons that docs/validation.md shows, and the command that writes that page."""
