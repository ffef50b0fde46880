import gzip
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from samples import random_prices

from foliogym.core.errors import DataError
from foliogym.markets import load_market
from foliogym.markets.io import files, table

PRICES = random_prices(30, 2)


@pytest.mark.parametrize("suffix", [".gz", ".zip", ".bz2", ".xz", ".ZIP"])
def test_an_archive_is_its_file(tmp_path, monkeypatch, suffix):
    PRICES.to_csv(path := tmp_path / f"p.csv{suffix}")
    np.testing.assert_array_equal(load_market(path).close, PRICES)
    monkeypatch.setattr(files, "_SURELY_FITS", 100)
    np.testing.assert_array_equal(load_market(path).close, PRICES)


def test_a_zip_of_several_files_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        for name in "ab":
            archive.writestr(f"{name}.csv", PRICES.to_csv())
    with pytest.raises(DataError, match="Multiple files"):
        load_market(tmp_path / "two.zip")


def test_the_first_of_frenchs_tables_is_read_from_his_zip(tmp_path):
    def block(title, keys, value):
        return f"\r\n\r\n  {title}\r\n,Agric,Food \r\n" + "".join(
            f"{key},  {value:.2f}, -99.99\r\n" for key in keys
        )

    months = [f"1950{month:02}" for month in range(1, 13)]
    text = "Made from a database in 202401.\r\nMissing data are indicated by -99.99 or -999.\r\n"
    text += block("Value Weighted Returns -- Monthly", months, 2).replace("-99.99", "1.00", 12)
    text += block("Equal Weighted Returns -- Monthly", months, 5) + block("Annual", ["  1950"], 30)
    with zipfile.ZipFile(tmp_path / "Portfolios_CSV.zip", "w") as archive:
        archive.writestr("Portfolios.CSV", text + "\r\nCopyright 2024, its authors, all of them\r\n")
    market = load_market(tmp_path / "Portfolios_CSV.zip", values="percent-returns")
    assert market.close.iloc[-1].to_dict() == pytest.approx({"Agric": 1.02**12, "Food": 1.01**12})
    assert "read its first table" in market.notes[0]


def test_a_later_page_under_a_title_is_not_dropped(tmp_path):
    (tmp_path / "p.csv").write_text(f"{PRICES[:10].to_csv()}\nPage 2\n{PRICES[10:].to_csv()}")
    with pytest.raises(DataError, match="'Page 2' is not a date"):
        load_market(tmp_path / "p.csv")


def test_an_archive_past_the_limit_is_refused_without_being_kept(tmp_path, monkeypatch):
    (tmp_path / "p.csv.gz").write_bytes(gzip.compress(b"2020-01-01,1\n" * 10**5) * 100)
    monkeypatch.setattr(files, "_SURELY_FITS", 10**6)
    monkeypatch.setattr(files, "MOST_BYTES", 10**8)
    tracemalloc.start()
    with pytest.raises(DataError, match=r"over 0\.1 GB"):
        load_market(tmp_path / "p.csv.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7


@pytest.mark.parametrize("stray", ["C2000", "XFD1000000"])
def test_a_workbook_with_a_stray_cell_is_read_or_refused(tmp_path, stray):
    PRICES.round(4).to_excel(path := tmp_path / "p.xlsx")
    book = openpyxl.load_workbook(path)
    book.active[stray] = "x"
    book.save(path)
    if stray == "C2000":
        np.testing.assert_array_equal(load_market(path).close, PRICES.round(4))
    else:
        with pytest.raises(DataError, match="reaches to XFD1000000"):
            load_market(path)


def test_a_market_past_the_limit_is_refused_before_it_is_made(tmp_path, monkeypatch):
    dates = pd.date_range("2000-01-01", periods=30_000, freq="h")
    with pytest.raises(DataError, match="900,000,000 values"):
        load_market(pd.DataFrame({"date": dates, "tic": [f"T{n}" for n in range(30_000)], "close": 1.5}))
    PRICES.to_parquet(tmp_path / "p.parquet")
    monkeypatch.setattr(table, "MOST_VALUES", 50)
    with pytest.raises(DataError, match="past the limit"):
        load_market(tmp_path / "p.parquet")
