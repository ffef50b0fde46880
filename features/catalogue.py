"""From the names in `--features` to functions of the market."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..core.errors import PluginError, SettingError, unknown
from ..core.notes import note
from ..core.plugins import Registry, plugin_errors
from ..core.settings import names_a_file
from ..markets import Market
from . import indicators
from .foresight import foresight, foresight_at_updates
from .saved_signals import is_recorded_signal, restored
from .signal_tables import SignalTable, with_tables_read
from .signals import Signal, until_expiry

_INDICATORS = ("macd", "rsi_30", "cci_30", "dx_30", "close_30_sma", "close_60_sma")
_STANDARD = (*_INDICATORS, "close_delta", "close_30_sma_delta", "close_60_sma_delta", "month")
_MEANS = ("return_ema_3", "return_ema_10", "return_ema_30", "return_ema_120")
FEATURES = Registry(
    "feature", "features", __package__ or "", {n: f".standard:{n}" for n in (*_STANDARD, *_MEANS)}
)

FROM_THE_ENV = {
    "covariance": "Covariance of returns over the lookback: full rows, or a summary for the shared network.",
    "available": "1 where the asset is listed and has enough history to be held.",
    "benchmark_weight": "The benchmark's weight in the asset, as the root of its multiple of equal weight, less 1.",
    "holdings": "The weights held now, and with a lag the targets still to be traded.",
}
DEFAULT_FEATURES = ("covariance", *_STANDARD, "available", "holdings")
SCORER_FEATURES = (*DEFAULT_FEATURES, *_MEANS)
"""What `default` stands for with a network that scores assets."""

Kind = Literal["env", "standard", "indicator", "column", "plug-in"]
"""A signal is a column too, from a table of its own."""

_FIELDS = (*FROM_THE_ENV, "variance", "benchmark_covariance", "holdings_covariance", "pending")
_AUDIT_CUTS = (0.37, 0.61, 0.83, 0.99)


@dataclass(frozen=True)
class Feature:
    """A named function from a Market to a value per bar and asset, or per bar."""

    name: str
    kind: Kind
    function: Callable[[Market], Any] | None = None

    def values(self, market: Market) -> np.ndarray:
        """The feature as (bars, assets); NaN where it is not known."""
        assert self.function is not None
        with plugin_errors("feature", self.name), np.errstate(all="ignore"):
            result = self.function(market)
            if isinstance(result, pd.DataFrame) and set(result.columns) == set(market.assets):
                result = result[list(market.assets)]
            if isinstance(result, pd.DataFrame | pd.Series) and result.index.isin(market.dates).all():
                result = result.reindex(market.dates)
            values = np.asarray(result, dtype=float)
        shape = market.close.shape
        if values.shape not in (shape, shape[:1]):
            raise PluginError(
                f"The feature '{self.name}' gave shape {values.shape}, "
                f"not {shape} (bars, assets) or {shape[:1]} (bars)."
            )
        return np.broadcast_to(values.reshape(len(market), -1), shape)


def resolve_features(specs: Iterable[Any], market: Market) -> tuple[Feature, ...]:
    """Look up each name, plug-in or table, and refuse any that looks ahead on this market."""
    specs = with_signals(specs, market)
    expanded = [name for spec in specs for name in (DEFAULT_FEATURES if spec == "default" else [spec])]
    features = [_resolve(spec, market) for spec in dict.fromkeys(expanded)]
    names = [feature.name for feature in features]
    if not names:
        raise SettingError("--features names no feature.")
    for feature in features:
        if names.count(feature.name) > 1:
            raise SettingError(f"Two features are named '{feature.name}'.")
        if feature.kind in ("indicator", "plug-in", "column"):
            refuse_look_ahead(feature, market)
    return tuple(features)


def with_signals(specs: Iterable[Any], market: Market) -> list[Any]:
    """The features, with a `Signal` for each one in a table, and for each that a saved run recorded."""
    specs = with_tables_read(specs)
    recorded = restored(list(filter(is_recorded_signal, specs)))
    specs = [recorded[spec["name"]] if is_recorded_signal(spec) else spec for spec in specs]
    return [
        one for spec in specs for one in (spec.signals(market) if isinstance(spec, SignalTable) else [spec])
    ]


def signals_among(features: Iterable[Feature]) -> list[Signal]:
    return [feature.function for feature in features if isinstance(feature.function, Signal)]


def signal_feature(signal: Signal) -> Feature:
    if signal.name in _FIELDS:
        raise SettingError(f"The signal {signal} has the name of one of the env's own fields. Rename it.")
    return Feature(signal.name, "column", signal)


def prepare(features: Sequence[Feature], market: Market) -> None:
    """Compute the standard indicators among the features in one pass."""
    indicators.compute_together(
        market, [f.name for f in features if f.kind == "standard" and f.name in _INDICATORS]
    )


def note_missing_ranges(features: Sequence[Feature], market: Market) -> None:
    """Say which indicators lose their meaning when the data has closes only."""
    if "high" in market.columns and "low" in market.columns:
        return
    names = [f.name for f in features if f.kind == "indicator" or f.name in ("cci_30", "dx_30")]
    if affected := [name for name in names if indicators.needs_range(name)]:
        repeats = "; dx_30 then only repeats rsi_30" if "dx_30" in affected else ""
        note(f"The data has closes only, so {', '.join(affected)} see no highs or lows{repeats}.")


def built_in_feature(name: str, kind: Kind) -> Feature:
    """A feature that runs none of the user's code."""
    if kind == "env":
        return Feature(name, kind)
    if kind == "standard" and name in FEATURES.built_in:
        return Feature(name, kind, FEATURES.load(name))
    return Feature(name, kind, partial(_column if kind == "column" else _scale_free_indicator, name=name))


