"""PPO as a policy that `train` and `backtest` can fit."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from ....core.options import settings
from ....core.progress import Advance, progress
from ....core.settings import PPOSettings
from ....envs import Scenario
from ....envs.batch import training_batch
from ....envs.interface import history_needed
from ....envs.sb3_env import PortfolioVecEnv
from ....features import DEFAULT_FEATURES
from ....markets import Market
from ...policy import Policy
from ..network_agent import NetworkAgent
from .algorithm import TensorPPO
from .policy import PortfolioPolicy

_PUBLISHED = {
    "network": "flat",
    "hidden": 64,
    "features": tuple(name for name in DEFAULT_FEATURES if name != "available"),
    "steps": 10_240_000,
    # The study's rollout of 20,480 steps, which it collected in one lane.
    "lanes": 512,
    "rollout_steps": 40,
    "batch_size": 5120,
    "epochs": 10,
    "learning_rate": 1e-3,
    "gamma": 0.99,
    "gae_lambda": 0.95,
    "clip_range": 0.3,
    "entropy_weight": 0.01,
    "value_weight": 0.5,
    "max_grad_norm": 0.5,
    "exploration": 1.0,
    "scale_reward": False,
}


@settings
class PPOAgent(PPOSettings, Policy):
    """Proximal policy optimisation. Its settings are the flags of `foliogym train`."""

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"published": _PUBLISHED}

    def history(self, market: Market) -> int:
        return history_needed(self, market)

    def model(self, scenario: Scenario) -> TensorPPO:
        """The untrained Stable-Baselines3 model, for those who want its callbacks or logger."""
        if self.network == "shared":
            env = training_batch(
                scenario, replace(self, features=(*self.features, "available")), self.lanes, "summary"
            )
        else:
            env = training_batch(scenario, self, self.lanes, "full")
        model = TensorPPO(
            PortfolioPolicy,
            PortfolioVecEnv(env),
            scale_reward=self.scale_reward,
            learning_rate=self.learning_rate,
            n_steps=self.rollout_steps,
            batch_size=min(self.batch_size, max(self.lanes * self.rollout_steps, 2)),
            n_epochs=self.epochs,
            gamma=self.gamma,
            gae_lambda=self.gae_lambda,
            clip_range=self.clip_range,
            ent_coef=self.entropy_weight,
            vf_coef=self.value_weight,
            max_grad_norm=self.max_grad_norm,
            policy_kwargs={
                "network": self.network,
                "hidden": self.hidden,
                "log_std_init": math.log(self.exploration),
            },
            seed=scenario.seed,
        )
        model.set_logger(Logger(folder=None, output_formats=[]))
        return model

    def fit(self, scenario: Scenario) -> NetworkAgent:
        model = self.model(scenario)
        rollout = self.lanes * self.rollout_steps
        with progress("Training PPO", math.ceil(self.steps / rollout) * rollout) as advance:
            model.learn(self.steps, callback=_ReportProgress(advance, rollout))
        interface = model.observation_space.interface  # pyright: ignore[reportAttributeAccessIssue]
        return NetworkAgent(interface, self.network, self.hidden, model.policy.network)


class _ReportProgress(BaseCallback):
    def __init__(self, advance: Advance, rollout: int) -> None:
        super().__init__()
        self._advance, self._rollout = advance, rollout

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        self._advance(self._rollout)
