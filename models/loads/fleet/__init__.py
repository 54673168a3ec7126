"""Fleet life: faults, spares, recovery and maintenance. Plain Python that acts between frames."""
