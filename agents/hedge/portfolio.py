"""A trained hedge-net as a policy, and its form in a saved run."""

import copy
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from ...core.compute.seeding import seeded
from ...core.errors import RunError, some_of
from ...core.notes import note
from ...core.settings import StoredDay, build, given_for, values_of
from ...envs import Scenario
from ...features.characteristics import bars_in_month, month_starts
from ...markets import Market
from ..policy import LearningCurve, Plan, Policy
from .inputs import Encoding, load_characteristics
from .learning import curve_table, make_network
from .settings import HedgeSettings, Weighting

_TIE = 1e-12


class _Record(BaseModel):
    encoding: Encoding
    curve: list[tuple[float | None, float | None]]
    end: StoredDay


def history_needed(settings: HedgeSettings, market: Market) -> int:
    return 12 * bars_in_month(market) if settings.panel is None else 0


def realised_returns(scenario: Scenario, rows: np.ndarray) -> pd.Series:
    """By date and asset: the excess return from the trade decided on each row to that on the next."""
    market, trades = scenario.market, rows + scenario.terms.lag
    prices, cash = market.prices[trades], scenario.cash_index[trades, None]
    with np.errstate(invalid="ignore"):  # After a total loss there is no return.
        returns = prices[1:] / prices[:-1] - cash[1:] / cash[:-1]
    index = pd.MultiIndex.from_product(
        [market.dates[rows[:-1]], market.close.columns], names=["date", "asset"]
    )
    return pd.Series(returns.ravel(), index)


def neutral_book(predictions: np.ndarray, book: Weighting) -> np.ndarray:
    """Dollar-neutral weights, with legs of 1 and -1, from a month's predictions; zero if they all tie."""
    if book == "terciles":
        ordered, third = np.sort(predictions), max(len(predictions) // 3, 1)
        tilts = (predictions >= ordered[-third]).astype(float) - (predictions <= ordered[third - 1])
    else:
        tilts = predictions - predictions.mean()
    long, short = np.maximum(tilts, 0), np.maximum(-tilts, 0)
    if not (long.any() and short.any()) or np.ptp(predictions) <= _TIE * np.abs(predictions).max():
        return np.zeros(len(tilts))
    return long / long.sum() - short / short.sum()


@dataclass(frozen=True, eq=False)
class HedgePortfolio(Policy):
    """A trained hedge-net, which trades on entry and at each month's first decision."""

    settings: HedgeSettings
    encoding: Encoding
    network: nn.Sequential
    curve: pd.DataFrame
    """The `training` and `validation` loss by epoch."""
    end: str

    @property
    def fitted_until(self) -> str:
        return self.end

    def history(self, market: Market) -> int:
        return history_needed(self.settings, market)

    def plan(self, scenario: Scenario) -> Plan:
        market, rows = scenario.market, self._decision_rows(scenario)
        predictions = self._predict(scenario, rows)
        weights = predictions.groupby(level="date").transform(
            lambda month: neutral_book(month.to_numpy(), self.settings.book)
        )
        if len(empty := market.dates[rows].difference(weights.index.unique("date"))):
            days = map(market.day, market.dates.get_indexer(empty))
            note(f"hedge-net has no characteristics, and holds cash, on {some_of(days, 3)}.")
        table = weights.unstack().reindex(index=market.dates[scenario.days], columns=market.close.columns)
        return Plan(self.settings.leg * table.fillna(0).to_numpy(), np.isin(scenario.days, rows))

    def forecasts(self, scenario: Scenario) -> pd.DataFrame:
        """`predicted` and `realised` returns by date and asset. The last month has no realised return yet."""
        rows = self._decision_rows(scenario)
        predicted = self._predict(scenario, rows)
        realised = realised_returns(scenario, rows).reindex(predicted.index)
        return pd.DataFrame({"predicted": predicted, "realised": realised})

    def learning_curve(self) -> LearningCurve:
        return LearningCurve(self.curve.rename_axis("Epoch"), int(self.curve.validation.argmin()), "Loss")

    def _decision_rows(self, scenario: Scenario) -> np.ndarray:
        starts = month_starts(scenario.market, scenario.first, scenario.days[-1] + 1)
        return np.unique(scenario.days[np.searchsorted(scenario.days, starts)])

    def _predict(self, scenario: Scenario, rows: np.ndarray) -> pd.Series:
        table = load_characteristics(self.settings, scenario.market, rows)
        # In float32, a month's rounding would depend on how many months are predicted with it.
        network = copy.deepcopy(self.network).to(scenario.device, torch.float64)
        inputs = torch.tensor(self.encoding(table), device=scenario.device)
        return pd.Series(torch.cat([network(part) for part in inputs.split(8192)]).cpu().numpy(), table.index)

    def to_record(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        if isinstance(self.settings.panel, pd.DataFrame):
            raise RunError(
                "A saved run reads its panel from a file. Write the DataFrame to one, and give its path."
            )
        record = {
            "settings": given_for(HedgeSettings, values_of(self.settings)),
            "encoding": asdict(self.encoding),
            "curve": [[loss if np.isfinite(loss) else None for loss in row] for row in self.curve.to_numpy()],
            "end": self.end,
        }
        return record, self.network.state_dict()

    @classmethod
    def from_record(cls, record: dict[str, Any], tensors: dict[str, Tensor], plugins: object) -> Self:
        settings, encoding = build(HedgeSettings, record["settings"]), _Record.model_validate(record).encoding
        with seeded(0, torch.device("cpu")):
            network = make_network(settings, encoding.width)
        network.load_state_dict(tensors)
        network = network.eval().requires_grad_(False)
        return cls(settings, encoding, network, curve_table(record["curve"]), record["end"])
