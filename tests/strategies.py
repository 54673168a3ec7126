"""Hypothesis strategies that the property tests share."""

from hypothesis import strategies as st


def table(optional=None, **keys):
    return st.fixed_dictionaries(keys, optional=optional)
