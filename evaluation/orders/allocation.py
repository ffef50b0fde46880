"""What `allocate` gives, and its file."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ...core.errors import SettingError
from ...core.quoting import as_text
from ...core.storage.files import locked_file
from ...core.storage.manifests import Manifest
from ...markets.io.files import EXCEL, PARQUET

_FILE_HEADERS = {
    "held": "held_weight",
    "shares": "order_shares",
    "value": "order_value",
    "price": "quote",
    "after": "weight_after",
}


@dataclass(frozen=True, eq=False)
class Allocation:
    """The weights to hold once every decision up to the last close is traded, at that close's prices."""

    policy: str
    weights: pd.Series
    """The targets. If none is `due` and no holdings were given, the last ones as they have drifted."""
    date: str
    """The data's last."""
    due: bool
    """Whether the policy trades on that close: by a new decision beyond any band, or to fill open orders."""
    next_rebalance: str | None
    """The schedule's next decision after `date`, if it has one. Holidays are not known."""
    lag: int
    orders: pd.DataFrame | None = None
    """Given holdings, by asset: the weights `held`, `target` and `after`; the `value` to buy and its `cost`;
    and with quotes, `shares` and `price`. If nothing is `due`, all orders are zero."""
    wealth: float | None = None
    """Before the orders. It is 1 where only weights were given."""
    trade_at: str = "close"

    @property
    def cost(self) -> float | None:
        return None if self.orders is None else float(self.orders["cost"].sum())

    @property
    def cash_left(self) -> float | None:
        if self.orders is None or self.wealth is None:
            return None
        held, bought, cost = self.orders[["held", "value", "cost"]].sum()
        return float(self.wealth * (1 - held) - bought - cost)

    @property
    def off_target(self) -> float | None:
        """The share of the book, cash included, that is not where the target has it after the orders."""
        if self.orders is None:
            return None
        gaps = self.orders["after"] - self.orders["target"]
        return float(gaps.abs().sum() + abs(gaps.sum())) / 2

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write `asset` and `weight`, and any orders beside them. Only an earlier allocation is replaced."""
        path, table = Path(file).expanduser(), self.weights.to_frame()
        if self.orders is not None:
            table = table.join(self.orders.drop(columns="target").rename(columns=_FILE_HEADERS))
        with locked_file(path):
            check_destination(path)
            _manifest(path).write_texts({path.name: table.rename(index=as_text).to_csv(lineterminator="\n")})


def check_destination(path: Path) -> None:
    if path.suffix.lower() in (*EXCEL, *PARQUET, ".gz") or path.is_dir():
        raise SettingError(f"--out must name a CSV file, not {path}.")
    _manifest(path).require_replaceable([path.name])


def _manifest(path: Path) -> Manifest:
    return Manifest(path.with_name(f".{path.name}.foliogym"), "an earlier allocation")
