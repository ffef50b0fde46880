"""Asset characteristics from prices and volume, named as by Jensen, Kelly and Pedersen (2023).

A name's window is in daily bars, 21 to the month. Other bars cover the same months.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.errors import DataError
from ..core.progress import progress
from ..markets import Market
from ..markets.calendar import scheduled_rows

NEXT_RETURN = "ret_lead1m"
LOW_IS_LONG = frozenset(
    [
        *("ret_1_0", "ret_60_12", "rvol_21d", "rvol_252d", "ivol_capm_21d", "ivol_capm_252d"),
        *("beta_60m", "beta_252d", "beta_dimson_21d", "betadown_252d", "corr_1260d"),
        *("rmax1_21d", "rmax5_21d", "rskew_21d", "iskew_capm_21d", "coskew_21d"),
        *("dolvol_126d", "log_dolvol_126d", "dolvol_var_126d", "prc"),
    ]
)
"""The literature buys the low end of these, and the high end of the others."""

_SPANS = ((1, 0), (3, 1), (6, 1), (9, 1), (12, 1), (12, 7), (60, 12))
_FEWEST_BARS = 10
_FLAT = 1e-14

Named = Iterator[tuple[str, np.ndarray]]


def bars_in_month(market: Market) -> int:
    return max(round(market.periods_per_year / 12), 1)


def month_starts(market: Market, first: int, stop: int) -> np.ndarray:
    """The row `first`, and each later month's first row before `stop`."""
    dated = isinstance(market.dates, pd.DatetimeIndex)
    return scheduled_rows(market.dates, first, stop, "monthly" if dated else bars_in_month(market))


def characteristics(market: Market, rows: np.ndarray) -> pd.DataFrame:
    """By date and asset, for the assets that have a recent price at a row, and a year of returns before it.

    What needs a longer history than an asset has is NaN.
    """
    if market.periods_per_year < 11:
        raise DataError("Characteristics need prices for each month at least. Give finer data, or a panel.")
    history = _History(market)
    eligible = market.risk_is_known(12 * history.month) & market.recently_priced
    rows, tables = rows[eligible[rows].any(axis=1)], []
    if not len(rows):
        raise DataError(f"Characteristics need a year of prices, and no asset has one by {market.day(-1)}.")
    with progress("Characteristics", len(rows)) as advance, np.errstate(all="ignore"):
        for row in rows:
            tables.append(pd.DataFrame(dict(history.at(row)), market.close.columns)[eligible[row]])
            advance(1)
    table = pd.concat(tables, keys=market.dates[rows], names=["date", "asset"])
    return table.where(np.isfinite(table))


def characteristic_panel(market: Market) -> pd.DataFrame:
    """The characteristics at each month's last close, with the next month's return as `ret_lead1m`.

    The panel is indexed by `date` and `asset`, and an asset enters it once it has a year of prices. Names
    follow Jensen, Kelly and Pedersen (2023).

    Args:
        market: Monthly or finer prices. Volume adds liquidity measures, and highs and lows a bid-ask spread.

    >>> from foliogym.markets import load_market
    >>> panel = characteristic_panel(load_market("synthetic:noise:assets=3,bars=300"))
    >>> panel[["ret_12_1", "rvol_21d", "ret_lead1m"]].shape
    (6, 3)
    """
    ends = month_starts(market, 0, len(market))[1:] - 1
    prices = pd.DataFrame(market.prices[ends], market.dates[ends], market.close.columns)
    panel = characteristics(market, ends)
    panel[NEXT_RETURN] = (prices.shift(-1) / prices - 1).stack().reindex(panel.index).to_numpy()
    return panel


class _Capm(NamedTuple):
    """Each asset's returns regressed on the market's."""

    beta: np.ndarray
    correlation: np.ndarray
    volatility: np.ndarray
    residual_volatility: np.ndarray


def _capm(returns: np.ndarray, known: np.ndarray, market: np.ndarray, needed: float) -> _Capm:
    """`returns` are 0 where `known` is. An asset with fewer than `needed` of them gets NaN."""
    count = np.ones(len(known)) @ known
    count[count < needed] = np.nan
    mean, market_mean = np.ones(len(known)) @ returns / count, market @ known / count
    variance = np.maximum(np.einsum("ta,ta->a", returns, returns) / count - mean**2, 0)
    market_variance = market**2 @ known / count - market_mean**2
    covariance = market @ returns / count - mean * market_mean
    beta = covariance / market_variance
    residual = np.maximum(variance - beta * covariance, 0)
    return _Capm(beta, covariance / np.sqrt(variance * market_variance), variance**0.5, residual**0.5)


def _skewness(centred: np.ndarray) -> np.ndarray:
    squares = centred * centred
    return (squares * centred).mean(axis=0) / _unless_flat(squares.mean(axis=0)) ** 1.5


def _unless_flat(variance: np.ndarray) -> np.ndarray:
    return np.where(variance > _FLAT, variance, np.nan)


def _mean(values: np.ndarray) -> np.ndarray:
    return np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0)


