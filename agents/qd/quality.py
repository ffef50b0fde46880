"""The quality objective: a portfolio's tracking error, or any reward of the environment."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...core.errors import PluginError
from ...envs.lanes import Lanes
from ...envs.rewards import Reward
from .sample import Sample

TRACKING_ERROR = "tracking-error"
_EPISODE = 32
_TINY = 1e-20


class TrackingError:
    """The mean squared active return of portfolios that are rebalanced each bar, without costs."""

    def __init__(self, sample: Sample, recency: float, shortfall: bool) -> None:
        self._sample, self._shortfall = sample, shortfall
        self._day_weights = sample.day_weights(recency)

    def of_residuals(self, residuals: Tensor) -> Tensor:
        return (residuals.clamp(max=0) if self._shortfall else residuals).square() @ self._day_weights

    def loss(self, weights: Tensor, residuals: Tensor) -> Tensor:
        """The population's loss. The log makes its gradient invariant to the scale of the returns."""
        return (self.of_residuals(residuals).mean() + _TINY).log()

    def errors(self, weights: Tensor) -> Tensor:
        """For each row of `weights`, over the whole sample; lower is better."""
        return self.of_residuals(self._sample.residuals(weights))


class EnvReward:
    """A reward that portfolios earn in the env, on the scenario's terms: costs, lag and schedule."""

    def __init__(self, sample: Sample, reward: Any) -> None:
        self._scenario = sample.scenario.window(sample.first, sample.last)
        self._columns = torch.tensor(sample.columns, device=self._scenario.device)
        self._reward, self._rng = Reward(reward), np.random.default_rng(self._scenario.seed)
        self._episodes = Lanes(self._scenario, min(_EPISODE, len(self._scenario.days)))
        self._reward_std: Tensor | None = None

    def loss(self, weights: Tensor, residuals: Tensor) -> Tensor:
        """Minus the mean reward of a short random episode per member, scaled like a Sharpe ratio."""
        rewards = self._rollout(self._episodes, weights)
        if not rewards.requires_grad:
            raise PluginError(f"qd learns by gradient, and the reward '{self._reward.name}' has none.")
        if self._reward_std is None:
            self._reward_std = rewards.detach().std(correction=0).add(_TINY)
        return -(rewards.mean() / self._reward_std).float() * self._scenario.market.periods_per_year**0.5

    def errors(self, weights: Tensor) -> Tensor:
        errors = -self._rollout(Lanes(self._scenario), weights).mean(0)
        self.verify()
        return errors

    def verify(self) -> None:
        self._reward.verify()

    def _rollout(self, lanes: Lanes, weights: Tensor) -> Tensor:
        """Rewards by decision and row of `weights`, without the one that pays for entering the portfolio."""
        targets = weights.new_zeros(len(weights), len(self._scenario.market.assets))
        targets = targets.index_copy(1, self._columns, weights).double()
        state, rewards = lanes.start(len(weights), self._rng), []
        self._reward.reset(torch.ones_like(state.decision, dtype=torch.bool))
        for _ in range(lanes.episode_length):
            state, step = lanes.step(state, targets)
            rewards.append(self._reward(step))
        return torch.stack(rewards[1:] or rewards)
