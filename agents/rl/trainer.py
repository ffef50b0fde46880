"""What a training algorithm offers the loop that validates and checkpoints it."""

from collections.abc import Sequence
from typing import Any

import torch

from ...core.errors import SettingError
from ...core.settings import LearnerSettings
from ...core.storage.state_files import is_storable
from ...envs import BatchedEnv
from ...envs.lanes import State
from .tilts.stretches import StretchEnv


class Trainer:
    """One algorithm at work on one env."""

    squashed = False
    network: Any
    """A `Network` or a `Committee`."""
    stopped = False
    """Whether a callback has asked to stop."""
    parts: dict[str, Any]
    """The modules and optimisers whose state a checkpoint holds."""

    def __init__(self, settings: LearnerSettings, env: BatchedEnv) -> None:
        self.env = env
        self._rates = settings.learning_rate, settings.final_learning_rate

    def advance(self, done: float) -> dict[str, float]:
        """Take one rollout and learn from it, `done` of the way through training. Gives figures to log."""
        raise NotImplementedError

    def watch(self, callback: Any) -> None:
        raise SettingError(
            "A callback is Stable-Baselines3's, and this agent does not train with that library."
        )

    def finish(self) -> None:
        """Training has ended."""

    def learning_rate(self, done: float) -> float:
        return scheduled(*self._rates, done)

    def state(self) -> dict[str, Any]:
        memory, device = self.env.reward.memory, self.env.device
        return {
            "parts": {name: part.state_dict() for name, part in self.parts.items()},
            "lanes": tuple(self.env.state),
            "stretches": getattr(self.env, "stretches", 0),
            "reward": {name: value for name, value in memory.items() if is_storable(value)},
            "random": {
                device.type: torch.cuda.get_rng_state(device)
                if device.type == "cuda"
                else torch.get_rng_state()
            },
        }

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self.parts.items():
            part.load_state_dict(state["parts"][name])
        self.env.state = self._lanes_from(state["lanes"])
        if isinstance(self.env, StretchEnv):
            self.env.stretches = state["stretches"]
        for name, value in state["reward"].items():
            setattr(self.env.reward.function, name, value)
        device = self.env.device
        if (random := state["random"].get(device.type)) is None:
            return
        if device.type == "cuda":
            torch.cuda.set_rng_state(random.cpu(), device)
        else:
            torch.set_rng_state(random)

    def _lanes_from(self, stored: Sequence[torch.Tensor]) -> State:
        if len(stored) == len(State._fields):
            return State(*stored)
        # Earlier formats kept, under a lag, the weights after past trades, and format 1 one target fewer.
        *same, targets, weights = stored
        fresh = self.env.lanes.starting_at(same[0])
        holdings = weights.repeat_interleave(fresh.past_holdings.shape[1] // max(weights.shape[1], 1), 1)
        targets = torch.cat([targets, weights[:, targets.shape[1] :]], 1)
        return State._make([*same, targets, holdings, fresh.entered])


def scheduled(first: float, final: float | None, done: float) -> float:
    return first if final is None else first + (final - first) * done
