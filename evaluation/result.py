"""What a backtest found."""

import os
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..agents import Plan, Policy
from ..agents.weight_table import POSITIONS, WeightTable, fingerprint
from ..core.errors import DataError
from ..core.notes import collected_notes
from ..core.settings.jobs import EvaluationSettings
from ..envs import Scenario
from ..envs.simulator.simulator import Book
from .metrics import against, performance
from .report.folder import REPORT, write_page, write_result

if TYPE_CHECKING:
    from .statistics.factor_returns import Factors
    from .statistics.verdict import Verdict

BENCHMARK = "benchmark"


class Result:
    """Tables by policy and by date. The benchmark is always among the policies, last."""

    def __init__(
        self,
        scenario: Scenario,
        policies: Mapping[str, Policy],
        plans: Mapping[str, Plan],
        member_plans: Mapping[str, Sequence[Plan]],
        in_sample: Collection[str],
        trials: int,
        asked: Mapping[str, Policy],
        settings: EvaluationSettings,
    ) -> None:
        self.asked, self.settings = asked, settings
        self.scenario, self.policies, self.plans, self.trials = scenario, policies, plans, trials
        self.books = {label: scenario.replay(*plan) for label, plan in plans.items()}
        self._member_books = {
            label: [scenario.replay(*plan) for plan in own] for label, own in member_plans.items()
        }
        self._in_sample = in_sample
        if scenario.benchmark.book is not None:
            self.books[BENCHMARK] = scenario.benchmark.book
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
                "in_sample": label in self._in_sample,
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
            for label, books in self._member_books.items()
            for number, book in enumerate(books)
        }
        return pd.DataFrame(
            list(rows.values()), pd.MultiIndex.from_tuples(list(rows), names=["policy", "member"])
        )

    def _figures(self, returns: np.ndarray, book: Book | None) -> dict[str, float]:
        periods = self.scenario.periods_per_year
        return {
            **performance(returns, self.cash_returns, periods),
            "turnover": float(book.turnover.mean()) * periods if book else 0.0,
            "costs": float(book.cost.mean()) * periods if book else 0.0,
            **against(returns, self.returns[BENCHMARK].to_numpy(), self.cash_returns, periods),
        }

    @cached_property
    def verdict(self) -> "Verdict":
        """What beat the benchmark by more than luck. Computed on first use."""
        from .statistics.verdict import judge

        return judge(self)

    def regressions(self, factors: "Factors") -> dict[str, pd.DataFrame]:
        """The tables `factors`, of returns on these, and `forecasts`, for the policies that predict returns."""
        from .factor_models import factor_regressions, forecast_regressions

        return {"factors": factor_regressions(self, factors), "forecasts": forecast_regressions(self)}

    def report(self, file: str | os.PathLike[str] = REPORT, factors: "Factors | None" = None) -> Path:
        """Write the verdict, tables and charts as one page that opens offline, with regressions on any `factors`."""
        from .factor_models import factor_regressions
        from .report.page import render

        file = Path(file).expanduser()
        with collected_notes() as notes:
            regressions = None if factors is None else factor_regressions(self, factors)
        write_page(file, render(self, [*self.notes, *notes], regressions))
        return file

    def save(
        self, folder: str | os.PathLike[str], factors: "Factors | None" = None
    ) -> dict[str, pd.DataFrame] | None:
        """Write the tables, the notes and the report in `folder`, replacing an earlier result.

        With `factors`, the tables of `regressions` are written too, and returned.
        """
        from .report.page import render

        folder = Path(folder).expanduser()
        try:
            with collected_notes() as notes:
                regressions = {} if factors is None else self.regressions(factors)
        except DataError as error:  # The backtest may have taken long.
            self.save(folder)
            raise DataError(f"{error} The result is in {folder}, without regressions.") from error
        tables = {
            "metrics": self.metrics.join(self.verdict.table),
            "returns": self.returns,
            "seeds": self.seeds,
        }
        sources = [policy.source for policy in self.policies.values() if isinstance(policy, WeightTable)]
        sources += [spec.rpartition(":")[0] for spec in self.scenario.outside]
        inputs = [source for source in (*sources, self.scenario.market.source) if source]
        by_policy = {label: (held, self.decisions.get(label)) for label, held in self.weights.items()}
        notes = [*self.notes, *notes]
        page = render(self, notes, regressions.get("factors"))
        write_result(folder, tables | regressions, by_policy, [*self.verdict.cautions, *notes], page, inputs)
        return regressions or None
