import json
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from samples import ragged, random_prices
from scipy.optimize import minimize

from foliogym.agents import load_run, make_policy, train
from foliogym.agents.qd.generator import NOISE, Generator
from foliogym.agents.qd.member_shares import largest_correlations, member_shares
from foliogym.agents.qd.sample import Sample
from foliogym.core import PluginError, RunError, SettingError
from foliogym.evaluation import backtest

QUICK = "steps=25,population=16,learning_rate=1e-3"
INDEX = {"A0": 0.5, "A1": 0.3, "A2": 0.2}
OPTIMISERS = ["sgd", "adam", "adamw", "adamax", "nadam", "radam", "rmsprop", "adagrad", "rprop", "cma-es"]


@pytest.fixture(scope="module")
def prices():
    return random_prices(400, 12)


def fitted(prices, agent, **options):
    return train(prices, agent, **{"benchmark": INDEX, "device": "cpu", **options}).policy


def held_out(prices, policy, **options):
    options = {"benchmark": INDEX, "cost_bps": 0, "start": prices.index[300], "device": "cpu", **options}
    return backtest(prices, {"it": policy}, **options)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_a_planted_index_of_10_among_500_is_recovered(device):
    prices = random_prices(750, 500, seed=1)
    prices = prices.mul(random_prices(750, 1, seed=2).A0, axis=0)  # A common factor makes all stocks alike.
    index = pd.Series(np.linspace(0.055, 0.145, 10), prices.columns[7::50])
    weights = fitted(prices, "qd", benchmark=index.to_dict(), device=device).weights
    assert set(weights.index[:10]) == set(index.index)
    assert weights.sub(index, fill_value=0).abs().sum() < 0.05


def test_a_stronger_diversity_term_lowers_the_members_correlation():
    prices = random_prices(400, 40)
    returns = prices.pct_change().iloc[1:]
    # An index with a part that no stock explains, which all members' residuals then share.
    prices["INDEX"] = (
        1 + returns.mean(axis=1) + 0.002 * np.random.default_rng(5).standard_normal(399)
    ).cumprod()
    prices = prices.iloc[1:]

    def correlation(diversity):
        agent = f"qd:diversity={diversity},steps=60,population=16,learning_rate=1e-3,validation=0"
        members = fitted(prices, agent, benchmark="INDEX").members
        residuals = (returns[members.columns] @ members.T).sub(prices.INDEX.pct_change(), axis=0)
        return (residuals.corr().to_numpy() - 2 * np.eye(16)).max(axis=1).mean()

    none, some, much = correlation(0), correlation(0.3), correlation(3)
    assert none > some > much
    assert none - much > 0.2


def test_the_lstm_state_carries_between_generations():
    torch.manual_seed(0)
    generator, noise = Generator(5, (8,), 1.0), torch.randn(6, NOISE)
    first, second = generator(noise), generator(noise)
    assert not torch.allclose(first, second)
    assert not any(part.requires_grad for part in generator.state)
    generator.state = None
    assert torch.equal(generator(noise), first)


def test_largest_correlations_match_numpy():
    residuals = np.random.default_rng(0).standard_normal((7, 30)) + 1
    expected = (np.corrcoef(residuals) - 3 * np.eye(7)).max(axis=1)
    np.testing.assert_allclose(largest_correlations(torch.tensor(residuals)), expected)


def test_member_shares_follow_their_formulas():
    rng = np.random.default_rng(0)
    residuals = rng.standard_normal((500, 4)) * [1, 1.2, 1.5, 2] + 0.5 * rng.standard_normal((500, 1))
    covariance = np.cov(residuals.T)
    for name, expected in {
        "inverse-variance": 1 / covariance.diagonal(),
        "correlation": 1 / np.corrcoef(residuals.T).sum(axis=1),
        "min-variance": np.linalg.solve(covariance, np.ones(4)),
        "weights": np.ones(4),
    }.items():
        np.testing.assert_allclose(member_shares(name, residuals), expected / expected.sum(), atol=1e-5)


