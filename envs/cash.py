"""What cash earns."""

import numpy as np
import pandas as pd

from ..core.errors import DataError, SettingError
from ..markets import Market
from .outside import OutsideSeries, aligned

_HIGHEST_RATE_IN_A_FILE = 0.25
_ROUGHEST_CASH = 0.05


def cash_series(rate: float | str, market: Market, first: int, outside: OutsideSeries) -> np.ndarray:
    """The value at each close of a unit of cash, from an annual rate, a ticker or FILE:COLUMN."""
    if not rate:
        return np.ones(len(market))
    periods = market.periods_from(first)
    if not isinstance(rate, str):
        if not -0.5 < rate < 1:
            raise SettingError(f"--cash-rate is a fraction a year: write 0.02 for 2%, not {rate:g}.")
        return (1 + rate) ** (np.arange(len(market)) / periods)

    series, from_file = cash_values(rate, market, outside), rate not in market.known_assets
    values = aligned(series, f"The cash rate {rate}", market, first, as_written=True)
    values = np.where(np.arange(len(market)) < first, values[first], values)
    if from_file and np.abs(values).max() < _HIGHEST_RATE_IN_A_FILE:
        # Annual rates: each bar earns the rate that was known at its start.
        return np.concatenate([[1], np.cumprod((1 + values[:-1]) ** (1 / periods))])
    if from_file and (values.min() <= 0 or _volatility(values[first:], market) > _ROUGHEST_CASH):
        raise DataError(
            f"The cash rate {rate} is neither a cash fund's price nor annual rates as fractions. "
            "If it is in percent, divide it by 100."
        )
    return values


def cash_values(rate: str, market: Market, outside: OutsideSeries) -> pd.Series:
    if ":" in rate and rate not in market.known_assets:
        return outside[rate]
    return (market.whole or market).select([rate]).close[rate].dropna()


def _volatility(prices: np.ndarray, market: Market) -> float:
    return float(np.diff(np.log(prices)).std() * np.sqrt(market.periods_per_year))
