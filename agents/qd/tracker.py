"""Base classes of the index trackers: the cardinality constraint, refitting and early stopping."""

import math
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from ...core.settings import settings
from ...core.settings.shared import Schedule
from ...envs import Scenario
from ..policy import Policy
from .portfolio import TrackingPortfolio
from .sample import Sample, Solution, sample_of


@settings
class Tracker(Policy):
    """Fits long-only weights that minimise tracking error against the benchmark."""

    holdings: Annotated[int | None, Field(ge=1)] = None
    """Cardinality constraint: the most assets to hold. Default: no cap."""
    recency: Annotated[float, Field(ge=0, le=8)] = 2.0
    """The t-th training bar has weight t to this power; 0 for equal weights."""
    refit: Schedule | int | None = None
    """Fit again: monthly, quarterly, yearly, or every so many bars. Default: never."""
    window: Annotated[int | None, Field(ge=10)] = None
    """Length of the training window, in bars. Default: all."""

    can_be_saved = True
    kept_in_pruning: ClassVar[float] = 0.5

    def __post_init__(self) -> None:
        if isinstance(self.refit, int) and self.refit < 1:
            raise ValueError("refit must be a schedule, or at least 1 bar")

    def solve(self, sample: Sample) -> Solution:
        raise NotImplementedError

    def fit(self, scenario: Scenario) -> Policy:
        if self.window is not None and scenario.last - scenario.first > self.window:
            scenario = scenario.window(scenario.last - self.window)
        sample = sample_of(scenario)
        solution = self.solve(sample)
        while self.holdings is not None and (held := np.count_nonzero(solution.weights)) > self.holdings:
            kept = max(self.holdings, math.floor(held * self.kept_in_pruning))
            sample = sample.among(np.sort(np.argsort(-solution.weights, kind="stable")[:kept]))
            solution = self.solve(sample)
        return TrackingPortfolio.of(self, sample, solution)


@settings
class IterativeTracker(Tracker):
    """A tracker with early stopping, against overfitting."""

    steps: Annotated[int, Field(ge=1)] = 300
    """Maximum number of iterations."""
    validation: Annotated[float, Field(ge=0, le=0.9)] = 0.2
    """Last fraction of the bars, held out to choose the iteration before a refit on all. 0: the last
    iteration."""
    shortfall: bool = False
    """Downside tracking error: count only the bars on which the benchmark did better."""
