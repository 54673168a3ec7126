"""A utility's limits on how the meter may move, and how a series measures against them."""
