"""The data's own columns as features: they expire, and they may not hold the future."""

import numpy as np
import pytest
from samples import as_ohlcv, random_prices

from foliogym.agents import train
from foliogym.core import PluginError
from foliogym.evaluation import audit, backtest
from foliogym.features import resolve_features
from foliogym.features.characteristics import characteristics
from foliogym.markets import load_market

PRICES = random_prices(700, 4, seed=2)
NOISE = np.random.default_rng(0).standard_normal(PRICES.shape)
TOMORROW = PRICES.pct_change().shift(-1)


def with_signal(values):
    rows = as_ohlcv(PRICES)
    return load_market(rows.assign(signal=np.asarray(values, dtype=float).ravel()))


def values_of(market):
    return resolve_features(["signal"], market)[0].values(market)


@pytest.mark.parametrize(("every", "lasts"), [(1, 10), (21, 48), (63, 133)])
def test_a_value_expires_by_the_pace_of_its_series(every, lasts):
    rows = np.arange(700)[:, None]
    known = ~np.isnan(
        values_of(with_signal(np.where((rows % every == 0) & (rows <= 378), NOISE, np.nan)))[:, 0]
    )
    assert known[:379].all() and known[378:].sum() == pytest.approx(lasts, abs=2)


LEAKS = {
    "tomorrow's return": TOMORROW,
    "with noise": TOMORROW + 0.01 * NOISE,
    "its rank": TOMORROW.rank(axis=1),
    "tomorrow's close": PRICES.shift(-1),
    "next week's return": PRICES.shift(-5) / PRICES,
    "next month's return": PRICES.shift(-21) / PRICES,
    "for one asset": np.where([1, 0, 0, 0], TOMORROW, NOISE),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_column_that_holds_the_future_is_refused(name):
    with pytest.raises(PluginError, match="'signal' looks ahead"):
        values_of(with_signal(LEAKS[name]))


def test_it_is_refused_by_every_route():
    def copied(market):
        return market.columns["signal"]

    class Follower:
        def plan(self, scenario):
            return (scenario.market.columns["signal"] > 0) / 4

    leaky, run = with_signal(TOMORROW), train(with_signal(NOISE), features="signal", steps=1, lanes=4)
    assert audit(leaky, feature=copied).date == "2015-01-01"
    for attempt in (
        lambda: audit(leaky, feature="signal"),
        lambda: train(leaky, features=[copied], steps=1),
        lambda: backtest(leaky, run),
        lambda: backtest(leaky, Follower),
    ):
        with pytest.raises(PluginError, match="looks ahead"):
            attempt()


@pytest.mark.parametrize("seed", range(10))
def test_honest_columns_pass(seed):
    prices = random_prices(60 + 70 * seed, 6, seed)
    prices["A0"] = 100 * np.cumprod(1 + np.linspace(0, 0.0002, len(prices)))  # A bill fund, as rates rise.
    rows = as_ohlcv(prices)
    honest = {"level": prices, "momentum": prices.pct_change(20), "skill": prices.pct_change().shift(-1)}
    honest["skill"] = honest["skill"] + 0.1 * np.random.default_rng(seed + 99).standard_normal(prices.shape)
    market = load_market(rows.assign(**{name: table.to_numpy().ravel() for name, table in honest.items()}))
    assert len(resolve_features([*honest, "volume", "A1"], market)) == 5


def test_a_later_split_does_not_show_in_money_volume():
    rows = as_ohlcv(PRICES)
    adjusted = rows.assign(adj_close=rows.close / 4)
    found, expected = (characteristics(load_market(table), np.array([400])) for table in (adjusted, rows))
    np.testing.assert_allclose(found[["dolvol_126d", "ami_126d"]], expected[["dolvol_126d", "ami_126d"]])
