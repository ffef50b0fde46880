"""What the Gymnasium and Stable-Baselines3 envs have in common."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..core.errors import SettingError
from ..features import Scaling
from .batch import BatchedEnv


class EnvAdapter:
    """Converts between a `BatchedEnv` and callers who bring NumPy arrays."""

    batch: BatchedEnv

    @property
    def assets(self) -> tuple[str, ...]:
        return self.batch.interface.assets

    @property
    def scaling(self) -> Scaling:
        """Pass this to an env on a later window, so that it scales features as this one does."""
        return self.batch.interface.scaling

    def unpack(self, observation: Any) -> dict[str, Any]:
        """An observation's fields by name."""
        return self.batch.interface.unpack(observation)

    def _targets(self, actions: Any, *lanes: int) -> Tensor:
        batch = self.batch
        shape = (*lanes, batch.action_size)
        given = actions if isinstance(actions, Tensor) else np.array(actions, dtype=float)
        if given.shape != shape:
            raise SettingError(f"The action has shape {tuple(given.shape)}, not {shape}.")
        rows = given if lanes else given[None]
        actions = rows if isinstance(rows, Tensor) else torch.from_numpy(rows)
        if actions.is_cpu and not actions.equal(actions):
            raise SettingError("The action holds NaN.")
        return batch.targets(actions.to(batch.device))
