"""What every device shares: ticks, keys, signals, the queue, the racks and the device contract."""
