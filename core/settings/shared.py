"""The settings that commands share. Each field is a flag, a TOML key and a Python keyword."""

import datetime
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field

from .declaring import settings, stored_as
from .tables import dates_as_table, names_by_key, read_ranges, table_or_else
from .units import ANNUAL_RATE, COST, MONEY, WEIGHT, share_up_to


def _read_list(value: Any) -> Any:
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    return [value] if callable(value) else list(value) if isinstance(value, Mapping) else value


def _read_plugins(value: Any) -> Any:
    """As `_read_list`, but the commas between a plug-in's settings stay: my.py:f:a=1,b=2."""
    if not isinstance(value, str):
        return [value] if hasattr(value, "shape") or isinstance(value, os.PathLike) else _read_list(value)
    specs: list[str] = []
    for part in _read_list(value):
        if specs and ":" in specs[-1] and "=" in specs[-1] and "=" in part and ":" not in part:
            specs[-1] += f",{part}"
        else:
            specs.append(part)
    return specs


def _read_weights(value: Any) -> Any:
    return (
        {name: WEIGHT.read(weight) for name, weight in value.items()} if isinstance(value, Mapping) else value
    )


def _read_day(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime.date) else None if value is None else str(value)


_BY_ASSET = stored_as(float | dict[str, float] | list[float])
PerAsset = float | str | Mapping[str, float | str] | Iterable[float]
Names = Annotated[Sequence[str] | None, stored_as(tuple[str, ...] | None), BeforeValidator(_read_list)]
NamesOrPlugins = Annotated[Any, stored_as(tuple[Any, ...]), BeforeValidator(_read_plugins)]
Day = Annotated[str | datetime.date | int | None, stored_as(str | None), BeforeValidator(_read_day)]
StoredDay = Annotated[str, Field(pattern=r"^\d+(-\d\d-\d\d.*)?$")]
"""A date or a row number, as `Market.day` writes it."""
Folder = str | os.PathLike[str] | None
CashUnit = Literal["percent", "fraction", "returns", "percent-returns", "prices"]
Schedule = Literal[
    "daily", "weekly", "monthly", "quarterly", "yearly", "week-end", "month-end", "quarter-end", "year-end"
]
SCHEDULES = get_args(Schedule)
_OR_NONE = BeforeValidator(
    lambda value: None if isinstance(value, str) and value.lower() == "none" else value
)
"""So that a flag can lift a saved run's term."""
_OR_ZERO = BeforeValidator(lambda value: 0 if str(value).lower() == "none" else value)

_LIMIT = stored_as(float | dict[str, float] | list[float] | None)
DEFAULT_COST_BPS = 5.0
USUAL_GROSS_EXPOSURE, MOST_GROSS_EXPOSURE = 4.0, 20.0


def _share(**bounds: Any) -> Any:
    return stored_as(Annotated[float | None, Field(**bounds)])


def _no_table(value: Any) -> None:
    if value is not None:
        raise ValueError("It must be a file or a DataFrame")


@settings
class Assets:
    """Which of the data's assets to trade."""

    assets: Names = None
    """The assets to trade, such as AAPL,MSFT. The others can still be a benchmark or a feature. Default: all."""


@settings
class Window:
    """The days whose returns are earned. The first decision falls on the close before."""

    start: Day = None
    """First day whose return is earned: a date, a month or a year, such as 2019-12-31 or 2019."""
    end: Day = None
    """Last day whose return is earned."""


