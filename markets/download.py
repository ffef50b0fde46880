"""Daily bars from Yahoo Finance, through yfinance."""

import datetime
import logging
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..core.errors import DataError, SettingError, some_of
from ..core.files import staged
from .calendar import period_of
from .loading import load_market
from .market import Market
from .reading import PARQUET

logger = logging.getLogger(__name__)

PRESETS = {
    "dragon": "AGG BIL DJP EEM GLD IEF SPY VIXM",
    # The members as of November 2024.
    "dow30": "AAPL AMGN AMZN AXP BA CAT CRM CSCO CVX DIS GS HD HON IBM JNJ JPM KO MCD MMM MRK MSFT NKE NVDA "
    "PG SHW TRV UNH V VZ WMT",
}

_FIELDS = ["Open", "High", "Low", "Close", "Volume"]
_PAUSES = (0, 2, 8)
"""Seconds to wait before each try."""
_EARLIEST = "1960-01-01"

Day = str | datetime.date | None


def download(
    tickers: Sequence[str] | str,
    out: str | os.PathLike[str],
    *,
    start: Day = None,
    end: Day = None,
    overwrite: bool = False,
) -> Market:
    """Save adjusted daily bars of tickers or presets in FinRL's long format, and give their market.

    `start` and `end` are inclusive. Nothing is written unless every ticker arrived, and a file
    with prices that the download lacks is replaced only with `overwrite`.
    """
    words = (tickers if isinstance(tickers, str) else " ".join(tickers)).replace(",", " ").split()
    names = list(
        dict.fromkeys(name for word in words for name in PRESETS.get(word.lower(), word).upper().split())
    )
    if not names:
        raise SettingError(f"Name at least one ticker, or a preset: {', '.join(PRESETS)}.")
    path = Path(out).expanduser()
    if not path.name.lower().endswith((".csv", ".csv.gz", *PARQUET)) or path.is_dir():
        raise SettingError(f"--out must be a file that ends in .csv, .csv.gz or .parquet, not {path}.")
    # Today's bar may not have closed yet.
    yesterday = pd.Timestamp.now("UTC").tz_localize(None).normalize() - pd.Timedelta(days=1)
    first = _period(start or _EARLIEST, "start").start_time
    last = yesterday if end is None else min(_period(end, "end").end_time.normalize(), yesterday)
    if first >= last:
        raise SettingError(f"There are no two closes from {first.date()} to {last.date()}.")

    table = _fetched(names, first, last)
    market = load_market(table)
    if path.exists() and not overwrite:
        _refuse_loss(path, market)
    with staged(path.parent) as stage:
        if path.suffix.lower() in PARQUET:
            table.to_parquet(stage / path.name, index=False)
        else:
            table.to_csv(stage / path.name, index=False)
    return replace(market, source=str(path.resolve()))


def _period(day: str | datetime.date, option: str) -> pd.Period:
    text = day.strftime("%Y-%m-%d") if isinstance(day, datetime.date) else str(day)
    try:
        return period_of(text)
    except ValueError:
        raise SettingError(f"--{option} must be a date such as 2019-12-31, not '{day}'.") from None


def _fetched(names: list[str], first: pd.Timestamp, last: pd.Timestamp) -> pd.DataFrame:
    try:
        import yfinance
    except ImportError:
        raise SettingError("Downloading needs yfinance: pip install yfinance.") from None

    bars: dict[str, pd.DataFrame] = {}
    missing, reason = names, ""
    for pause in _PAUSES:
        if pause:
            logger.info("Nothing came for %s. Trying again in %d s.", some_of(missing), pause)
            time.sleep(pause)
        try:
            answer: Any = yfinance.download(
                missing,
                start=str(first.date()),
                end=str((last + pd.Timedelta(days=1)).date()),  # Its end is exclusive.
                auto_adjust=True,
                group_by="ticker",
                progress=False,
            )
        except Exception as error:  # Most failures come back as empty columns; the rest are of any type.
            reason = f" ({error})"
            continue
        for name in missing:
            if answer is not None and (name, "Close") in answer and answer[name, "Close"].notna().any():
                bars[name] = answer[name][_FIELDS].dropna(subset="Close").rename(columns=str.lower)
        if not (missing := [name for name in names if name not in bars]):
            table = pd.concat(bars, names=["tic", "date"]).swaplevel().sort_index()
            return table.rename_axis(columns=None).reset_index()
    raise DataError(
        f"No prices came for {some_of(missing, 30)} in {len(_PAUSES)} tries{reason}, so nothing was written. "
        "Check the tickers and dates, or try later: Yahoo limits requests."
    )


def _refuse_loss(path: Path, market: Market) -> None:
    try:
        old = load_market(path).close
    except DataError:
        raise DataError(
            f"{path} exists and is not a price file. Choose another --out, or add --overwrite."
        ) from None
    lost = (old.notna() & market.close.reindex_like(old).isna()).sum()
    if lost.any():
        counts = [f"{asset} ({days:,})" for asset, days in lost[lost > 0].items()]
        raise DataError(
            f"{path} is left as it was, since the download lacks days that it has: {some_of(counts)}. "
            "Choose another --out, or add --overwrite."
        )
