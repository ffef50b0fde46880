"""PPO's update: Stable-Baselines3's arithmetic, with nothing read back from the device on the way."""

import weakref
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from ....core.compute.cuda_graphs import Graphed, set_learning_rate
from ....core.compute.devices import second_thread
from ..networks import FlatNetwork, SharedNetwork

STATISTICS = ("policy_gradient_loss", "value_loss", "entropy_loss", "approx_kl", "clip_fraction", "loss")
_WORTH_A_THREAD = 2048
_DIVERGENCE = STATISTICS.index("approx_kl")


class Updater:
    """Takes gradient steps on a `TensorPPO`'s rollout."""

    def __init__(self, model: Any, group_size: int) -> None:
        # The model owns this, and must be freed without a search.
        self._model = weakref.proxy(model)
        self._device, self._group_size = model.device, group_size
        self._parameters = list(model.policy.parameters())
        self._size = model.n_steps * model.n_envs
        self._clip_range = torch.zeros((), device=model.device)
        self._value_range = torch.zeros((), device=model.device)
        self._learning_rate = torch.zeros((), device=model.device)
        self._totals = torch.zeros(len(STATISTICS), device=model.device)
        self._chosen = torch.zeros(min(model.batch_size, self._size), dtype=torch.int64, device=model.device)
        self._observations = model.buffer.observations.to(torch.bfloat16 if model.bfloat16 else torch.float32)
        self._beside: Executor | None = None
        self._recorded_with: tuple[object, ...] = ()

    def run(self, learning_rate: float, clip_range: float, value_range: float) -> Tensor:
        """All epochs over the rollout. Gives the means of `STATISTICS`."""
        model, optimiser = self._model, self._model.policy.optimizer
        # A recording holds these as constants, and a callback may have changed one.
        constants = model.ent_coef, model.vf_coef, model.max_grad_norm, model.normalize_advantage
        if constants != self._recorded_with:
            static = isinstance(model.policy.network, FlatNetwork | SharedNetwork)
            self._graph = Graphed(self._device, enabled=static and "capturable" in optimiser.defaults)
            self._recorded_with = constants
        self._clip_range.fill_(clip_range)
        self._value_range.fill_(value_range)
        self._totals.zero_()
        self._observations.copy_(self._model.buffer.observations)  # In float32 they are one tensor.
        set_learning_rate(optimiser, self._learning_rate.fill_(learning_rate))
        # A flat actor and critic are equal work, and cores that each take one need not pass activations around.
        flat = isinstance(self._model.policy.network, FlatNetwork)
        halves = flat and self._device.type == "cpu" and len(self._chosen) >= _WORTH_A_THREAD
        with second_thread() if halves else nullcontext() as self._beside:
            steps = self._epochs()
        return self._totals / steps

    def _epochs(self) -> int:
        steps = 0
        for _ in range(self._model.n_epochs):
            divergence_before, steps_before = self._totals[_DIVERGENCE].clone(), steps
            # A group stays in one minibatch, whose network then runs once for all of its lanes.
            groups = torch.randperm(self._size // self._group_size, device=self._device).unsqueeze(-1)
            order = groups * self._group_size + torch.arange(self._group_size, device=self._device)
            for chosen in order.flatten().split(len(self._chosen)):
                steps += 1
                if len(chosen) < len(self._chosen):
                    self._step(chosen)
                else:
                    self._chosen.copy_(chosen)
                    self._graph(lambda: self._step(self._chosen))
            limit = self._model.target_kl
            if limit and self._totals[_DIVERGENCE] - divergence_before > 1.5 * limit * (steps - steps_before):
                break
        return steps

    def _step(self, chosen: Tensor) -> None:
        model, policy = self._model, self._model.policy
        policy.optimizer.zero_grad()
        # A second thread picks its own observations: they are then in its own core's cache.
        critic = self._beside and self._beside.submit(
            lambda: self._critic_backward(_rows(self._observations, chosen), chosen)
        )
        observations = _rows(self._observations, chosen)
        policy_loss, entropy_loss, divergence, clip_fraction = self._actor_backward(observations, chosen)
        value_loss = critic.result() if critic else self._critic_backward(observations, chosen)
        torch.nn.utils.clip_grad_norm_(self._parameters, model.max_grad_norm, foreach=True)
        policy.optimizer.step()

        with torch.no_grad():
            loss = policy_loss.add(entropy_loss, alpha=model.ent_coef).add(value_loss, alpha=model.vf_coef)
            self._totals += torch.stack(
                [policy_loss, value_loss, entropy_loss, divergence, clip_fraction, loss]
            )

    def _actor_backward(self, observations: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        model, policy, buffer = self._model, self._model.policy, self._model.buffer
        actions, old_log_probs, advantages = (
            _rows(rollout, chosen) for rollout in (buffer.actions, buffer.log_probs, buffer.advantages)
        )
        if model.normalize_advantage and len(chosen) > 1:
            deviation, mean = torch.std_mean(advantages)
            advantages = (advantages - mean) / (deviation + 1e-8)

        means = self._in_precision(policy.network.actions, observations)
        log_ratio = policy.log_density((actions - means) * (-policy.log_std).exp()) - old_log_probs
        ratio = log_ratio.exp()
        with torch.no_grad():
            clipped = ratio.clamp(1 - self._clip_range, 1 + self._clip_range)
            # The smaller of the two objectives counts, and the clipped one has no gradient.
            unclipped_counts = advantages * ratio <= advantages * clipped
            divergence, clip_fraction = (ratio - 1 - log_ratio).mean(), (clipped != ratio).float().mean()
        policy_loss = -(advantages * torch.where(unclipped_counts, ratio, clipped)).mean()
        entropy_loss = -policy.entropy(actions.shape[-1])
        policy_loss.add(entropy_loss, alpha=model.ent_coef).backward()
        return policy_loss, entropy_loss, divergence, clip_fraction

    def _critic_backward(self, observations: Tensor, chosen: Tensor) -> Tensor:
        model, returns = self._model, _rows(self._model.buffer.returns, chosen)
        values = self._in_precision(model.policy.network.values, observations)
        if model.clip_range_vf is not None:
            old_values = returns - _rows(model.buffer.advantages, chosen)
            values = old_values + (values - old_values).clamp(-self._value_range, self._value_range)
        value_loss = torch.nn.functional.mse_loss(values, returns)
        (model.vf_coef * value_loss).backward()
        return value_loss

    def _in_precision(self, network: Callable[[Tensor], Tensor], observations: Tensor) -> Tensor:
        with torch.autocast(
            self._device.type, torch.bfloat16, enabled=self._model.bfloat16, cache_enabled=False
        ):
            return network(observations).float()


def _rows(rollout: Tensor, chosen: Tensor) -> Tensor:
    return rollout.flatten(0, 1).index_select(0, chosen)
