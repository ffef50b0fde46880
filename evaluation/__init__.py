"""Comparing policies on equal terms."""

from ..agents.look_ahead import Leak
from .auditing import audit
from .backtesting.backtest import backtest
from .orders.allocate import allocate
from .orders.allocation import Allocation
from .result import Result
from .tuning.tune import Tuning, tune

__all__ = ["Allocation", "Leak", "Result", "Tuning", "allocate", "audit", "backtest", "tune"]
