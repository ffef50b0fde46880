"""Agents: policies that turn the env's observation into its action."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..core.errors import FoliogymError, SettingError, some_of
from ..core.plugin_records import name_of
from ..core.plugins import blame
from ..envs import Scenario
from ..envs.interface import Interface
from ..envs.lanes import Lanes
from ..envs.observer import Observer
from ..features.catalogue import refuse_look_ahead
from ..markets import Market
from .policy import Plan, Policy
from .stepping import Stepper

logger = logging.getLogger(__name__)


class Agent(Policy):
    """A trained agent, shown the observations that it was trained on."""

    interface: Interface
    takes_any_assets = False

    @property
    def fitted_until(self) -> str:
        return self.interface.seen_until

    def history(self, market: Market) -> int:
        return self.interface.lookback

    def actor(self, device: torch.device) -> Callable[[Tensor], Tensor]:
        """The function from a batch of observations to actions, on `device`."""
        raise NotImplementedError

    def plan(self, scenario: Scenario) -> Plan:
        return self.stepper(scenario).plan(scenario)

    def stepper(self, scenario: Scenario, make_lanes: Callable[..., Lanes] = Lanes) -> Stepper:
        familiar, actions = self._as_trained(scenario), self.interface.actions
        # A plug-in may have been edited since training, or peek only on other data.
        for feature in self.interface.features:
            if feature.kind == "plug-in":
                refuse_look_ahead(feature, familiar.market)
        lanes = make_lanes(familiar, gross_exposure=actions.gross_exposure)
        observer = Observer(replace(self.interface, assets=familiar.market.assets), lanes)
        actor = self.actor(scenario.device)
        return Stepper(
            lanes, lambda state: actions.targets(actor(observer(state)), observer.available(state))
        )

    def _as_trained(self, scenario: Scenario) -> Scenario:
        """The scenario with the order of assets, and the benchmark, that the agent's inputs assume."""
        trained, market = self.interface.assets, scenario.market
        if not self.takes_any_assets and market.assets != trained:
            if differing := set(trained) ^ set(market.assets):
                raise SettingError(
                    f"This agent has a flat network, so it needs the assets it was trained on: "
                    f"{some_of(trained)}. The data differs in {some_of(sorted(differing))}."
                )
            scenario = scenario.but(market=market.select(trained))
        benchmark = self.interface.benchmark
        if "benchmark_covariance" in self.interface.fields and benchmark != scenario.terms.benchmark:
            try:
                return scenario.but(terms=replace(scenario.terms, benchmark=benchmark))
            except FoliogymError:
                logger.warning(
                    "The agent's own benchmark, %s, is not at hand, so it observes this one.", benchmark
                )
        return scenario


class ModelPolicy(Agent):
    """A Stable-Baselines3 model, or any function from an observation array to an action.

    `env` is the foliogym env that it was trained on. A model that saw that env's own observations
    remembers it, also after `save` and `load`.
    """

    def __init__(self, model: Any, env: Any = None) -> None:
        space = model.observation_space if env is None else env.unwrapped.batch.interface.observation_space()
        if not hasattr(space, "interface"):
            raise SettingError(
                "This model was not trained on a foliogym env's own observations. "
                "Pass ModelPolicy(function, env), with a function that prepares them as in training."
            )
        self.model, self.interface = model, space.interface

    def actor(self, device: torch.device) -> Callable[[Tensor], Tensor]:
        normaliser = getattr(self.model, "get_vec_normalize_env", lambda: None)()

        def act(observations: Tensor) -> Tensor:
            observation = observations[0].cpu().numpy()
            with blame("policy", name_of(self.model)):
                if normaliser is not None:
                    observation = normaliser.normalize_obs(observation)
                if hasattr(self.model, "predict"):
                    action = self.model.predict(observation, deterministic=True)[0]
                else:
                    action = self.model(observation)
                action = action if isinstance(action, Tensor) else torch.from_numpy(np.array(action))
                return action.to(device).view(1, self.interface.actions.size(len(self.interface.assets)))

        return act
