"""Prices, and the days on which each asset can be traded."""

from .gaps import DELISTING_BARS
from .loading import load_market
from .market import Market
from .series import load_series
from .windows import window_rows

__all__ = ["DELISTING_BARS", "Market", "load_market", "load_series", "window_rows"]
