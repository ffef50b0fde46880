"""Train PPO on the example prices, save it, and test it on the days that it never saw."""

from foliogym import backtest, load_market, load_run, train

market = load_market(assets=["AAPL", "JNJ", "JPM", "KO", "XOM"])
train(market, steps=100_000, out="runs/example", overwrite=True)

result = backtest(market, [load_run("runs/example"), "hold"])
print(result.metrics[["cagr", "sharpe", "max_drawdown", "turnover"]].round(3))
