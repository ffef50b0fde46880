"""Stable-Baselines3's PPO on tensors. Its `learn`, callbacks, logger, `predict`, `save` and `load` all work."""

from typing import Any

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv

from ....core.errors import FoliogymError, SettingError
from ....envs.sb3_env import PortfolioVecEnv
from .policy import PortfolioPolicy
from .rollouts import Collector, TensorBuffer
from .updates import STATISTICS, Updater


class _Flags(torch.Tensor):
    """A tensor that NumPy's functions take too, as Stable-Baselines3's callbacks expect of `dones`."""

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        return function(*(one.cpu().numpy() if one is self else one for one in arguments), **keywords)


class TensorPPO(PPO):
    """PPO for an unwrapped `PortfolioVecEnv`, on that env's device.

    With `scale_reward`, the critic learns rewards divided by their spread in the first rollout.
    Daily returns are so small that its own error would otherwise drown them.
    With `bfloat16`, updates run the network in that precision; weights and losses stay in float32.
    """

    collector_class: type[Collector] = Collector
    policy: PortfolioPolicy  # pyright: ignore[reportIncompatibleVariableOverride]

    def __init__(
        self,
        policy: Any = PortfolioPolicy,
        env: Any = None,
        *,
        scale_reward: bool = True,
        bfloat16: bool = False,
        **kwargs: Any,
    ) -> None:
        if kwargs.get("use_sde"):
            raise SettingError("TensorPPO has no use_sde. Stock PPO has, and runs on the same env.")
        if isinstance(env, PortfolioVecEnv):
            kwargs["device"] = env.batch.device
        policy_kwargs = dict(kwargs.get("policy_kwargs") or {})
        if policy == "MlpPolicy":
            policy, policy_kwargs = PortfolioPolicy, {"network": "flat", "hidden": 64} | policy_kwargs
        if not (isinstance(policy, type) and issubclass(policy, PortfolioPolicy)):
            raise SettingError("TensorPPO takes PortfolioPolicy or 'MlpPolicy'. Stock PPO takes any policy.")
        if policy_kwargs.get("optimizer_class", torch.optim.Adam) is torch.optim.Adam:
            policy_kwargs.setdefault("optimizer_kwargs", {"eps": 1e-5, "fused": True})
        kwargs["policy_kwargs"] = policy_kwargs
        self.reward_scale: float | None = None if scale_reward else 1.0
        self.bfloat16 = bfloat16
        self._collector: Collector | None = None
        self._updater: Updater | None = None
        super().__init__(policy, env, rollout_buffer_class=TensorBuffer, **kwargs)  # pyright: ignore[reportArgumentType]

    @property
    def buffer(self) -> TensorBuffer:
        return self.rollout_buffer  # pyright: ignore[reportReturnType]

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: Any, n_rollout_steps: int
    ) -> bool:
        if not isinstance(env, PortfolioVecEnv):
            raise SettingError("TensorPPO needs a PortfolioVecEnv without wrappers. Stock PPO takes any env.")
        if self._collector is None or self._collector.env is not env.batch:
            self._collector = self.collector_class(env.batch, self.policy, self.buffer)
        collector, buffer = self._collector, self.buffer

        collector.begin()
        callback.on_rollout_start()
        for step in range(n_rollout_steps):
            collector.step()
            self.num_timesteps += env.num_envs
            callback.update_locals(
                {
                    "actions": buffer.actions[step],
                    "rewards": buffer.rewards[step],
                    "dones": buffer.dones[step].as_subclass(_Flags),
                }
            )
            if not callback.on_step():
                return False
        env.batch.reward.verify()
        if self.reward_scale is None:
            spread = float(buffer.rewards.double().std(correction=0))
            self.reward_scale = 1 / spread if spread > 1e-20 else 1.0
        collector.finish(self.reward_scale)

        reward, length, episodes = collector.finished_episodes().tolist()
        if episodes and self.ep_info_buffer is not None:
            self.ep_info_buffer.append({"r": reward / episodes, "l": length / episodes})
        callback.on_rollout_end()
        return True

    def train(self) -> None:
        self._updater = self._updater or Updater(self, self._collector.group_size if self._collector else 1)
        learning_rate = self.lr_schedule(self._current_progress_remaining)
        clip_range = self.clip_range(self._current_progress_remaining)  # pyright: ignore[reportCallIssue]
        value_range = (
            self.clip_range_vf(self._current_progress_remaining) if callable(self.clip_range_vf) else 0
        )
        statistics = self._updater.run(learning_rate, clip_range, value_range)
        self._n_updates += self.n_epochs

        explained = 1 - self.buffer.advantages.var() / self.buffer.returns.var()
        others = torch.stack([explained, self.policy.log_std.detach().exp().mean()])
        names = (*STATISTICS, "explained_variance", "std")
        values = dict(zip(names, torch.cat([statistics, others]).tolist(), strict=True))
        if not abs(values["loss"]) < float("inf"):
            raise FoliogymError("Training diverged. Lower --learning-rate, or check the size of the reward.")
        for name, value in (values | {"learning_rate": learning_rate, "clip_range": clip_range}).items():
            self.logger.record(f"train/{name}", value)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")

    def set_parameters(self, *args: Any, **kwargs: Any) -> None:
        super().set_parameters(*args, **kwargs)
        self._updater = None  # Its recording points at the optimiser's old state.

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_collector", "_updater"]
