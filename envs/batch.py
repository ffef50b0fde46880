"""The environment itself, in tensors. Its Gymnasium and Stable-Baselines3 adapters only convert."""

from collections.abc import Sequence
from dataclasses import field
from typing import Annotated, Any, Literal

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor

from ..core.compute.devices import pick_device, single_thread_if_forked
from ..core.errors import SettingError
from ..core.settings import AgentSettings, Assets, Reading, Runtime, Terms, Window, settings, stored_as, takes
from ..features import Scaling
from ..features.catalogue import note_missing_ranges
from ..markets.loading import OnPrices, read_market
from .interface import Interface, fit_interface, history_needed
from .lanes import Lanes, State
from .observer import Observer
from .rewards import Reward
from .scenario import Scenario, choose_window, terms_for
from .step import Step


class BatchedEnv:
    """`num_envs` episodes on one device. Only joint limits read a tensor back from a GPU."""

    def __init__(
        self,
        scenario: Scenario,
        interface: Interface,
        num_envs: int = 1,
        reward: Any = "relative-return",
        episode_length: int | None = None,
    ) -> None:
        if num_envs < 1:
            raise SettingError(f"num_envs must be at least 1, not {num_envs}.")
        if scenario.days[-1] < interface.lookback:
            raise SettingError(
                f"No asset has the {interface.lookback} bars of history that the features need by "
                f"{scenario.market.day(-1)}. Give more data, a later --end or a shorter --lookback."
            )
        actions, constraints = interface.actions, scenario.simulator.constraints
        if constraints is not None and actions.long_short and constraints.forbid_shorts:
            raise SettingError("--long-short needs a negative --min-weight, or none: it is what caps shorts.")
        if (
            actions.short_leg
            and not actions.long_short
            and (constraints is None or not constraints.allow_shorts)
        ):
            raise SettingError("--gross needs --long-short, or a negative --min-weight for a net-long book.")
        if constraints is not None and not (actions.with_cash or actions.long_short):
            constraints.require_room()
        self.scenario, self.interface = scenario, interface
        self.num_envs, self.device = num_envs, scenario.device
        self.lanes = Lanes(scenario, episode_length, actions.gross_exposure, may_short=actions.long_short)
        self.action_size = actions.size(len(interface.assets))
        self.observer = Observer(interface, self.lanes)
        self.reward = Reward(reward)
        self._never = torch.zeros(num_envs, dtype=torch.bool, device=self.device)
        self.reset(np.random.default_rng(scenario.seed))

    @property
    def can_be_recorded(self) -> bool:
        """As a CUDA graph, in which neither a plug-in's Python nor the solver for joint limits would run again."""
        return self.reward.built_in and self.scenario.simulator.limits is None

    def reset(self, rng: np.random.Generator, *, stagger: bool = False) -> None:
        single_thread_if_forked()
        self.state = self.lanes.start(self.num_envs, rng, stagger=stagger)
        self.reward.reset(~self._never)

    def pin_state(self, pinned: State | None = None) -> State:
        """Move the state, without gradients, into `pinned` or new tensors. A CUDA graph needs fixed addresses."""
        if pinned is None:
            pinned = State(*(part.detach().clone() for part in self.state))
        else:
            for kept, new in zip(pinned, self.state, strict=True):
                kept.copy_(new.detach())
        self.state = pinned
        return pinned

    def restart(self, mask: Tensor) -> None:
        """Begin a new episode in the lanes of `mask`."""
        if mask.is_cpu and not mask.any():
            return
        self.state = self.lanes.restart(self.state, mask)
        self.reward.reset(mask)

    def reseed(self, seeds: Sequence[int | None], mask: Tensor) -> None:
        """Let the lanes of `mask` draw their next episodes from their own `seeds`."""
        drawn = self.lanes.seeds_from(seeds)
        self.state = self.state._replace(seed=torch.where(mask, drawn, self.state.seed))

    def spaces(self) -> tuple[Box, Box]:
        """Those of one lane's observation and action."""
        return self.interface.observation_space(), self.interface.action_space()

    def observe(self) -> Tensor:
        return self.observer(self.state)

    def targets(self, actions: Tensor) -> Tensor:
        """The target weights that `actions` stand for."""
        return self.interface.actions.targets(actions, self.observer.available(self.state))

    def step(self, targets: Tensor) -> tuple[Tensor, Tensor, Tensor, Step]:
        """Reward, terminated (ruin), truncated (end of the episode), and the step's details."""
        self.state, step = self.lanes.step(self.state, targets)
        truncated = self.state.decision >= self.state.end
        if not self.lanes.may_ruin:
            return self.reward(step), self._never, truncated, step
        terminated = step.wealth <= 0
        return self.reward(step), terminated, truncated & ~terminated, step


@settings
class _Env(Runtime, Reading, AgentSettings, Terms, Window, Assets, OnPrices):
    num_envs: int = field(default=1, kw_only=False)
    """Episodes that run side by side."""
    covariance: Literal["full", "summary"] = "full"
    """full: the whole matrix. summary: three values for each asset."""
    scaling: Annotated[Scaling | None, stored_as(Any)] = None
    """Another env's `scaling`, for an env on a later window. Default: fitted on this window."""


@takes(_Env)
def make_batch(job: _Env) -> BatchedEnv:
    """The env on tensors. The Gymnasium and Stable-Baselines3 envs take the same keywords.

    >>> make_batch("synthetic:noise:assets=3", 8, features="holdings").observe().shape
    torch.Size([8, 3])
    """
    market = read_market(job.market, job.assets, job.part(Reading))
    whole = Scenario.of(market, terms_for(job, neutral=job.long_short), pick_device(job.device), job.seed)
    scenario = choose_window(whole, job, history_needed(job, market)).validate()
    interface = fit_interface(scenario, job, job.covariance, job.scaling)
    note_missing_ranges(interface.features, scenario.market)
    return BatchedEnv(scenario, interface, job.num_envs, job.reward, job.episode_length)
