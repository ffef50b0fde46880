"""Detecting look-ahead bias: a series that predicts future returns implausibly well."""

import numpy as np
import pandas as pd

from ..markets import Market
from .leaks import LEAK_LIMIT

# By horizon in bars. Real signals correlate under 0.1 with the next bar; persistent ones more, spuriously.
_MAX_CORRELATION = {1: 0.3, 5: 0.5, 21: 0.6}
_MOST_ASSETS = 100
_FEW_DATES = 6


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
            if (at := _surely_beyond(correlations, count / bars, limit + autocorrelation)) is not None:
                span = "bar" if bars == 1 else f"{bars} bars"
                return f"{name} correlates {correlations[at]:.2f} with {market.assets[columns[at]]}'s return over the next {span}"
    return None


def foresight_at_updates(values: np.ndarray, market: Market) -> str | None:
    """As `foresight`, on the bars at which a slow series changes.

    Carried forward for a month, next month's return is mostly past, and so passes the test on all bars.
    """
    level = pd.DataFrame(values)
    change = level - level.ffill().shift()
    updated = (level.notna() & (change != 0)).to_numpy()
    assets, rows = np.nonzero(updated.T)
    waits = np.diff(rows)[np.diff(assets) == 0]
    # The usual wait, not each value's own: when a series next changes may depend on the return.
    if not len(waits) or (bars := int(np.median(waits))) == 1:
        return None
    prices = pd.DataFrame(np.where(market.listed, market.prices, np.nan))
    forward, past = prices.shift(-bars) / prices, prices / prices.shift(bars)
    level, change, forward, past = (
        pd.DataFrame(np.where(updated, table, np.nan)[updated.any(axis=1)])
        for table in (level, change, forward, past)
    )
    in_time, across = forward.rank(), forward.rank(axis=1).T
    autocorrelation = np.nan_to_num(np.abs(_correlations(past.rank(), in_time)[0]))
    persistence = abs(_mean_over_dates(past, across)[0])
    for name, signal in (("it", level), ("its change", change)):
        correlations, count = _correlations(signal.rank(), in_time)
        if (at := _surely_beyond(correlations, count, _MAX_CORRELATION[1] + autocorrelation)) is not None:
            correlation, whose = correlations[at], f"{market.assets[at]}'s return"
        else:
            (correlation, error), whose = _mean_over_dates(signal, across), "the assets' returns"
            if abs(correlation) - 3 * error <= LEAK_LIMIT + persistence:
                continue
        return f"when it is new, {name} correlates {correlation:.2f} with {whose} over the next {bars} bars"
    return None


def _surely_beyond(correlations: np.ndarray, independent: np.ndarray, limits: np.ndarray) -> int | None:
    """The column with the highest correlation among those that pass their limit by more than chance."""
    margin = (3 + np.log10(len(correlations))) / np.sqrt(np.maximum(independent, 1))
    lower_bound = np.tanh(np.arctanh(np.abs(correlations).clip(max=0.9999)) - margin)
    beyond = (lower_bound > limits) & (independent >= 10)
    return int(np.where(beyond, np.abs(correlations), 0).argmax()) if beyond.any() else None


def _mean_over_dates(signal: pd.DataFrame, return_ranks: pd.DataFrame) -> tuple[float, float]:
    """The mean rank correlation across assets (the information coefficient), and its standard error."""
    correlations, count = _correlations(signal.rank(axis=1).T, return_ranks)
    known = ~np.isnan(correlations)
    if not known.any():
        return 0.0, np.inf
    # A few dates do not show how much it varies, and in a crash an honest signal's is far from 0.
    luck = 0.3**2 if known.sum() < _FEW_DATES else 0
    variance = max(correlations[known].var(), np.mean(1 / (count[known] - 1)), luck)
    return correlations[known].mean(), np.sqrt(variance / known.sum())


def _correlations(left: pd.DataFrame, right: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Column by column over the rows that both have, and the number of those rows."""
    both = left.notna().to_numpy() & right.notna().to_numpy()
    count = both.sum(axis=0)
    with np.errstate(all="ignore"):
        x, y = (np.where(both, table.to_numpy(), 0) for table in (left, right))
        x, y = ((table - table.sum(axis=0) / count) * both for table in (x, y))
        spread = np.sqrt((x * x).sum(axis=0) * (y * y).sum(axis=0))
        return np.where(spread > 1e-9, (x * y).sum(axis=0) / spread, np.nan), count
