"""Comparing policies on equal terms."""

from .allocating import allocate
from .allocation import Allocation
from .auditing import audit
from .backtesting import backtest
from .look_ahead import Leak
from .result import Result
from .tuning import Tuning, tune

__all__ = ["Allocation", "Leak", "Result", "Tuning", "allocate", "audit", "backtest", "tune"]
