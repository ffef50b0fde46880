"""Prices, and the days on which each asset can be traded."""

from .loading import load_market, load_series
from .market import DELISTING_BARS, Market
from .windows import window_rows

__all__ = ["DELISTING_BARS", "Market", "load_market", "load_series", "window_rows"]