def test_least_squares_agrees_with_a_general_solver(prices):
    weights = fitted(prices, "least-squares:recency=1", benchmark="A0", end=prices.index[-1]).weights
    returns = 100 * prices.pct_change().iloc[1:]
    leads, days = returns.drop(columns="A0").sub(returns.A0, axis=0), np.arange(1, 400) / 399
    solved = minimize(
        lambda w: np.mean(days * (leads @ w) ** 2),
        np.full(11, 1 / 11),
        bounds=[(0, 1)] * 11,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    np.testing.assert_allclose(weights.reindex(leads.columns, fill_value=0), solved.x, atol=1e-4)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_each_optimiser_finds_the_index(prices, optimiser, device):
    weights = fitted(prices, f"tracker:optimiser={optimiser},steps=60,population=16", device=device).weights
    assert weights.sub(pd.Series(INDEX), fill_value=0).abs().sum() < 0.1


@pytest.mark.parametrize("agent", [f"qd:{QUICK}", "tracker:steps=20", "least-squares:recency=0"])
def test_a_tracker_keeps_to_its_cap_and_never_holds_its_target(prices, agent, tmp_path):
    weights = held_out(prices, f"{agent},holdings=4", benchmark="A0", max_weight=0.26).weights["it"]
    assert (weights > 0).sum(axis=1).max() == 4
    assert not weights.A0.any()
    np.testing.assert_allclose(weights.sum(axis=1), 1)

    prices.A3.rename("FUND").to_csv(tmp_path / "fund.csv")
    assert "A3" not in fitted(prices, agent, benchmark=f"{tmp_path / 'fund.csv'}:FUND").weights


def test_every_setting_changes_the_book(prices):
    changes = [
        *(f"combine={name}" for name in ("weights", "inverse-variance", "correlation", "min-variance")),
        *("combine=min-variance,live=30", "loss=product", "loss=log-product", "link=softmax", "dropout=0.5"),
        *("shortfall=true", "recency=0", "days_kept=1", "layers=8-8-8", "output_gain=1", "window=100"),
        *("refit=50", "diversity=0", "reward=log-return", "holdings=2"),
    ]
    base = "qd:steps=8,population=8,learning_rate=3e-3,validation=0"
    policies = [base, *(f"{base},{change}" for change in changes)]
    returns = backtest(prices, policies, benchmark="A0", start=prices.index[300]).returns
    assert not returns.T.duplicated().any()


@pytest.mark.parametrize(
    "agent", [f"qd:{QUICK},combine=inverse-variance,live=20", "least-squares:refit=monthly"]
)
def test_live_weights_and_refits_move_and_do_not_look_ahead(agent):
    prices = ragged(random_prices(400, 8))
    whole = held_out(prices, agent, benchmark="A0").weights["it"]
    cut = held_out(prices.iloc[:350], agent, benchmark="A0").weights["it"]
    assert whole.A5.nunique() > 3
    pd.testing.assert_frame_equal(cut, whole.loc[cut.index], atol=1e-9, rtol=0)


def test_refitting_follows_an_index_that_changes(prices):
    returns = prices.pct_change().fillna(0)
    noise = 1e-4 * np.random.default_rng(1).standard_normal(400)
    prices = prices.assign(INDEX=(1 + returns.A1.where(np.arange(400) < 300, returns.A2) + noise).cumprod())
    once = held_out(prices, "least-squares", benchmark="INDEX").weights["it"]
    again = held_out(prices, "least-squares:refit=20,window=40", benchmark="INDEX").weights["it"]
    assert min(once.A1.iloc[-1], again.A1.iloc[0], again.A2.iloc[-1]) > 0.95


def test_a_run_on_later_data_refits_once_it_has_enough_of_it(prices):
    run = train(prices, "least-squares:refit=20", benchmark="A0", end=prices.index[100])
    weights = backtest(prices.iloc[200:], {"it": run}).weights["it"]
    assert np.flatnonzero(weights.diff().abs().sum(axis=1) > 1e-9).tolist() == [100, 120, 140, 160, 180]


@pytest.mark.parametrize("agent", ["qd", "qd:preset=published"])
def test_a_generation_reads_nothing_back_from_the_device(agent):
    # On the meta device, any read by the host raises.
    policy, sample = (
        make_policy(agent)[1],
        Sample(None, 0, np.arange(300), torch.empty(50, 300, device="meta")),
    )
    logits = torch.empty(8, 300, device="meta", requires_grad=True)
    policy._loss(logits, sample, policy._quality(sample, 1)).backward()
    assert logits.grad.shape == logits.shape


def test_a_late_listing_is_not_mistaken_for_cash(prices):
    # The index is mostly cash, so an asset that seemed to stand still would track it best.
    prices = prices.copy()
    prices.iloc[:190, 5] = np.nan
    weights = fitted(
        prices, "least-squares:recency=0", benchmark={"A0": 0.01, "A1": 0.01}, end=prices.index[-1]
    )
    assert weights.weights.A5 < 1.4 / 12


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_any_differentiable_reward_can_be_the_quality(prices, device):
    prices = prices.assign(A7=prices.A7 * 1.004 ** np.arange(400))
    agent = "qd:steps=30,population=16,learning_rate=5e-3"
    assert fitted(prices, agent, reward="log-return", device=device).weights.A7 > 0.8

    def likes_a4(step):
        return step.weights[:, 4]

    assert fitted(prices, agent, reward=likes_a4, device=device).weights.A4 > 0.8
    with pytest.raises(PluginError, match="has none"):
        fitted(prices, f"qd:{QUICK}", reward=lambda step: step.benchmark_return, device=device)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_the_published_preset_runs_and_can_be_overridden(prices, device):
    policy = fitted(prices, "qd", preset="published", steps=2, device=device)
    assert (len(policy.members), policy.tracker.layers, policy.chosen) == (1024, (512, 1024), {"steps": 2})
    assert policy.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("agent", [f"qd:{QUICK},combine=correlation,live=20", "least-squares:refit=40"])
def test_a_saved_run_gives_the_same_book(prices, agent, tmp_path):
    run = train(prices, agent, benchmark="A0", out=tmp_path / "run")
    returns = backtest(prices, {"kept": run, "loaded": load_run(tmp_path / "run")}).returns
    np.testing.assert_array_equal(returns.kept, returns.loaded)
    np.testing.assert_allclose(backtest(prices.iloc[:, ::-1], run).returns.run, returns.kept, atol=1e-7)
    with pytest.raises(SettingError, match="which the data lacks"):
        backtest(prices[["A0", "A1"]], run)


def test_a_run_never_imports_a_reward(prices, tmp_path):
    train(prices, f"qd:{QUICK},refit=40", out=tmp_path)
    record = json.loads((tmp_path / "run.json").read_text())
    record["policy"]["settings"]["reward"] = "mine.py:reward"
    (tmp_path / "run.json").write_text(json.dumps(record))
    with pytest.raises(RunError, match="never imports"):
        load_run(tmp_path)


def test_a_seed_repeats_and_leaves_the_callers_random_numbers_alone(prices):
    state = torch.get_rng_state()
    first, again, other = (fitted(prices, f"qd:{QUICK}", seed=seed).weights for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ("qd:live=20", "live needs combine"),
        ("qd:reward=return,loss=product", "Only the reward"),
        ("qd:layers=8-0", "layers"),
        ("qd:refit=0", "at least 1 bar"),
        ("tracker:validation=0", "Give one"),
        ("tracker:optimiser=newton", "optimiser"),
    ],
)
def test_bad_settings_are_explained(agent, message):
    with pytest.raises(SettingError, match=message):
        make_policy(agent)


def test_missing_ingredients_are_explained(prices, monkeypatch):
    with pytest.raises(SettingError, match="nothing to track"):
        fitted(prices[["A0"]], "qd", benchmark="equal")
    with pytest.raises(SettingError, match="needs 10 bars"):
        held_out(prices, "qd", start=prices.index[5])
    monkeypatch.setitem(sys.modules, "cma", None)
    with pytest.raises(SettingError, match="pip install cma"):
        fitted(prices, "tracker:optimiser=cma-es")
