"""Each asset's trailing volatility and volume, on which market impact and the cap on participation rest."""

from typing import NamedTuple

import numpy as np

from ...core.errors import DataError, some_of
from ...features.covariance import default_lookback
from ...markets import Market


class Liquidity(NamedTuple):
    """By close and asset, over the year of bars up to that close, or as much of it as the asset has."""

    volatility: np.ndarray
    """The root mean square of returns, per bar."""
    volume: np.ndarray
    """The mean money volume."""
    is_known: np.ndarray
    """Whether there has been a return and some volume. Until then the asset cannot be traded."""


def fewest_bars(market: Market) -> int:
    """Of history, for trailing risk and volume to mean something: a quarter of a year."""
    return default_lookback(market) // 4


def trailing_liquidity(market: Market, first: int, needed_by: str) -> Liquidity:
    if (volumes := market.money_volume) is None:
        raise DataError(
            f"{needed_by} needs volumes, and the data has none. Give prices with a column volume."
        )
    lookback, reported = default_lookback(market), market.tradable & (volumes >= 0) & np.isfinite(volumes)
    returned = market.tradable & np.pad(market.listed[:-1], ((1, 0), (0, 0)))

    def trailing_sum(values: np.ndarray) -> np.ndarray:
        sums = values.cumsum(axis=0, dtype=float)
        sums[lookback:] = sums[lookback:] - sums[:-lookback]
        return sums

    returns, volumes = trailing_sum(returned), trailing_sum(np.where(reported, volumes, 0))
    is_known = (returns > 0) & (volumes > 0)
    lacking = ~(volumes[first:] > 0).any(axis=0) & (market.investable & returned)[first:].any(axis=0)
    if lacking.any():
        raise DataError(
            f"{needed_by} needs volumes, and {some_of(np.array(market.assets)[lacking], 5)} "
            f"{'has' if lacking.sum() == 1 else 'have'} none. Add them, or choose other --assets and --benchmark."
        )
    volatility = np.sqrt(trailing_sum(np.square(market.relatives - 1)) / returns.clip(min=1))
    return Liquidity(
        volatility, np.where(is_known, volumes / trailing_sum(reported).clip(min=1), 1), is_known
    )
