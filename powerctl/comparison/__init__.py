"""Variants of a site's cooling, side by side: what `powerctl cooling` works out."""
