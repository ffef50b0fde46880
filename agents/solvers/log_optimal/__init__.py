"""Log-optimal portfolios for many samples of days at once, on any device."""

from .samples import room_on
from .solver import GAP, Returns, log_optimal

__all__ = ["GAP", "Returns", "log_optimal", "room_on"]
