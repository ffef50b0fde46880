"""Agents: policies that turn the env's observation into its action."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from torch import Tensor

from ...core.errors import FoliogymError, SettingError, some_of
from ...core.notes import note
from ...core.settings import Terms
from ...core.settings.specs import mentions_code
from ...envs import Scenario
from ...envs.interface import Interface, check_signals
from ...envs.lanes import Lanes, State
from ...envs.observer import Observer
from ...features.catalogue import refuse_look_ahead, signals_among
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

    @property
    def uses_benchmark(self) -> bool:
        return not self.interface.fields.keys().isdisjoint({"benchmark_covariance", "benchmark_weight"})

    def history(self, market: Market) -> int:
        return self.interface.lookback

    def input_files(self) -> list[str]:
        return [signal.file for signal in signals_among(self.interface.features) if signal.file]

    def decider(self, observer: Observer) -> Callable[[State], Tensor]:
        """The function from a state of the observer's lanes to targets."""
        raise NotImplementedError

    def stepper(self, scenario: Scenario) -> Stepper:
        familiar, actions = self._as_trained(scenario), self.interface.actions
        check_signals(self.interface.features, familiar)
        # A plug-in may have been edited since training, and it or a column may peek only on other data.
        for feature in self.interface.features:
            if feature.kind in ("plug-in", "column"):
                refuse_look_ahead(feature, familiar.market)
        lanes = Lanes(familiar, gross_exposure=actions.gross_exposure, may_short=actions.long_short)
        return Stepper(
            lanes, self.decider(Observer(replace(self.interface, assets=familiar.market.assets), lanes))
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
        if self.uses_benchmark and benchmark != scenario.terms.benchmark:
            with suppress(FoliogymError):
                if not mentions_code(benchmark):  # A run imports no code by itself.
                    return scenario.seen_against(benchmark)
            note(f"The agent's own benchmark, {benchmark}, is not at hand, so it uses this one.")
        return scenario
