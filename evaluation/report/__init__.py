"""A backtest's output: `report.html`, which opens offline, and the tables behind it."""
