"""The one loop that runs policies whose targets depend on their holdings."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from numpy.random import default_rng
from torch import Tensor

from ..core.progress import progress
from ..envs import Scenario
from ..envs.lanes import Lanes, State
from .policy import Plan


class Stepper(NamedTuple):
    """A policy that acts, ready to be stepped."""

    lanes: Lanes
    decide: Callable[[State], Tensor]
    """The targets in a state of those lanes, whose assets may be in the policy's own order."""

    @torch.no_grad()
    def plan(self, scenario: Scenario) -> Plan:
        """Play the whole window, and give the targets in the order of the scenario's assets."""
        state, decided = self.lanes.start(1, default_rng(0)), []
        with progress("Stepping", self.lanes.decisions) as advance:
            for _ in range(self.lanes.decisions):
                decided.append(self.decide(state))
                state, _ = self.lanes.step(state, decided[-1])
                advance(1)
        order = self.lanes.scenario.market.close.columns.get_indexer(scenario.market.close.columns)
        return Plan(torch.cat(decided).cpu().numpy()[:, order])
