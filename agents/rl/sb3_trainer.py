"""Any Stable-Baselines3 algorithm as a trainer. All of the learning is that library's own."""

import math
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from stable_baselines3.common.logger import Logger

from ...core.settings import LearnerSettings
from ...core.settings.agents import OnPolicySettings
from ...envs import BatchedEnv
from .trainer import Trainer

_RENAMED = {"approx_kl": "kl"}
_UNLOGGED = ("n_updates", "entropy_loss")


class _AcrossRollouts(CallbackList):
    """Each rollout is a call of `learn`, which a user's callback must take for one training."""

    started = stopped = False

    def _on_training_start(self) -> None:
        if not self.started:
            super()._on_training_start()
        self.started = True

    def _on_step(self) -> bool:
        self.stopped = not super()._on_step()
        return not self.stopped

    def on_training_end(self) -> None:
        self.locals = {}  # They hold the callback itself, a cycle that would keep the model and its env alive.


class SB3Trainer(Trainer):
    def __init__(
        self,
        settings: LearnerSettings,
        env: BatchedEnv,
        model: BaseAlgorithm,
        network: Any,
        *,
        squashed: bool = False,
    ) -> None:
        super().__init__(settings, env)
        self.model, self.network, self.squashed = model, network, squashed
        self._rollout = settings.lanes * settings.rollout_steps
        optimisers = {
            f"{name}.optimizer": module.optimizer
            for name, module in model.policy.named_modules()
            if hasattr(module, "optimizer")
        }
        self.parts = {
            "policy": model.policy,
            **{name: part for name, part in optimisers.items() if part is not None},
        }
        model.set_logger(Logger(folder=None, output_formats=[]))
        self._callback = _AcrossRollouts([])
        self._learn(0)  # Resets the env, which must not happen after a checkpoint is restored.

    def advance(self, done: float) -> dict[str, float]:
        rate = self.learning_rate(done)
        self.model.lr_schedule = lambda _: rate
        self._learn(self._rollout)
        logged = {
            name.removeprefix("train/"): float(value)
            for name, value in self.model.logger.name_to_value.items()
        }
        figures = {_RENAMED.get(name, name): value for name, value in logged.items() if name not in _UNLOGGED}
        if "entropy_loss" in logged:
            figures["entropy"] = -logged["entropy_loss"]
        return {"reward": self.mean_reward()} | {
            name: value for name, value in figures.items() if math.isfinite(value)
        }

    def watch(self, callback: Any) -> None:
        callbacks = callback if isinstance(callback, list) else [callback]
        self._callback = _AcrossRollouts(
            [one if isinstance(one, BaseCallback) else ConvertCallback(one) for one in callbacks]
        )

    def finish(self) -> None:
        for callback in self._callback.callbacks:
            callback.on_training_end()

    def _learn(self, steps: int) -> None:
        self.model.learn(steps, self._callback, reset_num_timesteps=not steps, log_interval=None)  # pyright: ignore[reportArgumentType]
        self.stopped = self._callback.stopped

    def mean_reward(self) -> float:
        """Over the last rollout, before any scaling."""
        raise NotImplementedError


def on_policy_arguments(settings: OnPolicySettings, env: BatchedEnv) -> dict[str, Any]:
    """Our settings under the names that PPO and A2C take."""
    return {
        "learning_rate": settings.learning_rate,
        "n_steps": settings.rollout_steps,
        "gamma": settings.gamma,
        "gae_lambda": settings.gae_lambda,
        "ent_coef": settings.entropy_weight,
        "vf_coef": settings.value_weight,
        "max_grad_norm": settings.max_grad_norm,
        "normalize_advantage": settings.normalize_advantage,
        "policy_kwargs": {
            "network": settings.network,
            "hidden": settings.hidden,
            "log_std_init": math.log(settings.exploration),
        },
        "seed": env.scenario.seed,
        "device": env.device,
    }
