"""PPO's side of a committee: its policy network, and rollouts in which lanes share their days."""

from functools import cached_property

import torch
from torch import Tensor, nn

from ..networks import Network
from ..ppo.rollouts import Collector
from .stretches import StretchEnv

_RIDGE = 0.05


class CommitteeNetwork(Network):
    """From a `StretchEnv`'s observations. The critic is one number: a group's own mean is the better baseline."""

    noise_size = 1

    def __init__(self, env: StretchEnv) -> None:
        super().__init__()
        self.committee, self._days, self.value = env.committee, env.days, nn.Parameter(torch.zeros(1))

    def actions(self, observations: Tensor) -> Tensor:
        return self.committee.actions(self._days, *observations.long().unbind(-1))

    def values(self, observations: Tensor) -> Tensor:
        return self.value.expand(len(observations))


class GroupCollector(Collector):
    """The lanes of a group differ only in their noise, which comes in opposite pairs.

    So a lane's advantage over its group's mean is free of the market's luck, and a long horizon adds little noise.
    """

    env: StretchEnv  # pyright: ignore[reportIncompatibleVariableOverride]

    @torch.no_grad()
    def begin(self) -> None:
        env, buffer = self.env, self.buffer
        decisions = self._decisions = env.begin_stretch()
        super().begin()
        buffer.observations.copy_(torch.stack([env.members.expand_as(decisions), decisions], -1))
        torch.add(env.mean_actions(decisions), buffer.noise, out=buffer.actions)
        buffer.values.copy_(self.policy.network.values(buffer.observations[0]))

    @torch.no_grad()
    def step(self) -> None:
        row = self.env.steps - self.env.steps_left
        self.buffer.rewards[row] = self.env.play(self.buffer.actions[row])

    @torch.no_grad()
    def finish(self, reward_scale: Tensor | float = 1) -> None:
        super().finish(reward_scale)
        if self.group_size > 1:
            groups = self.buffer.advantages.unflatten(1, (-1, self.group_size))
            groups -= groups.mean(-1, keepdim=True)

    @property
    def group_size(self) -> int:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.env.group_size

    def _draw_noise(self) -> Tensor:
        noise, pairs = self.buffer.noise, 2 - self.group_size % 2
        draws = torch.randn_like(noise[:, ::pairs], memory_format=torch.contiguous_format)
        draws[:] = draws[0].clone()  # The noise in the gain and the band lasts for the stretch.
        views = self._random_views(self._decisions[:, ::pairs].T)
        draws[..., : views.shape[-1]] = views.transpose(0, 1)
        noise[:, ::pairs] = draws
        if pairs == 2:
            noise[:, 1::2] = -draws
        return noise

    def _random_views(self, decisions: Tensor) -> Tensor:
        """For each row of `decisions`, one random function of the features, on its days: (rows, steps, assets).

        This is state-dependent exploration (Raffin, Kober and Stulp, 2021). Independent noise would have a dimension
        for each asset and day, and would itself be traded on.
        """
        days, views = self.env.days, []
        directions = self._whitening @ torch.randn(
            len(decisions), len(self._whitening), 2, device=decisions.device
        )
        size = days.piece_size(decisions.shape[1] * len(self._whitening))
        for own, direction in zip(decisions.split(size), directions.split(size), strict=True):
            inputs = days.observer.windows(own.flatten()).flatten(1, 2).unflatten(0, own.shape)
            linear, bent = (direction.mT.unsqueeze(1) @ inputs).unbind(2)
            view = linear + bent.abs() * direction[:, :1, 1:].sign()
            views.append(view if days.allocator.map.with_cash else view - view.mean(-1, keepdim=True))
        return torch.cat(views)

    @cached_property
    def _whitening(self) -> Tensor:
        """Makes the features uncorrelated, so that no direction among them is explored more than another."""
        days = self.env.days
        sample = days.features(torch.linspace(0, days.count - 1, 256, device=self.env.device).long()).flatten(
            2
        )
        sample = (sample if days.allocator.map.with_cash else sample - sample.mean(1, keepdim=True)).flatten(
            0, 1
        )
        variances, axes = torch.linalg.eigh(sample.T @ sample / len(sample))
        return axes * ((variances.relu() + _RIDGE) * len(variances)).rsqrt()
