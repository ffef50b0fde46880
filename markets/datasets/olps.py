"""The six benchmark data sets of online portfolio selection (Li and Hoi's OLPS), as `olps:NAME`."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pooch

from ...core.errors import DataError, unknown
from ..calendar import periods_per_year
from ..market import Market

URL = (
    "https://raw.githubusercontent.com/Marigold/universal-portfolios/"
    "deb797be16cb33f1fc9b92db54a2ce5d2f11e2ec/universal/data/"
)
DIGESTS = {
    "djia": "c31b8dddb98863a3d1a1e7706767d75dc1e048eb86c0de5bd4dfb9cec9180a5c",
    "msci": "6bb6274267d54d5613d839423029133f1cb885a721824ce7a79c382ef91f844c",
    "sp500": "f58a9749352a2cf79150b82986da994e6b58a24abc113ee8437109ccc2d4247a",
    "tse": "07bb28c765ec7a156fbbe3003c4b02267aa55a7f20a3d0424c487cd79f277d34",
    "nyse_o": "b2f26e2ce08d12871b631f02c0990637ab7bde02c2a90f4f804b0dd24cb6820d",
    "nyse_n": "5d93272c7571f85a4285dd805c78729091f7d123d918b4a9af0ba778f2d13e62",
}


def load(name: str) -> Market:
    """A set with its rows numbered from 0 and its assets named S1, S2, ...: the files have no dates or tickers."""
    if name not in DIGESTS:
        raise unknown("olps data set", name, DIGESTS)
    prices = pd.read_csv(_file(name)).to_numpy()
    # The files leave out the starting prices of 1, without which the first day's return would be lost.
    prices = np.vstack([np.ones(prices.shape[1]), prices])
    close = pd.DataFrame(prices, columns=[f"S{i + 1}" for i in range(prices.shape[1])])
    return Market(close, periods_per_year(close.index), source=f"olps:{name}")


def _file(name: str) -> Path:
    """The checked file: from FOLIOGYM_DATA if it is there, else from the user's cache, fetched on first use."""
    cache = Path(pooch.os_cache("foliogym"))
    own = Path(os.environ.get("FOLIOGYM_DATA") or cache, "olps", f"{name}.csv").expanduser()
    url = URL + own.name
    if own.is_file():
        if pooch.file_hash(str(own)) != DIGESTS[name]:
            raise DataError(f"{own} is not the standard file: its digest differs. Replace it with {url}.")
        return own
    try:
        return Path(pooch.retrieve(url, DIGESTS[name], own.name, cache / "olps"))
    except (OSError, ValueError) as error:
        problem = "arrived with the wrong digest" if isinstance(error, ValueError) else "could not be fetched"
        raise DataError(f"olps:{name} {problem}. Download {url} and save it as {own}.") from error
