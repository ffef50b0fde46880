"""A stand-in that answers as `yfinance.download` does."""

import numpy as np
import pandas as pd


class Yahoo:
    def __init__(self, close):
        self.close = close
        self.failures, self.listed, self.asked, self.errors = {}, {}, [], []

    def download(self, tickers, start, end, auto_adjust, group_by, progress):
        assert auto_adjust and group_by == "ticker"
        self.asked.append(list(tickers))
        if self.errors:
            raise self.errors.pop()
        frames = {}
        for ticker in sorted(set(map(str.upper, tickers)), reverse=True):
            close = (
                len(ticker)
                * self.close[(self.close.index >= self.listed.get(ticker, start)) & (self.close.index < end)]
            )
            frames[ticker] = pd.DataFrame(
                dict.fromkeys(["Open", "High", "Low", "Close"], close) | {"Volume": 9}
            )
            if self.failures.get(ticker):
                self.failures[ticker] -= 1
                frames[ticker] = frames[ticker].iloc[:0].assign(**{"Adj Close": np.nan})
        return pd.concat(frames, axis=1, sort=True, names=["Ticker", "Price"])
