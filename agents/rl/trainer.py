"""What a training algorithm offers the loop that validates and checkpoints it."""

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
        lanes = State(*state["lanes"])
        if isinstance(self.env, StretchEnv):
            self.env.stretches = state["stretches"]
        # Format 1 kept one decision fewer. The weights that it led to stand in for it.
        oldest = lanes.past_weights[:, lanes.past_targets.shape[1] :]
        self.env.state = lanes._replace(past_targets=torch.cat([lanes.past_targets, oldest], 1))
        for name, value in state["reward"].items():
            setattr(self.env.reward.function, name, value)
        device = self.env.device
        if (random := state["random"].get(device.type)) is None:
            return
        if device.type == "cuda":
            torch.cuda.set_rng_state(random.cpu(), device)
        else:
            torch.set_rng_state(random)


def scheduled(first: float, final: float | None, done: float) -> float:
    return first if final is None else first + (final - first) * done
