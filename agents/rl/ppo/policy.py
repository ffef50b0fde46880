"""Our networks in the shape that Stable-Baselines3 expects of a policy."""

import math
from typing import Any

import torch
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from ....core.errors import SettingError
from ..networks import Network, make_network

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_OF_STOCK_NETWORKS = {
    *("net_arch", "activation_fn", "ortho_init"),
    *("features_extractor_class", "features_extractor_kwargs", "share_features_extractor"),
}


class _Outputs(nn.Module):
    """Passes a network's outputs off as SB3's latent vectors, whose heads are then identities."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward_actor(self, observations: Tensor) -> Tensor:
        return self.network.actions(observations)

    def forward_critic(self, observations: Tensor) -> Tensor:
        return self.network.values(observations).unsqueeze(-1)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self.forward_actor(observations), self.forward_critic(observations)


class PortfolioPolicy(ActorCriticPolicy):
    """A Gaussian policy around the shared or the flat network. Stock PPO and A2C take it too."""

    def __init__(
        self, *args: Any, network: str | Network = "shared", hidden: int = 32, **kwargs: Any
    ) -> None:
        for name in sorted(kwargs.keys() & _OF_STOCK_NETWORKS):
            raise SettingError(
                f"PortfolioPolicy builds its own network, from `network` and `hidden`, and cannot use {name}. "
                "Stock PPO with 'MlpPolicy' can, and runs on the same env."
            )
        self._kind, self._hidden = [network], hidden  # A module cannot be an attribute yet.
        super().__init__(*args, **kwargs)

    @property
    def network(self) -> Network:
        return self.mlp_extractor.network  # pyright: ignore[reportReturnType]

    def log_density(self, standardised: Tensor) -> Tensor:
        """The log probability of actions that lie `standardised` deviations from their mean."""
        size = standardised.shape[-1]
        return standardised.square().sum(-1) * -0.5 - size * (self.log_std.mean() + _LOG_ROOT_TWO_PI)

    def entropy(self, size: int) -> Tensor:
        return size * (self.log_std.mean() + (_LOG_ROOT_TWO_PI + 0.5))

    def _build(self, lr_schedule: Schedule) -> None:
        space: Any = self.observation_space
        [kind] = self._kind
        self.mlp_extractor: Any = _Outputs(
            make_network(kind, space.interface, self._hidden) if isinstance(kind, str) else kind
        )
        self.action_net = self.value_net = nn.Identity()  # pyright: ignore[reportAttributeAccessIssue]
        self.log_std = nn.Parameter(torch.full((self.network.noise_size,), self.log_std_init))
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # pyright: ignore[reportCallIssue]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        stock = super()._get_constructor_parameters()
        return {name: stock[name] for name in stock.keys() - _OF_STOCK_NETWORKS} | {
            "network": self._kind[0],
            "hidden": self._hidden,
        }
