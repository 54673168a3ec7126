"""Finds the training steps in a trace: their times, their shape, and the pauses between them."""
