"""The standard features. Each is near unit scale by construction, so nothing is fitted for them.

Price changes are divided by the asset's own trailing volatility, which makes asset classes comparable.
"""

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from ..markets import Market
from .indicators import indicator

_VOLATILITY_BARS = 252
_MIN_VOLATILITY = 1e-5

_volatilities: WeakKeyDictionary[Market, np.ndarray] = WeakKeyDictionary()


def macd(market: Market) -> np.ndarray:
    """MACD (12, 26) over the close, in volatilities."""
    return indicator(market, "macd") / market.prices / _volatility(market)


def rsi_30(market: Market) -> np.ndarray:
    """30-bar relative strength index, centred on 50."""
    return (indicator(market, "rsi_30") - 50) / 10


def cci_30(market: Market) -> np.ndarray:
    """30-bar commodity channel index, over 100."""
    return indicator(market, "cci_30") / 100


def dx_30(market: Market) -> np.ndarray:
    """30-bar directional movement index (DMI), centred on 20."""
    return (indicator(market, "dx_30") - 20) / 15


def close_30_sma(market: Market) -> np.ndarray:
    """The close's distance from its 30-bar moving average, in volatilities."""
    return _distance_from_mean(market, 30)


def close_60_sma(market: Market) -> np.ndarray:
    """The close's distance from its 60-bar moving average, in volatilities."""
    return _distance_from_mean(market, 60)


def close_delta(market: Market) -> np.ndarray:
    """The last bar's log return, in volatilities."""
    return np.log(market.relatives) / _volatility(market)


def close_30_sma_delta(market: Market) -> np.ndarray:
    """The last bar's change in the 30-bar moving average, in volatilities."""
    return _change_of_mean(market, 30)


def close_60_sma_delta(market: Market) -> np.ndarray:
    """The last bar's change in the 60-bar moving average, in volatilities."""
    return _change_of_mean(market, 60)


def return_ema_3(market: Market) -> np.ndarray:
    """The exponential mean of log returns with a half-life of 3 bars, in its own standard errors."""
    return _mean_return(market, 3)


def return_ema_10(market: Market) -> np.ndarray:
    """The exponential mean of log returns with a half-life of 10 bars, in its own standard errors."""
    return _mean_return(market, 10)


def return_ema_30(market: Market) -> np.ndarray:
    """The exponential mean of log returns with a half-life of 30 bars, in its own standard errors."""
    return _mean_return(market, 30)


def return_ema_120(market: Market) -> np.ndarray:
    """The exponential mean of log returns with a half-life of 120 bars, in its own standard errors."""
    return _mean_return(market, 120)


def month(market: Market) -> np.ndarray:
    """The month, from -1 in January to 1 in December; 0 where the data has no dates."""
    if not isinstance(market.dates, pd.DatetimeIndex):
        return np.zeros(len(market))
    return (market.dates.month.to_numpy() - 6.5) / 5.5


def _volatility(market: Market) -> np.ndarray:
    if market not in _volatilities:
        squares = pd.DataFrame(np.where(market.has_history(1), np.log(market.relatives) ** 2, np.nan))
        variance = squares.rolling(_VOLATILITY_BARS, min_periods=1).mean().to_numpy()
        _volatilities[market] = np.sqrt(np.maximum(variance, _MIN_VOLATILITY**2))
    return _volatilities[market]


def _mean_return(market: Market, half_life: int) -> np.ndarray:
    kept = 0.5 ** (1 / half_life)
    sums = np.asarray(lfilter([np.sqrt(1 - kept**2)], [1, -kept], np.log(market.relatives), axis=0))
    return sums / _volatility(market)


def _distance_from_mean(market: Market, bars: int) -> np.ndarray:
    distance = np.log(market.prices / indicator(market, f"close_{bars}_sma"))
    # The standard deviation of a random walk's distance from its moving average.
    return distance / (_volatility(market) * np.sqrt(bars / 3))


def _change_of_mean(market: Market, bars: int) -> np.ndarray:
    change = np.diff(np.log(indicator(market, f"close_{bars}_sma")), axis=0, prepend=np.nan)
    return change * np.sqrt(bars) / _volatility(market)
