"""Agents: policies that turn the env's observation into its action."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from ...core.errors import FoliogymError, SettingError, some_of
from ...core.notes import note
from ...core.settings import Terms
from ...envs import Scenario
from ...envs.interface import Interface
from ...envs.lanes import Lanes
from ...envs.observer import Observer
from ...features.catalogue import refuse_look_ahead
from ...markets import Market
from ..policy import Policy
from ..stepping import Stepper


class Agent(Policy):
    """A trained agent, shown the observations that it was trained on."""

    interface: Interface
    takes_any_assets = False

    @property
    def fitted_until(self) -> str:
        return self.interface.seen_until

    @property
    def terms(self) -> Terms | None:
        return self.interface.terms

    def history(self, market: Market) -> int:
        return self.interface.lookback

    def actor(self, device: torch.device) -> Callable[[Tensor], Tensor]:
        """The function from a batch of observations to actions, on `device`."""
        raise NotImplementedError

    def stepper(self, scenario: Scenario) -> Stepper:
        familiar, actions = self._as_trained(scenario), self.interface.actions
        # A plug-in may have been edited since training, and it or a column may peek only on other data.
        for feature in self.interface.features:
            if feature.kind in ("plug-in", "column"):
                refuse_look_ahead(feature, familiar.market)
        lanes = Lanes(familiar, gross_exposure=actions.gross_exposure)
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
            scenario = replace(scenario, market=market.select(trained))
        benchmark = self.interface.benchmark
        if "benchmark_covariance" in self.interface.fields and benchmark != scenario.terms.benchmark:
            try:
                return scenario.on_terms(benchmark=benchmark).validate()
            except FoliogymError:
                note(f"The agent's own benchmark, {benchmark}, is not at hand, so it observes this one.")
        return scenario
