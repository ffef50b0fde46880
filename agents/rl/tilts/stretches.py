"""The env in which a committee trains. A rollout is a stretch of days that is known before it is played."""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor

from ....envs import BatchedEnv, Scenario
from ....envs.interface import Interface
from ....envs.lanes import State
from ....envs.step import Step
from .committee import Committee
from .days import Days

_WARM_UP = 50
"""Rollouts over which costs rise from nothing. At full cost, an agent learns not to trade before it finds a signal."""


class StretchEnv(BatchedEnv):
    """Lanes come in groups that trade the same days for one member, and never on that member's held-out fold.

    An observation only names the member and the decision, since `days` has all that a network reads.
    """

    def __init__(self, scenario: Scenario, interface: Interface, learner: Any, committee: Committee) -> None:
        super().__init__(scenario, interface, learner.lanes, learner.reward)
        self.committee, self.days = committee.to(self.device), Days(self.observer)
        self.steps, self.group_size, self.stretches = learner.rollout_steps, learner.lanes_per_day, 0
        self._trader = self.lanes.trader.for_learning()
        folds, count = len(committee.members), self.days.count
        self._episode_length = self.lanes.checked_length(learner.episode_length)
        groups = torch.arange(self.num_envs, device=self.device) // self.group_size
        self.members, self._leaders = groups % folds, groups * self.group_size
        starts, next_starts = np.arange(count - self.steps + 1), []
        first_fold, last_fold = starts * folds // count, (starts + self.steps - 1) * folds // count
        for fold in range(folds):
            clear = starts[(last_fold < fold) | (first_fold > fold) | (folds == 1)]
            next_starts.append(clear[np.searchsorted(clear, np.arange(count + 1)) % len(clear)])
        self._next_start = torch.tensor(np.array(next_starts), device=self.device)

    def spaces(self) -> tuple[Box, Box]:
        return Box(0, np.inf, (2,)), Box(-1e3, 1e3, (self.action_size + 2,))

    def observe(self) -> Tensor:
        return torch.stack([self.members, self.state.decision], -1).float()

    def reset(self, rng: np.random.Generator, *, stagger: bool = False) -> None:
        super().reset(rng)
        self.state = self.state._replace(
            end=torch.zeros_like(self.state.end)
        )  # The first stretch draws its days.

    def begin_stretch(self) -> Tensor:
        """Give each group its first lane's book, or a new episode, and return the decisions to come: (steps, lanes)."""
        self.stretches, self.steps_left = self.stretches + 1, self.steps
        state = State(*(part.detach()[self._leaders] for part in self.state))
        draws = torch.randint(self.days.count, (self.num_envs,), device=self.device)[self._leaders]
        timed_out, following = state.decision >= state.end, self._next_start[self.members, state.decision]
        # A lane skips its held-out fold and a few more days, so that stretches do not always end on the same ones.
        start = torch.where(timed_out, draws, following + draws % self.steps).clamp(max=self.days.count)
        start = self._next_start[self.members, start]
        fresh = self.lanes.starting_at(start)._replace(end=start + self._episode_length)
        restarts = timed_out | (following != state.decision) | (state.wealth <= 0)
        self.state = self.lanes.merged(restarts, fresh, state)
        self.reward.reset(restarts)
        return self.state.decision + torch.arange(self.steps, device=self.device).unsqueeze(-1)

    def mean_actions(self, decisions: Tensor) -> Tensor:
        members = self.members.expand_as(decisions).flatten()
        actions = self.committee.actions(self.days, members, decisions.flatten(), refresh=True)
        return actions.unflatten(0, decisions.shape)

    def play(self, actions: Tensor) -> Tensor:
        """One step's rewards, shaped for learning. Validation and backtests have none of this shaping."""
        before, warmth, self.steps_left = self.state, min(self.stretches / _WARM_UP, 1), self.steps_left - 1
        self.state, step = self.lanes.step(before, self.days.allocator.targets(actions, before), self._trader)
        if warmth < 1:
            step.portfolio_return = step.portfolio_return + (1 - warmth) * step.cost
        if not self.steps_left:
            step.portfolio_return = step.portfolio_return - warmth * self._owed(actions, step, before)
        if self.committee.is_risk_model:  # Or a few crashes would be all that it learns from.
            return self.reward(step) * self.days.calm.index_select(0, before.decision)
        return self.reward(step)

    def _owed(self, actions: Tensor, step: Step, state: State) -> Tensor:
        """The cost of the trades that a lane has put off, beyond its group's. Else delay would pay at a stretch's end."""
        actions, weights = (part.unflatten(0, (-1, self.group_size)) for part in (actions, step.weights))
        usual = actions.detach().mean(1), weights.detach().mean(1)
        nearness = self.days.allocator.nearness_to_sale(*usual, state.decision[:: self.group_size])
        excess = weights.abs() - weights.detach().abs().mean(1, keepdim=True)
        put_off, costs = (2 * nearness.unsqueeze(1) * excess).flatten(0, 1), self.lanes.trading_costs(state)
        if costs.only_rates is not None:
            return costs.total(put_off).flatten()
        return (put_off * costs.per_unit(step.trades.detach())).sum(-1)
