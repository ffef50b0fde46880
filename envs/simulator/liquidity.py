"""Each asset's trailing volatility and volume, on which market impact and the cap on participation rest."""

from typing import NamedTuple

import numpy as np

from ...core.errors import DataError, some_of
from ...features.covariance import default_lookback
from ...markets import Market
from ...markets.gaps import count_in_window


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
    lookback, reported = default_lookback(market), market.tradable & (volumes >= 0) & (volumes < np.inf)
    returned = market.tradable & np.pad(market.listed[:-1], ((1, 0), (0, 0)))

    def trailing_sum(values: np.ndarray) -> np.ndarray:
        sums = values.cumsum(axis=0)
        sums[lookback:] = sums[lookback:] - sums[:-lookback]
        return sums

    def trailing_count(mask: np.ndarray) -> np.ndarray:
        return count_in_window(mask[:, :1] if (mask == mask[:, :1]).all() else mask, lookback)

    returns, volumes = trailing_count(returned), trailing_sum(np.where(reported, volumes, 0))
    has_volume = volumes > 0
    if (
        lacking := ~has_volume[first:].any(axis=0) & (market.investable & returned)[first:].any(axis=0)
    ).any():
        raise DataError(
            f"{needed_by} needs volumes, and {some_of(np.array(market.assets)[lacking], 5)} "
            f"{'has' if lacking.sum() == 1 else 'have'} none. Add them, or choose other --assets and --benchmark."
        )
    variances = trailing_sum(np.square(market.relatives - 1))
    variances /= returns.clip(min=1)
    volumes /= trailing_count(reported).clip(min=1)
    volumes[~has_volume] = 1
    return Liquidity(np.sqrt(variances, out=variances), volumes, has_volume & (returns > 0))
