import numpy as np
import pandas as pd
import pytest
from samples import random_prices

from foliogym.core import FoliogymError
from foliogym.evaluation import backtest

DRAGON = {
    "AGG": 0.095,
    "DJP": 0.19,
    "BIL": 0.05,
    "EEM": 0.095,
    "GLD": 0.19,
    "IEF": 0.095,
    "VIXM": 0.19,
    "SPY": 0.095,
}


@pytest.mark.parametrize(
    ("benchmark", "policy"),
    [("equal", "equal"), ("A0=0.6,A2=0.3", "fixed:A0=0.6,A2=0.3"), ("A2", "fixed:A2=1")],
)
def test_the_benchmark_runs_on_the_policies_terms(ragged_market, benchmark, policy):
    terms = {"cost_bps": "A0=30,*=10", "lag": 2, "rebalance": "weekly", "cash_rate": 0.03}
    returns = backtest(ragged_market, {"it": policy}, benchmark=benchmark, **terms).returns
    np.testing.assert_allclose(returns["it"], returns["benchmark"], atol=1e-14)


def test_weight_limits_spare_the_benchmark(market):
    weights = backtest(market, ["fixed:A0=1"], benchmark="A0", max_weight=0.5).weights
    assert (weights["benchmark"]["A0"] == 1).all()
    np.testing.assert_allclose(weights["fixed"]["A0"], 0.5)


def test_the_dragon_has_its_weights_and_sets_the_cash_rate():
    prices = random_prices(50, 8).set_axis(list(DRAGON), axis=1)
    result = backtest(prices, ["fixed:SPY=0"], benchmark="dragon", cost_bps=0)
    moves = prices.pct_change().iloc[1:]
    np.testing.assert_allclose(result.returns["benchmark"], moves @ pd.Series(DRAGON), atol=1e-14)
    np.testing.assert_allclose(result.returns["fixed"], moves["BIL"], atol=1e-14)


def test_a_benchmark_may_lie_outside_the_traded_assets(market):
    result = backtest(market, ["equal"], assets="A0,A1", benchmark="A4", cost_bps=0)
    np.testing.assert_allclose(
        result.returns["benchmark"], market.close["A4"].pct_change().iloc[1:], atol=1e-14
    )
    assert list(result.weights["equal"]) == ["A0", "A1"]


def test_an_outside_series_is_taken_as_it_is_from_when_it_exists(market, tmp_path):
    index = random_prices(400, 1, seed=9).iloc[100:].set_axis(["GC=F"], axis=1)
    index.to_csv(tmp_path / "index.csv")
    returns = backtest(market, ["equal"], benchmark=f"{tmp_path / 'index.csv'}:GC=F").returns["benchmark"]
    pd.testing.assert_series_equal(
        returns,
        index["GC=F"].pct_change().iloc[1:],
        check_names=False,
        check_freq=False,
        check_index_type=False,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"benchmark": "dragon"}, "needs AGG"),
        ({"benchmark": "dragn"}, "Did you mean 'dragon'"),
        ({"benchmark": "A0=0.5,ZZ=0.5"}, "member of the benchmark 'ZZ'"),
        ({"benchmark": "A0=60,A2=40"}, "add up to 1"),
        ({"benchmark": "A1", "start": "2015-02-01"}, "A1, which has no price on 2015-01-30"),
        ({"benchmark": "A3"}, "A3, which has no price"),
        ({"cash_rate": 2}, "0.02 for 2%"),
    ],
)
def test_a_benchmark_that_cannot_be_had_is_refused(ragged_market, options, message):
    with pytest.raises(FoliogymError, match=message):
        backtest(ragged_market, ["equal"], **options)
