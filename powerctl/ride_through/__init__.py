"""Runs a site through the dips of a grid code, and fits the planners' PERC1 model to it."""
