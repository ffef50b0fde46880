"""Any policy as the benchmark."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch

from ..core.errors import SettingError, unknown
from ..core.settings import Spec, Terms, names_a_file
from ..envs import Scenario
from ..envs.simulator.benchmarks import Decisions
from ..markets import Market
from ..markets.windows import is_comparable, last_row_by
from .catalogue import make_policy
from .look_ahead import refuse_peeking
from .plan_checks import gross_allowed, validate_plan
from .planning import history_of, make_plan
from .policy import Policy
from .registry import POLICIES


class PolicyBenchmark(NamedTuple):
    name: str
    policy: Policy

    def first_row(self, market: Market) -> int:
        """One that was fitted is a fair benchmark only on later days."""
        day = self.policy.fitted_until
        fitted = last_row_by(market, day) if day is not None and is_comparable(market, day) else 0
        return max(history_of(self.policy, market), fitted)

    def input_files(self) -> Sequence[str]:
        return self.policy.input_files()

    def decide(self, scenario: Scenario) -> Decisions:
        if scenario.first < (first := self.first_row(scenario.market)):
            raise SettingError(
                f"The benchmark {self.name} needs the first {first} bars for its history or its training. "
                "Give a later --start."
            )
        self.policy.check(scenario)
        refuse_peeking(self.name, self.policy, scenario)
        most = gross_allowed(self.policy, None)
        return Decisions(
            scenario.days, *validate_plan(self.name, make_plan(self.policy, scenario).plan, scenario, most)
        )


def scenario_of(market: Market, terms: Terms, device: torch.device, seed: int) -> Scenario:
    """As `Scenario.of`, with a benchmark that may be a policy."""
    return replace(Scenario.of(market, terms, device, seed), policy_named=_policy_named)


def _policy_named(spec: str, market: Market) -> PolicyBenchmark | None:
    """None if the text has the form of weights or of FILE:COLUMN, and names no policy."""
    if not (names_a_file(spec) or Spec.parse(spec).name in POLICIES.names() or os.path.exists(spec)):  # noqa: PTH110
        if "=" in spec or ":" in spec:
            return None
        raise unknown("benchmark", spec, ["equal", "cash", "dragon", *market.known_assets, *POLICIES.names()])
    name, policy = make_policy(spec)
    if policy.needs_fit:
        raise SettingError(
            f"The benchmark {name} must be trained first. Then give its run's folder as --benchmark."
        )
    if policy.hindsight:
        raise SettingError(
            f"{name} reads the future, and agents would see it in their benchmark. Compare it as a policy."
        )
    policy.check_data(market)
    return PolicyBenchmark(name, policy)
