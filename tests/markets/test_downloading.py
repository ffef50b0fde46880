"""Downloads, against a stand-in for Yahoo."""

import sys
import time

import pandas as pd
import pytest
from cyclopts import App
from samples import random_prices
from yahoo import Yahoo

from foliogym.cli.download import download as command
from foliogym.core.errors import DataError, SettingError
from foliogym.evaluation import backtest
from foliogym.markets import load_market
from foliogym.markets.download import PRESETS, download

CLOSE = random_prices(60, 1)["A0"].rename_axis("Date")


@pytest.fixture(autouse=True)
def yahoo(monkeypatch, tmp_path, tmp_path_factory):
    stand_in = Yahoo(CLOSE, monkeypatch, tmp_path_factory.mktemp("yfinance"))
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    monkeypatch.chdir(tmp_path)
    return stand_in


@pytest.mark.parametrize("name", ["p.csv", "new/p.csv.gz", "p.parquet"])
def test_the_file_holds_each_ticker_up_to_the_last_day(yahoo, name):
    yahoo.listed["GC=F"] = "2015-02-02"
    market = download("na, gc=f", name, start="2015-01-05", end="2015-02")
    saved = load_market(name)
    assert (saved.digest, saved.source) == (market.digest, market.source)
    assert saved.close["NA"].to_dict() == CLOSE["2015-01-05":"2015-02-27"].to_dict()
    assert saved.columns["money_volume"]["NA"].tolist() == pytest.approx(18 * saved.close["NA"].to_numpy())
    assert saved.close["GC=F"].first_valid_index() == pd.Timestamp("2015-02-02")
    assert list(saved.columns) == ["open", "high", "low", "volume", "money_volume", "unadjusted_close"]


def test_only_failed_tickers_are_tried_again(yahoo):
    yahoo.errors = [ConnectionError("reset")]
    yahoo.failures["B"] = 2  # yfinance would answer the second try from its cache.
    assert download(["A", "B"], "p.csv", end="2015-03").complete
    assert yahoo.asked == ["A", "B", "A", "B", "B"]


@pytest.mark.parametrize(
    ("ticker", "zone", "now", "last_day"),
    [
        ("NY", "America/New_York", "2015-03-25 18:00", "2015-03-25"),
        ("NY", "America/New_York", "2015-03-25 15:00", "2015-03-24"),
        ("TOKYO", "Asia/Tokyo", "2015-03-26 07:00", "2015-03-25"),
        ("TOKYO", "Asia/Tokyo", "2015-03-25 10:00", "2015-03-24"),
    ],
)
def test_the_latest_close_is_taken_and_a_bar_under_way_is_not(
    yahoo, monkeypatch, ticker, zone, now, last_day
):
    yahoo.zone = zone
    monkeypatch.setattr(
        "foliogym.markets.download._now", lambda: pd.Timestamp(now, tz=zone).tz_convert("UTC")
    )
    assert download(ticker, "p.csv").day(-1) == last_day


def test_a_negative_adjusted_close_costs_only_its_own_days(yahoo, caplog):
    yahoo.adjusted["B"] = lambda close: close.mask(close.index <= "2015-01-09", -1)
    close = download("A B", "p.csv").close
    assert (close.A.count(), close.B.first_valid_index()) == (60, pd.Timestamp("2015-01-12"))
    assert "B is zero or less until 2015-01-09" in caplog.text


@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table.assign(signal=1),
        lambda table: table.pivot(index="date", columns="tic", values="close").reset_index(),
        lambda table: table.assign(close=table.close.mask(table.index == 9, 40)),
    ],
)
def test_a_file_with_anything_of_the_users_is_kept(tmp_path, edit):
    download("A", "p.csv")
    edit(pd.read_csv("p.csv")).to_csv("p.csv", index=False)
    before = (tmp_path / "p.csv").read_bytes()
    with pytest.raises(DataError, match="`overwrite=True`"):
        download("A", "p.csv")
    assert (tmp_path / "p.csv").read_bytes() == before


@pytest.mark.parametrize("failing", ["B", "A, B"])
def test_a_failure_names_its_tickers_and_leaves_the_old_file(yahoo, tmp_path, failing):
    download("A B", "p.csv")
    good = (tmp_path / "p.csv").read_bytes()
    yahoo.failures = dict.fromkeys(failing.split(", "), 9)
    with pytest.raises(DataError, match=f"No prices came for {failing} in 3 tries"):
        download("A B", "p.csv", overwrite=True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [good]


def test_a_file_is_renewed_but_never_shortened_unasked(yahoo, tmp_path):
    download("A B", "p.csv", end="2015-01")
    assert len(download("A B", "p.csv")) == 60
    yahoo.listed["B"] = "2015-01-06"
    with pytest.raises(DataError, match=r"lacks days that it has: B \(3\)"):
        download("A B", "p.csv")
    assert load_market("p.csv").complete
    download("A", "p.csv", overwrite=True)
    assert load_market("p.csv").assets == ("A",)
    (tmp_path / "notes.csv").write_text("my notes")
    with pytest.raises(DataError, match="not a price file"):
        download("A", "notes.csv")


@pytest.mark.parametrize(
    ("tickers", "options", "message"),
    [
        ("", {}, "at least one ticker"),
        ("A", {"out": "p.xlsx"}, "`out` must be"),
        ("A", {"start": "01/02/2015"}, "`start` must be a date"),
        ("A", {"start": "2016", "end": "2015"}, "no two closes"),
    ],
)
def test_bad_settings_are_refused_before_any_request(yahoo, tickers, options, message):
    with pytest.raises(SettingError, match=message):
        download(tickers, **{"out": "p.csv"} | options)
    assert not yahoo.asked


def test_a_missing_yfinance_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "yfinance", None)
    with pytest.raises(SettingError, match="pip install yfinance"):
        download("A", "p.csv")


def test_the_command_fetches_what_the_dragon_benchmark_needs(capsys):
    app = App(result_action="return_value")
    app.command(command)
    app(["download", "dragon", "qqq", "--end", "2015-02-27"], exit_on_error=False)
    assert "9 assets, 42 bars" in capsys.readouterr().err
    assert len(backtest("prices.csv", "equal", benchmark="dragon").returns) == 41
    assert len(set(PRESETS["dow30"].split())) == 30
