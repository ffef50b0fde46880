"""Walk-forward: a policy is refitted before each fold, and the folds join into one book."""

import logging
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from ...agents import Plan, Policy
from ...agents.planning import fit_policy, history_of, make_plan
from ...agents.stepping import Stepper
from ...agents.wrappers import Wrapper
from ...core.compute.parallel import run_each
from ...core.errors import SettingError
from ...core.settings import Folds
from ...envs import Scenario
from ...markets.windows import last_row_by

logger = logging.getLogger(__name__)


class Fold(NamedTuple):
    """A test period, by the days whose returns it earns, and the policy fitted on the days before it."""

    first_day: str
    last_day: str
    policy: Policy


class WalkForward(Wrapper):
    """Each fold's policy decides in turn. The book is never reset, so a switch is paid for like any trade.

    Its `fitted_until` is the first fold's: no later day is decided by a policy that was fitted on it.
    """

    def __init__(self, folds: Sequence[Fold]) -> None:
        self.policy, self.folds = folds[0].policy, list(folds)

    @property
    def components(self) -> Sequence["WalkForward"]:
        """A chain of folds for each seed."""
        by_fold = [[fold._replace(policy=one) for one in fold.policy.components] for fold in self.folds]
        return [WalkForward(chain) for chain in zip(*by_fold, strict=True)]

    def fitted_parts(self, name: str = "") -> Iterator[tuple[str, Policy]]:
        for number, fold in enumerate(self.folds, 1):
            yield from fold.policy.fitted_parts(f"{name} fold {number}")

    def forecasts(self, scenario: Scenario) -> None:
        """The first fold's would pass for those of all."""

    def plan(self, scenario: Scenario) -> Plan:
        if self.components:
            return make_plan(self, scenario).plan
        if not self.policy.plans:
            return self._act(scenario)
        plans = [make_plan(policy, spell).plan for policy, spell in self._spells(scenario)]
        trades = [np.ones(len(targets), dtype=bool) if own is None else own for targets, own in plans]
        return Plan(np.concatenate([plan.targets for plan in plans]), np.concatenate(trades))

    def _in_charge(self, scenario: Scenario) -> np.ndarray:
        """The number of the fold that takes each decision."""
        switches = [last_row_by(scenario.market, fold.last_day) for fold in self.folds[:-1]]
        return np.searchsorted(switches, scenario.days, side="right")

    def _act(self, scenario: Scenario) -> Plan:
        """One pass through the window, in which each agent sees the holdings that the one before left."""
        in_charge = self._in_charge(scenario)
        stepper = lru_cache(1)(lambda number: self.folds[number].policy.stepper(scenario))
        relay = Stepper(
            stepper(in_charge[0]).lanes, lambda state: stepper(in_charge[int(state.decision)]).decide(state)
        )
        return Plan(relay.play(scenario))

    def _spells(self, scenario: Scenario) -> Iterator[tuple[Policy, Scenario]]:
        for number in np.unique(in_charge := self._in_charge(scenario)):
            days = scenario.days[in_charge == number]
            yield (
                self.folds[number].policy,
                scenario.window(int(days[0]), int(days[-1]) + scenario.terms.lag + 1),
            )


def fit_walk_forward(label: str, policy: Policy, scenario: Scenario, settings: Folds) -> WalkForward:
    """Split the scenario's decisions into equal folds, and fit `policy` on the days before each."""
    if settings.folds > len(scenario.days):
        raise SettingError(f"--folds {settings.folds} exceeds the window's {len(scenario.days)} decisions.")
    day, starts = (
        scenario.market.day,
        [int(spell[0]) for spell in np.array_split(scenario.days, settings.folds)],
    )
    fitted = fit_before(label, policy, scenario, starts, settings.train_years)
    folds = zip(starts, [*starts[1:], scenario.last], fitted, strict=True)
    return WalkForward([Fold(day(start + 1), day(end), own) for start, end, own in folds])


def fit_before(
    label: str, policy: Policy, scenario: Scenario, rows: Sequence[int], train_years: float | None = None
) -> list[Policy]:
    """The policy fitted on the days up to each of `rows`: all of them, or the last `train_years`."""
    market, history = scenario.market, history_of(policy, scenario.market)
    if (earliest := max(history, scenario.earliest)) >= rows[0]:
        raise SettingError(
            f"{label} is fitted on the days before the window, and there are none after its {history} bars of history. "
            "Give a later --start."
        )
    bars = len(market) if train_years is None else max(round(train_years * market.periods_per_year), 1)
    windows = [scenario.window(max(earliest, row - bars), row) for row in rows]
    folds = f" for {len(rows)} folds, the first" if len(rows) > 1 else ""
    logger.info(
        "Fitting %s%s on %s to %s.", label, folds, market.day(windows[0].first + 1), market.day(rows[0])
    )
    jobs = [partial(fit_policy, policy.portable(), window) for window in windows]
    return run_each(jobs, f"Folds of {label}", in_parallel=scenario.device.type == "cpu" and len(jobs) > 1)
