"""From the rack to the utility meter: stores, supplies, the power tree and its breakers."""