class _History:
    """Trailing-window characteristics at any row. The market return is equal-weighted."""

    def __init__(self, market: Market) -> None:
        self.month, self.prices, self.returns = bars_in_month(market), market.prices, market.relatives - 1
        self.known = np.pad(market.active[:-1], ((1, 0), (0, 0))).astype(float)
        self.market = self.returns.sum(axis=1) / np.maximum(self.known.sum(axis=1), 1)
        self.bars = {
            name: market.columns[name].to_numpy()
            for name in ("high", "low", "volume")
            if name in market.columns
        }
        self.dollar_volume: Any = market.money_volume

    def at(self, row: int) -> Named:
        yield from self._from_month_ends(row)
        yield from self._from_years(row)
        if self.month >= _FEWEST_BARS:
            yield from self._from_last_month(row)
        if "volume" in self.bars:
            yield from self._from_volume(row)
        if {"high", "low"} <= self.bars.keys() and self.month >= _FEWEST_BARS:
            yield "bidaskhl_21d", self._spread(row)

    def _window(self, row: int, months: int) -> slice:
        return slice(max(row + 1 - months * self.month, 0), row + 1)

    def _from_month_ends(self, row: int) -> Named:
        rows = row - self.month * np.arange(61)
        ago = np.where(rows[:, None] >= 0, self.prices[np.maximum(rows, 0)], np.nan)
        for start, end in _SPANS:
            yield f"ret_{start}_{end}", ago[end] / ago[start] - 1
        monthly = ago[:-1] / ago[1:] - 1
        yield "seas_1_1an", monthly[11]  # The coming month, a year ago.
        yield "seas_2_5an", _mean(monthly[23::12])
        known = np.isfinite(monthly).astype(float)
        yield "beta_60m", _capm(np.nan_to_num(monthly), known, np.nan_to_num(_mean(monthly.T)), 36).beta

    def _from_years(self, row: int) -> Named:
        year, long_run = self._window(row, 12), self._window(row, 60)
        yield "prc_highprc_252d", self.prices[row] / self.prices[year].max(axis=0)
        returns, known, market = self.returns[year], self.known[year], self.market[year]
        capm, down = _capm(returns, known, market, 6 * self.month), market < 0
        yield "rvol_252d", capm.volatility
        yield "beta_252d", capm.beta
        yield "ivol_capm_252d", capm.residual_volatility
        yield "betadown_252d", _capm(returns[down], known[down], market[down], 3 * self.month).beta
        capm = _capm(self.returns[long_run], self.known[long_run], self.market[long_run], 36 * self.month)
        yield "corr_1260d", capm.correlation

    def _from_last_month(self, row: int) -> Named:
        month = self._window(row, 1)
        returns, market = self.returns[month], self.market[month] - self.market[month].mean()
        capm = _capm(returns, self.known[month], market, self.month / 2)
        centred = returns - returns.mean(axis=0)
        yield "rvol_21d", capm.volatility
        yield "ivol_capm_21d", capm.residual_volatility
        largest = np.sort(returns, axis=0)[-5:]
        yield "rmax1_21d", largest[-1]
        yield "rmax5_21d", largest.mean(axis=0)
        yield "rskew_21d", _skewness(centred)
        yield "iskew_capm_21d", _skewness(centred - np.outer(market, capm.beta))
        yield "coskew_21d", market**2 @ centred / (market @ market) / _unless_flat(capm.volatility**2) ** 0.5

        # Dimson's (1979) beta needs the market's next return too, so its window ends a bar early.
        bars = np.arange(month.start - 1, row)
        regressors = np.column_stack(
            [np.ones(len(bars)), *(self.market[bars + shift] for shift in (-1, 0, 1))]
        )
        yield "beta_dimson_21d", np.linalg.pinv(regressors)[1:].sum(axis=0) @ self.returns[bars]

    def _from_volume(self, row: int) -> Named:
        half_year, volume = self._window(row, 6), self.bars["volume"]
        dollars = self.dollar_volume[half_year]
        mean = _mean(dollars)
        yield "dolvol_126d", mean
        yield "dolvol_var_126d", _mean((dollars - mean) ** 2) ** 0.5 / mean
        illiquidity = np.abs(self.returns[half_year]) / np.where(dollars > 0, dollars, np.nan)
        yield "ami_126d", 1e6 * _mean(illiquidity)  # Amihud (2002).
        for months in (1, 6, 12):
            yield f"zero_trades_{21 * months}d", (volume[self._window(row, months)] == 0).mean(axis=0)

    def _spread(self, row: int) -> np.ndarray:
        """The bid-ask spread from highs and lows, by Corwin and Schultz (2012)."""
        high, low = (np.log(self.bars[name][row - self.month : row + 1]) for name in ("high", "low"))
        daily = (high - low) ** 2
        beta = daily[1:] + daily[:-1]
        gamma = (np.maximum(high[1:], high[:-1]) - np.minimum(low[1:], low[:-1])) ** 2
        divisor = 3 - 2 * 2**0.5
        alpha = (2**0.5 - 1) * beta**0.5 / divisor - (gamma / divisor) ** 0.5
        return _mean(np.maximum(2 * np.tanh(alpha / 2), 0))
