"""PPO as a policy that `train` and `backtest` can fit."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, ClassVar

from ....core.compute.devices import has_fast_bfloat16
from ....core.settings import PPOSettings, settings
from ....envs import BatchedEnv
from ....envs.sb3_env import PortfolioVecEnv
from ....features import DEFAULT_FEATURES
from ..catalogue import PER_LANE
from ..learner import PER_LANE_DEFAULTS, RISK_DEFAULTS, Learner
from ..sb3_trainer import SB3Trainer, on_policy_arguments
from ..tilts.ppo import CommitteeNetwork, GroupCollector
from ..tilts.stretches import StretchEnv
from ..trainer import Trainer, scheduled
from .algorithm import TensorPPO
from .policy import PortfolioPolicy

_PUBLISHED = {
    "network": "flat",
    "hidden": 64,
    "features": tuple(name for name in DEFAULT_FEATURES if name != "available"),
    "steps": 10_240_000,
    # The study's rollout of 20,480 steps, which it collected in one lane.
    "lanes": 1024,
    "rollout_steps": 20,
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
    "validation": 0,
    "checkpoint_every": 1_024_000,
}

_PER_LANE = {
    "gae_lambda": 0.95,
    "lanes": 512,
    "batch_size": 2048,
    "gamma": 0.0,
    "exploration": 0.4,
    "learning_rate": 5e-3,
}
_FOR_A_GPU = {
    "network": "shared",
    "lanes": 16_384,
    "batch_size": 32_768,
    "steps": 20_000_000,
    "checkpoint_every": 4_194_304,
}


@settings
class PPOAgent(PPOSettings, Learner):
    """Proximal policy optimisation. Its settings are the flags of `foliogym train`."""

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"published": _PUBLISHED, "gpu": _FOR_A_GPU}

    suited_defaults = MappingProxyType(
        {"per-lane": PER_LANE_DEFAULTS | _PER_LANE, "risk": RISK_DEFAULTS | {"exploration": 0.1}}
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.network in PER_LANE and self.group_size != PPOSettings.group_size:
            raise ValueError(f"The {self.network} network trains without groups, so --group-size has no use")

    @property
    def lanes_per_day(self) -> int:
        return self.group_size

    def trainer(self, env: BatchedEnv) -> Trainer:
        return PPOTrainer(self, env)


class PPOTrainer(SB3Trainer):
    def __init__(self, settings: PPOAgent, env: BatchedEnv) -> None:
        suits_bfloat16 = settings.network == "flat" and has_fast_bfloat16(env.device)
        arguments = on_policy_arguments(settings, env)
        if isinstance(env, StretchEnv):
            arguments["policy_kwargs"]["network"] = CommitteeNetwork(env)
        self._ppo = TensorPPO(
            PortfolioPolicy,
            PortfolioVecEnv(env),
            scale_reward=settings.scale_reward,
            bfloat16=suits_bfloat16 if settings.bfloat16 is None else settings.bfloat16,
            batch_size=min(settings.batch_size, max(settings.lanes * settings.rollout_steps, 2)),
            n_epochs=settings.epochs,
            clip_range_vf=settings.value_clip_range,
            target_kl=settings.target_kl,
            **arguments,
        )
        self._clip_ranges = settings.clip_range, settings.final_clip_range
        if isinstance(env, StretchEnv):
            self._ppo.collector_class = GroupCollector
        network = env.committee if isinstance(env, StretchEnv) else self._ppo.policy.network
        super().__init__(settings, env, self._ppo, network)

    def advance(self, done: float) -> dict[str, float]:
        clip_range = scheduled(*self._clip_ranges, done)
        self._ppo.clip_range = lambda _: clip_range
        return super().advance(done)

    def mean_reward(self) -> float:
        return float(self._ppo.buffer.rewards.mean())

    def state(self) -> dict[str, Any]:
        return super().state() | {"reward_scale": self._ppo.reward_scale}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._ppo.reward_scale = state["reward_scale"]
