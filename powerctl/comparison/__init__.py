"""AALC beside facility liquid, for one scenario's racks: what `powerctl cooling` works out."""
