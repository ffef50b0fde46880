"""Vendors' own files, read in place."""

import numpy as np
import pandas as pd
import pytest

from foliogym.core.errors import DataError
from foliogym.markets import load_market


def test_each_export_is_read_or_refused_as_expected(data_folder):
    expected = pd.read_csv(
        data_folder / "exports/EXPECTED.csv", parse_dates=["first_date", "last_date"]
    ).dropna()
    assert len(expected) >= 12
    for case in expected.itertuples():
        path, options = data_folder / "exports" / case.file, {}
        if case.file.startswith(("binance", "headerless")):
            with pytest.raises(DataError, match=r"no names.*`columns"):
                load_market(path)
            options = {"columns": "date,open,high,low,close,volume"}
        close = load_market(path, **options).close
        assert close.shape == (case.rows, 1), case.file
        assert list(close.index[[0, -1]]) == [case.first_date, case.last_date], case.file
        assert list(close.iloc[[0, -1], 0]) == pytest.approx([case.first_price, case.last_price]), case.file


def test_the_exports_with_no_single_close(data_folder):
    folder = data_folder / "exports"
    assert load_market(folder / "bloomberg_export_UX1_UX2.xlsx").assets == ("UX1 Index", "UX2 Index")
    with pytest.raises(DataError, match="no dates"):
        load_market(folder / "yfinance_2ticker_nodates.csv")
    with pytest.raises(DataError, match="`values='percent-returns'`"):
        load_market(folder / "ken_french_5_factors.csv")
    factors = load_market(folder / "ken_french_5_factors.csv", values="percent-returns")
    monthly = pd.read_csv(folder / "ken_french_5_factors.csv", skiprows=4, nrows=120, index_col=0)
    assert (factors.periods_per_year, factors.day(-1)) == (12, "2025-11-30")
    assert factors.relatives[1:] - 1 == pytest.approx(monthly.to_numpy() / 100)


@pytest.mark.parametrize("name", ["olps/tse.csv", "track_targets_close.csv.gz"])
def test_plain_files_read_as_pandas_reads_them(data_folder, name):
    plain = pd.read_csv(data_folder / name).select_dtypes("number")
    np.testing.assert_allclose(load_market(data_folder / name).close, plain, rtol=1e-14)


def test_every_real_price_file_loads_with_no_option(data_folder):
    not_prices = ("dragon8_author", "ff5", "panel_price_chars", "published", "reference")
    paths = [*data_folder.glob("*.gz"), *data_folder.glob("*.parquet"), *data_folder.glob("olps/*.csv")]
    paths = [path for path in paths if not path.name.startswith(not_prices)]
    assert len(paths) >= 16
    for path in paths:
        assert not load_market(path).faults
