"""Jobs and GPUs: what the racks draw, and how fast the work moves."""
