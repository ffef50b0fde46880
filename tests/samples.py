"""Seeded prices for tests."""

import numpy as np
import pandas as pd


def random_prices(bars, assets, seed=0, drift=0.0003, noise=0.01):
    returns = drift + noise * np.random.default_rng(seed).standard_normal((bars, assets))
    dates = pd.bdate_range("2015-01-01", periods=bars, name="date")
    return pd.DataFrame(100 * np.cumprod(1 + returns, axis=0), dates, [f"A{i}" for i in range(assets)])


def ragged(prices):
    """A1 lists late, A2 halts twice, A3 is delisted, and A4 is gone long enough to be cashed but returns."""
    prices, bars = prices.copy(), len(prices)
    prices.iloc[: bars // 5, 1] = np.nan
    prices.iloc[bars // 2 : bars // 2 + 4, 2] = np.nan
    prices.iloc[bars * 3 // 4 : bars * 3 // 4 + 7, 2] = np.nan
    prices.iloc[bars * 4 // 5 :, 3] = np.nan
    prices.iloc[bars * 7 // 10 : bars * 7 // 10 + 14, 4] = np.nan
    return prices


def as_ohlcv(prices, seed=0):
    """FinRL's long format, with made-up opens, highs, lows and volumes."""
    table = prices.rename_axis(columns="tic").stack().dropna().rename("close").reset_index()
    noise = np.random.default_rng(seed).random((4, len(table)))
    return table.assign(
        open=table.close * (1 + (noise[0] - 0.5) / 200),
        high=table.close * (1.003 + noise[1] / 100),
        low=table.close * (0.997 - noise[2] / 100),
        volume=np.round(1e6 * (1 + noise[3])),
    )


def awkward_prices(bars, assets, seed):
    """A0 trades every day. The others draw closed days, late listings, halts, delistings and total losses."""
    rng = np.random.default_rng([seed, 1])
    dates = pd.date_range("2020-01-01", periods=bars, name="date") + pd.Timedelta(days=int(rng.integers(7)))
    prices, rows = random_prices(bars, assets, seed, noise=0.03).set_axis(dates), np.arange(bars)
    for asset in prices.columns[1:]:
        calendars = [rows < 0, dates.day_of_week > 4, dates.day_of_week.isin([4, 5]), ~dates.is_month_end]
        closed = calendars[rng.choice(4, p=[0.2, 0.5, 0.2, 0.1])] | (rng.random(bars) < 0.03)
        start, length = rng.integers(5, bars - 20), rng.integers(2, 50)
        fate = rng.choice(["none", "late", "halt", "halt", "delisted", "worthless"])
        if fate == "late":
            closed |= rows < start
        elif fate != "none":
            closed |= (rows >= start) & (rows < (start + length if fate == "halt" else bars))
        prices.loc[closed, asset] = np.nan
        if fate == "worthless" and prices[asset].count():
            prices.loc[dates[min(start + length * (length < 20), bars - 1)], asset] = 0
    return prices
