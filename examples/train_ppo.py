"""Train PPO on the example prices, save it, and test it on the days that it never saw."""

from foliogym.agents import load_run, train
from foliogym.evaluation import backtest
from foliogym.markets import load_market

market = load_market(assets=["AAPL", "JNJ", "JPM", "KO", "XOM"])
train(market, steps=100_000, out="runs/example", overwrite=True)

result = backtest(market, [load_run("runs/example"), "hold"])
print(result.metrics[["cagr", "sharpe", "max_drawdown", "turnover"]].round(3))
