"""`report.html`: a backtest as one page that opens offline."""

from .page import render

__all__ = ["render"]
