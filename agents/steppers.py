"""Policies that act, opened up so that a caller can choose the holdings that they see."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from ..envs import Scenario
from ..envs.lanes import Lanes, State
from ..envs.observer import Observer
from .acting import Agent
from .custom import CustomPolicy
from .policy import Plan, Policy
from .runs import Run
from .stepping import step_through


class Stepper(NamedTuple):
    lanes: Lanes
    decide: Callable[[State], Tensor]
    """The targets in a state of those lanes, whose assets may be in the policy's own order."""

    def plan(self, scenario: Scenario) -> Plan:
        order = self.lanes.scenario.market.close.columns.get_indexer(scenario.market.close.columns)
        return Plan(step_through(self.lanes, self.decide)[:, 0].cpu().numpy()[:, order])


def stepper(policy: Policy, scenario: Scenario, make_lanes: Callable[..., Lanes] = Lanes) -> Stepper | None:
    """None for a policy that plans."""
    policy = policy.policy if isinstance(policy, Run) else policy
    if isinstance(policy, CustomPolicy) and not policy.plans:
        lanes = make_lanes(scenario, gross_exposure=2)
        return Stepper(lanes, policy.decider(lanes))
    if not isinstance(policy, Agent):
        return None
    familiar, actions = policy._as_trained(scenario), policy.interface.actions
    lanes = make_lanes(familiar, gross_exposure=actions.gross_exposure)
    observer = Observer(replace(policy.interface, assets=familiar.market.assets), lanes)
    actor = policy.actor(scenario.device)
    return Stepper(lanes, lambda state: actions.targets(actor(observer(state)), observer.available(state)))
