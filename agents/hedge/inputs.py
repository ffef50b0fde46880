"""Network inputs from characteristics. Scaling is cross-sectional, so it cannot look ahead."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...core.errors import DataError, some_of, unknown
from ...features.characteristics import characteristics
from ...features.leaks import safe_columns
from ...features.panels import as_known, monthly_ranks, read_panel
from ...markets import Market
from .settings import HedgeSettings, InputScaling

_MIN_COVERAGE = 0.1
_MIN_CATEGORY_SHARE = 0.005


def load_characteristics(settings: HedgeSettings, market: Market, rows: np.ndarray) -> pd.DataFrame:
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
    """The input columns chosen in training, and how they are scaled or one-hot encoded."""

    numbers: list[str]
    categories: dict[str, list[str]]
    """The common values of each column of categories."""
    scaling: InputScaling

    @classmethod
    def fitted(cls, settings: HedgeSettings, table: pd.DataFrame, returns: pd.Series) -> "Encoding":
        if settings.panel is not None:  # What is computed from the prices cannot look ahead.
            table = table[safe_columns(table, returns, settings.leak_limit)]
        # A column that is mostly missing in training would get untrained weights.
        table = table.loc[:, table.notna().mean() >= _MIN_COVERAGE]
        numbers, categories = list(table.select_dtypes("number").columns), {}
        for name in table.columns.difference(numbers):
            values = table[name].dropna().astype(str)
            if name not in (settings.categorical or ()):
                _refuse_mixed_types(name, values)
            shares = values.value_counts(normalize=True)
            if common := sorted(shares.index[shares >= _MIN_CATEGORY_SHARE]):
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
        one_hot = [
            table[name].astype(str).to_numpy()[:, None] == np.array(common, dtype=object)
            for name, common in self.categories.items()
        ]
        return np.hstack([numbers.fillna(0).to_numpy(float), *one_hot])


def _refuse_mixed_types(name: str, values: pd.Series) -> None:
    """One stray word makes a column of numbers text, and it would then pass for rare categories."""
    numbers = pd.to_numeric(values, errors="coerce")
    if (numbers % 1 > 0).mean() > 0.5:
        example = values[numbers.isna()].iloc[0] if numbers.hasnans else values.iloc[0]
        raise DataError(f"The panel's column {name} has text among its numbers: '{example}'.")
