"""How heavily each breaker was loaded."""

import pandas as pd

from powerctl.models.plant.plant import Plant

COLUMNS = {"id": str, "rating_mw": float, "peak_mw": float, "peak_share": float, "peak_at_s": float}


def breaker_table(plant: Plant | None = None) -> pd.DataFrame:
    """Return a row for each breaker. A peak is the highest mean over a frame of about 0.1 s."""
    if plant is None or plant.metered:  # a meter's trace says nothing of the breakers
        return pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)
    tree = plant.state.tree
    rating_mw, peak_mw = tree.rating_w[1:] / 1e6, tree.peak_w[1:] / 1e6
    columns = (
        plant.spec.topology.ids[1:],
        rating_mw,
        peak_mw,
        peak_mw / rating_mw,
        tree.peak_at_s[1:].round(9),
    )
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
