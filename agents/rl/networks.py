"""The networks that run for each lane: from a batch of the env's observations to mean actions and values."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from ...core.compute.devices import in_pieces
from ...envs.actions import LOGIT_SCALE
from ...envs.interface import Interface
from ...envs.lanes import State
from ...envs.observer import Observer
from .cpu_layers import Linear, Tanh
from .tilts.allocator import neutral_weights


class Network(nn.Module):
    """An actor and a critic that share no weights."""

    noise_size: int
    """How many standard deviations the actions have."""

    def actions(self, observations: Tensor) -> Tensor:
        raise NotImplementedError

    def values(self, observations: Tensor) -> Tensor:
        raise NotImplementedError

    def actor_function(self, squashed: bool) -> Callable[[Tensor], Tensor]:
        return (lambda observations: self.actions(observations).tanh()) if squashed else self.actions

    def decider(self, observer: Observer, share: float, squashed: bool = False) -> Callable[[State], Tensor]:
        """The function from a state to targets, of which all but `share` is the benchmark."""
        actor, book, rest = (
            self.actor_function(squashed),
            observer.interface.actions,
            (1 - share) * neutral_weights(observer),
        )
        return lambda state: (
            share * book.targets(actor(observer(state)), observer.available(state))
            + rest.index_select(0, state.decision)
        )

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self.actions(observations), self.values(observations)


class FlatNetwork(Network):
    """Two dense layers with tanh over the whole observation, as in Stable-Baselines3's MlpPolicy."""

    def __init__(self, interface: Interface, hidden: int) -> None:
        super().__init__()
        inputs = interface.rows * len(interface.assets)
        self.noise_size = interface.actions.size(len(interface.assets))
        self.actor = _dense(inputs, hidden, self.noise_size, output_gain=0.01)
        self.critic = _dense(inputs, hidden, 1, output_gain=1)

    def actions(self, observations: Tensor) -> Tensor:
        return self.actor(observations)

    def values(self, observations: Tensor) -> Tensor:
        return self.critic(observations).squeeze(-1)


class SharedNetwork(Network):
    """One small encoder for every asset, with the mean over assets as context.

    It has no weight that belongs to one asset, so it cannot memorise one, and it takes any number of them.
    """

    noise_size = 1

    def __init__(self, interface: Interface, hidden: int) -> None:
        super().__init__()
        latest = interface.fields["available"].stop  # The last bar of its window.
        self._rows, self._available = interface.rows, slice(latest - 1, latest)
        self.encode = _linear(interface.rows, hidden, 1)
        self.mix, self.context = _linear(hidden, hidden, math.sqrt(2)), _linear(hidden, hidden, 0.1)
        self.score = _linear(hidden, 1, 0.01)
        self.cash = _linear(hidden, 1, 0.01) if interface.actions.with_cash else None
        self.critic = _dense(interface.rows, hidden, 1, output_gain=0.01)

    def actions(self, observations: Tensor) -> Tensor:
        assets = observations.shape[1] // self._rows
        return in_pieces(self._actions, observations, values_per_row=assets * self.mix.in_features)

    def _actions(self, observations: Tensor) -> Tensor:
        assets, shares = self._by_asset(observations)
        # On a CPU, one tall product and a weighted sum are quicker than a small product for each lane.
        encoded, shape = self.encode(assets.flatten(0, 1)).relu_(), (*assets.shape[:2], -1)
        pooled = (shares.mT * encoded.view(shape)).sum(1, keepdim=True)
        logits = self.score((self.mix(encoded).view(shape) + self.context(pooled)).relu_()).squeeze(-1)
        if self.cash is not None:
            logits = torch.cat([logits, self.cash(pooled).squeeze(-1)], -1)
        return logits / LOGIT_SCALE

    def values(self, observations: Tensor) -> Tensor:
        assets, shares = self._by_asset(observations)
        return self.critic((shares @ assets).squeeze(1)).squeeze(-1)

    def _by_asset(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Inputs as (batch, assets, rows), and each asset's share in a mean, (batch, 1, assets)."""
        matrix = observations.view(len(observations), self._rows, -1)
        available = matrix[:, self._available]
        return matrix.mT, available / available.sum(-1, keepdim=True).clamp(min=1)


def make_network(kind: str, interface: Interface, hidden: int) -> Network:
    return {"shared": SharedNetwork, "flat": FlatNetwork}[kind](interface, hidden)


def _linear(inputs: int, outputs: int, gain: float) -> nn.Linear:
    layer = Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)  # pyright: ignore[reportArgumentType]
    nn.init.zeros_(layer.bias)
    return layer


def _dense(inputs: int, hidden: int, outputs: int, output_gain: float) -> nn.Sequential:
    return nn.Sequential(
        _linear(inputs, hidden, math.sqrt(2)),
        Tanh(),
        _linear(hidden, hidden, math.sqrt(2)),
        Tanh(),
        _linear(hidden, outputs, output_gain),
    )
