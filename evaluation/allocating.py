"""`allocate`: what a policy holds after the last close, and the orders to get there."""

import logging
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..agents import Plan, Policy
from ..agents.policy import mean_plan
from ..agents.portable import fitting_device
from ..core.devices import pick_device
from ..core.errors import DataError, SettingError, some_of
from ..core.files import staged
from ..core.job_settings import AllocationSettings
from ..core.options import build_each
from ..core.parallel import on_cluster
from ..core.reading import Reading
from ..core.settings import Cluster, Runtime, Terms, Window
from ..core.spreadsheets import as_text
from ..envs import Scenario
from ..envs.lanes import Lanes, State
from ..envs.scenario import scenario_rows
from ..markets import Market, window_rows
from ..markets.calendar import day_text, scheduled_rows
from ..markets.future import standing_still, with_coming_dates
from ..markets.loading import Data
from ..markets.reading import EXCEL, PARQUET
from .holdings import Holdings, read_holdings
from .look_ahead import refuse_peeking
from .orders import orders_for
from .plan_checks import checked
from .preparing import gathered, last_seen
from .walk_forward import fitted_before

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Allocation:
    """The weights to hold once every decision up to the last close is traded, at that close's prices."""

    policy: str
    weights: pd.Series
    date: str
    """The data's last."""
    due: bool
    """Whether the policy trades on that close's decision. If not, the weights have drifted since it last did."""
    next_rebalance: str
    """The schedule's next decision after `date`. Holidays are not known."""
    lag: int
    orders: pd.DataFrame | None = None
    """Given holdings, by asset: `held`, `target`, `value` and `cost`, and with quotes `shares` and `price`."""
    wealth: float | None = None
    """Before the orders. It is 1 where only weights were given."""

    @property
    def cost(self) -> float | None:
        return None if self.orders is None else float(self.orders["cost"].sum())

    @property
    def cash_left(self) -> float | None:
        if self.orders is None or self.wealth is None:
            return None
        held, bought, cost = self.orders[["held", "value", "cost"]].sum()
        return float(self.wealth * (1 - held) - bought - cost)

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write `asset` and `weight`, and any orders beside them. Only an earlier allocation is replaced."""
        path, table = Path(file).expanduser(), self.weights.to_frame()
        check_destination(path)
        if self.orders is not None:
            names = {
                "held": "held_weight",
                "shares": "order_shares",
                "value": "order_value",
                "price": "quote",
            }
            table = table.join(self.orders.drop(columns="target").rename(columns=names))
        with staged(path.parent) as stage:
            table.rename(index=as_text).to_csv(stage / path.name)


def check_destination(path: Path) -> None:
    if path.suffix.lower() in (*EXCEL, *PARQUET, ".gz") or path.is_dir():
        raise SettingError(f"--out must name a CSV file, not {path}.")
    if path.is_file():
        with path.open("rb") as file:
            header = file.readline(100).rstrip()
        if header != b"asset,weight" and not header.startswith(b"asset,weight,held_weight,"):
            raise SettingError(
                f"{path} would be lost: it is not an earlier allocation. Choose another --out."
            )


def allocate(market: Data = None, policy: Any = None, *, assets: Any = None, **options: Any) -> Allocation:
    """The backtest's decision at the last close, or at that of `end`.

    `options` are the fields of `AllocationSettings`, `Window`, `Terms`, `Runtime` and `Reading`.
    A policy that needs fitting is fitted on the days before `start`, or with none on all days.
    """
    settings, window, runtime, where, *_ = build_each(
        options, AllocationSettings, Window, Runtime, Cluster, Terms, Reading
    )
    if settings.holdings is None and (settings.cash, settings.wealth) != (None, None):
        raise SettingError("--cash and --wealth need --holdings, which may hold quotes and no shares.")
    policies, _, market, terms = gathered(market, [policy], assets, options, settings.features)
    (label, policy), *others = policies.items()
    if others or policy.hindsight:
        raise SettingError("Name one policy that can be traded, not a group or a hindsight yardstick.")
    today = window_rows(market, Window(end=window.end))[1]
    market = market.until(today)
    holdings = None
    if settings.holdings is not None:
        holdings = read_holdings(settings.holdings, market, settings.cash, settings.wealth)
    _require_last_prices(market, holdings)

    # A scenario decides only where a trade and a return can follow.
    extended = standing_still(market, terms.lag + 1)
    if (history := policy.history(extended)) > today:
        raise SettingError(
            f"{label} needs {history + 1} bars, and the data up to {market.day(-1)} has {today + 1}."
        )
    first, last = scenario_rows(extended, terms, Window(start=window.start), history)
    fitted_on = last_seen(extended, policy, None, None)
    if fitted_on.row > today:
        logger.warning("%s was %s, so these weights are in-sample.", label, fitted_on.how)
    if window.start is None:
        first = today if policy.needs_fit else max(first, min(fitted_on.row, today))
    scenario = Scenario(extended, terms, first, last, pick_device(runtime.device), runtime.seed)
    if policy.needs_fit:
        with on_cluster(where.cluster):
            [policy] = fitted_before(
                label, policy, scenario, [first], fitting_device(runtime.device, where.cluster)
            )
    if settings.audit:
        refuse_peeking(label, policy, scenario)

    decides = bool(scenario.days[-1] == today)
    plan = _plan_seeing(policy, scenario, holdings) if holdings and decides else policy.plan(scenario)
    plan = checked(label, plan, scenario)
    weights = scenario.replay(*plan).weights[-1].cpu().numpy()
    orders = None
    if holdings:
        orders = orders_for(holdings, weights, scenario.broker.fees(np.abs(weights).sum()), market)
    return Allocation(
        label,
        pd.Series(weights, pd.Index(market.assets, name="asset"), name="weight"),
        market.day(-1),
        decides and (plan.trades is None or bool(plan.trades[-1])),
        _next_decision(market, first, terms.rebalance),
        terms.lag,
        orders,
        holdings and holdings.wealth,
    )


class _LanesEndingIn(Lanes):
    """Lanes whose last decision sees the user's holdings in place of the backtest's."""

    def __init__(self, weights: pd.Series, scenario: Scenario, gross_exposure: float) -> None:
        super().__init__(scenario, gross_exposure=gross_exposure)
        self._real = torch.tensor(
            weights.loc[list(scenario.market.assets)].to_numpy(), device=scenario.device
        )

    def seen_holdings(self, state: State) -> Tensor:
        return self._real[None] if int(state.decision) == self.decisions - 1 else super().seen_holdings(state)


def _plan_seeing(policy: Policy, scenario: Scenario, holdings: Holdings) -> Plan:
    if members := policy.components:
        return mean_plan([_plan_seeing(member, scenario, holdings) for member in members])
    weights = pd.Series(holdings.weights, scenario.market.close.columns)
    acting = policy.stepper(scenario, partial(_LanesEndingIn, weights))
    return policy.plan(scenario) if acting is None else acting.plan(scenario)


def _require_last_prices(market: Market, holdings: Holdings | None) -> None:
    needed = market.listed[-1] if holdings is None else market.listed[-1] | (holdings.weights != 0)
    if (missing := needed & ~market.tradable[-1]).any():
        raise DataError(
            f"The last row, {market.day(-1)}, has no price for {some_of(np.array(market.assets)[missing])}, "
            "held or recently traded. Complete the row, give an earlier --end, or leave them out with --assets."
        )


def _next_decision(market: Market, first: int, schedule: str | int) -> str:
    bars = 1
    while True:
        dates = with_coming_dates(market.dates, bars)
        rows = scheduled_rows(dates, first, len(dates), schedule)
        if rows[-1] >= len(market):
            return day_text(dates[rows[rows >= len(market)][0]])
        bars *= 4
