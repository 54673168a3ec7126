"""The second stage: finding the table in a file."""
