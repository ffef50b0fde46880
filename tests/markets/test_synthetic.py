import numpy as np
import pytest
from scipy.optimize import minimize

from foliogym.core import SettingError
from foliogym.evaluation import backtest
from foliogym.evaluation.edge import edge_captured
from foliogym.markets import load_market
from foliogym.markets.datasets.synthetic import process_of


@pytest.mark.parametrize("name", ["trend", "reversal", "regimes"])
def test_the_oracles_forecasts_are_calibrated_and_leave_nothing_to_find(name):
    market = load_market(f"synthetic:{name}:bars=60000")
    returns = market.relatives - 1
    forecasts = process_of(market).signals(returns)[:-1]
    errors = returns[1:] - forecasts
    assert (forecasts * returns[1:]).sum() / (forecasts**2).sum() == pytest.approx(1, abs=0.06)
    for bars in (1, 10, 50):
        past = market.close.pct_change(bars).to_numpy()[bars:-1]
        assert abs(np.corrcoef(past.ravel(), errors[bars:].ravel())[0, 1]) < 0.006


def test_the_kelly_weights_maximise_the_samples_log_growth():
    market = load_market("synthetic:kelly")
    best = minimize(lambda w: -1e3 * np.log(market.relatives @ [*w, 1 - w.sum()]).mean(), [0.3, 0.3]).x
    np.testing.assert_allclose(best, [4 / 7, 2 / 7], atol=0.005)
    np.testing.assert_allclose(
        backtest(market, ["oracle"], start="2090").weights["oracle"].mean(), [4 / 7, 2 / 7, 1 / 7]
    )


def test_expected_growth_is_what_a_long_path_realises():
    scores = edge_captured("synthetic:regimes:strength=0.01", ["equal"], bars=30_000)
    realised = backtest("synthetic:regimes:strength=0.01,bars=30000", ["oracle"]).returns["oracle"]
    assert scores.expected_growth["oracle"] == pytest.approx(252 * np.log1p(realised).mean(), rel=0.03)
    assert list(scores.share[["equal", "oracle"]]) == [0, 1]


def test_a_source_names_its_path_again_and_mistakes_get_advice():
    market = load_market("synthetic:trend:assets=3,bars=50,seed=7")
    assert (
        load_market(market.source).digest
        == market.digest
        != load_market("synthetic:trend:assets=3,bars=50").digest
    )
    with pytest.raises(SettingError, match="Did you mean 'trend'"):
        load_market("synthetic:trnd")
    with pytest.raises(SettingError, match="synthetic market"):
        backtest(market.close, ["oracle"])
