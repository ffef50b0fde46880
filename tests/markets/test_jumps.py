import numpy as np
import pandas as pd
import pytest
from samples import as_ohlcv, random_prices

from foliogym.core.errors import DataError
from foliogym.evaluation import backtest
from foliogym.markets import load_market

DAILY = random_prices(120, 3)
MONTHLY = random_prices(120, 3, noise=0.06).set_axis(pd.date_range("2010-01-31", periods=120, freq="ME"))


def jumped(prices, factor, rows=slice(50, None)):
    prices = prices.copy()
    prices.iloc[rows, 1] *= factor
    return prices


def wild(bars, assets, seed):
    """Tails as fat as those of small stocks."""
    moves = 0.02 * np.random.default_rng(seed).standard_t(3, (bars, assets))
    return random_prices(bars, assets, noise=0) * np.exp(moves.cumsum(axis=0))


@pytest.mark.parametrize("prices", [DAILY, MONTHLY])
@pytest.mark.parametrize("factor", [1 / 2, 1 / 3, 1 / 20, 4, 100, 1 / 1000])
def test_a_split_is_refused_until_it_is_settled(prices, factor):
    raw = jumped(prices, factor)
    with pytest.raises(DataError, match=rf"A1 on {prices.index[50].date()}.*jumps='splits'.*jumps='real'"):
        load_market(raw)
    np.testing.assert_array_equal(load_market(raw, jumps="real").close, raw)
    market = load_market(raw, jumps="splits")
    np.testing.assert_allclose(market.close, prices)
    np.testing.assert_array_equal(market.columns["unadjusted_close"], raw)
    assert "Took out 1 jump" in market.notes[0]


@pytest.mark.parametrize("factor", [0.8, 0.6, 0.42, 1.5, 3.5])
def test_other_moves_are_returns(factor):
    assert not load_market(jumped(DAILY, factor)).notes


def test_a_split_across_a_gap_scales_the_whole_bar():
    prices = DAILY.copy()
    prices.iloc[48:50, 1] = np.nan
    market, true = load_market(as_ohlcv(jumped(prices, 0.5)), jumps="splits"), load_market(as_ohlcv(prices))
    np.testing.assert_allclose(market.columns["high"], true.columns["high"])


def test_a_slip_of_unit_is_refused_even_among_wild_prices():
    prices = load_market(wild(1000, 100, 0)).close.copy()
    prices.attrs = {}
    with pytest.raises(DataError, match="jump of A1"):
        load_market(jumped(prices, 0.01, slice(300, 303)))
    np.testing.assert_allclose(load_market(jumped(DAILY, 0.01, slice(30, 33)), jumps="splits").close, DAILY)


def test_many_large_moves_make_a_few_jumps_chance_but_not_many():
    refused = 0
    for seed in range(20):
        prices = wild(1000, 100, seed).clip(1e-3)
        try:
            load_market(prices)
        except DataError:
            refused += 1
        prices.iloc[500:, :25] /= 2
        with pytest.raises(DataError, match="more in the data"):
            load_market(prices)
    assert refused <= 1


def test_adjusted_prices_and_settled_ones_need_no_option():
    raw = jumped(DAILY, 0.5)
    market = load_market(as_ohlcv(raw).rename(columns={"close": "Adj Close"}))
    assert load_market(market.close[40:60]).close.equals(market.close[40:60])
    doubling = pd.DataFrame({"CASH": 1.0, "STOCK": [1.0, 2.0] * 10})
    assert backtest(doubling, "equal", cost_bps=0).metrics.final_wealth["equal"] == pytest.approx(
        1.5 * 1.125**9
    )


def test_a_benchmark_with_a_split_is_refused(tmp_path):
    jumped(DAILY, 0.5).assign(**{"Adj Close": lambda table: table.A1}).iloc[:, 3:].to_csv(
        tmp_path / "adjusted.csv"
    )
    jumped(DAILY, 0.5).to_csv(tmp_path / "raw.csv")
    with pytest.raises(DataError, match="looks like a split"):
        backtest(DAILY, "hold", benchmark=f"{tmp_path / 'raw.csv'}:A1")
    result = backtest(DAILY, "hold", benchmark=f"{tmp_path / 'adjusted.csv'}:Adj Close")
    assert result.metrics.final_wealth["benchmark"] == pytest.approx(
        DAILY.A1.iloc[-1] / DAILY.A1.iloc[0] / 2, rel=1e-3
    )
