"""Tracking error, as the trailing covariance at each decision predicts it."""

from functools import cached_property

import numpy as np
import pandas as pd

from ....core.errors import SettingError
from ....features.covariance import default_lookback
from ....markets import Market
from ....markets.gaps import count_in_window
from ..liquidity import fewest_bars

UNIT = 0.2
"""Of annual volatility. In it, the factors are about as large as the solver's other coefficients."""
_MOST_KEPT = 2**25


class TrackingRisk:
    """The tracking error of weights w is UNIT |F (w - b)|, for the decision's factors F and the benchmark's weights b.

    The columns of F are the traded assets, and then the benchmark's others.
    """

    def __init__(
        self, market: Market, days: np.ndarray, lag: int, returns: pd.DataFrame, weights: pd.DataFrame
    ) -> None:
        """`returns` and `weights` are the benchmark's, by row and member. Returns are NaN where there are none."""
        own = known_returns(market)
        table = pd.concat([own, returns.drop(columns=own.columns, errors="ignore")], axis=1)
        self._returns, self._days, self._trade_rows = table.to_numpy(), days, days + lag
        self._lookback, self._periods = default_lookback(market), market.periods_per_year
        self.assets = len(market.assets)
        self.benchmark = weights.reindex(columns=table.columns, fill_value=0.0).to_numpy()
        is_known = count_in_window(table.notna().to_numpy(), self._lookback)[days] >= fewest_bars(market)
        if (unknown := (~is_known & (self.benchmark[self._trade_rows] != 0))[:, self.assets :]).any():
            decision, column = np.argwhere(unknown)[0]
            raise SettingError(
                f"--max-tracking-error needs {fewest_bars(market)} returns of the benchmark's "
                f"{table.columns[self.assets + column]} by {market.day(days[decision])}. Give a later --start."
            )
        # Over unlike spans, an outside benchmark would seem less alike than it is.
        self._first_return = int(
            table.iloc[:, self.assets :].notna().to_numpy().argmax(axis=0).max(initial=0)
        )
        self.is_known = is_known[:, : self.assets]
        """By decision and asset. With few returns, an asset would pass for cash."""

    def decisions_of(self, rows: np.ndarray) -> np.ndarray:
        """The latest decision that is traded by each row."""
        return (np.searchsorted(self._trade_rows, rows, side="right") - 1).clip(min=0)

    def at(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A stack of the traded assets' factors, each row's index into it, and each row's F b."""
        decisions = self.decisions_of(rows)
        if self._kept is not None:
            return self._kept[0], decisions, self._kept[1][rows]
        return self._computed(decisions, rows)

    def predicted(self, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        factors, places, centres = self.at(rows)
        gaps = np.array([factors[place] @ own for place, own in zip(places, weights, strict=True)]) - centres
        return UNIT * np.linalg.norm(gaps, axis=1)

    @cached_property
    def _kept(self) -> tuple[np.ndarray, np.ndarray] | None:
        bars, columns = self._returns.shape
        if len(self._days) * min(self._lookback, columns) * columns > _MOST_KEPT:
            return None
        rows = np.arange(bars)
        factors, _, centres = self._computed(np.append(self.decisions_of(rows), range(len(self._days))), rows)
        return factors, centres

    def _computed(self, decisions: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        distinct, places = np.unique(decisions, return_inverse=True)
        places, size = places[: len(rows)], min(self._lookback, self._returns.shape[1])
        factors, centres = np.zeros((len(distinct), size, self.assets)), np.zeros((len(rows), size))
        for place, decision in enumerate(distinct):
            own = self._factors(int(self._days[decision]))
            factors[place, : len(own)] = own[:, : self.assets]
            centres[places == place, : len(own)] = self.benchmark[rows[places == place]] @ own.T
        return factors, places, centres

    def _factors(self, day: int) -> np.ndarray:
        """Each asset's deviations, scaled by the number that it has. Few assets need only a triangle."""
        window = self._returns[max(day - self._lookback + 1, min(self._first_return, day)) : day + 1]
        known = ~np.isnan(window)
        window, count = np.where(known, window, 0), known.sum(axis=0)
        window -= known * (window.sum(axis=0) / count.clip(min=1))
        window *= np.sqrt(self._periods / (count - 1).clip(min=1)) / UNIT
        return np.linalg.qr(window, mode="r") if len(window) > window.shape[1] else window  # pyright: ignore[reportReturnType]


def known_returns(market: Market) -> pd.DataFrame:
    listed_before = np.pad(market.listed[:-1], ((1, 0), (0, 0)))
    return pd.DataFrame(np.where(listed_before, market.relatives - 1, np.nan), columns=market.close.columns)
