"""The published pattern-matching strategies, each a grid of experts for the one engine."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from ....core.settings import settings
from ....envs import Scenario
from ...policy import Plan, Policy
from .engine import ExpertGrid, play
from .matching import correlated, nearest, within_radius
from .workload import estimated_seconds, require_feasible

_GPU_START_UP_SECONDS = 3


@settings
class PatternMatching(Policy):
    max_hours: Annotated[float, Field(gt=0)] = 1.0
    """Refuse a job whose estimated run time, in hours, is longer."""

    def grid(self) -> ExpertGrid:
        raise NotImplementedError

    def gains_from_gpu(self, scenario: Scenario) -> bool:
        return estimated_seconds(self.grid(), scenario) > _GPU_START_UP_SECONDS

    def check(self, scenario: Scenario) -> None:
        require_feasible(self.grid(), scenario, self.max_hours)

    def plan(self, scenario: Scenario) -> Plan:
        self.check(scenario)
        return Plan(play(self.grid(), scenario))


@settings
class CORN(PatternMatching):
    """One CORN expert: the log-optimal portfolio of the days after windows correlated with today's.

    Correlation-driven nonparametric learning, by Li, Hoi and Gopalkrishnan (2011).
    """

    window: Annotated[int, Field(ge=1, le=1000)] = 5
    """Length of the window, in bars."""
    rho: Annotated[float, Field(ge=-1, le=1)] = 0.1
    """Minimum correlation of a match."""

    def grid(self) -> ExpertGrid:
        rule = partial(correlated, least=self.rho, spacing=1, experts=1)
        return ExpertGrid("corn", [self.window], rule, levels=1, matched=0.3 if self.rho > 0 else 0.7)


@settings
class _Grid(PatternMatching):
    window: Annotated[int, Field(ge=1, le=1000)] = 5
    """Experts use windows of 1 to this many bars."""

    @property
    def windows(self) -> range:
        return range(1, self.window + 1)


@settings
class CORNK(_Grid):
    """CORN experts on a grid of windows and correlation thresholds, combining the wealthiest.

    Li, Hoi and Gopalkrishnan (2011).
    """

    levels: Annotated[int, Field(ge=1, le=1000)] = 10
    """Number of correlation thresholds: 0, 1/levels, 2/levels, ..."""
    top: Annotated[float, Field(gt=0, le=1)] = 0.1
    """Fraction of the experts, ranked by wealth, that is combined."""

    def grid(self) -> ExpertGrid:
        rule = partial(correlated, least=0, spacing=1 / self.levels, experts=self.levels)
        matched = 0.07 + 0.4 / self.levels
        return ExpertGrid("corn-k", self.windows, rule, self.levels, matched, top=self.top)


@settings
class RACORNK(CORNK):
    """Risk-aversion CORN-K: each expert also penalises the standard deviation of log returns.

    Wang, Wang, Wang and Zhang (ICASSP 2018).
    """

    max_risk: Annotated[float, Field(ge=0, le=1)] = 0.03
    """The largest risk-aversion coefficient."""
    risks: Annotated[int, Field(ge=2, le=1000)] = 4
    """Number of risk-aversion coefficients, evenly spaced from 0 to max_risk."""

    def grid(self) -> ExpertGrid:
        risks = np.linspace(0, self.max_risk, self.risks).tolist()
        return replace(super().grid(), name="racorn-k", risks=risks)


@settings
class RACORNCK(RACORNK):
    """Conservative RACORN-K: each expert blends its portfolios for all risk penalties.

    RACORN(C)-K of Wang, Wang, Wang and Zhang (ICASSP 2018).
    """

    max_risk: Annotated[float, Field(ge=0, le=1)] = 0.1
    """The largest risk-aversion coefficient."""
    risks: Annotated[int, Field(ge=2, le=1000)] = 11
    """Number of risk-aversion coefficients, evenly spaced from 0 to max_risk."""

    def grid(self) -> ExpertGrid:
        return replace(super().grid(), name="racorn-c-k", blend_risks=True)


@settings
class BK(_Grid):
    """Kernel experts, weighted by wealth: a day matches if its window is within a radius of today's.

    Györfi, Lugosi and Udina (2006).
    """

    levels: Annotated[int, Field(ge=1, le=1000)] = 10
    """Number of radii for each window: radius, radius/2, radius/3, ..."""
    radius: Annotated[float, Field(gt=0)] = 1.0
    """The largest Euclidean distance between matching windows of price relatives."""

    def grid(self) -> ExpertGrid:
        rule = partial(within_radius, radius=self.radius, experts=self.levels)
        return ExpertGrid("bk", self.windows, rule, self.levels, matched=0.4, whole_history=True)


@settings
class BNN(_Grid):
    """Nearest-neighbour experts, weighted by wealth: the days with windows nearest to today's match.

    Györfi, Udina and Walk (2008).
    """

    levels: Annotated[int, Field(ge=1, le=1000)] = 10
    """Number of neighbourhood sizes for each window, from 2% to 52% of past days."""

    def grid(self) -> ExpertGrid:
        rule = partial(nearest, experts=self.levels)
        return ExpertGrid("bnn", self.windows, rule, self.levels, matched=0.3, whole_history=True)
