"""Batched log-optimal (Kelly) portfolios for many samples of days, on any device."""

from .samples import room_on
from .solver import Returns, log_optimal

__all__ = ["Returns", "log_optimal", "room_on"]
