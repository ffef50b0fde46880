import numpy as np
import pandas as pd
import pytest
from samples import as_ohlcv, ragged, random_prices

from foliogym.core.errors import DataError, SettingError
from foliogym.core.settings.shared import Window
from foliogym.markets import DELISTING_BARS, load_market, window_rows
from foliogym.markets.calendar import periods_per_year, scheduled_rows
from foliogym.markets.windows import last_row_by

LAYOUTS = pytest.mark.parametrize("layout", [lambda prices: prices, as_ohlcv], ids=["wide", "long"])


@LAYOUTS
@pytest.mark.parametrize("price", [0, -3.5, np.inf])
def test_a_bad_price_is_named_by_asset_and_date(layout, price):
    prices = random_prices(20, 3)
    prices.loc["2015-01-08", "A1"] = price
    with pytest.raises(DataError, match=f"A1 has the price {price:g} on 2015-01-08"):
        load_market(layout(prices))


def test_a_duplicate_is_named_by_asset_and_date():
    prices = random_prices(20, 3)
    long = as_ohlcv(prices)
    with pytest.raises(DataError, match="A1 has two rows for 2015-01-02"):
        load_market(pd.concat([long, long.iloc[[4]]]))
    with pytest.raises(DataError, match="A0 has two rows for 2015-01-05"):
        load_market(pd.concat([prices, prices.iloc[[2]]]))
    with pytest.raises(DataError, match="'A0' appears twice"):
        load_market(prices.set_axis(["A0", "A1", "A0 "], axis=1))


@LAYOUTS
def test_nothing_is_filled_in_and_no_asset_is_dropped(layout):
    prices = ragged(random_prices(200, 5))
    market = load_market(layout(prices))
    assert market.assets == tuple(prices.columns)
    np.testing.assert_array_equal(market.close, prices)
    np.testing.assert_array_equal(market.tradable, prices.notna())
    np.testing.assert_array_equal(market.prices, prices.ffill())
    np.testing.assert_array_equal(market.listed, prices.ffill(limit=DELISTING_BARS - 1).notna())
    assert (market.relatives[:41, 1] == 1).all()


def test_an_asset_with_no_prices_stays_and_is_pointed_out(caplog):
    market = load_market(random_prices(20, 2).assign(EMPTY=np.nan))
    assert market.assets == ("A0", "A1", "EMPTY")
    assert not market.listed[:, 2].any()
    assert "No prices at all for EMPTY" in caplog.text


def test_the_market_does_not_follow_later_changes_to_the_frame():
    prices = random_prices(20, 2)
    market, first = load_market(prices), prices.iloc[0, 0]
    prices.iloc[0, 0] = 1
    assert market.close.iloc[0, 0] == first


def sessions(days, bars, minutes):
    opens = pd.bdate_range("2021-01-04", periods=days, freq=TRADING_DAYS) + pd.Timedelta(hours=9.5)
    return pd.DatetimeIndex(
        [day + pd.Timedelta(minutes=minutes * bar) for day in opens for bar in range(bars)]
    )


TRADING_DAYS = pd.offsets.CustomBusinessDay(holidays=pd.bdate_range("2021-01-18", "2025-01-01")[::29])


@pytest.mark.parametrize(
    ("dates", "periods"),
    [
        (pd.date_range("2021-01-04", periods=700, freq=TRADING_DAYS), 252),
        (pd.bdate_range("2021-01-04", periods=700), 261),
        (pd.date_range("2021-01-04", periods=40), 365),
        (pd.date_range("2021-01-04", periods=40, freq="W-FRI"), 52),
        (pd.date_range("2021-01-04", periods=40, freq="BME"), 12),
        (pd.date_range("2021-01-04", periods=12, freq="QE"), 4),
        (pd.date_range("2001-01-04", periods=12, freq="YE"), 1),
        (pd.date_range("2021-01-04 07:00", periods=900, freq="h"), 365 * 24),
        (pd.date_range("2021-01-04", periods=90, freq="min"), 365 * 24 * 60),
        (sessions(120, 13, 30), 252 * 13),
        (pd.RangeIndex(50), 252),
    ],
)
def test_periods_per_year_come_from_the_dates(dates, periods):
    assert periods_per_year(dates) == periods
    assert load_market(random_prices(len(dates), 2).set_axis(dates)).periods_per_year == periods


def test_a_frame_with_row_numbers_is_undated():
    market = load_market(random_prices(30, 4).reset_index(drop=True))
    assert market.dates.equals(pd.RangeIndex(30))
    assert window_rows(market, Window(start="10", end="20")) == (9, 20)
    with pytest.raises(SettingError, match="a row number"):
        window_rows(market, Window(start="2015-01-05"))


@pytest.mark.parametrize(
    ("start", "end", "days"),
    [
        (None, None, ("2015-01-01", "2016-07-13")),
        ("2015-02-02", "2015-03-02", ("2015-01-30", "2015-03-02")),
        ("2015-02-01", "2015-03-01", ("2015-01-30", "2015-02-27")),
        ("2015-02", "2015", ("2015-01-30", "2015-12-31")),
        ("2001-01-01", "2031-01-01", ("2015-01-01", "2016-07-13")),
    ],
)
def test_a_window_decides_on_the_close_before_its_first_day(market, start, end, days):
    assert tuple(map(market.day, window_rows(market, Window(start=start, end=end)))) == days


@pytest.mark.parametrize(
    ("window", "message"),
    [
        (Window(start="2020-01-01"), "the data runs from 2015-01-01 to 2016-07-13"),
        (Window(start="2015-06-01", end="2015-05-01"), "no days from"),
        (Window(end="01/02/2015"), "`end` must be a date such as"),
    ],
)
def test_a_bad_window_is_refused(market, window, message):
    with pytest.raises(SettingError, match=message):
        window_rows(market, window)


def test_rows_for_history_holdout_and_schedules(market):
    assert window_rows(market, Window(), earliest=252) == (252, 399)
    assert last_row_by(market, "2014-12-31") == -1
    days = map(market.day, scheduled_rows(market.dates, 3, 50, "monthly"))
    assert list(days) == ["2015-01-06", "2015-02-02", "2015-03-02"]
    assert list(scheduled_rows(market.dates, 3, 15, 5)) == [3, 8, 13]


def test_chosen_assets_keep_the_rest_within_reach(market):
    chosen = load_market(market, "A3, A1")
    assert chosen.assets == ("A3", "A1")
    assert chosen.until(9).select(["A0"]).close.equals(market.close[["A0"]].iloc[:10])
    with pytest.raises(SettingError, match="Did you mean 'A3'"):
        load_market(market, ["a3"])


def test_the_example_prices_need_no_data():
    market = load_market()
    assert (len(market.assets), market.periods_per_year, market.source) == (20, 252, "example")
