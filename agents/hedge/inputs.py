"""From characteristics to a network's inputs. Each month is scaled on its own, so none sees a later one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...core.errors import DataError, some_of, unknown
from ...features.characteristics import characteristics
from ...features.leaks import safe_columns
from ...features.panels import as_known, monthly_ranks, read_panel
from ...markets import Market
from .settings import HedgeSettings, InputScaling

_RAREST_VALUE = 0.1
_RAREST_CATEGORY = 0.005


def observed(settings: HedgeSettings, market: Market, rows: np.ndarray) -> pd.DataFrame:
    """The characteristics that are known at the close of `rows`, by date and asset."""
    if settings.panel is None:
        table = characteristics(market, rows)
    else:
        table = as_known(read_panel(settings.panel), market, rows)
    for name in {*(settings.inputs or ()), *(settings.categorical or ())} - set(table.columns):
        raise unknown("characteristic", name, table.columns)
    for name in settings.categorical or ():
        table[name] = table[name].convert_dtypes().astype("string")
    return table[list(dict.fromkeys(settings.inputs or table.columns))]


@dataclass(frozen=True)
class Encoding:
    """The columns that training chose."""

    numbers: list[str]
    categories: dict[str, list[str]]
    """The common values of each column of categories."""
    scaling: InputScaling

    @classmethod
    def fitted(cls, settings: HedgeSettings, table: pd.DataFrame, returns: pd.Series) -> "Encoding":
        if settings.panel is not None:  # What is computed from the prices cannot look ahead.
            table = table[safe_columns(table, returns, settings.leak_limit)]
        # The network could not learn what to make of a column that training hardly saw.
        table = table.loc[:, table.notna().mean() >= _RAREST_VALUE]
        numbers, categories = list(table.select_dtypes("number").columns), {}
        for name in table.columns.difference(numbers):
            values = table[name].dropna().astype(str)
            if name not in (settings.categorical or ()):
                _refuse_spoilt_numbers(name, values)
            shares = values.value_counts(normalize=True)
            if common := sorted(shares.index[shares >= _RAREST_CATEGORY]):
                categories[name] = common
        if not numbers and not categories:
            raise DataError("No characteristic is left for hedge-net to learn from.")
        return cls(numbers, categories, settings.scaling)

    @property
    def width(self) -> int:
        return len(self.numbers) + sum(map(len, self.categories.values()))

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        """(rows, width). A missing number becomes its month's median."""
        if missing := [name for name in [*self.numbers, *self.categories] if name not in table]:
            raise DataError(f"hedge-net was trained with {some_of(missing)}, which this data does not give.")
        numbers = table[self.numbers]
        if self.scaling == "ranks":
            numbers = monthly_ranks(numbers)
        elif self.numbers:
            numbers = numbers.fillna(numbers.groupby(level="date").transform("median"))
            months = numbers.groupby(level="date")
            numbers = (numbers - months.transform("mean")) / (months.transform("std") + 1e-12)
        flags = [
            table[name].astype(str).to_numpy()[:, None] == np.array(common, dtype=object)
            for name, common in self.categories.items()
        ]
        return np.hstack([numbers.fillna(0).to_numpy(float), *flags])


def _refuse_spoilt_numbers(name: str, values: pd.Series) -> None:
    """One stray word makes a column of numbers text, and it would then pass for rare categories."""
    numbers = pd.to_numeric(values, errors="coerce")
    if (numbers % 1 > 0).mean() > 0.5:
        example = values[numbers.isna()].iloc[0] if numbers.hasnans else values.iloc[0]
        raise DataError(f"The panel's column {name} has text among its numbers: '{example}'.")
