"""The third stage: choosing the columns that hold time, power and device names."""
