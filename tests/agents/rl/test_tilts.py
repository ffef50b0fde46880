"""The agents that start from the benchmark: their allocator, folds, risk model and networks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from samples import ragged, random_prices
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from torch import nn

from foliogym import allocate, audit, backtest, load_run, train, tune
from foliogym.agents import make_policy
from foliogym.agents.baselines.oracle import _best_threshold
from foliogym.agents.rl.tilts.allocator import Allocator
from foliogym.agents.rl.tilts.risk import _solve
from foliogym.agents.rl.tilts.stretches import StretchEnv
from foliogym.agents.rl.validation import share_to_hold
from foliogym.cli import main
from foliogym.core import PluginError, RunError, SettingError
from foliogym.envs import PortfolioEnv, make_batch
from foliogym.evaluation.edge import edge_captured
from foliogym.markets.datasets.synthetic import read_process

PRICES = random_prices(400, 4)
QUICK = {"steps": 384, "lanes": 12, "rollout_steps": 8, "lookback": 24}
SIXTY_FORTY = {"A0": 0.6, "A1": 0.4}
TREND = "synthetic:trend:assets=6,bars=2500,strength=0.003"
ECHO = "synthetic:echo:assets=4,bars=2000,autocorrelation=0.3"


class Net(nn.Module):
    def __init__(self, features, width=8):
        super().__init__()
        self.layers = nn.Sequential(nn.Flatten(2), nn.LazyLinear(width), nn.Tanh(), nn.Linear(width, 1))

    def forward(self, inputs):
        return self.layers(inputs).squeeze(-1)


def targets_of(scores, band=0.0, held=None, share=1.0, **options):
    env = make_batch(PRICES, lookback=24, **options)
    state = (
        env.state if held is None else env.state._replace(holdings=torch.tensor([held], dtype=torch.float64))
    )
    return Allocator(env.observer).targets(torch.tensor([[*scores, 0, band]]), state, share)[0].numpy()


def test_no_view_is_the_benchmark_and_a_score_multiplies_a_weight():
    whole = {"A0": 0.4, "A1": 0.3, "A2": 0.2, "A3": 0.1}
    np.testing.assert_allclose(targets_of([0, 0, 0, 0], benchmark=whole), [0.4, 0.3, 0.2, 0.1])
    np.testing.assert_allclose(
        targets_of([0, 0, 0, np.log(11)], benchmark=whole), [0.2, 0.15, 0.1, 0.55], 1e-6
    )
    np.testing.assert_allclose(targets_of([0] * 4, benchmark=SIXTY_FORTY), [0.6, 0.4, 0, 0], atol=0.005)
    np.testing.assert_allclose(
        targets_of([0, 0, 50, 0], share=0.25, benchmark=SIXTY_FORTY), [0.45, 0.3, 0.25, 0], atol=1e-9
    )
    np.testing.assert_allclose(
        targets_of([0] * 4, assets="A0,A1,A2,A3", benchmark={"A0": 1.5, "A1": -0.5}), 0.25
    )


def test_a_position_is_sold_only_to_the_edge_of_its_band():
    inside, outside = [0.4, 0.3, 0.2, 0.1], [0.7, 0.1, 0.1, 0.1]
    np.testing.assert_allclose(targets_of([0] * 4, np.log(2), inside), inside)
    np.testing.assert_allclose(targets_of([0] * 4, np.log(2), outside), [0.5, 1 / 6, 1 / 6, 1 / 6], 1e-6)
    np.testing.assert_allclose(targets_of([0] * 4, 0, outside), 0.25)


@pytest.mark.parametrize(
    ("options", "net", "gross"),
    [
        ({"long_short": True}, 0, 2),
        ({"long_short": True, "gross": 0.5}, 0, 0.5),
        ({"gross": 1.6, "min_weight": -1}, 1, 1.6),
    ],
)
@pytest.mark.parametrize("agent", ["ppo", "direct"])
def test_an_agent_with_a_signal_holds_its_gross_exposure(agent, options, net, gross):
    run = train(TREND, agent, steps=500_000, cost_bps=0, **options)
    result = backtest(TREND, {"it": run})
    weights = result.weights["it"]
    np.testing.assert_allclose(weights.sum(axis=1), net, atol=1e-6)
    assert gross - 0.1 * net - 1e-6 < weights.abs().sum(axis=1).mean() < gross + 1e-6
    assert result.metrics.cagr["it"] > 0.1


@pytest.mark.parametrize(
    "options", [{"gross": 1.6}, {"gross": 0.5}, {"gross": 2, "with_cash": True, "min_weight": -1}]
)
def test_a_gross_exposure_that_the_book_cannot_have_is_refused(options):
    with pytest.raises(SettingError, match="gross"):
        train(PRICES, **QUICK, **options)


@pytest.mark.parametrize("options", [{}, {"gross": 3, "min_weight": -1}])
def test_the_scores_for_a_portfolio_lead_back_to_it(options):
    wanted = [0.9, 0.5, -0.3, -0.1] if options else [0.5, 0.3, 0.1, 0.1]
    allocator = Allocator(make_batch(PRICES, lookback=24, **options).observer)
    scores = allocator.scores_for(torch.tensor([wanted]), torch.tensor([0]))[0]
    np.testing.assert_allclose(targets_of(scores.tolist(), **options), wanted, atol=0.006)


@pytest.mark.parametrize(
    ("t_value", "active", "share"), [(1.4, 0.01, 0), (2, 0.25, 0.5), (2, 0.1, 1), (3.5, 1.5, 1)]
)
def test_evidence_buys_active_share(t_value, active, share):
    assert share_to_hold(t_value, active) == pytest.approx(share)


@pytest.mark.parametrize("agent", ["ppo", "direct"])
def test_asked_to_track_the_agent_holds_the_benchmark_and_says_why(agent, caplog):
    caplog.set_level("INFO")
    run = train(PRICES, agent, benchmark=SIXTY_FORTY, reward="tracking-error", **QUICK)
    assert backtest(PRICES, {"it": run}).metrics.tracking_error["it"] < 1e-9
    assert "so it holds the benchmark" in caplog.text and run.record.settings["network"] == "risk"


def test_no_member_trains_on_its_own_fold_and_each_on_all_other_days(monkeypatch):
    seen, begin = np.zeros((3, 300), bool), StretchEnv.begin_stretch

    def recording(env):
        decisions = begin(env)
        seen[env.members.expand_as(decisions), decisions] = True
        return decisions

    monkeypatch.setattr(StretchEnv, "begin_stretch", recording)
    train(PRICES, **QUICK | {"steps": 20_000, "lanes": 96})
    np.testing.assert_array_equal(seen, np.arange(300) // 100 != np.arange(3)[:, None])


@pytest.mark.parametrize("shape", [(5, 9), (9, 5)])
def test_the_risk_models_solver_equals_a_dense_one(shape):
    rng, held = np.random.default_rng(0), np.arange(shape[0]) != 1
    common, specific, wanted = (
        rng.normal(size=shape),
        rng.random(shape[0]) + 0.1,
        rng.normal(size=(shape[0], 2)),
    )
    solved = _solve(
        *(torch.tensor(part[None], dtype=torch.float64) for part in (common, specific, wanted, held))
    )[0]
    expected = np.linalg.solve((common @ common.T + np.diag(specific))[held][:, held], wanted[held])
    np.testing.assert_allclose(solved, np.insert(expected, 1, 0, axis=0), atol=1e-9)


@pytest.mark.parametrize("agent", ["ppo", "direct"])
def test_the_reward_variance_leads_to_the_minimum_variance_portfolio(agent):
    noise = np.array([0.005, 0.01, 0.01, 0.02])
    prices = random_prices(1500, 4, noise=noise)
    weights = backtest(prices, {"it": train(prices, agent, reward="variance", steps=3000)}).weights["it"]
    np.testing.assert_allclose(weights.mean(), noise**-2 / (noise**-2).sum(), atol=0.05)


@pytest.mark.parametrize("reward", ["mean-variance", "differential-sharpe"])
def test_a_reward_about_risk_still_follows_a_signal(reward):
    run = train(TREND, "direct", reward=reward, cost_bps=0)
    assert edge_captured(TREND, {"it": run}, bars=500).share["it"] > 0.5


@pytest.mark.parametrize("agent", ["ppo", "direct"])
def test_under_high_costs_the_agent_keeps_most_of_the_best_switching_rules_edge(agent):
    scores = edge_captured(TREND, {"it": train(TREND, agent, cost_bps=100)}, bars=2000)
    assert scores.share["it"] > 0.75


@pytest.mark.parametrize("network", ["mlp", "eiie", "lstm", "attention", Net])
def test_a_window_shows_a_network_the_return_of_seven_bars_ago(network):
    options = {"steps": 100_000, "lanes": 96, "rollout_steps": 8, "features": "close_delta", "cost_bps": 0}
    run = train(ECHO, "direct", network=network, window=8, **options)
    assert edge_captured(ECHO, {"it": run}, bars=300).share["it"] > 0.7


@pytest.mark.parametrize("network", ["mlp", "risk", "eiie", "lstm", "attention", Net])
@pytest.mark.parametrize(
    "options", [{"lag": 1, "with_cash": True}, {"rebalance": "weekly", "long_short": True}]
)
def test_no_network_looks_ahead_or_minds_gaps_or_the_order_of_assets(network, options):
    prices = ragged(random_prices(300, 5))
    run = train(prices, network=network, window=3, validation=0, end=prices.index[130], **QUICK, **options)
    assert audit(prices, run, cuts=3, end=prices.index[250]) is None
    forward, backward = (backtest(one, {"it": run}).weights["it"] for one in (prices, prices.iloc[:, ::-1]))
    np.testing.assert_allclose(forward, backward[forward.columns], atol=1e-4)
    assert forward.abs().sum(axis=1).mean() > 0.5


def test_an_own_network_is_saved_resumed_refitted_tuned_and_allocated(tmp_path, capsys):
    spec, options = f"{Path(__file__)}:Net:width=4", QUICK | {"window": 2, "validation": 0, "seeds": 2}
    PRICES.to_csv(data := tmp_path / "prices.csv")
    whole = train(data, network=spec, **options | {"steps": 768})
    train(data, network=spec, out=tmp_path / "run", **options)
    with pytest.raises(RunError, match=r"network=.*test_tilts.py:Net:width=4"):
        load_run(tmp_path / "run")
    train(out=tmp_path / "run", resume=True, network=spec, steps=768)
    weights = backtest(policies={"saved": tmp_path / "run", "whole": whole}, network=spec).weights
    pd.testing.assert_frame_equal(weights["saved"], weights["whole"], atol=1e-5)
    assert allocate(policy=tmp_path / "run", network=spec).weights.sum() == pytest.approx(1)
    main(["evaluate", str(tmp_path / "run"), "--network", spec, "--walk-forward", "--folds", "1"])
    assert "Verdict" in capsys.readouterr().out
    agent = make_policy("direct", QUICK | {"network": Net, "validation": 0})[1]
    assert tune(PRICES, agent, {"window": [1, 2]}, trials=1, batch=1, folds=1).trials.score.notna().all()


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (lambda x: x[..., -1, 0] - x[..., -1, 0].mean(0), "other days of the batch"),
        (lambda x: x[..., 0], r"gave shape \(2, 4, 1\), not \(2, 4\)"),
        (lambda x: (x[..., -1, 0] - 2).log(), "gave NaN"),
        (lambda x: 1 / 0, "'Odd' failed at test_tilts.py"),
    ],
)
def test_a_network_that_breaks_its_contract_is_refused(scores, message):
    class Odd(nn.Linear):
        def __init__(self, features):
            super().__init__(features, features)

        def forward(self, inputs):
            return scores(inputs)

    with pytest.raises(PluginError, match=message):
        train(PRICES, network=Odd, **QUICK)


@pytest.mark.parametrize("agent", ["ppo", "a2c", "td3"])
def test_a_callback_sees_one_training_and_can_stop_it(agent, tmp_path):
    events = []

    class Watcher(BaseCallback):
        def _on_training_start(self):
            events.append("start")

        def _on_step(self):
            return self.n_calls < 20

        def _on_training_end(self):
            events.append(self.num_timesteps)

    run = train(
        PRICES, agent, callback=[Watcher(), CheckpointCallback(10, tmp_path)], **QUICK | {"steps": 10**6}
    )
    assert events == ["start", 240] and run.policy.log[-1]["steps"] < 300
    assert len(list(tmp_path.glob("*.zip"))) == 2
    with pytest.raises(SettingError, match="callback"):
        train(PRICES, "direct", callback=Watcher(), **QUICK)


@pytest.mark.parametrize("rebalance", ["daily", "weekly"])
def test_the_envs_window_holds_the_last_bars_oldest_first(rebalance):
    options = {"lookback": 24, "start": PRICES.index[60], "features": "close_delta,holdings"}
    env = PortfolioEnv(PRICES, window=3, rebalance=rebalance, **options)
    env.reset()
    observation, *_, info = env.step(np.zeros(4))
    fields, row = env.unpack(observation), PRICES.index.get_loc(info["date"])
    singles = [
        PortfolioEnv(PRICES, **options | {"start": PRICES.index[day + 1]}) for day in range(row - 2, row + 1)
    ]
    np.testing.assert_array_equal(
        fields["close_delta"], [one.unpack(one.reset()[0])["close_delta"] for one in singles]
    )
    assert fields["holdings"].shape == (4,) and env.observation_space.contains(observation)


def test_a_reward_sees_names_benchmark_weights_and_the_variance_within_its_step():
    env = make_batch(PRICES, lookback=24, benchmark=SIXTY_FORTY, rebalance=5, reward="variance")
    weights = np.array([0.1, 0.2, 0.3, 0.4])
    reward, _, _, step = env.step(torch.tensor(weights[None]))
    assert step.assets == tuple(PRICES) and step.benchmark_weights.tolist() == [[0.6, 0.4, 0, 0]]
    assert float(reward) == pytest.approx(-((PRICES.pct_change().iloc[25:30] @ weights) ** 2).sum())


def test_the_oracles_thresholds_are_those_of_an_independent_search():
    process = read_process("trend:bars=50000")
    signals = process.signals(process.returns(np.random.default_rng(1)))
    found = [_best_threshold(signals, 2 * bps / 1e4) for bps in (25, 50, 100)]
    np.testing.assert_allclose(found, [0.0006, 0.0009, 0.0013], rtol=0.3)
