"""The batched engine against the definitions, written as plain loops around the solver."""

import math

import numpy as np
import pandas as pd
import pytest
from samples import ragged, random_prices
from test_log_optimal import solve

from foliogym.agents.online.patterns import engine
from foliogym.core.errors import SettingError
from foliogym.core.progress import shown_on
from foliogym.evaluation import backtest
from foliogym.markets import load_market

PRICES = random_prices(40, 5, noise=0.03)


def weights_of(policy, prices=PRICES, **options):
    return backtest(prices, {"it": policy}, **options).weights["it"].to_numpy()


def windows(x, t, w):
    """The latest window, and those before each candidate day."""
    days = range(w + 1, t + 1) if t > w + 1 else []
    return x[t - w + 1 : t + 1].ravel(), {i: x[i - w : i].ravel() for i in days}


def correlated(w, rho):
    def match(x, t):
        now, past = windows(x, t, w)
        varied = {i: then for i, then in past.items() if min(np.ptp(now), np.ptp(then)) > 1e-12}
        return [i for i, then in varied.items() if np.corrcoef(now, then)[0, 1] >= rho - 1e-12]

    return match


def within(w, radius):
    def match(x, t):
        now, past = windows(x, t, w)
        return [i for i, then in past.items() if np.linalg.norm(now - then) <= radius]

    return match


def nearest(w, percent):
    def match(x, t):
        now, past = windows(x, t, w)
        return sorted(past, key=lambda i: round(np.linalg.norm(now - past[i]), 10))[: percent * t // 100]

    return match


def whole_history(x, t):
    return list(range(1, t + 1)) if t > 1 else []


def by_definition(prices, matchers, risks=(0.0,), blend=False, top=1.0):
    x = load_market(prices).relatives
    samples = {
        (t, e): days for t in range(len(x) - 1) for e, match in enumerate(matchers) if (days := match(x, t))
    }
    advice = np.full((len(x) - 1, len(matchers), 1 if blend else len(risks), x.shape[1]), 1 / x.shape[1])
    for (place, days), best in zip(
        samples.items(), solve(x - 1, list(samples.values()), risks=risks)[0], strict=True
    ):
        merit = np.exp(np.log(best @ x[days].T).mean(axis=1))
        advice[place] = merit @ best / merit.sum() if blend else best
    advice = advice.reshape(len(advice), -1, x.shape[1])
    wealth, portfolios = np.ones(advice.shape[1]), []
    for t, experts in enumerate(advice):
        votes = wealth * (wealth >= np.sort(wealth)[-math.ceil(top * len(wealth))] * (1 - 1e-12))
        portfolios.append(votes @ experts / votes.sum())
        wealth = wealth * (experts @ x[t + 1])
    return portfolios


GRID = [correlated(w, rho) for w in (1, 2) for rho in (0, 0.25, 0.5, 0.75)]
CASES = {
    "corn:window=3,rho=-0.2": {"matchers": [correlated(3, -0.2)]},
    "corn-k:window=2,levels=4,top=0.25": {"matchers": GRID, "top": 0.25},
    "racorn-k:window=2,levels=4,top=0.25,max_risk=0.2,risks=3": {
        "matchers": GRID,
        "top": 0.25,
        "risks": (0, 0.1, 0.2),
    },
    "racorn-c-k:window=2,levels=4,top=0.5,max_risk=0.2,risks=2": {
        "matchers": GRID,
        "top": 0.5,
        "risks": (0, 0.2),
        "blend": True,
    },
    "bk:window=2,levels=3,radius=0.17": {
        "matchers": [within(w, 0.17 / k) for w in (1, 2) for k in (1, 2, 3)] + [whole_history]
    },
    "bnn:window=2,levels=3": {
        "matchers": [nearest(w, p) for w in (1, 2) for p in (2, 27, 52)] + [whole_history]
    },
}
# Returns on a grid give constant windows, equal distances and twins.
TICKS = pd.DataFrame(
    np.cumprod(1 + np.random.default_rng(0).integers(-1, 2, (40, 3)) / 25, axis=0), columns=[*"ABC"]
)


@pytest.mark.parametrize("prices", [PRICES, TICKS], ids=["smooth", "ticks"])
@pytest.mark.parametrize("policy", CASES)
def test_the_engine_follows_the_definition(policy, prices):
    np.testing.assert_allclose(weights_of(policy, prices), by_definition(prices, **CASES[policy]), atol=1e-6)


@pytest.mark.parametrize("policy", ["corn-k:window=2", "bnn:window=2"])
def test_the_size_of_a_block_changes_nothing(policy, monkeypatch):
    whole = weights_of(policy, ragged(PRICES))
    monkeypatch.setattr(engine, "room_on", lambda _: 100)
    np.testing.assert_allclose(weights_of(policy, ragged(PRICES)), whole, atol=1e-10)


def test_a_repeating_market_is_learned():
    prices = pd.DataFrame(np.cumprod(np.tile(1 + 0.1 * np.eye(3), (12, 1)), axis=0), columns=[*"ABC"])
    returns = backtest(prices, "corn-k", cost_bps=0).returns["corn-k"]
    np.testing.assert_allclose(returns.iloc[-10:], 0.1)


def test_a_job_that_cannot_finish_is_refused_before_it_starts():
    prices = pd.DataFrame(1.0, range(300_000), [*"AB"])
    with (
        shown_on(lambda *_: pytest.fail("The work began.")),
        pytest.raises(SettingError, match=r"300,000 bars of 2 assets would take about \d+ hours.*max_hours="),
    ):
        backtest(prices, ["up", "corn-k"])


def test_a_job_that_cannot_fit_is_refused():
    with pytest.raises(SettingError, match="GB of memory"):
        backtest(PRICES, "racorn-k:window=1000,levels=1000,risks=1000,max_hours=1e9")
