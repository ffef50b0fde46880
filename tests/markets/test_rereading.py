"""A saved run reads its data again as it was read the first time."""

import pytest
from samples import random_prices

from foliogym.agents import train
from foliogym.evaluation import backtest
from foliogym.markets import load_market

QUICK = {"steps": 64, "lanes": 8, "rollout_steps": 8, "batch_size": 64, "lookback": 24}


@pytest.mark.parametrize("data", ["returns", "returns/*.csv", "returns/A0.csv,returns/A1.csv"])
def test_a_run_keeps_its_files_and_options(tmp_path, monkeypatch, caplog, data):
    prices = random_prices(120, 2)
    (tmp_path / "returns").mkdir()
    for asset, returns in prices.pct_change().items():
        returns.to_csv(tmp_path / "returns" / f"{asset}.csv", header=False)
    monkeypatch.chdir(tmp_path)
    market = load_market(data, values="returns", columns="date,close")
    train(market, out="run", **QUICK)
    expected = backtest(market, "run").returns
    assert backtest(data, "run").returns.equals(expected)

    monkeypatch.chdir(tmp_path / "returns")
    assert backtest(None, tmp_path / "run").returns.equals(expected)
    assert "changed" not in caplog.text
    # Another file is read on its own terms.
    prices.to_csv(tmp_path / "prices.csv")
    assert backtest(tmp_path / "prices.csv", tmp_path / "run").returns.to_numpy() == pytest.approx(
        expected, abs=1e-6
    )
