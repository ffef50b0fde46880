import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import stockstats
import torch
from samples import as_ohlcv, ragged, random_prices

from foliogym.core import FoliogymError, PluginError
from foliogym.features import FEATURES, indicator, resolve_features
from foliogym.features.covariance import RollingCovariance
from foliogym.features.indicators import compute_together, share_with_past
from foliogym.markets import load_market

PRICES = ragged(random_prices(200, 5))
TABLE = as_ohlcv(PRICES)
MARKET = load_market(TABLE)
PRICE_COLUMNS = ["open", "high", "low", "close"]


def observations(data, **options):
    """Every observation of an episode, by field."""
    env = gym.make("foliogym.envs:Portfolio-v0", market=data, lookback=30, **options).unwrapped
    seen, ended = [env.reset()[0]], False
    while not ended:
        observation, _, _, ended, _ = env.step(np.linspace(0, 0.1, len(env.assets)))
        seen.append(observation)
    return env.unpack(np.array(seen))


@pytest.mark.parametrize(
    "name", ["macd", "rsi_30", "cci_30", "dx_30", "close_30_sma", "close_60_sma", "atr_14"]
)
def test_indicators_equal_stockstats_for_each_asset_whatever_the_order_of_rows(name):
    market = load_market(TABLE.sample(frac=1, random_state=0))
    ours = pd.DataFrame(indicator(market, name), market.dates, market.assets)
    for asset, bars in TABLE.groupby("tic"):
        theirs = stockstats.wrap(bars.drop(columns="tic"))[name]
        np.testing.assert_allclose(ours.loc[theirs.index, asset], theirs, rtol=1e-12)


@pytest.mark.parametrize("name", FEATURES.built_in)
def test_no_feature_looks_ahead(name):
    (feature,) = resolve_features([name], MARKET)
    for row in (75, 102, 150, 170):
        cut = load_market(TABLE[TABLE.date <= PRICES.index[row]])
        np.testing.assert_allclose(feature.values(cut), feature.values(MARKET)[: row + 1], rtol=1e-12)


@pytest.mark.parametrize("options", [{}, {"covariance": "summary", "lag": 2}])
def test_the_future_changes_no_observation(options):
    later = (TABLE.date > PRICES.index[120]).to_numpy()
    scrambled = TABLE.copy()
    scrambled.loc[later, PRICE_COLUMNS] *= np.random.default_rng(0).uniform(0.5, 2, (later.sum(), 1))
    before, after = (
        observations(TABLE, **options),
        observations(load_market(scrambled, jumps="real"), **options),
    )
    for name in before:
        np.testing.assert_array_equal(before[name][:91], after[name][:91], name)
    assert (before["close_delta"][91] != after["close_delta"][91]).all()


def test_observations_ignore_the_unit_of_each_price():
    rescaled = TABLE.copy()
    rescaled[PRICE_COLUMNS] *= TABLE.tic.map({"A0": 1e3, "A1": 1e-3, "A2": 7, "A3": 1, "A4": 0.1}).to_numpy()[
        :, None
    ]
    before, after = (
        observations(table, features="default,atr_14,boll_ub,wr_10") for table in (TABLE, rescaled)
    )
    for name in before:
        np.testing.assert_allclose(before[name], after[name], atol=1e-4, err_msg=name)


def test_covariance_equals_that_of_pandas():
    prices = random_prices(60, 4)
    returns = prices.pct_change()

    def in_units(covariance):
        return np.sign(covariance) * np.sqrt(np.abs(covariance) * load_market(prices).periods_per_year) / 0.25

    full, summary = observations(prices), observations(prices, covariance="summary")
    for step in (0, 13, 29):
        matrix = returns.iloc[step + 1 : step + 31].cov().to_numpy()
        np.testing.assert_allclose(full["covariance"][step], in_units(matrix), atol=1e-4)
        np.testing.assert_allclose(summary["variance"][step], in_units(matrix.diagonal()), atol=1e-4)
        np.testing.assert_allclose(
            summary["benchmark_covariance"][step], in_units(matrix.mean(axis=1)), atol=1e-4
        )
        np.testing.assert_allclose(
            summary["holdings_covariance"][step], in_units(matrix @ summary["holdings"][step]), atol=1e-4
        )


@pytest.mark.parametrize("assets", [3, 12])  # The matrices of few assets are kept, and those of many are not.
def test_each_lane_gets_the_covariance_with_its_own_portfolio(assets):
    prices, rng = random_prices(150, assets), np.random.default_rng(0)
    rows, weights = rng.integers(20, 150, 60), rng.normal(size=(60, assets)).astype(np.float32)
    covariance = RollingCovariance(load_market(prices), 20, torch.device("cpu"))
    matrices = prices.pct_change().rolling(20).cov().to_numpy().reshape(150, assets, assets)
    np.testing.assert_allclose(
        covariance.with_portfolio(torch.tensor(rows), torch.tensor(weights)),
        np.einsum("lab,lb->la", matrices[rows], weights),
        atol=1e-9,
    )


def test_a_late_listing_is_unseen_and_unheld_until_it_has_history():
    seen = observations(TABLE)
    assert seen["available"][:, 1].argmax() == 40
    assert not any(values[:40, ..., 1].any() for values in seen.values())
    assert seen["holdings"][41, 1] > 0


def test_columns_of_the_data_are_standardised_on_the_window():
    prices = random_prices(100, 3).assign(VIX=np.linspace(10, 30, 100))
    vix = observations(prices, assets="A0,A1,A2", features="VIX")["VIX"]
    assert (vix == vix[:, :1]).all()
    assert (vix.mean(), vix.std()) == pytest.approx((0, 1), abs=1e-5)
    assert observations(TABLE, features="volume")["volume"].std(axis=1).min() > 0


def momentum(market):
    return market.close.ffill().pct_change(5)


def tomorrow(market):
    return market.close.shift(-1)


def centred(market):
    return market.close - market.close.mean()


def test_a_plug_in_becomes_a_field():
    prices = random_prices(100, 3)
    expected = prices.pct_change(5).to_numpy()[30:]
    np.testing.assert_allclose(
        observations(prices, features=[momentum])["momentum"],
        (expected - expected.mean()) / expected.std(),
        atol=1e-5,
    )


@pytest.mark.parametrize("feature", ["close_1_s", tomorrow, centred])
def test_a_feature_that_looks_ahead_is_refused(feature):
    with pytest.raises(PluginError, match="looks ahead"):
        resolve_features([feature], MARKET)


@pytest.mark.parametrize(
    ("feature", "message"),
    [("macdd", "Did you mean 'macd'"), ("vr", "needs volume"), (lambda market: [1, 2], "gave shape")],
)
def test_a_feature_that_cannot_be_computed_is_refused(market, feature, message):
    with pytest.raises(FoliogymError, match=message):
        resolve_features([feature], market)


def test_closes_only_are_pointed_out(caplog):
    observations(TABLE)
    assert not caplog.text
    observations(PRICES, features="default,atr_14")
    assert "cci_30, dx_30, atr_14" in caplog.text


def test_indicators_shared_with_the_past_are_those_that_it_would_compute():
    market, names = load_market(TABLE), ["macd", "dx_30", "close_30_sma"]
    compute_together(market, names)
    share_with_past(market, past := market.until(120), names)
    for name in names:
        assert np.shares_memory(indicator(past, name), indicator(market, name))
        np.testing.assert_allclose(indicator(past, name), indicator(market.until(120), name), rtol=1e-12)
