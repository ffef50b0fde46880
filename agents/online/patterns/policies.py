"""The published pattern-matching strategies, each a panel of experts for the one engine."""

from dataclasses import replace
from functools import partial

import numpy as np

from ....core.settings.declaring import option, settings
from ....envs import Scenario
from ...policy import Plan, Policy
from .engine import Panel, play
from .matching import correlated, nearest, within_radius
from .workload import estimated_seconds, require_feasible

_GPU_START_UP_SECONDS = 3


@settings
class PatternMatching(Policy):
    max_hours: float = option(1.0, "Refuse a job that is estimated to take longer.", gt=0)

    def panel(self) -> Panel:
        raise NotImplementedError

    def gains_from_gpu(self, scenario: Scenario) -> bool:
        return estimated_seconds(self.panel(), scenario) > _GPU_START_UP_SECONDS

    def check(self, scenario: Scenario) -> None:
        require_feasible(self.panel(), scenario, self.max_hours)

    def plan(self, scenario: Scenario) -> Plan:
        self.check(scenario)
        return Plan(play(self.panel(), scenario))


@settings
class CORN(PatternMatching):
    """One CORN expert: the log-optimal portfolio of the days that followed windows correlated with today's."""

    window: int = option(5, "Bars in the window.", ge=1, le=1000)
    rho: float = option(0.1, "Least correlation of a match.", ge=-1, le=1)

    def panel(self) -> Panel:
        rule = partial(correlated, least=self.rho, spacing=1, experts=1)
        return Panel("corn", [self.window], rule, levels=1, matched=0.3 if self.rho > 0 else 0.7)


@settings
class _Grid(PatternMatching):
    window: int = option(5, "Experts use windows of 1 to this many bars.", ge=1, le=1000)

    @property
    def windows(self) -> range:
        return range(1, self.window + 1)


@settings
class CORNK(_Grid):
    """CORN experts on a grid of windows and correlations, of which the wealthiest are played."""

    levels: int = option(
        10, "Correlations of 0, 1/levels, 2/levels, ... are each an expert's least.", ge=1, le=1000
    )
    top: float = option(0.1, "Share of the experts that is played.", gt=0, le=1)

    def panel(self) -> Panel:
        rule = partial(correlated, least=0, spacing=1 / self.levels, experts=self.levels)
        return Panel(
            "corn-k", self.windows, rule, self.levels, matched=0.07 + 0.4 / self.levels, top=self.top
        )


@settings
class RACORNK(CORNK):
    """Risk-aware CORN-K: each expert also has a penalty on the deviation of log growth."""

    max_risk: float = option(0.03, "The largest penalty.", ge=0, le=1)
    risks: int = option(4, "Penalties, evenly spaced from 0 to the largest.", ge=2, le=1000)

    def panel(self) -> Panel:
        return replace(
            super().panel(), name="racorn-k", risks=np.linspace(0, self.max_risk, self.risks).tolist()
        )


@settings
class RACORNCK(RACORNK):
    """Conservative RACORN-K: each expert blends its portfolios for all penalties."""

    max_risk: float = option(0.1, "The largest penalty.", ge=0, le=1)
    risks: int = option(11, "Penalties, evenly spaced from 0 to the largest.", ge=2, le=1000)

    def panel(self) -> Panel:
        return replace(super().panel(), name="racorn-c-k", blend_risks=True)


@settings
class BK(_Grid):
    """Kernel experts, mixed by wealth: a day matches if its window lies within a radius of today's."""

    levels: int = option(10, "Radii for each window: radius, radius/2, radius/3, ...", ge=1, le=1000)
    radius: float = option(1.0, "The largest distance of a match.", gt=0)

    def panel(self) -> Panel:
        rule = partial(within_radius, radius=self.radius, experts=self.levels)
        return Panel("bk", self.windows, rule, self.levels, matched=0.4, whole_history=True)


@settings
class BNN(_Grid):
    """Nearest-neighbour experts, mixed by wealth: the days whose windows lie nearest to today's match."""

    levels: int = option(10, "Shares of the past for each window, from 2% to 52%.", ge=1, le=1000)

    def panel(self) -> Panel:
        rule = partial(nearest, experts=self.levels)
        return Panel("bnn", self.windows, rule, self.levels, matched=0.3, whole_history=True)
