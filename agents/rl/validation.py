"""Scoring a network on days that it was not trained on, and choosing among checkpoints."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...envs import BatchedEnv, Scenario
from ...envs.interface import Interface

_STRETCH = 48
_SETTLING_STEPS = 16
_EVIDENCE_FOR_A_WHOLLY_ACTIVE_BOOK = 2.5


class Score(NamedTuple):
    reward: float
    turnover: float
    """A year's."""
    convincing: bool


class Validator:
    """Plays a window in overlapping stretches side by side, which is many times quicker than end to end.

    Each stretch first settles into the network's own holdings, unscored. Every decision is scored once.
    """

    def __init__(self, scenario: Scenario, interface: Interface, reward: object) -> None:
        decisions = len(scenario.days)
        self._steps = min(_STRETCH + _SETTLING_STEPS, decisions)
        firsts = np.arange(self._steps - _STRETCH, decisions, _STRETCH).clip(min=0)
        firsts[0] = 0
        starts = (firsts - _SETTLING_STEPS).clip(0, decisions - self._steps)
        played = starts + np.arange(self._steps)[:, None]
        scored = (played >= firsts) & (played < np.append(firsts[1:], decisions))
        self._scored, self._starts = (
            scenario.broker.rows(np.flatnonzero(scored)),
            scenario.broker.rows(starts),
        )
        self._env = BatchedEnv(scenario, interface, len(starts), reward)
        self._years = (scenario.last - scenario.first) / scenario.market.periods_per_year
        self._untrained_rewards, self._untrained_weights, _ = self._play(
            lambda observations: observations.new_zeros(
                len(starts), interface.actions.size(len(interface.assets))
            )
        )

    def score(self, actor: Callable[[Tensor], Tensor]) -> Score:
        """The mean reward after costs, and whether its lead over an untrained agent can be trusted.

        The best of many checkpoints leads by luck even on pure noise. So the further a book strays from the
        untrained one, the higher the t-value that its lead needs: 2.5 times its squared active share.
        """
        rewards, weights, turnover = self._play(actor)
        lead = rewards - self._untrained_rewards
        active_share = float((weights - self._untrained_weights).abs().sum(-1).mean()) / 2
        error = float(lead.std(correction=0)) / math.sqrt(len(lead))
        convincing = float(lead.mean()) > _EVIDENCE_FOR_A_WHOLLY_ACTIVE_BOOK * active_share**2 * error
        return Score(float(rewards.mean()), float(turnover.sum()) / self._years, convincing)

    @torch.no_grad()
    def _play(self, actor: Callable[[Tensor], Tensor]) -> list[Tensor]:
        env, outcomes = self._env, []
        env.reset(np.random.default_rng(0))
        env.state = env.lanes.starting_at(self._starts)
        for _ in range(self._steps):
            reward, _, _, step = env.step(env.targets(actor(env.observe())))
            outcomes.append((reward, step.weights, step.turnover))
        env.reward.verify()
        return [torch.cat(parts).index_select(0, self._scored) for parts in zip(*outcomes, strict=True)]
