"""Policies that act, opened up so that a caller can choose the holdings that they see."""

from collections.abc import Callable
from dataclasses import replace

from torch import Tensor

from ..envs import Scenario
from ..envs.lanes import Lanes, State
from ..envs.observer import Observer
from .acting import Agent
from .custom import CustomPolicy
from .policy import Policy
from .runs import Run

Stepper = tuple[Lanes, Callable[[State], Tensor]]


def stepper(policy: Policy, scenario: Scenario, make_lanes: Callable[..., Lanes] = Lanes) -> Stepper | None:
    """The lanes that `policy` acts in, and its targets in a state of them; None for a policy that plans."""
    policy = policy.policy if isinstance(policy, Run) else policy
    if isinstance(policy, CustomPolicy) and not policy.plans:
        lanes = make_lanes(scenario, gross_exposure=2)
        return lanes, policy.decider(lanes)
    if not isinstance(policy, Agent):
        return None
    familiar, actions = policy._as_trained(scenario), policy.interface.actions
    lanes = make_lanes(familiar, gross_exposure=actions.gross_exposure)
    observer = Observer(replace(policy.interface, assets=familiar.market.assets), lanes)
    actor = policy.actor(scenario.device)
    return lanes, lambda state: actions.targets(actor(observer(state)), observer.available(state))
