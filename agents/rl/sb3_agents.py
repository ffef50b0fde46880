"""A2C, SAC, TD3 and DDPG: Stable-Baselines3's own, with our network as their actor."""

import math
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from stable_baselines3 import A2C, DDPG, SAC, TD3
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize
from stable_baselines3.sac.policies import SACPolicy
from stable_baselines3.td3.policies import TD3Policy
from torch import Tensor, nn

from ...core.settings import settings
from ...core.settings.agents import ActorCriticSettings, OnPolicySettings
from ...envs import BatchedEnv
from ...envs.sb3_env import PortfolioVecEnv
from .learner import Learner
from .networks import make_network
from .ppo.policy import PortfolioPolicy
from .sb3_trainer import SB3Trainer, on_policy_arguments
from .trainer import Trainer

_LARGEST_REPLAY_BYTES = 2**30


class _RewardMeter(VecEnvWrapper):
    """Remembers the rewards that pass through it."""

    def __init__(self, env: PortfolioVecEnv) -> None:
        super().__init__(env)
        self.means: list[float] = []

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> Any:
        outcome = self.venv.step_wait()
        self.means.append(float(outcome[1].mean()))
        return outcome


class _StockTrainer(SB3Trainer):
    def mean_reward(self) -> float:
        means = self.model.env.means  # pyright: ignore[reportAttributeAccessIssue, reportOptionalMemberAccess]
        mean = float(np.mean(means))
        means.clear()
        return mean


def _wrapped(settings: ActorCriticSettings, env: BatchedEnv) -> VecEnvWrapper:
    metered = _RewardMeter(PortfolioVecEnv(env))
    if not settings.scale_reward:
        return metered
    scaled = VecNormalize(metered, norm_obs=False, gamma=settings.gamma, epsilon=1e-20)
    scaled.ret_rms.count = 1e-20  # Its prior variance of 1 would outweigh a million daily returns.
    return scaled


@settings
class A2CAgent(OnPolicySettings, Learner):
    """Advantage actor-critic."""

    network: Literal["shared", "flat"] = "shared"
    gamma, gae_lambda, exploration, learning_rate = 0.0, 0.95, 0.4, 5e-3
    validation, checkpoint_every = 0.4, 65_536

    lanes: Annotated[int, Field(ge=1)] = 256
    """Parallel environments (num_envs)."""
    rollout_steps: Annotated[int, Field(ge=1)] = 8
    """Steps of each environment between updates."""

    def trainer(self, env: BatchedEnv) -> Trainer:
        model: Any = A2C(
            PortfolioPolicy, _wrapped(self, env), use_rms_prop=False, **on_policy_arguments(self, env)
        )
        return _StockTrainer(self, env, model, model.policy.network)


class _Actions(nn.Module):
    def __init__(self, space: Any, kind: str, hidden: int) -> None:
        super().__init__()
        self.network = make_network(kind, space.interface, hidden)

    def forward(self, observations: Tensor) -> Tensor:
        return self.network.actions(observations)


class _LogDeviation(nn.Module):
    def __init__(self, first: float) -> None:
        super().__init__()
        self.value = nn.Parameter(torch.tensor(math.log(first)))

    def forward(self, actions: Tensor) -> Tensor:
        return self.value.expand_as(actions)


@settings
class OffPolicyAgent(ActorCriticSettings, Learner):
    """What the algorithms with a replay buffer share. Their critic is a dense network."""

    network: Literal["shared", "flat"] = "shared"
    gamma, exploration, validation = 0.0, 0.4, 0.4

    steps: Annotated[int, Field(ge=1)] = 100_000
    """Environment steps to train for."""
    checkpoint_every: Annotated[int, Field(ge=1)] = 8192
    """Steps between validations and checkpoints."""
    lanes: Annotated[int, Field(ge=1)] = 64
    """Parallel environments (num_envs)."""
    rollout_steps: Annotated[int, Field(ge=1)] = 4
    """Steps of each environment between updates, and gradient steps in an update."""
    learning_rate: Annotated[float, Field(gt=0)] = 1e-3
    """Adam's learning rate."""
    batch_size: Annotated[int, Field(ge=1)] = 256
    """Steps in a minibatch."""

    algorithm: ClassVar[Any]

    def trainer(self, env: BatchedEnv) -> Trainer:
        wrapped, step_bytes = _wrapped(self, env), 8 * env.interface.rows * len(env.interface.assets)
        model = self.algorithm(
            env=wrapped,
            learning_rate=self.learning_rate,
            buffer_size=max(min(self.steps, _LARGEST_REPLAY_BYTES // step_bytes), 2 * self.lanes),
            learning_starts=0,
            batch_size=self.batch_size,
            gamma=self.gamma,
            train_freq=self.rollout_steps,
            gradient_steps=self.rollout_steps,
            policy_kwargs={"net_arch": {"pi": [], "qf": [128, 128]}},
            seed=env.scenario.seed,
            device=env.device,
            **self._own_arguments(wrapped.action_space.shape),
        )
        actions = next(module for module in model.actor.modules() if isinstance(module, _Actions))
        return _StockTrainer(self, env, model, actions.network, squashed=True)

    def _own_arguments(self, action_shape: Any) -> dict[str, Any]:
        kind, hidden = self.network, self.hidden

        class DeterministicPolicy(TD3Policy):
            def make_actor(self, features_extractor: Any = None) -> Any:
                actor = super().make_actor(features_extractor)
                actor.mu = nn.Sequential(_Actions(self.observation_space, kind, hidden), nn.Tanh())
                return actor.to(self.device)

        noise = NormalActionNoise(np.zeros(action_shape), np.full(action_shape, self.exploration))
        return {"policy": DeterministicPolicy, "action_noise": noise}


@settings
class SACAgent(OffPolicyAgent):
    """Soft actor-critic."""

    entropy_weight: Annotated[float, Field(ge=0)] = 0.001
    """Weight of the entropy bonus."""

    algorithm: ClassVar[Any] = SAC

    def _own_arguments(self, action_shape: Any) -> dict[str, Any]:
        kind, hidden, exploration = self.network, self.hidden, self.exploration

        class GaussianPolicy(SACPolicy):
            def make_actor(self, features_extractor: Any = None) -> Any:
                actor: Any = super().make_actor(features_extractor)
                actor.latent_pi = _Actions(self.observation_space, kind, hidden)
                actor.mu, actor.log_std = nn.Identity(), _LogDeviation(exploration)
                return actor.to(self.device)

        return {"policy": GaussianPolicy, "ent_coef": self.entropy_weight}


@settings
class TD3Agent(OffPolicyAgent):
    """Twin delayed deep deterministic policy gradient."""

    algorithm: ClassVar[Any] = TD3


@settings
class DDPGAgent(OffPolicyAgent):
    """Deep deterministic policy gradient."""

    algorithm: ClassVar[Any] = DDPG
