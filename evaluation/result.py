"""What a backtest found."""

import os
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..agents import Plan, Policy
from ..agents.table import WeightTable
from ..core.errors import DataError, some_of
from ..core.files import write_text
from ..core.job_settings import EvaluationSettings
from ..envs import Scenario
from ..envs.broker import Book
from ..markets import DELISTING_BARS
from .metrics import against, performance
from .result_folder import REPORT, write_result

if TYPE_CHECKING:
    from .factor_files import Factors
    from .verdict import Verdict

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
    def notes(self) -> list[str]:
        """Events that the figures do not show: delistings of held assets, and ruin."""
        market, first = self.scenario.market, self.scenario.first
        notes = []
        if not market.complete:
            bars, columns = np.nonzero(market.listed[first:-1] & ~market.listed[first + 1 :])
            held = np.zeros(len(bars), dtype=bool)
            for label in self.policies:
                held |= self.books[label].weights.cpu().numpy()[bars, columns] != 0
            events = [
                f"{market.assets[c]} on {market.day(first + b + 1)}"
                for b, c in zip(bars[held], columns[held], strict=True)
            ]
            if events:
                notes.append(
                    f"Turned to cash at the last price, after {DELISTING_BARS} bars without one: {some_of(events)}."
                )
        for label, column in self.returns.items():
            if (ruin := column.to_numpy() <= -1).any():
                notes.append(f"{label} lost everything on {market.day(first + 1 + int(ruin.argmax()))}.")
        return notes

    @cached_property
    def verdict(self) -> "Verdict":
        """What beat the benchmark by more than luck. Computed on first use."""
        from .verdict import judge

        return judge(self)

    def regressions(self, factors: "Factors") -> dict[str, pd.DataFrame]:
        """The tables `factors`, of returns on these, and `forecasts`, for the policies that predict returns."""
        from .factor_models import factor_regressions, forecast_regressions

        return {"factors": factor_regressions(self, factors), "forecasts": forecast_regressions(self)}

    def report(self, file: str | os.PathLike[str] = REPORT, factors: "Factors | None" = None) -> Path:
        """Write the verdict, tables and charts as one page that opens offline, with regressions on any `factors`."""
        from .factor_models import factor_regressions
        from .report import render

        file = Path(file).expanduser()
        write_text(file, render(self, None if factors is None else factor_regressions(self, factors)))
        return file

    def save(
        self, folder: str | os.PathLike[str], factors: "Factors | None" = None
    ) -> dict[str, pd.DataFrame] | None:
        """Write `metrics.csv`, `returns.csv`, `weights/LABEL.csv` and the report, replacing an earlier result.

        With `factors`, the tables of `regressions` are written too, and returned.
        """
        from .report import render

        folder = Path(folder).expanduser()
        try:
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
        inputs = [source for source in (*sources, self.scenario.market.source) if source]
        write_result(
            folder, tables | regressions, self.weights, render(self, regressions.get("factors")), inputs
        )
        return regressions or None
