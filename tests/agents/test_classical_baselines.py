"""Each classical portfolio against an answer that is found in another way."""

import numpy as np
import pandas as pd
import pytest
from samples import random_prices
from scipy.optimize import minimize
from skfolio.optimization import RiskBudgeting
from sklearn.covariance import LedoitWolf

from foliogym.core.errors import SettingError
from foliogym.evaluation import backtest

LOOKBACK = 30


def correlated(assets, bars=LOOKBACK + 6):
    rng = np.random.default_rng(assets)
    common = rng.normal(0, 0.01, (bars, 1)) * rng.uniform(0.2, 1.5, assets)
    returns = common + rng.normal(0, 0.01, (bars, assets)) * rng.uniform(0.5, 2, assets)
    return random_prices(bars, assets, noise=0) * np.cumprod(1 + returns, axis=0)


def decisions(prices, spec, **options):
    return backtest(prices, {"it": spec}, **options).decisions["it"]


def last_decision(prices, name, settings=""):
    """The weights, and the returns that they were chosen from."""
    weights = decisions(prices, f"{name}:lookback={LOOKBACK},{settings}").iloc[-1]
    return weights.to_numpy(), prices.pct_change().loc[: weights.name].iloc[-LOOKBACK:].to_numpy()


def covariance_of(returns, shrinkage):
    return (
        LedoitWolf().fit(returns).covariance_ * LOOKBACK / (LOOKBACK - 1) if shrinkage else np.cov(returns.T)
    )


def on_the_simplex(objective, assets):
    invested = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    start, bounds = np.full(assets, 1 / assets), [(0, 1)] * assets
    return minimize(
        objective, start, bounds=bounds, constraints=invested, tol=1e-14, options={"maxiter": 999}
    ).x


@pytest.mark.parametrize("assets", [6, 45])
def test_shrunk_minimum_variance_is_a_solver_s_on_sklearn_s_covariance(assets):
    weights, returns = last_decision(correlated(assets), "min-variance", "shrinkage=ledoit-wolf")
    covariance = 1e4 * covariance_of(returns, shrinkage=True)
    np.testing.assert_allclose(weights, on_the_simplex(lambda w: w @ covariance @ w, assets), atol=1e-5)


@pytest.mark.parametrize("shrinkage", ["", "shrinkage=ledoit-wolf"])
@pytest.mark.parametrize("assets", [6, 45])
def test_mean_variance_maximises_its_utility(assets, shrinkage):
    weights, returns = last_decision(correlated(assets), "mean-variance", f"risk_aversion=60,{shrinkage}")
    means, covariance = returns.mean(axis=0), covariance_of(returns, shrinkage)
    expected = on_the_simplex(lambda w: 100 * (30 * w @ covariance @ w - means @ w), assets)
    np.testing.assert_allclose(weights, expected, atol=1e-5)
    assert 1 < np.count_nonzero(weights) < assets


@pytest.mark.parametrize("shrinkage", ["", "shrinkage=ledoit-wolf"])
@pytest.mark.parametrize("assets", [2, 6, 45])
def test_risk_parity_has_equal_risk_contributions(assets, shrinkage):
    weights, returns = last_decision(correlated(assets), "risk-parity", shrinkage)
    contributions = weights * (covariance_of(returns, shrinkage) @ weights)
    np.testing.assert_allclose(contributions / contributions.sum(), 1 / assets, rtol=1e-7)
    assert weights.min() > 0 and weights.sum() == pytest.approx(1)


def test_risk_parity_is_skfolio_s_and_leaves_out_what_has_no_risk():
    prices = correlated(6).assign(BILL=1.0001 ** np.arange(LOOKBACK + 6))
    weights, returns = last_decision(prices, "risk-parity")
    np.testing.assert_allclose(weights, [*RiskBudgeting().fit(returns[:, :-1]).weights_, 0], atol=1e-4)


def test_risk_parity_refuses_a_perfect_hedge_unless_it_is_shrunk():
    prices = correlated(3)
    prices["SHORT"] = (1 - prices.A0.pct_change().fillna(0)).cumprod()
    with pytest.raises(SettingError, match=r"no solution on 2015-02-12.*shrinkage=ledoit-wolf"):
        last_decision(prices, "risk-parity")
    assert last_decision(prices, "risk-parity", "shrinkage=ledoit-wolf")[0].min() > 0


def test_inverse_volatility_has_its_closed_form_with_more_assets_than_bars():
    weights, returns = last_decision(correlated(45), "inverse-volatility", "refit=1")
    inverse = 1 / returns.std(axis=0)
    np.testing.assert_allclose(weights, inverse / inverse.sum(), atol=1e-12)


@pytest.mark.parametrize("long_short", [False, True])
def test_momentum_is_twelve_months_without_the_last(long_short):
    prices = random_prices(40, 11, noise=0.05).set_axis(pd.date_range("2015-01", periods=40, freq="ME"))
    prices.iloc[:30, 0] = np.nan  # It never has a year of history, so ten are ranked.
    weights = decisions(prices, f"momentum:long_short={long_short}")
    ranks = (prices.shift(1) / prices.shift(12)).rank(axis=1).iloc[12:-1]
    np.testing.assert_allclose(weights, (ranks > 7) / 3 - long_short * (ranks <= 3) / 3)


def test_momentum_holds_one_asset_at_least_and_never_on_both_sides():
    prices, spec = correlated(3), "momentum:lookback=5,skip=0"
    best = prices.pct_change(5).iloc[5:-1].idxmax(axis=1)
    np.testing.assert_array_equal(decisions(prices, f"{spec},top=0.01"), pd.get_dummies(best))
    assert (np.sort(decisions(prices, f"{spec},top=0.5,long_short=true")) == [-1, 0, 1]).all()
    assert not decisions(prices[["A0"]], f"{spec},long_short=true").to_numpy().any()


@pytest.mark.parametrize(
    ("spec", "message"),
    [("momentum:lookback=10", "skip 22 of its 10"), ("momentum:top=0.6,long_short=true", "overlap")],
)
def test_momentum_refuses_settings_that_are_at_odds(spec, message):
    with pytest.raises(SettingError, match=message):
        decisions(correlated(3), spec)
