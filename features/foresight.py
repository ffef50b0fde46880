"""Detecting look-ahead bias: a series that predicts future returns implausibly well."""

import numpy as np
import pandas as pd

from ..markets import Market

# By horizon in bars. Real signals correlate under 0.1 with the next bar; persistent ones more, spuriously.
_MAX_CORRELATION = {1: 0.3, 5: 0.5, 21: 0.6}
_MOST_ASSETS = 100


def foresight(values: np.ndarray, market: Market) -> str | None:
    """The evidence, if the values or their changes predict an asset's return too well to be causal."""
    columns = np.arange(0, len(market.assets), -(-len(market.assets) // _MOST_ASSETS))
    level = pd.DataFrame(values[:, columns])
    prices = pd.DataFrame(np.where(market.tradable, market.prices, np.nan)[:, columns])
    signals = {"it": level.rank(pct=True), "its change": level.diff().rank(pct=True)}
    for bars, limit in _MAX_CORRELATION.items():
        forward = (prices.shift(-bars) / prices).rank(pct=True)
        # An asset that accrues, as a bill fund does, is predictable from its own past.
        autocorrelation = np.nan_to_num(np.abs(_correlations(forward.shift(bars), forward)[0]))
        for name, signal in signals.items():
            correlations, count = _correlations(signal, forward)
            margin = (3 + np.log10(len(columns))) / np.sqrt(np.maximum(count / bars, 1))
            lower_bound = np.tanh(np.arctanh(np.abs(correlations).clip(max=0.9999)) - margin)
            if (beyond := (lower_bound > limit + autocorrelation) & (count >= 10 * bars)).any():
                at = int(np.where(beyond, np.abs(correlations), 0).argmax())
                span = "bar" if bars == 1 else f"{bars} bars"
                return f"{name} correlates {correlations[at]:.2f} with {market.assets[columns[at]]}'s return over the next {span}"
    return None


def _correlations(left: pd.DataFrame, right: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Column by column over the rows that both have, and the number of those rows."""
    both = left.notna().to_numpy() & right.notna().to_numpy()
    count = both.sum(axis=0)
    with np.errstate(all="ignore"):
        x, y = (np.where(both, table.to_numpy(), 0) for table in (left, right))
        x, y = ((table - table.sum(axis=0) / count) * both for table in (x, y))
        spread = np.sqrt((x * x).sum(axis=0) * (y * y).sum(axis=0))
        return np.where(spread > 1e-9, (x * y).sum(axis=0) / spread, np.nan), count
