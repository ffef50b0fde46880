"""A market, a window and the terms of trading: all that a backtest or an episode is played on."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..core.errors import SettingError
from ..core.settings.shared import Terms, Window
from ..markets import Market, window_rows
from ..markets.calendar import scheduled_rows
from .simulator.benchmarks import BenchmarkBook, read_benchmark
from .simulator.cash import cash_series, cash_values
from .simulator.constraints import by_name
from .simulator.outside_series import OutsideSeries, first_row_of
from .simulator.simulator import Book, Simulator


class Scenario:
    """What policies are fitted on and plan for. Its market ends with the window: later data is not there."""

    def __init__(
        self,
        market: Market,
        terms: Terms,
        first: int,
        last: int,
        device: torch.device,
        seed: int = 0,
        outside: OutsideSeries | None = None,
    ) -> None:
        self.market, terms = market.until(last), _with_full_paths(by_name(terms, market))
        self.terms, self.first, self.last, self.device, self.seed = terms, first, last, device, seed
        scheduled = scheduled_rows(market.dates, first, last + 1, terms.rebalance)
        self.days: np.ndarray = scheduled[scheduled + terms.lag < last]
        """The rows of the market at whose close a decision is taken."""
        if not len(self.days):
            raise SettingError(
                f"With --lag {terms.lag}, nothing is traded in a window of {last - first} bars."
            )
        self.observed_days: np.ndarray = np.append(scheduled, last)[: len(self.days) + 1]
        """Those rows, and that of the observation which follows the last decision."""

        self.outside = OutsideSeries() if outside is None else outside
        benchmark = read_benchmark(terms.benchmark, self.market, self.outside)
        self.cash_rate = (benchmark.cash or 0.0) if terms.cash_rate is None else terms.cash_rate
        unit = terms.cash_unit or ("prices" if terms.cash_rate is None and benchmark.cash else None)
        self.cash_index = cash_series(self.cash_rate, unit, self.market, first, self.outside)
        self.simulator = Simulator(self.market, terms, first, self.cash_index, device)
        self.benchmark = BenchmarkBook(benchmark, self.simulator, terms, self.days, self.cash_index)

    @cached_property
    def periods_per_year(self) -> float:
        """Bars a year within the window, which differs from the market's if its calendar changes."""
        return self.market.periods_from(self.first)

    def replay(self, targets: np.ndarray, trades: np.ndarray | None = None) -> Book:
        """Settle a row of `targets` for each decision, skipping those where `trades` is false."""
        chosen = slice(None) if trades is None else trades
        return self.simulator.replay(self.days[chosen] + self.terms.lag, targets[chosen])

    def but(self, **changes: Any) -> "Scenario":
        """The same scenario with some of the constructor's arguments changed."""
        names = ("market", "terms", "first", "last", "device", "seed", "outside")
        return Scenario(**{name: getattr(self, name) for name in names} | changes)


def scenario_rows(market: Market, terms: Terms, window: Window, earliest: int) -> tuple[int, int]:
    """The window's first and last row. With no start: `earliest`, or once the benchmark and the cash rate exist."""
    outside = OutsideSeries()
    earliest = max(earliest, read_benchmark(terms.benchmark, market, outside).first_row(market))
    if isinstance(terms.cash_rate, str):
        series, _ = cash_values(terms.cash_rate, terms.cash_unit, market, outside)
        earliest = max(earliest, first_row_of(series, market))
    return window_rows(market, window, earliest)


def with_full_path(spec: Any) -> Any:
    """So that a saved run finds its FILE:COLUMN from any folder. Anything else stays as it is."""
    path, _, column = str(spec).rpartition(":")
    # Unlike Path.is_file, this takes text of any length.
    return f"{Path(path).resolve()}:{column}" if path and os.path.isfile(path) else spec  # noqa: PTH113


def _with_full_paths(terms: Terms) -> Terms:
    for name in ("benchmark", "cash_rate"):
        if (spec := with_full_path(getattr(terms, name))) is not getattr(terms, name):
            terms = replace(terms, **{name: spec})
    return terms
