"""Comparing policies on equal terms."""

from .backtesting import backtest
from .result import Result

__all__ = ["Result", "backtest"]
