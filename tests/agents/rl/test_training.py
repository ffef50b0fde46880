"""Seeds, validation, checkpoints and resuming."""

import errno
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from samples import random_prices
from torch.nn.utils import parameters_to_vector

from foliogym.agents import load_run, train
from foliogym.agents.rl.validation import Validator
from foliogym.agents.rl.workspace import Workspace
from foliogym.core import PluginError, RunError, SettingError
from foliogym.envs import make_batch
from foliogym.evaluation import backtest

PRICES = random_prices(400, 4, drift=np.array([0.004, 0, 0, -0.002]))
QUICK = {"lanes": 16, "rollout_steps": 8, "lookback": 40, "checkpoint_every": 384, "episode_length": 20}


class Momentum:
    """A reward whose state matters."""

    def reset(self, mask):
        self.mean = torch.where(mask, 0.0, getattr(self, "mean", 0.0))

    def __call__(self, step):
        self.mean = 0.9 * self.mean + step.portfolio_return
        return self.mean


def weights_of(run):
    return backtest(PRICES, {"it": run}).weights["it"]


@pytest.mark.parametrize(
    ("agent", "options"),
    [
        ("ppo", {"reward": Momentum, "gamma": 0.9, "lag": 1}),
        ("ppo", {"reward": "differential-sharpe"}),
        ("direct", {"reward": Momentum}),
        ("ppo", {"reward": Momentum, "network": "shared"}),
        ("direct", {"reward": "return", "network": "flat"}),
    ],
)
def test_n_plus_n_steps_across_a_checkpoint_equal_2n(agent, options, tmp_path):
    whole = train(PRICES, agent, steps=1280, **QUICK, **options)
    train(PRICES, agent, steps=640, out=tmp_path, **QUICK, **options)
    resumed = train(PRICES, out=tmp_path, resume=True, steps=1280, reward=options["reward"])
    assert resumed.policy.log == whole.policy.log
    pd.testing.assert_frame_equal(weights_of(tmp_path), weights_of(whole), check_exact=True)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_after_a_failure_the_last_checkpoint_opens_and_resumes(failure, tmp_path, monkeypatch, caplog):
    writes, write_bytes = [], Path.write_bytes

    def failing(path, data):
        writes.append(path)
        write_bytes(path, data[: len(data) // 2] if len(writes) == 4 else data)
        if len(writes) == 4:
            raise failure

    with monkeypatch.context() as patch, pytest.raises(type(failure)):
        patch.setattr(Path, "write_bytes", failing)
        train(PRICES, steps=1280, out=tmp_path, **QUICK)
    pd.testing.assert_frame_equal(weights_of(tmp_path), weights_of(train(PRICES, steps=384, **QUICK)))
    assert "unfinished" in caplog.text
    train(PRICES, out=tmp_path, resume=True)
    pd.testing.assert_frame_equal(weights_of(tmp_path), weights_of(train(PRICES, steps=1280, **QUICK)))


def test_resuming_refuses_other_settings_or_prices(tmp_path):
    train(PRICES, steps=128, out=tmp_path, reward=Momentum, **QUICK)
    with pytest.raises(RunError, match=r"Add `reward='.*test_training.py:Momentum'`"):
        train(PRICES, out=tmp_path, resume=True)
    with pytest.raises(RunError, match="`cost_bps` differs"):
        train(PRICES, out=tmp_path, resume=True, reward=Momentum, cost_bps=1)
    with pytest.raises(RunError, match="prices differ"):
        train(PRICES**2, out=tmp_path, resume=True, reward=Momentum)


def test_a_failed_overwrite_keeps_the_run_and_a_good_one_leaves_nothing_of_it(tmp_path):
    before = weights_of(train(PRICES, steps=128, out=tmp_path, seed=5, **QUICK))
    with pytest.raises(PluginError):
        train(PRICES, steps=128, out=tmp_path, overwrite=True, reward=lambda step: None, **QUICK)
    pd.testing.assert_frame_equal(weights_of(tmp_path), before)
    train(PRICES, steps=128, out=tmp_path, overwrite=True, **QUICK)
    assert len(Workspace(tmp_path, load_run(tmp_path).record.model_dump()).checkpoint_files()) == 1
    assert len(list(tmp_path.rglob("*.safetensors"))) == 2
    assert not list(tmp_path.rglob("*seed-5*"))


def test_seeds_in_parallel_are_the_single_seeds_and_the_run_is_their_mean(tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    train(PRICES, steps=640, seeds=2, seed=3, out=tmp_path / "both", reward=Momentum(), **QUICK)
    singles = {seed: train(PRICES, steps=640, seed=seed, reward=Momentum(), **QUICK) for seed in (3, 4)}
    result = backtest(PRICES, {"both": tmp_path / "both", **singles})
    np.testing.assert_allclose(
        result.weights["both"], (result.weights["3"] + result.weights["4"]) / 2, atol=1e-5
    )
    np.testing.assert_allclose(result.seeds.cagr["both"], result.metrics.cagr[["3", "4"]], atol=1e-5)
    assert result.seeds.cagr.std() > 1e-4


def test_logs_and_schedules(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    train(
        PRICES,
        steps=1280,
        out=tmp_path,
        learning_rate=0.01,
        final_learning_rate=0,
        final_clip_range=0.1,
        **QUICK,
    )
    log = pd.read_csv(tmp_path / "logs" / "seed-0.csv", index_col="steps")
    assert {"reward", "clip_fraction", "kl", "entropy", "validation", "turnover"} <= set(log)
    assert list(log.index) == [128, 256, 384, 768, 1152, 1280] and log.kept.sum() == 1
    np.testing.assert_allclose(
        log[["learning_rate", "clip_range"]].iloc[[0, -1]], [[0.01, 0.2], [0.001, 0.11]]
    )
    events = EventAccumulator(str(tmp_path / "logs" / "seed-0")).Reload().Scalars("validation")
    np.testing.assert_allclose([event.value for event in events], log.validation, rtol=1e-6)


@pytest.mark.parametrize(
    "option",
    [
        {"gamma": 0.5},
        {"gae_lambda": 0.1},
        {"entropy_weight": 1},
        {"value_weight": 50},
        {"max_grad_norm": 1e-5},
        {"epochs": 2},
        {"batch_size": 16},
        {"clip_range": 0.001},
        {"value_clip_range": 1e-4},
        {"target_kl": 1e-9},
        {"exploration": 0.1},
        {"scale_reward": False},
        {"normalize_advantage": False},
        {"bfloat16": True},
        {"hidden": 4},
        {"validation": 0.5},
    ],
    ids=str,
)
@pytest.mark.parametrize("network", ["mlp", "shared"])
def test_every_setting_of_ppo_changes_what_it_learns(option, network):
    usual = QUICK | {
        "network": network,
        "steps": 256,
        "gamma": 0.9,
        "epochs": 3,
        "batch_size": 32,
        "validation": 0,
        "features": "close_delta,holdings",
    }
    changed, unchanged = (
        parameters_to_vector(train(PRICES, **settings).policy.network.parameters())
        for settings in (usual | option, usual)
    )
    assert not torch.equal(changed, unchanged)


@pytest.mark.parametrize("end", ["2015-03-31", "2015-06-10", None])
def test_validation_scores_each_decision_once_as_a_backtest_would(end):
    env = make_batch(PRICES, lookback=40, end=end, covariance="summary", cost_bps=30)
    action = torch.tensor([0.2, 0.1, 0, 0])
    targets = (8 * action.double()).softmax(0)
    score = Validator(env.observer, "return").score(lambda state: targets.expand(len(state.wealth), 4))
    fixed = ",".join(f"A{i}={weight}" for i, weight in enumerate(targets.tolist()))
    result = backtest(PRICES, [f"fixed:{fixed}"], start=PRICES.index[41], end=end, cost_bps=30)
    assert score.validation == pytest.approx(result.returns["fixed"].mean(), rel=1e-9)
    assert score.turnover == pytest.approx(result.metrics.turnover["fixed"], rel=1e-9)


def test_what_was_learned_is_dropped_if_it_fails_on_the_held_back_days():
    drift = np.where(np.arange(400)[:, None] < 270, [0.005, 0, 0, 0], [-0.005, 0, 0, 0])
    prices = random_prices(400, 4, drift=drift, noise=np.array([0.03, 0.01, 0.01, 0.01]) / 3)
    options = QUICK | {"steps": 3000, "features": "covariance", "learning_rate": 0.03}
    kept, last = (train(prices, "direct", **options | {"validation": share}) for share in (0.2, 0))
    weights = backtest(prices, {"kept": kept, "last": last}).weights
    assert weights["last"]["A0"].mean() > 0.8 > 0.35 > weights["kept"]["A0"].mean()


@pytest.mark.parametrize(
    "reward", [lambda step: step.portfolio_return.detach(), lambda step: step.portfolio_return.sign()]
)
def test_direct_refuses_a_reward_without_a_gradient(reward):
    with pytest.raises(PluginError, match="no gradient"):
        train(PRICES, "direct", steps=128, reward=reward, **QUICK)


@pytest.mark.parametrize("agent", ["a2c", "sac", "td3", "ddpg"])
def test_other_algorithms_save_resume_and_act_as_their_own_predict_does(agent, tmp_path):
    run = train(PRICES, agent, steps=256, out=tmp_path, **QUICK | {"validation": 0})
    pd.testing.assert_frame_equal(weights_of(run), weights_of(tmp_path))
    assert train(PRICES, out=tmp_path, resume=True, steps=512).policy.log[-1]["steps"] == 512

    from foliogym.agents import make_policy

    env = make_batch(PRICES, 16, lookback=40, covariance="summary")
    trainer = make_policy(agent, settings=QUICK)[1].trainer(env)
    trainer.advance(0)
    expected = trainer.model.predict(env.observe().numpy(), deterministic=True)[0]
    np.testing.assert_allclose(
        trainer.network.actor_function(trainer.squashed)(env.observe()).detach(), expected, atol=1e-6
    )


def test_a_flat_state_that_cannot_fit_is_refused_at_once():
    with pytest.raises(SettingError, match=r"\d+ GB.*default network"):
        train(random_prices(60, 5000), network="flat", lookback=20)
