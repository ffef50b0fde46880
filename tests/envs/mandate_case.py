"""Random mandates on awkward prices, and a clerk who checks their books in shares and money."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from mandate_samples import with_bars
from samples import awkward_prices, random_prices

from foliogym.core.settings import Terms
from foliogym.envs import Scenario
from foliogym.markets import load_market

BARS, ASSETS, FIRST = 150, 7, 66
GROUPS = {"stocks": ["A0", "A1", "A2", "A3"], "bonds": ["A4", "A5"], "gold": ["A6"]}


class Case:
    """Each term is on or off by chance."""

    def __init__(self, seed, bars=BARS, awkward=None, **fixed):
        self.rng = rng = np.random.default_rng([seed, 16])
        awkward = rng.random() < 0.6 if awkward is None else awkward
        close = load_market(
            awkward_prices(BARS + 20, ASSETS, seed) if awkward else random_prices(BARS, ASSETS, seed)
        ).close
        whole = with_bars(close.iloc[:BARS], rng)
        self.market, dates = whole.until(bars - 1), whole.dates
        self.shorts = rng.random() < 0.3
        self.rates = pd.DataFrame(
            rng.uniform(0, 100, (4, ASSETS)), dates[[0, 70, 90, 120]].rename("date"), close.columns
        )
        ends = [dates[rng.integers(FIRST + 1, BARS)] for _ in range(3)]
        self.spells = pd.DataFrame(
            [(asset, dates[0], None) for asset in ("A0", "A3", "A4", "A5", "A6")]
            + [("A1", dates[0], ends[0]), ("A2", ends[1], None), ("A1", max(ends), None)],
            columns=["ticker", "start_date", "end_date"],
        )
        chances = {
            "cost_bps": self.rates,
            "lag": rng.choice([1, 2, 6]),
            "trade_at": "open",
            "cash_rate": 0.2,
            "borrow_fee": 0.2,
            "impact": rng.uniform(0.5, 2),
            "fee_per_trade": 50,
            "max_participation": 0.05,
            "band": rng.choice([0.02, 0.2]),
            "group_limits": "*=0..0"
            if self.shorts and rng.random() < 0.5
            else "stocks=..0.55,bonds=0.15..0.4",
            "max_turnover": rng.choice([0.05, 0.4]),
            "max_tracking_error": rng.choice([0.03, 0.08]),
            "max_weight": 0.35,
            "universe": self.spells,
            "delisting_return": rng.choice([-0.3, -1]),
        }
        terms = {name: value for name, value in chances.items() if rng.random() < 0.5}
        schedule = ["daily", "week-end", "month-end", 3, dates[[70, 71, 100, 130]]][rng.integers(5)]
        terms |= {"capital": rng.choice([1e5, 1e6, 5e6]), "groups": GROUPS, "rebalance": schedule}
        if terms.get("group_limits") == "*=0..0":
            terms["benchmark"] = "cash"
        self.terms = Terms(**terms | fixed)
        self.scenario = Scenario.of(self.market, self.terms, torch.device("cpu")).window(FIRST)
        targets = rng.random((BARS, ASSETS)) * (rng.random((BARS, ASSETS)) < rng.choice([0.6, 1]))
        targets /= np.maximum(targets.sum(axis=1, keepdims=True), 1e-9) * rng.choice([1, 1, 1.2])
        targets -= self.shorts * 0.3 * (rng.random((BARS, ASSETS)) < 0.4)
        self.targets = targets[self.scenario.days]
        self.trade_rows = self.scenario.days + self.terms.lag
        self.book = self.scenario.replay(self.targets)

    def members(self):
        dates, table = self.market.dates, np.full(self.market.close.shape, self.terms.universe is None)
        for asset, start, end in self.spells.to_numpy():
            table[:, int(asset[1])] |= (dates >= start) & ~(dates >= pd.Timestamp(end))
        return table

    def liquidity(self):
        """Root mean square returns and mean money volume. The data is shorter than a year."""
        close = self.market.close
        returns = (close / close.ffill().shift() - 1).where(
            (close > 0) & np.roll(self.market.listed, 1, axis=0)
        )
        volume = (self.market.columns["volume"] * close).expanding().mean()
        return np.sqrt((returns**2).expanding().mean()).to_numpy(), volume.to_numpy()


case_of = cache(Case)


class Count(NamedTuple):
    """By bar. Amounts are in money."""

    wealth: np.ndarray
    """At the bar's close."""
    seen: np.ndarray
    """The weights at the close before."""
    at_trade: np.ndarray
    """Wealth just before the trade."""
    orders: np.ndarray
    priced: np.ndarray
    costs: np.ndarray
    """Linear, impact, fees and borrowing."""


def count(case):
    """Takes from the book only the shares that it holds, and works out all money for itself."""
    terms, market, book = case.terms, case.market, case.book
    close, opens = market.close.to_numpy(), market.columns["open"].to_numpy()
    periods, (volatility, volume) = case.scenario.periods_per_year, case.liquidity()
    rates = (
        case.rates.reindex(market.dates, method="ffill").to_numpy()
        if terms.tables.get("cost_bps")
        else 5 + 0 * close
    )
    interest = (1 + (terms.cash_rate or 0)) ** (1 / periods)
    shares, cash, last, paid_out, days = np.zeros(ASSETS), terms.capital, market.prices[FIRST].copy(), {}, []
    last[np.isnan(last)] = 0

    def mark(quotes):
        """New prices. One that comes back undoes its payout."""
        nonlocal cash
        for asset in np.flatnonzero(~np.isnan(quotes)):
            last[asset] = quotes[asset]
            if asset in paid_out:
                shares[asset], owed = paid_out.pop(asset)
                cash -= owed

    for bar, row in enumerate(range(FIRST, len(market) - 1)):
        seen = shares * last / (cash + shares @ last)
        quotes = close[row]
        if terms.trade_at == "open":
            quotes = np.where((opens[row + 1] > 0) & ~np.isnan(close[row + 1]), opens[row + 1], np.nan)
            mark(quotes)
        if (wealth := cash + shares @ last) <= 0:
            break
        left = wealth * float(1 - book.cost[bar] + book.borrowing[bar])
        orders = book.weights[bar].numpy() * left - shares * last
        orders[np.abs(orders) < 1e-11 * wealth] = 0
        traded = np.flatnonzero(orders)
        shares[traded] += orders[traded] / last[traded]
        amounts = np.abs(orders[traded])
        costs = [
            amounts @ np.nan_to_num(rates[row, traded], nan=5) / 1e4,
            terms.impact
            and terms.impact * (volatility[row, traded] * amounts**1.5 / np.sqrt(volume[row, traded])).sum(),
            terms.fee_per_trade * len(traded),
            -terms.borrow_fee / periods * np.minimum(shares * last, 0).sum(),
        ]
        cash = (cash - orders.sum() - sum(costs[:3])) * interest - costs[3]
        paid_out.update({asset: (held, owed * interest) for asset, (held, owed) in paid_out.items()})
        mark(close[row + 1])
        for asset in np.flatnonzero(~market.listed[row + 1] & (shares != 0)):
            payout = shares[asset] * last[asset] * (1 + (terms.delisting_return or 0))
            if last[asset]:
                paid_out[asset] = shares[asset], payout
            cash, shares[asset] = cash + payout, 0
        days.append((max(cash + shares @ last, 0), seen, wealth, orders, quotes > 0, costs))
        if not days[-1][0]:
            break
    return Count(*map(np.array, zip(*days, strict=True)))
