"""Scoring a network on days that it was not trained on."""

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


class Score(NamedTuple):
    reward: float
    """The mean per decision, after costs."""
    turnover: float
    """A year's."""
    t_value: float
    """Of the reward's lead over an untrained agent's."""
    t_value_needed: float


def evidence_needed(active_share: float, cost_ratio: float) -> float:
    """The t-value that a checkpoint's lead must pass.

    The best of many checkpoints leads by luck even on pure noise. Believing it is harmless if the book is
    near the untrained one, so the bar rises with the distance from that, and with the multiple of its costs
    that it pays. The constants were chosen on synthetic markets.
    """
    return min(2.5, max(20 * active_share**3, (cost_ratio - 1) / 2))


class _Outcomes(NamedTuple):
    rewards: Tensor
    weights: Tensor
    turnover: Tensor
    costs: Tensor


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
        self._scored = torch.tensor(np.flatnonzero(scored), device=scenario.device)
        self._starts = torch.tensor(starts, device=scenario.device)
        self._env = BatchedEnv(scenario, interface, len(starts), reward)
        self._years = (scenario.last - scenario.first) / scenario.periods_per_year
        actions = self._env.action_size
        self._untrained = self._play(lambda observations: observations.new_zeros(len(starts), actions))

    def score(self, actor: Callable[[Tensor], Tensor]) -> Score:
        played = self._play(actor)
        lead = _Outcomes(*(ours - theirs for ours, theirs in zip(played, self._untrained, strict=True)))
        active_share = float(lead.weights.abs().sum(-1).mean()) / 2
        cost_ratio = float(played.costs.sum()) / (float(self._untrained.costs.sum()) + 1e-12)
        return Score(
            reward=float(played.rewards.mean()),
            turnover=float(played.turnover.sum()) / self._years,
            t_value=float(lead.rewards.mean()) / _standard_error(lead.rewards),
            t_value_needed=evidence_needed(active_share, cost_ratio),
        )

    @torch.no_grad()
    def _play(self, actor: Callable[[Tensor], Tensor]) -> _Outcomes:
        env, steps = self._env, []
        env.reset(np.random.default_rng(0))
        env.state = env.lanes.starting_at(self._starts)
        for _ in range(self._steps):
            reward, _, _, step = env.step(env.targets(actor(env.observe())))
            steps.append((reward, step.weights, step.turnover, step.cost))
        env.reward.verify()
        return _Outcomes(
            *(torch.cat(parts).index_select(0, self._scored) for parts in zip(*steps, strict=True))
        )


def _standard_error(values: Tensor) -> float:
    return float(values.std(correction=0)) / math.sqrt(len(values)) or math.inf
