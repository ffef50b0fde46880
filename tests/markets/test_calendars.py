"""Assets on different calendars, and series from outside."""

import numpy as np
import pandas as pd
import pytest
from samples import random_prices

from foliogym.core.errors import DataError
from foliogym.envs.simulator.cash import cash_series
from foliogym.envs.simulator.outside_series import OutsideSeries, aligned
from foliogym.evaluation import backtest
from foliogym.markets import load_market


def series(dates, name, seed=0):
    return random_prices(len(dates), 1, seed).set_axis(dates.rename("date")).set_axis([name], axis=1)


def together(*frames):
    return pd.concat(frames, axis=1, sort=True)


def wealth_of_holding(prices, asset, start, **options):
    weights = pd.DataFrame({asset: [1.0]}, [start])
    return backtest(prices, weights, cost_bps=0, **options).metrics.final_wealth["weights"]


WEEKDAYS = pd.bdate_range("2019-12-31", "2021-12-31")
STOCK = series(WEEKDAYS, "STOCK")


@pytest.mark.parametrize("pace", ["BME", "ME", "QE", "2W-FRI"])
def test_a_slow_series_among_daily_ones_keeps_its_return(pace):
    slow = series(pd.date_range("2019-12-31", "2021-12-31", freq=pace), "SLOW", 1)
    prices = together(STOCK, slow)
    market = load_market(prices)
    np.testing.assert_array_equal(market.tradable[:, 1], prices["SLOW"].notna())
    assert market.listed[:, 1][prices.index >= slow.index[0]].all()
    growth = slow["SLOW"].iloc[-1] / slow["SLOW"].iloc[0]
    assert wealth_of_holding(prices, "SLOW", slow.index[0]) == pytest.approx(growth)


def test_a_monthly_series_may_open_mid_month():
    dates = pd.date_range("2020-01-31", "2021-12-31", freq="BME").insert(0, pd.Timestamp("2020-01-29"))
    assert load_market(together(STOCK["2020-01-29":], series(dates, "SLOW"))).listed.all()


def test_a_monthly_series_that_ends_is_cashed_soon_after_it_was_due():
    slow = series(pd.date_range("2018-01-31", "2020-06-30", freq="BME"), "SLOW")
    market = load_market(together(STOCK, slow))
    gone = market.dates[~market.listed[:, 1]]
    assert pd.Timestamp("2020-08-01") < gone[0] < pd.Timestamp("2020-08-15")


def test_a_monthly_market_waits_ten_bars_like_any_other():
    prices = random_prices(40, 2).set_axis(pd.date_range("2019-01-31", periods=40, freq="ME"))
    prices.iloc[20:, 1] = np.nan
    assert load_market(prices).listed[:, 1].sum() == 29


def test_cutting_the_data_changes_nothing_before_the_cut():
    prices = together(STOCK, series(pd.date_range("2020-01-31", periods=9, freq="ME"), "SLOW")).iloc[:260]
    rng = np.random.default_rng(0)
    for share in (0.05, 0.15, 0.7):
        prices[f"THIN{share}"] = prices["STOCK"].where(rng.random(len(prices)) < share)
    whole = load_market(prices)
    for cut in range(5, 260, 6):
        part = load_market(prices.iloc[:cut])
        np.testing.assert_array_equal(part.listed, whole.listed[:cut])
        np.testing.assert_array_equal(part.relatives, whole.relatives[:cut])


def test_a_stock_beside_crypto_is_not_traded_at_the_weekend():
    prices = together(STOCK, series(pd.date_range("2019-12-31", "2021-12-31"), "COIN", 1))
    result = backtest(prices, "equal", cost_bps=0)
    assert result.scenario.market.periods_per_year == 365
    wealth = (1 + result.returns["equal"]).cumprod()
    shares = (result.weights["equal"]["STOCK"] * wealth / prices["STOCK"].ffill()).dropna()
    traded = shares.diff().abs() > 1e-12
    assert traded[traded.index.day_of_week < 5].mean() > 0.9
    assert not traded[traded.index.day_of_week >= 5].any()
    assert load_market(prices, ["STOCK"]).periods_per_year == 261


def test_a_calendar_that_changes_is_annualised_by_the_window():
    market = load_market(together(STOCK, series(pd.date_range("2021-01-01", "2021-12-31"), "COIN")))
    first = market.dates.get_loc("2020-12-31")
    assert (market.until(first).periods_from(0), market.periods_from(first)) == (261, 365)
    assert market.periods_from(0) == market.periods_per_year
    cash = cash_series(0.05, None, market, first, OutsideSeries())
    assert cash[-1] / cash[first] == pytest.approx(1.05)


