"""Training by the gradient of the reward itself, through the env's ledger."""

from collections import deque
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...core.compute.cuda_graphs import Graphed, set_learning_rate
from ...core.errors import FoliogymError, PluginError
from ...core.settings import settings
from ...envs import BatchedEnv, Scenario
from .learner import PER_LANE_DEFAULTS, RISK_DEFAULTS, Learner
from .networks import make_network
from .tilts.stretches import StretchEnv
from .trainer import Trainer

_MOST_WEIGHTS = 7_200_000


@settings
class DirectAgent(Learner):
    """PPO's network, trained by back-propagating the reward through the ledger, costs included."""

    lanes = 224
    suited_defaults = MappingProxyType(
        {
            "per-lane": PER_LANE_DEFAULTS | {"lanes": 256, "learning_rate": 3e-3},
            "risk": RISK_DEFAULTS,
        }
    )

    def lanes_for(self, scenario: Scenario) -> int:
        """The gradient keeps every step of a rollout in memory, so the default falls above a thousand assets.

        A step under limits or caps keeps several times as much.
        """
        weight = 4 if scenario.simulator.has_memory or scenario.simulator.limits else 1
        most = _MOST_WEIGHTS // (self.rollout_steps * len(scenario.market.assets) * weight)
        return min(self.lanes, most) if self.lanes == DirectAgent.lanes else self.lanes

    def trainer(self, env: BatchedEnv) -> Trainer:
        return DirectTrainer(self, env)


class DirectTrainer(Trainer):
    def __init__(self, settings: DirectAgent, env: BatchedEnv) -> None:
        super().__init__(settings, env)
        torch.manual_seed(env.scenario.seed)
        env.reset(np.random.default_rng(env.scenario.seed), stagger=True)
        self.network = (
            env.committee
            if isinstance(env, StretchEnv)
            else make_network(settings.network, env.interface, settings.hidden).to(env.device)
        )
        # Adam is invariant to the reward's scale while eps is smaller.
        self._optimiser = torch.optim.Adam(self.network.parameters(), eps=1e-16, fused=True)
        self.parts = {"network": self.network, "optimiser": self._optimiser}
        self._steps = settings.rollout_steps
        self._state = env.pin_state()
        self._rate, self._figures = torch.zeros((), device=env.device), torch.zeros(2, device=env.device)
        self._update = Graphed(env.device, enabled=env.can_be_recorded and not isinstance(env, StretchEnv))
        self._ever_had_gradient = False

    def advance(self, done: float) -> dict[str, float]:
        self.env.pin_state(self._state)
        set_learning_rate(self._optimiser, self._rate.fill_(self.learning_rate(done)))
        self._update(self._update_once)
        self.env.reward.verify()
        reward, gradient_norm = self._figures.tolist()
        if not np.isfinite(gradient_norm):
            raise FoliogymError(f"The gradient of the reward '{self.env.reward.name}' is not finite.")
        self._ever_had_gradient |= gradient_norm > 0 or self.env.reward.built_in
        if not self._ever_had_gradient:
            raise self._no_gradient()
        return {"reward": reward, "gradient_norm": gradient_norm}

    def _update_once(self) -> None:
        env, mean_reward = self.env, torch.stack(list(self._rollout())).mean()
        if not mean_reward.requires_grad:
            raise self._no_gradient()
        self._optimiser.zero_grad()
        (-mean_reward).backward()
        norm = torch.nn.utils.get_total_norm(
            [p.grad for p in self.network.parameters() if p.grad is not None]
        )
        self._optimiser.step()

        self._figures.copy_(torch.stack([mean_reward.detach().float(), norm]))
        env.pin_state(self._state)
        if not env.reward.built_in:
            env.reward.memory.update(_detached(env.reward.memory))

    def _rollout(self) -> Iterator[Tensor]:
        env = self.env
        if isinstance(env, StretchEnv):
            yield from map(env.play, env.mean_actions(env.begin_stretch()))
            return
        for _ in range(self._steps):
            reward, terminated, truncated, _ = env.step(env.targets(self.network.actions(env.observe())))
            env.restart(terminated | truncated)
            yield reward

    def _no_gradient(self) -> PluginError:
        return PluginError(
            f"The reward '{self.env.reward.name}' has no gradient with respect to the weights, so --agent direct "
            "cannot follow it. Write it in smooth torch operations, or use --agent ppo."
        )


def _detached(value: Any) -> Any:
    """A reward's memory, cut loose from the rollout that has just been learned from."""
    if isinstance(value, Tensor):
        return value.detach()
    if isinstance(value, Mapping):
        return {key: _detached(item) for key, item in value.items()}
    if isinstance(value, deque):
        return deque(map(_detached, value), value.maxlen)
    return type(value)(map(_detached, value)) if type(value) in (list, tuple) else value
