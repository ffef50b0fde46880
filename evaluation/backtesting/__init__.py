"""`backtest`: its inputs, the fitting before it, and the checks on what policies decide."""
