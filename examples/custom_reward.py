"""Plug in a reward. From the CLI: foliogym train --reward examples/custom_reward.py:cautious"""

from foliogym import backtest, train


def cautious(step):
    return step.portfolio_return - step.benchmark_return - 0.01 * step.turnover


if __name__ == "__main__":
    data = "synthetic:reversal:bars=2000,autocorrelation=-0.3"
    runs = {"usual": train(data, steps=100_000), "cautious": train(data, steps=100_000, reward=cautious)}
    print(backtest(data, runs).metrics[["cagr", "sharpe", "turnover"]].round(3))
