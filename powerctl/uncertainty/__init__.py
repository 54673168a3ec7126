"""What assumptions cost: their ranges, samples of them, and their effect on a figure."""
