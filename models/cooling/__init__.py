"""Heat, from the GPUs' dies to the outdoor air, by air-assisted or facility liquid cooling."""