def load_plugin(spec: Any) -> Feature:
    """A feature from a function, a class, `file.py:name` or an installed package."""
    name, function = FEATURES.make(spec)
    return Feature(name, "plug-in", function)


def _resolve(spec: Any, market: Market) -> Feature:
    if isinstance(spec, Feature):
        return spec
    if isinstance(spec, Signal):
        return signal_feature(spec)
    if not isinstance(spec, str) or names_a_file(spec):
        return load_plugin(spec)
    if spec in FROM_THE_ENV:
        return built_in_feature(spec, "env")
    if spec in FEATURES.built_in:
        return built_in_feature(spec, "standard")
    if spec not in ("open", "high", "low") and (spec in market.columns or spec in market.known_assets):
        return built_in_feature(spec, "column")
    if FEATURES.is_plugin(spec):
        return load_plugin(spec)
    if not indicators.is_indicator(spec):
        raise unknown("feature", spec, [*FROM_THE_ENV, *FEATURES.names(), *market.columns, "default"])
    return built_in_feature(spec, "indicator")


def _column(market: Market, name: str) -> pd.DataFrame | pd.Series:
    if name not in market.columns and name not in market.known_assets:
        raise SettingError(f"The feature '{name}' is a column that this data lacks.")
    table = market.columns[name] if name in market.columns else market.select([name]).close
    table = until_expiry(table)
    return table if name in market.columns else table[name]


def _scale_free_indicator(market: Market, name: str) -> np.ndarray:
    if "volume" not in market.columns and indicators.needs_volume(name):
        raise SettingError(f"The feature '{name}' needs volume, and the data has none.")
    values = indicators.indicator(market, name)
    return values / market.prices if indicators.in_price_units(name) else values


def refuse_look_ahead(feature: Feature, market: Market) -> None:
    whole = feature.values(market)
    for cut in () if feature.kind == "column" else _AUDIT_CUTS:
        row = int(cut * (len(market) - 1))
        known, early = whole[: row + 1], feature.values(market.until(row))
        # stockstats gives NaN throughout for a series that is shorter than its window.
        too_short = np.isnan(early).all(axis=0) & (feature.kind == "indicator")
        differs = ~np.isclose(known, early, rtol=1e-7, atol=1e-10, equal_nan=True) & ~too_short
        if differs.any():
            raise PluginError(
                f"The feature '{feature.name}' looks ahead: its value on {market.day(differs.any(axis=1).argmax())} "
                f"changes when the data after {market.day(row)} is cut off."
            )
    refuse_foresight(feature, market, whole)


def refuse_foresight(feature: Feature, market: Market, values: np.ndarray) -> None:
    """Catch look-ahead that is stored in the data itself, which truncating the data cannot reveal."""
    finding = foresight(values, market) if feature.kind in ("column", "plug-in") else None
    if finding := finding or (feature.kind == "column" and foresight_at_updates(values, market)):
        raise PluginError(
            f"The feature '{feature.name}' looks ahead: {finding}, which no honest signal does. "
            "Date each value by the close at which it was known."
        )
