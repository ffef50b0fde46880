"""Compare built-in policies and one of your own in one backtest, on the same terms."""

from foliogym import backtest, load_market


def momentum(observation):
    """Equal weights on the five best stocks of the last 250 days."""
    gains = observation.prices.iloc[-1] / observation.prices.iloc[-251]
    return dict.fromkeys(gains.nlargest(5).index, 0.2)


policies = ["eg", "ons", "min-variance", "fixed:KO=0.6,XOM=0.4", momentum]
result = backtest(load_market(), policies, start="2010", rebalance="monthly", cost_bps=10)
print(result.metrics[["cagr", "sharpe", "max_drawdown", "turnover"]].round(3))
