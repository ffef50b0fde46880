"""A seeded monthly panel for tests."""

import numpy as np
import pandas as pd


def planted_panel(months, assets, seed=0):
    """Next month's return rises by 1% with a unit of `value`, and by 1% in the sector `tech`."""
    rng, rows = np.random.default_rng(seed), months * assets
    dates = pd.date_range("2000-01-31", periods=months, freq="ME")
    panel = pd.MultiIndex.from_product([dates, [f"A{i}" for i in range(assets)]], names=["date", "asset"])
    value, noise, luck = rng.standard_normal((3, rows))
    sector = rng.choice(["bank", "oil", "tech"], rows)
    market = np.repeat(0.005 + 0.04 * rng.standard_normal(months), assets)
    returns = market + 0.01 * value + 0.01 * (sector == "tech") + 0.08 * luck
    return panel.to_frame(index=False).assign(value=value, noise=noise, sector=sector, ret_lead1m=returns)
