import empyrical
import numpy as np
import pandas as pd
import pytest

from foliogym.evaluation import backtest


@pytest.mark.parametrize("policy", ["ons", "random"])
def test_metrics_agree_with_empyrical(market, policy):
    result = backtest(market, [policy], cash_rate=0.03)
    returns, benchmark, periods = result.returns[policy], result.returns["benchmark"], market.periods_per_year
    cash = 1.03 ** (1 / periods) - 1
    alpha, beta = empyrical.alpha_beta(returns, benchmark, cash, annualization=1)
    expected = {
        "final_wealth": 1 + empyrical.cum_returns_final(returns),
        "cagr": empyrical.annual_return(returns, annualization=periods),
        "volatility": empyrical.annual_volatility(returns, annualization=periods),
        "sharpe": empyrical.sharpe_ratio(returns, cash, annualization=periods),
        "sortino": empyrical.sortino_ratio(returns, cash, annualization=periods),
        "calmar": empyrical.calmar_ratio(returns, annualization=periods),
        "max_drawdown": -empyrical.max_drawdown(returns),
        "tracking_error": empyrical.annual_volatility(returns - benchmark, annualization=periods),
        "information_ratio": empyrical.excess_sharpe(returns, benchmark) * np.sqrt(periods),
        "excess_return": (returns - benchmark).mean() * periods,
        "alpha": alpha * periods,
        "beta": beta,
    }
    assert result.metrics.loc[policy, list(expected)].to_dict() == pytest.approx(expected, rel=1e-9)


def test_costs_are_turnover_times_the_rate(market):
    metrics = backtest(market, ["random"], cost_bps=20).metrics
    np.testing.assert_allclose(metrics.costs, metrics.turnover * 0.002)


def test_doubling_in_two_years_and_ratios_without_risk():
    prices = pd.DataFrame(
        {"A": 2 ** (np.arange(25) / 24)}, pd.date_range("2020-01-31", periods=25, freq="ME")
    )
    metrics = backtest(prices, ["hold"], cost_bps=0).metrics.loc["hold"]
    assert metrics.cagr == pytest.approx(0.41421356)
    assert metrics[["sharpe", "sortino", "calmar", "information_ratio"]].isna().all()
