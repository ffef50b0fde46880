"""The one loop that runs policies whose targets depend on their holdings."""

from collections.abc import Callable

import torch
from numpy.random import default_rng
from torch import Tensor

from ..core.progress import progress
from ..envs.lanes import Lanes, State


@torch.no_grad()
def step_through(lanes: Lanes, decide: Callable[[State], Tensor], count: int = 1) -> Tensor:
    """Play the whole window in `count` lanes, and give the targets: (decisions, lanes, assets)."""
    state, decided = lanes.start(count, default_rng(0)), []
    with progress("Stepping", lanes.decisions) as advance:
        for _ in range(lanes.decisions):
            decided.append(decide(state))
            state, _ = lanes.step(state, decided[-1])
            advance(1)
    return torch.stack(decided)
