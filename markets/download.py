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

from ..core.errors import DataError, SettingError, optional_package, some_of
from ..core.notes import note
from ..core.storage.files import locked_file, staged_file
from .calendar import period_of
from .io.files import PARQUET, side_table
from .loading import load_market
from .market import MONEY_VOLUME, UNADJUSTED_CLOSE, Market

logger = logging.getLogger(__name__)

PRESETS = {
    "dragon": "AGG BIL DJP EEM GLD IEF SPY VIXM",
    # The members as of November 2024.
    "dow30": "AAPL AMGN AMZN AXP BA CAT CRM CSCO CVX DIS GS HD HON IBM JNJ JPM KO MCD MMM MRK MSFT NKE NVDA "
    "PG SHW TRV UNH V VZ WMT",
}

_HEADER = ["date", "tic", "open", "high", "low", "close", "volume", MONEY_VOLUME, UNADJUSTED_CLOSE]
_DAY = pd.Timedelta(days=1)
_SETTLING = pd.Timedelta(minutes=30)  # Closing auctions, and Yahoo's delay.
_MAX_REVISION = 0.02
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
    """Save adjusted daily bars from Yahoo Finance in FinRL's long format, and return their market.

    Nothing is written unless every ticker arrived.

    Args:
        tickers: Tickers or presets (`dragon`, `dow30`), as a list or separated by spaces or commas.
        out: The file to write: .csv, .csv.gz or .parquet.
        start: The first day, inclusive. Default: all history from 1960.
        end: The last day, inclusive. Default: the latest close.
        overwrite: Replace `out` even if it holds data that the download lacks or contradicts.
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
    first = _period(start or _EARLIEST, "start").start_time
    # Somewhere it is tomorrow already.
    last = _now().tz_localize(None).normalize() + _DAY
    last = last if end is None else min(_period(end, "end").end_time.normalize(), last)
    if first >= last:
        raise SettingError(f"There are no two closes from {first.date()} to {last.date()}.")

    with locked_file(path):
        table = _fetch(names, first, last)
        market = load_market(table)
        if path.exists() and not overwrite:
            _refuse_data_loss(path, market)
        with staged_file(path) as scratch:
            if path.suffix.lower() in PARQUET:
                table.to_parquet(scratch, index=False)
            else:
                table.to_csv(scratch, index=False)
    return replace(market, source=str(path.resolve()))


def _now() -> pd.Timestamp:
    return pd.Timestamp.now("UTC")


def _period(day: str | datetime.date, option: str) -> pd.Period:
    text = day.strftime("%Y-%m-%d") if isinstance(day, datetime.date) else str(day)
    try:
        return period_of(text)
    except ValueError:
        raise SettingError(f"--{option} must be a date such as 2019-12-31, not '{day}'.") from None


def _fetch(names: list[str], first: pd.Timestamp, last: pd.Timestamp) -> pd.DataFrame:
    yfinance = optional_package("yfinance", "Downloading needs yfinance")

    bars: dict[str, pd.DataFrame] = {}
    missing, reason = names, ""
    for pause in _PAUSES:
        if pause:
            logger.info("Nothing came for %s. Trying again in %d s.", some_of(missing), pause)
            time.sleep(pause)
        yfinance.data.YfData.cache_get.cache_clear()  # It keeps every reply, the bad ones too.
        for name in missing:
            try:
                if len(own := _bars_of(yfinance.Ticker(name), first, last)):
                    bars[name] = own
            except Exception as error:  # Most failures come back as an empty table; the rest are of any type.
                reason = f" ({error})"
        if not (missing := [name for name in names if name not in bars]):
            table = pd.concat(bars, names=["tic", "date"]).swaplevel().sort_index()
            return table.rename_axis(columns=None).reset_index()
    raise DataError(
        f"No prices came for {some_of(missing, 30)} in {len(_PAUSES)} tries{reason}, so nothing was written. "
        "Check the tickers and dates, or try later: Yahoo limits requests."
    )


def _bars_of(ticker: Any, first: pd.Timestamp, last: pd.Timestamp) -> pd.DataFrame:
    """A ticker's adjusted bars by local day, up to the last that has closed."""
    raw = ticker.history(  # yfinance leaves out the day `end`.
        start=str(first.date()), end=str((last + _DAY).date()), auto_adjust=False, actions=False
    )
    if raw.empty:
        return raw
    today = _now().tz_convert(raw.index.tz).date()
    closed = _has_closed(ticker.get_history_metadata(), today, raw.index.tz)
    raw = raw[(raw.index.date <= today if closed else raw.index.date < today) & raw["Adj Close"].notna()]
    bars = raw[["Open", "High", "Low"]].mul(raw["Adj Close"] / raw["Close"], axis=0).rename(columns=str.lower)
    bars = bars.assign(close=raw["Adj Close"], volume=raw["Volume"])
    bars = bars.assign(**{MONEY_VOLUME: raw["Close"] * raw["Volume"], UNADJUSTED_CLOSE: raw["Close"]})
    bars = bars.set_axis(bars.index.tz_localize(None).normalize())
    if len(unusable := bars.index[bars["close"] <= 0]):
        note(
            f"Yahoo's adjusted close of {ticker.ticker} is zero or less until {unusable[-1].date()}, "
            "so the days up to then are left out."
        )
        bars = bars[bars.index > unusable[-1]]
    return bars


def _has_closed(metadata: Any, today: datetime.date, zone: Any) -> bool:
    """Yahoo names today's session or the next. Where it names neither, today's bar may still be under way."""
    if (session := metadata.get("currentTradingPeriod", {}).get("regular")) is None:
        return False
    start, end = (
        pd.to_datetime(session[key], unit="s", utc=True).tz_convert(zone) for key in ("start", "end")
    )
    return start.date() > today or (end.date() == today and end + _SETTLING <= _now())


def _refuse_data_loss(path: Path, market: Market) -> None:
    """Only an earlier download is replaced, and only if this one has all that it has."""
    advice = "Choose another --out, or add --overwrite."
    try:
        with side_table(path) as table:
            is_ours = table.names == _HEADER[: max(len(table.names), _HEADER.index(MONEY_VOLUME))]
            old = load_market(table.cells, jumps="real").close if is_ours else None
    except DataError:
        old = None
    if old is None:
        raise DataError(f"{path} exists and is not a price file from an earlier download. {advice}")
    new = market.close.reindex_like(old)
    # A later dividend scales all earlier prices, and leaves their returns as they were.
    differs = (old / new).ffill().pct_change().abs() > _MAX_REVISION
    for problem, cells in (
        ("lacks days that it has", old.notna() & new.isna()),
        ("has other returns on days", differs),
    ):
        if counts := [f"{asset} ({days:,})" for asset, days in cells.sum().items() if days]:
            raise DataError(
                f"{path} is left as it was, since the download {problem}: {some_of(counts)}. {advice}"
            )
