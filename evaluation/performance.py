"""The tables of a backtest: returns, weights and metrics, by policy and by date."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch

from ..agents import Policy
from ..agents.planning import Planned
from ..agents.weight_table import POSITIONS, fingerprint
from ..core.settings import BacktestSettings
from ..envs import Scenario
from ..envs.simulator.replay import Book
from .limits import BREACH_COLUMNS, LIMIT_COLUMNS, Compliance, as_table, compliance
from .metrics import against, performance

BENCHMARK = "benchmark"


@dataclass(eq=False, repr=False)
class Performance:
    """Plans, settled by the simulator. In the tables, the benchmark is always among the policies, last."""

    scenario: Scenario
    settings: BacktestSettings
    asked: Mapping[str, Policy]
    """The policies before fitting."""
    policies: Mapping[str, Policy]
    planned: Mapping[str, Planned]
    in_sample: Collection[str]
    trials: int

    def __post_init__(self) -> None:
        self.plans = {label: own.plan for label, own in self.planned.items()}
        self.books = {label: self.scenario.replay(*plan) for label, plan in self.plans.items()}
        if self.scenario.benchmark.book is not None:
            self.books[BENCHMARK] = self.scenario.benchmark.book
        self.notes: list[str] = []
        """All that bears on the result and that its figures do not show: doubts about the data, delistings, ruin."""

    @cached_property
    def returns(self) -> pd.DataFrame:
        """Net simple returns, by the day on which they were earned."""
        growth = {label: book.growth for label, book in self.books.items()}
        growth[BENCHMARK] = self.scenario.benchmark.growth
        dates = self.scenario.market.dates[self.scenario.first + 1 :].rename("date")
        return pd.DataFrame({label: values.cpu().numpy() - 1 for label, values in growth.items()}, dates)

    @cached_property
    def cash_returns(self) -> np.ndarray:
        index = self.scenario.cash_index[self.scenario.first :]
        return index[1:] / index[:-1] - 1

    @cached_property
    def weights(self) -> dict[str, pd.DataFrame]:
        """For each policy, the weights held from each close to the next, after any trade."""
        scenario = self.scenario
        dates = scenario.market.dates[scenario.first : -1].rename("date")
        frames = {}
        for label, book in self.books.items():
            assets = (scenario.benchmark.market if label == BENCHMARK else scenario.market).assets
            columns = list(dict.fromkeys([*scenario.market.assets, *assets]))
            frame = pd.DataFrame(book.weights.cpu().numpy(), dates, list(assets))
            frames[label] = frame.reindex(columns=columns, fill_value=0.0)
            if not scenario.terms.trades_each_bar_at_once:
                frames[label].attrs[POSITIONS] = fingerprint(frames[label])
        return frames

    @cached_property
    def decisions(self) -> dict[str, pd.DataFrame]:
        """For each policy, its targets by the day of the decision. As a policy, the table replays it exactly."""
        market, frames = self.scenario.market, {}
        dated = isinstance(market.dates, pd.DatetimeIndex)
        days = market.dates[self.scenario.days].rename("date" if dated else "row")
        for label, (targets, trades) in self.plans.items():
            frame = pd.DataFrame(targets, days, list(market.assets))
            frames[label] = frame if trades is None else frame.loc[trades]
        return frames

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """A row of figures per policy."""
        rows = [
            self._figures(column.to_numpy(), self.books.get(str(label)))
            | {
                "in_sample": label in self.in_sample,
                "hindsight": label in self.policies and self.policies[str(label)].hindsight,
            }
            for label, column in self.returns.items()
        ]
        return pd.DataFrame(rows, self.returns.columns.rename("policy"))

    @cached_property
    def seeds(self) -> pd.DataFrame:
        """The same figures for each seed, on its own, of the agents that were trained with several."""
        rows = {
            (label, number): self._figures(book.growth.cpu().numpy() - 1, book)
            for label, own in self.planned.items()
            for number, book in enumerate(self.scenario.replay(*plan) for plan in own.members)
        }
        return pd.DataFrame(
            list(rows.values()), pd.MultiIndex.from_tuples(list(rows), names=["policy", "member"])
        )

    @cached_property
    def limits(self) -> pd.DataFrame:
        """By policy and limit: the share of decisions at which it `bound`; the decisions' `trades_outside` and all
        `bars_outside` it; and the `worst` excess."""
        rows = {label: own.limits for label, own in self._compliance.items()}
        return as_table(rows, LIMIT_COLUMNS)

    @cached_property
    def breaches(self) -> pd.DataFrame:
        """A row for each spell outside a limit, with its `cause`: drift, universe, halt, volume or other limits."""
        rows = {label: own.breaches for label, own in self._compliance.items()}
        return as_table(rows, BREACH_COLUMNS)

    @cached_property
    def _compliance(self) -> dict[str, Compliance]:
        return {
            label: compliance(self.scenario, plan, self.books[label]) for label, plan in self.plans.items()
        }

    def _figures(self, returns: np.ndarray, book: Book | None) -> dict[str, float]:
        periods = self.scenario.periods_per_year
        return {
            **performance(returns, self.cash_returns, periods),
            "turnover": float(book.turnover.mean()) * periods if book else 0.0,
            "costs": float(book.cost.mean()) * periods if book else 0.0,
            **against(returns, self.returns[BENCHMARK].to_numpy(), self.cash_returns, periods),
            **_exposures_and_costs(book, periods),
        }


def _exposures_and_costs(book: Book | None, periods_per_year: float) -> dict[str, float]:
    """Outside prices count as fully invested, at no cost."""
    net = gross = 1.0
    linear = impact = fees = borrowing = 0.0
    if book is not None:
        net = gross = float(book.weights.sum()) / len(book.weights)
        if book.may_short:
            gross = float(book.weights.abs().sum()) / len(book.weights)
        costs = torch.stack([book.cost, book.impact, book.fees, book.borrowing]).mean(1) * periods_per_year
        everything, impact, fees, borrowing = costs.tolist()
        linear = max(everything - impact - fees - borrowing, 0.0)
    return {
        "gross_exposure": gross,
        "net_exposure": net,
        "linear_costs": linear,
        "impact_costs": impact,
        "trade_fees": fees,
        "borrow_fees": borrowing,
    }
