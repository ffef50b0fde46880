import numpy as np
import pytest
from samples import as_ohlcv, random_prices

from foliogym.cli import main
from foliogym.core.errors import PluginError
from foliogym.evaluation import allocate, audit, backtest


class Winner:
    """Holds the best asset of the bar that ends `ahead` bars later, but only from the row `since`."""

    def __init__(self, ahead=0, since=0):
        self.ahead, self.since = ahead, since

    def plan(self, scenario):
        days, relatives = scenario.days, scenario.market.relatives
        return np.eye(relatives.shape[1])[relatives[days + self.ahead * (days >= self.since)].argmax(axis=1)]


class Survivors:
    def plan(self, scenario):
        alive = scenario.market.close.iloc[-1].notna().to_numpy()
        return np.tile(alive / alive.sum(), (len(scenario.days), 1))


@pytest.mark.parametrize("since", [0, 137, 390])
def test_the_first_day_of_a_leak_is_named(market, since):
    assert audit(market, Winner(1, since)).date == market.day(since)


@pytest.mark.parametrize("policy", [Winner, "eg", "hold", lambda seen: seen.holdings * 0.5 + 0.1])
def test_honest_policies_pass(ragged_market, policy):
    assert audit(ragged_market, policy, assets="A0,A2,A3", lag=1, cuts=5) is None


def test_hindsight_and_survivorship_are_found(ragged_market):
    assert audit(ragged_market, "best-stock") is not None
    assert audit(ragged_market, Survivors).date == ragged_market.day(0)


def test_features_are_audited(market):
    bars = as_ohlcv(random_prices(100, 3))
    assert audit(market, feature=lambda market: market.close / market.close.mean()).date == market.day(0)
    assert audit(bars, feature=lambda market: market.columns["volume"].shift(-1)).date == market.day(0)
    assert audit(market, feature="close_1_s").date == market.day(0)
    assert audit(bars, feature="rsi_30", cuts=4) is None
    assert audit(market, feature=lambda market: market.close.pct_change()) is None


def test_a_plug_in_that_peeks_is_refused_unless_it_says_so(market):
    class Yardstick(Winner):
        hindsight = True

    class Fitted(Winner):
        def fit(self, scenario):
            return self

    for run in (backtest, allocate):
        with pytest.raises(PluginError, match="looks ahead"):
            run(market, Winner(1))
    with pytest.raises(PluginError, match="looks ahead"):
        backtest(market, Fitted(1), walk_forward=True)
    assert backtest(market, Yardstick(1)).metrics.hindsight["Yardstick"]
    assert backtest(market, Winner(1), audit=False).metrics.sharpe["Winner"] > 10


def test_unseeded_randomness_is_not_called_a_leak(market):
    class Dice:
        def plan(self, scenario):
            return np.random.default_rng().dirichlet(np.ones(5), len(scenario.days))

    with pytest.raises(PluginError, match="Seed its randomness"):
        backtest(market, Dice)


def test_the_command_fails_on_a_leak(capsys):
    with pytest.raises(SystemExit, match="1"):
        main(["audit", "--feature", "close_1_s", "--data", "synthetic:trend:bars=300,assets=3"])
    assert "looks ahead, first on" in capsys.readouterr().out