def test_a_night_among_intraday_bars_is_no_delisting():
    hours = pd.date_range("2021-01-04 10:00", "2021-01-29 16:00", freq="h")
    stock = series(hours[(hours.hour >= 10) & (hours.hour <= 16) & (hours.day_of_week < 5)], "STOCK")
    prices = together(stock, series(hours, "COIN", 1))
    growth = stock["STOCK"].iloc[-1] / stock["STOCK"].iloc[0]
    assert wealth_of_holding(prices, "STOCK", hours[0]) == pytest.approx(growth)
    assert load_market(prices).periods_per_year == 365 * 24


@pytest.mark.parametrize(
    ("fast", "pace", "second_date"),
    [
        (WEEKDAYS, "MS", "2020-02-28"),
        (pd.date_range("2019-12-31", "2021-12-31"), "MS", "2020-02-29"),
        (WEEKDAYS, "W-MON", "2020-01-17"),
        (pd.date_range("2020-01-01 01:00", periods=300, freq="2h"), "D", "2020-01-02 23:59:59"),
    ],
)
def test_a_slow_series_dated_at_the_start_of_its_periods_must_be_settled(fast, pace, second_date):
    slow = series(pd.date_range("2020-01-01", periods=8, freq=pace), "SLOW")
    prices = together(series(fast, "FAST"), slow)
    with pytest.raises(DataError, match=r"SLOW is dated at the start of each .* `slow_dates='period-end'`"):
        load_market(prices)
    moved = load_market(prices, slow_dates="period-end").close["SLOW"].dropna()
    assert (list(moved), moved.index[1]) == (list(slow["SLOW"]), pd.Timestamp(second_date))
    assert load_market(prices, slow_dates="as-written").close["SLOW"].dropna().index.equals(slow.index)


def test_filled_gaps_are_pointed_out_and_can_be_undone(caplog):
    prices = together(STOCK, series(pd.date_range("2019-12-31", periods=24, freq="BME"), "SLOW"))
    load_market(prices.ffill())
    assert "SLOW repeats on most bars" in caplog.text
    assert load_market(prices.ffill(), stale="SLOW").digest == load_market(prices).digest


def test_daily_files_from_different_zones_keep_their_local_days(tmp_path):
    days = WEEKDAYS[40:90]
    series(days.tz_localize("Asia/Tokyo"), "TOKYO").to_csv(tmp_path / "a.csv")
    series(days.tz_localize("America/New_York"), "NEW_YORK").to_csv(tmp_path / "b.csv")
    series(days.tz_localize("Europe/Berlin").tz_convert("UTC"), "BERLIN").to_csv(tmp_path / "c.csv")
    market = load_market(tmp_path)
    assert market.complete
    assert market.dates.equals(days)


def test_intraday_files_from_different_zones_meet_in_utc(tmp_path):
    hours = pd.date_range("2021-11-06 20:00", periods=30, freq="h", tz="UTC")  # New York's clocks go back.
    series(hours.tz_convert("Asia/Tokyo"), "TOKYO").to_csv(tmp_path / "a.csv")
    series(hours.tz_convert("America/New_York"), "NEW_YORK").to_parquet(tmp_path / "b.parquet")
    for data in (tmp_path, tmp_path / "b.parquet"):
        assert load_market(data).dates.equals(hours.tz_localize(None))
    assert load_market(tmp_path / "a.csv").day(0) == "2021-11-07 05:00:00"
    series(hours.tz_localize(None), "NOWHERE").to_csv(tmp_path / "c.csv")
    with pytest.raises(DataError, match=r"c\.csv have no time zone"):
        load_market(tmp_path)


def test_an_outside_value_is_used_only_from_the_day_it_was_known():
    market = load_market(STOCK)
    monthly = series(pd.date_range("2019-12-31", "2021-11-30", freq="ME"), "M")["M"]
    values = pd.Series(aligned(monthly, "It", market, 0), market.dates)
    assert list(values[["2020-02-28", "2020-03-02"]]) == list(monthly[["2020-01-31", "2020-02-29"]])
    with pytest.raises(DataError, match="runs from 2019-12-31 to 2020-11-30"):
        aligned(monthly[:12], "It", market, 0)
    with pytest.raises(DataError, match="dated at the start of each period"):
        aligned(monthly.set_axis(monthly.index - pd.offsets.MonthBegin()), "It", market, 0)


def test_a_cash_rate_in_a_file_with_percent_signs(tmp_path):
    months = pd.date_range("2019-12-01", "2021-12-01", freq="MS")
    pd.DataFrame({"rate": "3,0 %"}, months).to_csv(tmp_path / "bills.csv", sep=";")
    assert cash_series(f"{tmp_path / 'bills.csv'}:rate", None, load_market(STOCK), 0, OutsideSeries())[
        261
    ] == pytest.approx(1.03)
