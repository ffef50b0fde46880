"""The env for Stable-Baselines3. It has its own module because importing that library is slow."""

from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from ..markets.loading import Data
from .adapter import EnvAdapter
from .batch import BatchedEnv, make_batch


class PortfolioVecEnv(EnvAdapter, VecEnv):
    """`num_envs` parallel environments for any Stable-Baselines3 algorithm. It takes the arguments of `make_batch`.

    >>> from stable_baselines3 import A2C
    >>> A2C("MlpPolicy", PortfolioVecEnv("synthetic:noise:assets=2", 4)).learn(20).num_timesteps
    20
    """

    def __init__(self, market: Data | BatchedEnv = None, num_envs: int = 1, **options: Any) -> None:
        self.batch = market if isinstance(market, BatchedEnv) else make_batch(market, num_envs, **options)
        self.render_mode = None
        super().__init__(self.batch.num_envs, *self.batch.spaces())
        self._rng = np.random.default_rng(self.batch.scenario.seed)
        self.stagger = self.num_envs > 1
        """Whether first episodes are cut short at random. Else each rollout would hold the same few days."""

    @torch.no_grad()
    def reset(self) -> np.ndarray:
        if self._seeds[0] is not None:
            self._rng = np.random.default_rng(self._seeds[0])
        self._reset_seeds()
        self.batch.reset(self._rng, stagger=self.stagger)
        return self.batch.observe().cpu().numpy()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    @torch.no_grad()
    def step_wait(self) -> VecEnvStepReturn:
        reward, terminated, truncated, _ = self.batch.step(self._targets(self._actions, self.num_envs))
        self.batch.reward.verify()
        ended = terminated | truncated
        dones = ended.cpu().numpy()
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if dones.any():
            final, cut_short = self.batch.observe().cpu().numpy(), truncated.tolist()
            for lane in np.flatnonzero(dones):
                infos[lane] = {"terminal_observation": final[lane], "TimeLimit.truncated": cut_short[lane]}
            self.batch.restart(ended)
        return self.batch.observe().cpu().numpy(), reward.float().cpu().numpy(), dones, infos

    def close(self) -> None:
        """There is nothing to release."""

    # The lanes are one object, so each of the calls below acts once and answers for all.

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        result = getattr(self, method_name)(*args, **kwargs)
        return [result for _ in self._get_indices(indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None
    ) -> list[bool]:
        # `evaluate_policy` and `VecMonitor` ask this before they score episodes, which must then be whole.
        self.stagger &= wrapper_class is not Monitor
        return [False for _ in self._get_indices(indices)]