@settings
class Terms:
    """Costs, constraints and timing: the terms of trading, the same for every policy."""

    benchmark: Annotated[str | dict[str, float], BeforeValidator(_read_weights)] = "equal"
    """What to compare with: equal, cash, dragon, a ticker, weights (SPY=0.6,AGG=0.4), outside prices (FILE:COLUMN)
    or a policy (min-variance). A long-short agent has cash."""
    cost_bps: Annotated[PerAsset | Any, _BY_ASSET, COST.validator(), table_or_else()] = DEFAULT_COST_BPS
    """Transaction cost, in basis points of each amount bought or sold: a number, by asset (SPY=1,*=5), or a file of
    rates by date and asset."""
    lag: Annotated[int, Field(ge=0, le=10_000)] = 0
    """Execution delay: bars between a decision and its trade."""
    trade_at: Literal["close", "open"] = "close"
    """Where orders fill: at the close of the decision's bar, or at the open of the next. --lag adds bars."""
    rebalance: Annotated[
        Schedule | int | Any,
        stored_as(Schedule | int),
        table_or_else(SCHEDULES),
        BeforeValidator(dates_as_table),
    ] = "daily"
    """When to decide: daily (every bar); weekly, monthly, quarterly or yearly, at a period's first close; week-end,
    month-end, quarter-end or year-end, at its last; a number of bars; or a file of dates."""
    cash_rate: Annotated[float | str | None, ANNUAL_RATE.validator()] = None
    """Risk-free rate that cash earns in a year (0.02 or 2%), or a ticker or FILE:COLUMN. Default: 0, or the
    Dragon's cash leg."""
    cash_unit: CashUnit | None = None
    """What the series in --cash-rate holds: annual rates in percent or as a fraction, a return per row (returns
    or percent-returns), or a fund's prices."""
    borrow_fee: Annotated[
        float | str, stored_as(Annotated[float, Field(ge=0, le=1)]), ANNUAL_RATE.validator()
    ] = 0.0
    """Annual fee on short positions (0.01 or 1%)."""
    min_weight: Annotated[PerAsset | None, _LIMIT, WEIGHT.validator()] = None
    """Lower bound on weights after a trade, as a fraction of wealth: a number, or by asset (SPY=0.1,*=0)."""
    max_weight: Annotated[PerAsset | None, _LIMIT, WEIGHT.validator()] = None
    """Upper bound on weights after a trade, as a fraction of wealth: a number, or by asset (SPY=0.5,*=0.2)."""
    groups: Annotated[
        Any, stored_as(dict[str, list[str]] | None), BeforeValidator(names_by_key), table_or_else(), _OR_NONE
    ] = None
    """Each asset's groups: a file with a column of assets and one for each grouping, or pairs (SPY=equity,AGG=bonds)."""
    group_limits: Annotated[Any, stored_as(dict[str, str] | None), BeforeValidator(read_ranges), _OR_NONE] = (
        None
    )
    """Bounds on the net weight of groups after a trade (equity=0..0.7,bonds=0.2..). *=0..0 is sector neutrality."""
    max_turnover: Annotated[float | str | None, _share(gt=0), share_up_to(4), _OR_NONE] = None
    """Most that is bought plus sold for one decision after the entry, as a fraction of wealth."""
    max_tracking_error: Annotated[float | str | None, _share(gt=0), share_up_to(0.99), _OR_NONE] = None
    """Most annual tracking error after a trade (0.03 or 3%), as the trailing covariance predicts it."""
    band: Annotated[float | str | None, _share(ge=0), share_up_to(0.99), _OR_NONE] = None
    """No-trade band: a decision is traded only if some weight is this far from its target (0.02 or 2%)."""
    capital: Annotated[float | None, Field(gt=0, le=1e18), MONEY, _OR_NONE] = None
    """Starting wealth, in the money of the prices (50e6 or 50M). --impact, --max-participation and --fee-per-trade need it."""
    impact: Annotated[float, Field(ge=0, le=100), _OR_ZERO] = 0.0
    """Coefficient of square-root market impact, from trailing volatility and volume. 1 is cautious."""
    max_participation: Annotated[float | str | None, _share(gt=0), share_up_to(1), _OR_NONE] = None
    """Most that trades in a bar, as a share of the asset's mean volume (0.05 or 5%). The rest of the order stays open."""
    fee_per_trade: Annotated[float, Field(ge=0), _OR_ZERO] = 0.0
    """Money paid for each asset that is traded on a bar."""
    universe: Annotated[Any, BeforeValidator(_no_table), table_or_else(), _OR_NONE] = None
    """File of membership spells, with ticker, start_date and end_date. Only members are held."""
    delisting_return: Annotated[float | str | None, _share(), share_up_to(1), _OR_NONE] = None
    """Return of an asset whose prices end with no delisting return in the data (-0.3 or -30%). Default: 0."""

    @property
    def trades_each_bar_at_once(self) -> bool:
        return not self.lag and self.rebalance in ("daily", 1)

    @property
    def tables(self) -> dict[str, str]:
        """The terms that are a file's path, or a table as CSV text."""
        values = {name: getattr(self, name) for name in ("cost_bps", "rebalance", "groups", "universe")}
        return {name: own for name, own in values.items() if isinstance(own, str) and own not in SCHEDULES}


@settings
class Runtime:
    """Where the work runs, and its randomness."""

    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """Random seed."""
    device: Annotated[str, BeforeValidator(str)] = "auto"
    """cpu, cuda, cuda:N, or auto for the one that suits the job."""


@settings
class Cluster:
    """Where seeds, folds and trials run."""

    cluster: str | None = None
    """Address of a Dask scheduler for seeds, folds and trials (tcp://HOST:8786). Default: this machine's cores."""


@settings
class Tuned:
    """What a search for settings has used up. The file that `foliogym tune` writes sets both."""

    trials: Annotated[int, Field(ge=0)] = 0
    """Variants that were tried before these, for the multiple-testing correction."""
    tuned_until: Day = None
    """Last day that the choice of settings saw. A test starts after it."""
