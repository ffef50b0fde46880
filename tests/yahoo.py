"""A stand-in for Yahoo's chart service. It lies beneath yfinance, whose own parsing and caching all run."""

import json
from types import SimpleNamespace

import pandas as pd
import yfinance


class Yahoo:
    """Every ticker has `close` times the length of its name, and its adjusted close is half of that."""

    def __init__(self, close, monkeypatch, cache):
        self.close, self.zone, self.session = close, "America/New_York", ("09:30", "16:00")
        self.failures, self.listed, self.adjusted, self.asked, self.errors = {}, {}, {}, [], []
        self.today = str(close.index[-1].date())
        monkeypatch.setattr(yfinance.data.YfData, "_make_request", self._reply)
        yfinance.set_tz_cache_location(str(cache))

    def _reply(self, url, params=None, **_):
        ticker, chart = url.rpartition("/")[2], {"result": None, "error": {"description": "No data found"}}
        if "period1" not in (params or {}):
            chart = {"result": [self._bars(ticker, 0, 2**31)], "error": None}
        else:
            self.asked.append(ticker)
            if self.errors:
                raise self.errors.pop()
            self.failures[ticker] = self.failures.get(ticker, 0) - 1
            if self.failures[ticker] < 0:
                chart = {"result": [self._bars(ticker, params["period1"], params["period2"])], "error": None}
        text = json.dumps({"chart": chart})
        return SimpleNamespace(url=url, text=text, status_code=200, json=lambda: json.loads(text))

    def _seconds(self, day, time):
        return int(pd.Timestamp(f"{day} {time}", tz=self.zone).timestamp())

    def _meta(self, ticker):
        start, end = (self._seconds(self.today, time) for time in self.session)
        period = {"start": start, "end": end, "timezone": "X", "gmtoffset": 0}
        return {
            "symbol": ticker,
            "currency": "USD",
            "instrumentType": "EQUITY",
            "exchangeTimezoneName": self.zone,
            "priceHint": 2,
            "validRanges": ["1d", "max"],
            "currentTradingPeriod": dict.fromkeys(["pre", "regular", "post"], period),
        }

    def _bars(self, ticker, start, end):
        close = len(ticker) * self.close[self.listed.get(ticker) :]
        stamps = pd.Series([self._seconds(day.date(), self.session[0]) for day in close.index], close.index)
        close = close[stamps.between(start, end)]
        quote = dict.fromkeys(["open", "high", "low", "close"], close.tolist()) | {"volume": [9] * len(close)}
        adjusted = self.adjusted.get(ticker, lambda close: close / 2)(close)
        return {
            "meta": self._meta(ticker),
            "timestamp": stamps[close.index].tolist(),
            "indicators": {"quote": [quote], "adjclose": [{"adjclose": adjusted.tolist()}]},
        }
