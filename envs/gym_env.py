"""For Gymnasium: one env, and a native vector env."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from torch import Tensor

from ..core.errors import SettingError
from ..markets.loading import Data
from .adapter import EnvAdapter
from .batch import make_batch

_STEPS_BETWEEN_CHECKS = 256
_FIGURES = ("portfolio_return", "benchmark_return", "turnover")


class PortfolioEnv(EnvAdapter, gymnasium.Env[Any, Any]):
    """Allocate a portfolio, one decision a step.

    Action: logits from -1 to 1, one per asset, which softmax turns into target weights.
    Observation: covariance, indicators and holdings at the decision's close; `unpack` names the fields.
    Reward: by default the return from this trade to the next, net of costs, minus the benchmark's.
    Start: in cash on the window's first day, or with `episode_length` on a random day.
    End: truncated with the window or the episode; terminated only by ruin.
    Arguments: those of `make_batch`, and `tensors=True` for tensors in place of arrays.

    >>> env = PortfolioEnv("synthetic:noise:assets=2", cost_bps=0)
    >>> observation, info = env.reset(seed=0)
    >>> observation, reward, terminated, truncated, info = env.step([0, 0])
    >>> info["weights"].tolist()
    [0.5, 0.5]
    """

    def __init__(
        self, market: Data = None, *, tensors: bool = False, render_mode: None = None, **options: Any
    ) -> None:
        self.batch = make_batch(market, 1, **options)
        self.observation_space = self.batch.interface.observation_space()
        self.action_space = self.batch.interface.action_space()
        self.render_mode = render_mode
        self._tensors = tensors
        self._dates = self.batch.scenario.market.dates.to_numpy()[self.batch.scenario.observed_days]
        self._decision: int | None = None
        if "seed" in options:
            gymnasium.Env.reset(self, seed=options["seed"])

    @torch.no_grad()
    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.batch.reset(self.np_random)
        self._decision = int(self.batch.state.decision)
        return self._only(self.batch.observe()), {"date": self._dates[self._decision]}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._decision is None:
            raise gymnasium.error.ResetNeeded("The episode is over, or has not begun. Call reset().")
        with _without_gradients(self._tensors, self.batch.reward.built_in):
            reward, terminated, truncated, step = self.batch.step(self._targets(action))
            observation = self.batch.observe()
            info = {name: getattr(step, name).item() for name in (*_FIGURES, "wealth")}
            info["date"], info["weights"] = self._dates[self._decision + 1], self._only(step.weights)
        self.batch.reward.verify()
        ruined, ended = self.batch.lanes.may_ruin and bool(terminated), bool(truncated)
        self._decision = None if ruined or ended else self._decision + 1
        return self._only(observation), reward.item(), ruined, ended, info

    def _only(self, lanes: Tensor) -> Any:
        return (lanes if self._tensors else lanes.numpy() if lanes.is_cpu else lanes.cpu().numpy())[0]


class PortfolioVectorEnv(EnvAdapter, VectorEnv[Any, Any, Any]):
    """`num_envs` parallel copies (lanes) of `PortfolioEnv`, stepped as one batch.

    It takes that env's arguments, and Gymnasium's `autoreset_mode`. With `tensors=True` nothing leaves the device.

    >>> envs = PortfolioVectorEnv(4, "synthetic:noise:assets=2", features="holdings")
    >>> envs.reset(seed=0)[0].shape
    (4, 2)
    """

    def __init__(
        self,
        num_envs: int = 1,
        market: Data = None,
        *,
        tensors: bool = False,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: None = None,
        **options: Any,
    ) -> None:
        self.batch = make_batch(market, num_envs, **options)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.single_observation_space = self.batch.interface.observation_space()
        self.single_action_space = self.batch.interface.action_space()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {"autoreset_mode": self.autoreset_mode}
        self._tensors = tensors
        self._ended = torch.zeros(num_envs, dtype=torch.bool, device=self.batch.device)
        self._steps = 0
        if "seed" in options:
            VectorEnv.reset(self, seed=options["seed"])

    @torch.no_grad()
    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Begin new episodes: in all lanes, or in those of `options["reset_mask"]`. `seed` may be one per lane."""
        chosen = (options or {}).get("reset_mask")
        mask = torch.as_tensor([True] * self.num_envs if chosen is None else chosen, device=self.batch.device)
        if mask.shape != self._ended.shape or mask.dtype != torch.bool:
            raise SettingError(f"reset_mask must be {self.num_envs} booleans, one for each lane.")
        if seed is None or isinstance(seed, int | np.integer):
            super().reset(seed=None if seed is None else int(seed))
            seeds = None if chosen is None else self.np_random.integers(2**31, size=self.num_envs).tolist()
        elif len(seeds := list(seed)) != self.num_envs:
            raise SettingError(f"seed has {len(seeds)} values for {self.num_envs} lanes.")
        if seeds is None:
            self.batch.reset(self.np_random)
        else:
            self.batch.reseed(seeds, mask)
            self.batch.restart(mask)
        self._ended = self._ended & ~mask
        return self._out(self.batch.observe()), {}

    @torch.no_grad()
    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if self.autoreset_mode is AutoresetMode.DISABLED and self._ended.any():
            raise gymnasium.error.ResetNeeded("An episode is over. Call reset(options={'reset_mask': ...}).")
        reward, terminated, truncated, step = self.batch.step(self._targets(actions, self.num_envs))
        stepped = ~self._ended
        reward, terminated, truncated = reward * stepped, terminated & stepped, truncated & stepped
        info = self._masked({name: getattr(step, name) for name in (*_FIGURES, "weights")}, stepped)
        if self.autoreset_mode is not AutoresetMode.SAME_STEP:
            self.batch.restart(self._ended)
            self._ended = terminated | truncated
        else:
            ended = terminated | truncated
            if self._tensors or ended.any():
                final = {"final_info": dict(info), "_final_info": self._out(ended)}
                info |= final | self._masked({"final_obs": self.batch.observe()}, ended)
            self.batch.restart(ended)

        self._steps += 1
        if not self._tensors or self._steps % _STEPS_BETWEEN_CHECKS == 0:
            self.batch.reward.verify()
        out = self._out
        return out(self.batch.observe()), out(reward), out(terminated), out(truncated), info

    def _masked(self, values: dict[str, Tensor], mask: Tensor) -> dict[str, Any]:
        """Gymnasium's form of infos: beside each key, `_key` tells in which lanes it holds."""
        holds = self._out(mask)
        return {key: self._out(value) for key, value in values.items()} | {f"_{key}": holds for key in values}

    def _out(self, lanes: Tensor) -> Any:
        return lanes if self._tensors else lanes.cpu().numpy()


def _without_gradients(tensors: bool, built_in_reward: bool) -> Any:
    # Inference mode is faster, but its tensors cannot be trained on, or changed in a plug-in's `reset`.
    return torch.inference_mode() if built_in_reward and not tensors else torch.no_grad()
