"""Collecting rollouts without leaving the device."""

from typing import Any

import torch
from gymnasium.spaces import Box
from torch import Tensor

from ....core.compute.cuda_graphs import Graphed
from ....envs import BatchedEnv
from .policy import PortfolioPolicy


class TensorBuffer:
    """One rollout, as (steps, lanes, ...) tensors that are reused in place."""

    def __init__(
        self,
        steps: int,
        observation_space: Box,
        action_space: Box,
        *,
        device: torch.device,
        gamma: float,
        gae_lambda: float,
        n_envs: int,
        **_: Any,
    ) -> None:
        def zeros(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros(steps, n_envs, *shape, dtype=dtype, device=device)

        self.gamma, self.gae_lambda = gamma, gae_lambda
        self.observations = zeros(*observation_space.shape)
        self.actions, self.noise = zeros(*action_space.shape), zeros(*action_space.shape)
        self.rewards, self.values, self.log_probs = zeros(), zeros(), zeros()
        self.advantages, self.returns = zeros(), zeros()
        self.dones = zeros(dtype=torch.bool)
        self.final_values = zeros()
        """The value of the last observation where an episode was cut short, else 0."""

    def estimate_advantages(self, last_values: Tensor, reward_scale: Tensor | float = 1) -> None:
        """Generalised advantage estimation, bootstrapping through the ends that are only time limits."""
        next_values = torch.cat([self.values[1:], last_values.unsqueeze(0)])
        next_values = torch.where(self.dones, self.final_values, next_values)
        self.advantages.copy_(self.rewards * reward_scale + self.gamma * next_values - self.values)
        if self.gamma * self.gae_lambda:
            carried, rows = (~self.dones * (self.gamma * self.gae_lambda)).unbind(), self.advantages.unbind()
            for step in reversed(range(len(rows) - 1)):
                rows[step].addcmul_(carried[step], rows[step + 1])
        torch.add(self.advantages, self.values, out=self.returns)


class Collector:
    """Fills a buffer by stepping an env with a policy."""

    group_size = 1
    """Neighbouring lanes that see the same observations."""

    def __init__(self, env: BatchedEnv, policy: PortfolioPolicy, buffer: TensorBuffer) -> None:
        self.env, self.policy, self.buffer = env, policy, buffer
        self._state = env.pin_state()
        self._row = torch.zeros(1, dtype=torch.int64, device=env.device)
        self._unfinished = torch.zeros(2, env.num_envs, device=env.device)
        # A plug-in may keep its state where a replayed recording would not update it.
        self._step = Graphed(env.device, enabled=env.can_be_recorded)

    @torch.no_grad()
    def begin(self) -> None:
        self.env.pin_state(self._state)
        self._row.zero_()
        noise = self._draw_noise()
        self.buffer.log_probs.copy_(self.policy.log_density(noise))
        noise *= self.policy.log_std.exp()

    @torch.no_grad()
    def step(self) -> None:
        self._step(self._step_once)

    @torch.no_grad()
    def finish(self, reward_scale: Tensor | float = 1) -> None:
        self.buffer.estimate_advantages(self.policy.network.values(self.env.observe()), reward_scale)

    def finished_episodes(self) -> Tensor:
        """The total reward, total length and number of the episodes that ended in this rollout."""
        dones = self.buffer.dones
        amounts = torch.stack([self.buffer.rewards, torch.ones_like(self.buffer.rewards)])
        totals = self._unfinished + amounts.sum(1)
        after_last_end = dones.flip(0).cumsum(0).flip(0) == 0
        self._unfinished = (amounts * after_last_end).sum(1) + self._unfinished * after_last_end[0]
        return torch.cat([(totals - self._unfinished).sum(1), dones.sum().view(1)])

    def _draw_noise(self) -> Tensor:
        return self.buffer.noise.normal_()

    def _step_once(self) -> None:
        env, buffer, network = self.env, self.buffer, self.policy.network
        observations = env.observe()
        means, values = network(observations)
        actions = means + buffer.noise.index_select(0, self._row).squeeze(0)
        rewards, terminated, truncated, _ = env.step(env.targets(actions))
        dones = terminated | truncated

        self._record(buffer.observations, observations)
        self._record(buffer.actions, actions)
        self._record(buffer.values, values)
        self._record(buffer.rewards, rewards.float())
        self._record(buffer.dones, dones)
        if buffer.gamma and (not dones.is_cpu or dones.any()):
            self._record(buffer.final_values, network.values(env.observe()) * truncated)
        env.restart(dones)
        self.env.pin_state(self._state)
        self._row += 1

    def _record(self, rows: Tensor, values: Tensor) -> None:
        rows.index_copy_(0, self._row, values.unsqueeze(0))
