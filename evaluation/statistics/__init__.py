"""Significance tests, multiple-testing corrections and robustness checks for backtests."""
