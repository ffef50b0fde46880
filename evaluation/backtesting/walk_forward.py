"""Walk-forward: a policy is refitted before each fold, and the folds join into one book."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...agents import Plan, Policy
from ...agents.policy import mean_plan
from ...agents.portable import portable
from ...agents.stepping import Stepper
from ...core.compute.parallel import run_each
from ...core.errors import SettingError
from ...core.settings.shared import Window
from ...envs import Scenario
from ...envs.lanes import State
from ...envs.scenario import scenario_rows
from ...markets import Market
from ...markets.windows import last_row_by

logger = logging.getLogger(__name__)


class Fold(NamedTuple):
    """A test period, by the days whose returns it earns, and the policy fitted on the days before it."""

    first_day: str
    last_day: str
    policy: Policy


class WalkForward(Policy):
    """Each fold's policy decides in turn. The book is never reset, so a switch is paid for like any trade."""

    def __init__(self, folds: Sequence[Fold]) -> None:
        self.folds = list(folds)

    @property
    def hindsight(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.folds[0].policy.hindsight

    @property
    def fitted_until(self) -> str | None:
        """That of the first fold. No later day is decided by a policy that was fitted on it."""
        return self.folds[0].policy.fitted_until

    @property
    def components(self) -> Sequence["WalkForward"]:
        """A chain of folds for each seed."""
        by_fold = [[fold._replace(policy=one) for one in fold.policy.components] for fold in self.folds]
        return [WalkForward(chain) for chain in zip(*by_fold, strict=True)]

    def history(self, market: Market) -> int:
        return self.folds[0].policy.history(market)

    def plan(self, scenario: Scenario) -> Plan:
        if members := self.components:
            return mean_plan([member.plan(scenario) for member in members])
        switches = [last_row_by(scenario.market, fold.last_day) for fold in self.folds[:-1]]
        in_charge = np.searchsorted(switches, scenario.days, side="right")
        return self._acted(scenario, in_charge) or self._planned(scenario, in_charge)

    def _acted(self, scenario: Scenario, in_charge: np.ndarray) -> Plan | None:
        """One pass through the window, in which each agent sees the holdings that the one before left."""
        number = in_charge[0]
        if (first := self.folds[number].policy.stepper(scenario)) is None:
            return None
        lanes, decide = first

        def relay(state: State) -> Tensor:
            nonlocal number, decide
            if (due := in_charge[int(state.decision)]) != number:
                number, following = due, self.folds[due].policy.stepper(scenario)
                assert following is not None
                decide = following.decide
            return decide(state)

        return Stepper(lanes, relay).plan(scenario)

    def _planned(self, scenario: Scenario, in_charge: np.ndarray) -> Plan:
        targets, trades = [], []
        for number in np.unique(in_charge):
            days = scenario.days[in_charge == number]
            spell = scenario.but(first=int(days[0]), last=int(days[-1]) + scenario.terms.lag + 1)
            plan = self.folds[number].policy.plan(spell)
            targets.append(plan.targets)
            trades.append(np.ones(len(days), dtype=bool) if plan.trades is None else plan.trades)
        return Plan(np.concatenate(targets), np.concatenate(trades))


def walked_forward(
    label: str,
    policy: Policy,
    scenario: Scenario,
    folds: int,
    train_years: float | None,
    device: torch.device,
) -> WalkForward:
    """Split the scenario's decisions into equal folds, and fit `policy` on the days before each."""
    market = scenario.market
    if folds > len(scenario.days):
        raise SettingError(f"--folds {folds} exceeds the window's {len(scenario.days)} decisions.")
    starts = [int(spell[0]) for spell in np.array_split(scenario.days, folds)]
    fitted = fitted_before(label, policy, scenario, starts, device, train_years)
    return WalkForward(
        [
            Fold(market.day(start + 1), market.day(end), own)
            for start, end, own in zip(starts, [*starts[1:], scenario.last], fitted, strict=True)
        ]
    )


def fitted_before(
    label: str,
    policy: Policy,
    scenario: Scenario,
    rows: Sequence[int],
    device: torch.device,
    train_years: float | None = None,
) -> list[Policy]:
    """The policy fitted on the days up to each of `rows`: all of them, or the last `train_years`."""
    market = scenario.market
    earliest, _ = scenario_rows(
        market, scenario.terms, Window(), min(policy.history(market), len(market) - 2)
    )
    if earliest >= rows[0]:
        raise SettingError(
            f"{label} is fitted on the days before the window, and there are none after its "
            f"{policy.history(market)} bars of history. Give a later --start."
        )
    bars = len(market) if train_years is None else max(round(train_years * market.periods_per_year), 1)
    windows = [scenario.but(first=max(earliest, row - bars), last=row, device=device) for row in rows]
    span = f"{market.day(windows[0].first + 1)} to {market.day(rows[0])}"
    if len(rows) == 1:
        logger.info("Fitting %s on %s.", label, span)
        return [portable(policy).fit(windows[0])]
    logger.info("Fitting %s for %d folds, the first on %s.", label, len(rows), span)
    jobs = [partial(portable(policy).fit, window) for window in windows]
    return run_each(jobs, f"Folds of {label}", in_parallel=device.type == "cpu")
