"""stockstats' indicators, computed on each asset's own bars."""

import warnings
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import stockstats

from ..markets import Market

_computed: WeakKeyDictionary[Market, dict[str, np.ndarray]] = WeakKeyDictionary()


def indicator(market: Market, name: str) -> np.ndarray:
    """A stockstats indicator in its own units, as (bars, assets). It keeps its last value through a gap."""
    known = _computed.setdefault(market, {})
    if name not in known:
        close = market.close.to_numpy()
        columns = {key: frame.to_numpy() for key, frame in market.columns.items()}
        values = np.full(close.shape, np.nan)
        for asset in np.flatnonzero(market.tradable.any(axis=0)):
            # stockstats takes a missing row for a price of zero, so it never gets one.
            rows = market.tradable[:, asset]
            bars = {"close": close[rows, asset]}
            for key in ("open", "high", "low"):
                prices = columns[key][rows, asset] if key in columns else bars["close"]
                bars[key] = np.where(prices > 0, prices, bars["close"])
            if "volume" in columns:
                bars["volume"] = np.nan_to_num(columns["volume"][rows, asset])
            values[rows, asset] = _run(bars, name)
        known[name] = values if market.complete else pd.DataFrame(values).ffill().to_numpy()
        known[name].flags.writeable = False
    return known[name]


def is_indicator(name: str) -> bool:
    try:
        return _on_sample(name).shape == (_SAMPLE_BARS,)
    except Exception:  # stockstats reports a name that it cannot parse in many ways.
        return False


def in_price_units(name: str) -> bool:
    """Whether the indicator doubles when all prices do."""
    return not _same(_on_sample(name, unit=2), _on_sample(name)) and _same(
        _on_sample(name, unit=2), 2 * _on_sample(name)
    )


def needs_range(name: str) -> bool:
    """Whether the indicator reads opens, highs or lows."""
    return not _same(_on_sample(name, spread=0), _on_sample(name))


def needs_volume(name: str) -> bool:
    return not _same(_on_sample(name, volume_power=2), _on_sample(name))


def _run(bars: dict[str, np.ndarray], name: str) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return np.asarray(stockstats.wrap(pd.DataFrame(bars))[name], dtype=float)


_SAMPLE_BARS = 300


@cache
def _on_sample(name: str, unit: float = 1, spread: float = 0.01, volume_power: float = 1) -> np.ndarray:
    """The indicator on made-up bars, to learn what it depends on without reading the user's data."""
    noise = np.random.default_rng(0).random((5, _SAMPLE_BARS))
    close = unit * 100 * np.exp(np.cumsum(noise[0] - 0.5) / 25)
    bars = {
        "close": close,
        "open": close * (1 + spread * (noise[1] - 0.5)),
        "high": close * (1 + spread * (0.5 + noise[2])),
        "low": close * (1 - spread * (0.5 + noise[3])),
        "volume": (1000 + 1000 * noise[4]) ** volume_power,
    }
    return _run(bars, name)


def _same(left: np.ndarray, right: np.ndarray) -> bool:
    return np.allclose(left, right, equal_nan=True)
