"""Made-up prices, the same in every environment. A size is written BARSxASSETS."""

from pathlib import Path

import numpy as np
import pandas as pd


def shape(size):
    bars, assets = size.split("x")
    return int(bars), int(assets)


def closes(size):
    """One common factor, and fat tails. More bars than 200 years have are hourly, and calmer."""
    (bars, assets), rng = shape(size), np.random.default_rng(7)
    frequency, scale = ("B", 0.008) if bars < 50_000 else ("h", 0.001)
    common = rng.standard_t(5, (bars, 1)) * rng.uniform(0.4, 1.2, assets)
    steps = scale * (common + rng.standard_t(5, (bars, assets)) * rng.uniform(0.6, 1.8, assets))
    dates = pd.date_range(end="2023-12-29", periods=bars, freq=frequency, name="date")
    return pd.DataFrame(100 * np.exp(steps.cumsum(axis=0)), dates, [f"S{i}" for i in range(assets)])


def weights(size):
    """Near equal, and new on every bar."""
    close = closes(size)
    draws = np.random.default_rng(8).dirichlet(np.full(close.shape[1], 1e4), len(close))
    return pd.DataFrame(draws, close.index, close.columns)


def bars(size):
    """FinRL's long format."""
    table = closes(size).rename_axis(columns="tic").stack().rename("close").reset_index()
    table = table.assign(open=table.close, high=table.close * 1.01, low=table.close * 0.99, volume=1e6)
    return table.assign(date=table.date.astype(str))


def factors(size):
    months = closes(size).resample("ME").last().index
    returns = np.random.default_rng(9).normal(0.003, 0.03, (len(months), 6))
    return pd.DataFrame(returns, months, ["Mkt-RF", "SMB", "HML", "RMW", "CMA", "Mom"]).assign(RF=0.001)


def write(name):
    """Write the file KIND-SIZE.csv, or the folder files-SIZE with one for each asset."""
    kind, size = Path(name).stem.split("-")
    if kind == "files":
        Path(name).mkdir()
        for asset, table in bars(size).groupby("tic"):
            _write_csv(table.drop(columns="tic").round(4), Path(name, f"{asset}.csv"))
    elif kind == "bars":
        _write_csv(bars(size).round(4), name)
    else:
        table = {"closes": closes, "weights": weights, "factors": factors}[kind](size)
        _write_csv(
            table.round(8 if kind == "weights" else 4).set_axis(table.index.astype(str)).reset_index(), name
        )


def _write_csv(table, path):
    import pyarrow.csv  # pandas takes ten times as long to write the same text.

    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(table, preserve_index=False), path, options)
