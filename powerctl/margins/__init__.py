"""Linear models of the control loops, and their stability margins."""
