"""A market, a window and the terms of trading: all that a backtest or an episode is played on."""

import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from ..core.errors import SettingError
from ..core.settings import Terms, Window, with_values
from ..markets import Market, window_rows
from ..markets.calendar import scheduled_rows
from .simulator.benchmarks import Benchmark, BenchmarkBook, read_benchmark
from .simulator.cash import cash_series, cash_values
from .simulator.constraints import by_name
from .simulator.outside_series import OutsideSeries, first_row_of
from .simulator.simulator import Book, Simulator

TEST_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Scenario:
    """What policies are fitted on and plan for. All that follows from its fields is computed on first use.

    Make one with `Scenario.of`, and vary it with `window` or `dataclasses.replace`.

    >>> from foliogym import load_market
    >>> market = load_market("synthetic:noise:assets=2,bars=100")
    >>> scenario = Scenario.of(market, Terms(rebalance=20), torch.device("cpu")).window(first=10, last=60)
    >>> scenario.days.tolist(), len(scenario.market)
    ([10, 30, 50], 61)
    """

    market: Market
    """It ends with the window, so later data is not there."""
    terms: Terms
    first: int
    """The market's row of the first decision."""
    device: torch.device
    seed: int = 0
    outside: OutsideSeries = field(default_factory=OutsideSeries)
    """The files that the terms name. Each is read once, and travels to workers with the scenario."""
    account: pd.Series | None = None
    """A real account's weights. At the last decision, a policy sees them in place of its own holdings."""

    @classmethod
    def of(cls, market: Market, terms: Terms, device: torch.device, seed: int = 0) -> Self:
        """All days of the market."""
        terms = by_name(terms, market)
        files = {name: with_full_path(getattr(terms, name)) for name in ("benchmark", "cash_rate")}
        return cls(market, with_values(terms, **files), 0, device, seed)

    def window(self, first: int | None = None, last: int | None = None) -> Self:
        """The same scenario from a decision on row `first` to the close of row `last`."""
        market = self.market if last is None else self.market.until(last)
        account = self.account if market is self.market else None
        return replace(self, market=market, first=self.first if first is None else first, account=account)

    def on_terms(self, **changes: Any) -> Self:
        return replace(self, terms=replace(self.terms, **changes))

    def validate(self) -> Self:
        """Refuse now, before any work, terms that do not fit the data or the window."""
        _ = self.benchmark
        return self

    @property
    def last(self) -> int:
        return len(self.market) - 1

    @cached_property
    def observed_days(self) -> np.ndarray:
        """The rows of `days`, and that of the observation which follows the last decision."""
        lag = self.terms.lag
        scheduled = scheduled_rows(self.market.dates, self.first, self.last + 1, self.terms.rebalance)
        if not (decisions := np.count_nonzero(scheduled + lag < self.last)):
            raise SettingError(
                f"With --lag {lag}, nothing is traded in a window of {self.last - self.first} bars."
            )
        return np.append(scheduled, self.last)[: decisions + 1]

    @cached_property
    def days(self) -> np.ndarray:
        """The rows of the market at whose close a decision is taken."""
        return self.observed_days[:-1]

    @cached_property
    def periods_per_year(self) -> float:
        """Bars a year within the window, which differs from the market's if its calendar changes."""
        return self.market.periods_from(self.first)

    @cached_property
    def earliest(self) -> int:
        """The first row at which the benchmark and the cash rate exist."""
        market, rate, row = self.market, self.terms.cash_rate, self._benchmark.first_row(self.market)
        if not isinstance(rate, str):
            return row
        return max(
            row, first_row_of(cash_values(rate, self.terms.cash_unit, market, self.outside)[0], market)
        )

    @property
    def cash_rate(self) -> float | str:
        return (self._benchmark.cash or 0.0) if self.terms.cash_rate is None else self.terms.cash_rate

    @cached_property
    def cash_index(self) -> np.ndarray:
        """The value of a unit of cash at each close."""
        from_benchmark = self.terms.cash_rate is None and self._benchmark.cash
        unit = self.terms.cash_unit or ("prices" if from_benchmark else None)
        return cash_series(self.cash_rate, unit, self.market, self.first, self.outside)

    @cached_property
    def simulator(self) -> Simulator:
        return Simulator(self.market, self.terms, self.first, self.cash_index, self.device)

    @cached_property
    def benchmark(self) -> BenchmarkBook:
        return BenchmarkBook(self._benchmark, self.simulator, self.days)

    @cached_property
    def _benchmark(self) -> Benchmark:
        return read_benchmark(self.terms.benchmark, self.market, self.outside)

    def replay(self, targets: np.ndarray, trades: np.ndarray | None = None) -> Book:
        """Settle a row of `targets` for each decision, skipping those where `trades` is false."""
        chosen = slice(None) if trades is None else trades
        return self.simulator.replay(self.days[chosen] + self.terms.lag, targets[chosen])


def choose_window(
    whole: Scenario,
    asked: Window,
    history: int = 0,
    *,
    used: int = -1,
    share: float = 1,
    keep_back: bool = False,
) -> Scenario:
    """The one rule for a job's days. A start or an end that the user gave always holds.

    Args:
        whole: All days of the data.
        asked: The user's start and end.
        history: Bars that must lie before the first decision.
        used: The last row that fitting or tuning has seen. The default start is after it.
        share: If none of the days was used, the default start takes this share of them, and leaves the rest to fit on.
        keep_back: Whether the default end leaves the last fifth of the days for a test.
    """
    first, last = window_rows(whole.market, asked, max(history, whole.earliest))
    if asked.end is None and keep_back:
        last -= round((last - first) * TEST_SHARE)
    if asked.start is None:
        first = used if used > first else last - max(int((last - first) * share + 0.5), 1)
    return whole.window(first, last)


def with_full_path(spec: Any) -> Any:
    """So that a saved run finds its FILE:COLUMN from any folder. Anything else stays as it is."""
    path, _, column = str(spec).rpartition(":")
    # Unlike Path.is_file, this takes text of any length.
    return f"{Path(path).resolve()}:{column}" if path and os.path.isfile(path) else spec  # noqa: PTH113
