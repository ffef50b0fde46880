import numpy as np
import pytest
from samples import ragged, random_prices
from skfolio import RiskMeasure
from skfolio.optimization import HierarchicalRiskParity, InverseVolatility, MeanRisk

from foliogym.core.errors import PluginError, SettingError
from foliogym.evaluation import backtest

PRICES = random_prices(110, 5)


def weights_of(policy, prices=PRICES, **options):
    return backtest(prices, {"it": policy}, **options).weights["it"]


def window(row, lookback=60):
    return PRICES.pct_change().iloc[row - lookback + 1 : row + 1]


def test_hrp_is_skfolio_s_on_the_trailing_window_and_is_kept_between_monthly_fits():
    weights = weights_of("hrp:lookback=60")
    for row, fitted_on in [(60, 60), (81, 60), (82, 82), (108, 104)]:  # 261 weekdays a year: 22 a month.
        expected = HierarchicalRiskParity().fit(window(fitted_on)).weights_
        np.testing.assert_allclose(weights.loc[PRICES.index[row]], expected, atol=1e-12)


def test_a_later_start_does_not_move_the_fits():
    late = weights_of("skfolio:lookback=60", start=PRICES.index[90])
    np.testing.assert_allclose(late, weights_of("skfolio:lookback=60").loc[late.index], atol=1e-15)


@pytest.mark.parametrize(("settings", "options"), [(",refit=1", {}), ("", {"rebalance": 7})])
def test_each_decision_can_have_its_own_fit(settings, options):
    inverse = 1 / window(67).std()
    weights = weights_of(f"skfolio:lookback=60{settings}", **options)
    np.testing.assert_allclose(weights.iloc[7], inverse / inverse.sum(), atol=1e-12)


def test_settings_reach_the_optimiser():
    weights = weights_of("skfolio:optimiser=MeanRisk,risk_measure=cvar,max_weights=0.22,lookback=60,refit=99")
    expected = MeanRisk(risk_measure=RiskMeasure.CVAR, max_weights=0.22).fit(window(60)).weights_
    np.testing.assert_allclose(weights.iloc[0], expected, atol=1e-6)


def test_an_optimiser_is_a_policy_as_it_is_and_stays_unfitted():
    optimiser, prices = InverseVolatility(), random_prices(300, 3)
    result = backtest(prices, [optimiser, "skfolio"])
    np.testing.assert_array_equal(result.weights["InverseVolatility"], result.weights["skfolio"])
    assert not hasattr(optimiser, "weights_")


def test_assets_join_after_a_full_window_and_leave_at_once():
    weights = backtest(ragged(PRICES).assign(FLAT=1.0), "hrp:lookback=30").decisions["hrp"]
    assert weights.A1.ne(0).idxmax() == PRICES.index[22 + 30]
    assert not weights.FLAT.any()
    assert weights.A3.iloc[-1] == 0
    np.testing.assert_allclose(weights.sum(axis=1), 1)


@pytest.mark.parametrize("assets", [1, 2, 3])
def test_hrp_takes_few_assets(assets):
    first = weights_of("hrp:lookback=60", PRICES.iloc[:, :assets]).iloc[0]
    assert first.min() > 0
    assert first.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("policy", "error", "message"),
    [
        ("skfolio:optimiser=MeanRsk", SettingError, "Did you mean 'MeanRisk'"),
        ("skfolio:optimiser=3", SettingError, "not one of skfolio's"),
        ("skfolio:optimiser=StackingOptimization", SettingError, "needs arguments"),
        ("hrp:lookbak=5", SettingError, "Did you mean 'lookback'"),
        ("hrp:risk_measure=cvr", SettingError, "Did you mean 'cvar'"),
        ("skfolio:optimiser=MeanRisk,min_return=1,lookback=60", PluginError, "MeanRisk failed on 2015-03-26"),
    ],
)
def test_mistakes_get_one_clear_line(policy, error, message):
    with pytest.raises(error, match=message) as caught:
        weights_of(policy)
    assert "\n" not in str(caught.value)


def test_min_variance_of_many_assets_meets_the_conditions_of_an_optimum():
    prices = random_prices(140, 150) * random_prices(140, 1, seed=1).to_numpy()
    weights = backtest(prices, "min-variance:lookback=100").weights["min-variance"]
    for day in weights.index[::13]:
        held = weights.loc[day].to_numpy()
        risks = prices.pct_change().loc[:day].iloc[-100:].cov().to_numpy() @ held
        assert held.sum() == pytest.approx(1) and 1 < (held > 0).sum() < 100
        assert risks.min() == pytest.approx(risks @ held, rel=1e-6)


@pytest.mark.parametrize("setting", ["max_turnover=0.1", "transaction_costs=0.001"])
def test_a_setting_that_needs_holdings_is_refused(setting):
    with pytest.raises(SettingError, match="needs the current holdings"):
        backtest(PRICES, f"skfolio:optimiser=MeanRisk,{setting}")


def test_a_limit_on_tracking_error_is_against_the_benchmark():
    policy = "skfolio:optimiser=MeanRisk,lookback=60,max_tracking_error=0.001"
    weights = backtest(PRICES, policy, benchmark="A0").decisions["skfolio"].iloc[0]
    returns = PRICES.pct_change().iloc[1:61]
    assert np.sqrt(((returns @ weights - returns.A0) ** 2).sum() / 59) == pytest.approx(0.001, rel=0.02)
