"""Technical indicators from stockstats, computed on each asset's own bars."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import stockstats

from ..markets import Market

_SAMPLE_BARS = 300

_computed: WeakKeyDictionary[Market, dict[str, np.ndarray]] = WeakKeyDictionary()


def indicator(market: Market, name: str) -> np.ndarray:
    """A stockstats indicator in its own units, as (bars, assets). It keeps its last value through a gap."""
    compute_together(market, [name])
    return _computed[market][name]


def compute_together(market: Market, names: Iterable[str]) -> None:
    """Compute and cache these indicators in one pass: stockstats' set-up costs as much as one of them."""
    known = _computed.setdefault(market, {})
    if not (names := [name for name in names if name not in known]):
        return
    values = np.full((len(names), len(market.assets), len(market)), np.nan)
    for asset, rows, bars in _own_bars(market):
        values[:, asset, rows] = _run(bars, names)
    for name, by_asset in zip(names, values, strict=True):
        known[name] = by_asset.T if market.complete else pd.DataFrame(by_asset.T).ffill().to_numpy()
        known[name].flags.writeable = False


def share_with_past(market: Market, past: Market, names: Collection[str]) -> None:
    """Let `past`, the market's first bars, reuse these indicators, which must be known not to look ahead."""
    known = _computed.get(market, {})
    _computed.setdefault(past, {}).update({name: known[name][: len(past)] for name in names if name in known})


def _own_bars(market: Market) -> Iterator[tuple[int, np.ndarray, dict[str, np.ndarray]]]:
    """Each asset's rows with a price, and its bars there: stockstats takes a missing row for a price of zero."""
    frames = {key: market.columns[key] for key in ("open", "high", "low", "volume") if key in market.columns}
    fields = {key: frame.to_numpy().T.copy() for key, frame in (frames | {"close": market.close}).items()}
    for asset, rows in enumerate(market.tradable.T.copy()):
        if not rows.any():
            continue
        bars = {key: values[asset, rows] for key, values in fields.items()}
        for key in ("open", "high", "low"):
            bars[key] = np.where(bars[key] > 0, bars[key], bars["close"]) if key in bars else bars["close"]
        if "volume" in bars:
            bars["volume"] = np.nan_to_num(bars["volume"])
        yield asset, rows, bars


def is_indicator(name: str) -> bool:
    try:
        return _on_sample(name).shape == (_SAMPLE_BARS,)
    except Exception:  # stockstats reports a name that it cannot parse in many ways.
        return False


def in_price_units(name: str) -> bool:
    """Whether the indicator doubles when all prices do."""
    plain, doubled = _on_sample(name), _on_sample(name, unit=2)
    return not _same(doubled, plain) and _same(doubled, 2 * plain)


def needs_range(name: str) -> bool:
    """Whether the indicator reads opens, highs or lows."""
    return not _same(_on_sample(name, spread=0), _on_sample(name))


def needs_volume(name: str) -> bool:
    return not _same(_on_sample(name, volume_power=2), _on_sample(name))


def _run(bars: dict[str, np.ndarray], names: Sequence[str]) -> list[np.ndarray]:
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        table = stockstats.wrap(pd.DataFrame(bars))
        return [np.array(table[name], dtype=float) for name in names]


@cache
def _on_sample(name: str, unit: float = 1, spread: float = 0.01, volume_power: float = 1) -> np.ndarray:
    """The indicator on synthetic bars, to learn what it depends on without reading the user's data."""
    noise = np.random.default_rng(0).random((5, _SAMPLE_BARS))
    close = unit * 100 * np.exp(np.cumsum(noise[0] - 0.5) / 25)
    bars = {
        "close": close,
        "open": close * (1 + spread * (noise[1] - 0.5)),
        "high": close * (1 + spread * (0.5 + noise[2])),
        "low": close * (1 - spread * (0.5 + noise[3])),
        "volume": (1000 + 1000 * noise[4]) ** volume_power,
    }
    return _run(bars, [name])[0]


def _same(left: np.ndarray, right: np.ndarray) -> bool:
    return np.allclose(left, right, equal_nan=True)
