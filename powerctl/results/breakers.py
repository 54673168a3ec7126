"""How heavily each breaker was loaded."""

import numpy as np
import pandas as pd

from powerctl.models.plant.plant import Plant

COLUMNS = {"id": str, "rating_mw": float, "peak_mw": float, "peak_share": float, "peak_at_s": float}


def breaker_table(plant: Plant | None = None) -> pd.DataFrame:
    """Return a row for each breaker. A peak is the highest mean over a frame of about 0.1 s."""
    if plant is None:
        return pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)
    tree, feeds = plant.state.tree, plant.state.feeds.breakers
    nodes = slice(1, 1 if plant.metered else None)  # a meter's trace says nothing of those inside
    rating_w, peak_w, peak_at_s = (
        np.r_[getattr(tree, name)[nodes], feeds[name]]
        for name in ("rating_w", "peak_w", "peak_at_s")
    )
    ids = [*plant.spec.topology.ids[nodes], *plant.devices["feeds"].ids]
    rating_mw, peak_mw = rating_w / 1e6, peak_w / 1e6
    columns = ids, rating_mw, peak_mw, peak_mw / rating_mw, peak_at_s.round(9)
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))).astype(COLUMNS)
