"""Files in the forms that vendors and people give them. The numbers are made up."""

import numpy as np
import pandas as pd
import pytest
from samples import as_ohlcv, random_prices

from foliogym.cli.output.market_summary import describe_market
from foliogym.core.errors import DataError, SettingError
from foliogym.markets import load_market, load_series
from foliogym.markets.io import side_table

DAYS = ["2020-01-13", "2020-01-14", "2020-01-15"]
CLOSES = [1200.5, 1210.25, 1190.0]


@pytest.fixture
def file(tmp_path):
    def write(text, name="X.csv"):
        """Rows are separated by `//`."""
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text.replace("//", "\n") + "\n", encoding="utf-8")
        return tmp_path / name

    return write


def rows(form, dates=DAYS, closes=CLOSES):
    return "//".join(form.format(d=day, c=close) for day, close in zip(dates, closes, strict=True))


US = ["01/13/2020", "01/14/2020", "01/15/2020"]
GROUPED, EUROPEAN = ["1,200.50", "1,210.25", "1,190.00"], ["1.200,50", "1.210,25", "1.190,00"]
ONE_ASSET = {
    "yahoo": "Date,Open,High,Low,Close,Adj Close,Volume//2020-01-12,null,null,null,null,null,null//"
    + rows("{d},2400,2500,2300,2410,{c},900"),
    "yfinance": "Price,Close,High,Low//Ticker,X,X,X//Date,,,//" + rows("{d},{c},1300,1100"),
    "nasdaq": "Date, Close/Last, Volume, Open//" + rows("{d}, ${c}, 900, $1201.1", US[::-1], CLOSES[::-1]),
    "investing": '\ufeff"Date","Price","Open","High","Low","Vol.","Change %"//'
    + rows(
        '"{d}","{c}","1,201.0","1,300.0","1,100.0","1.5M","-0.2%"',
        ["Jan 13, 2020", "Jan 14, 2020", "Jan 15, 2020"],
        GROUPED,
    ),
    "spanish": '"Fecha","Último","Apertura","Máximo","Mínimo","Vol."//'
    + rows(
        '"{d}","{c}","1.201,0","1.300,0","1.100,0",""', ["13.01.2020", "14.01.2020", "15.01.2020"], EUROPEAN
    ),
    "polish": "//Data,Otwarcie,Najwyzszy,Najnizszy,Zamkniecie,Wolumen//" + rows("{d},1201,1300,1100,{c},9"),
    "chinese": "日期,开盘,收盘,最高,最低//"
    + rows("{d},1201,{c},1300,1100", ["2020年1月13日", "2020年1月14日", "2020年1月15日"]),
    "metatrader": "<DATE>\t<TIME>\t<OPEN>\t<CLOSE>//"
    + rows("{d}\t00:00:00\t1201\t{c}", ["2020.01.13", "2020.01.14", "2020.01.15"]),
    "fred": "DATE,X//2020-01-10,.//" + rows("{d},{c}"),
    "alpha vantage": "timestamp,1. open,4. close,5. adjusted close//" + rows("{d},2400,2410,{c}"),
    "quantmod": '"X.Open" "X.Close" "X.Adjusted"//' + rows('"{d}" 2400 2410 {c}'),
    "crsp": "PERMNO,date,TICKER,PRC//" + rows("10001,{d},X,{c}", [20200113, 20200114, 20200115]),
    "exchange": "Date,Symbol,Series,Prev Close,Last,Close//"
    + rows("{d},X,EQ,1.5,2.5,{c}", ["13-Jan-20", "14-Jan-20", "15-Jan-20"]),
    "letters": "t,o,h,l,c//" + rows("{d},1201,1211,1189,{c}", [1578873600000, 1578960000000, 1579046400000]),
    "row numbers": ",date,X//0,2020-01-13,1200.5//1,2020-01-14,1210.25//2,2020-01-15,1190",
    "counted rows": "n,Date,Year,X//1,2020-01-13,2020,1200.5//2,2020-01-14,2020,1210.25//3,2020-01-15,2020,1190",
    "calendar columns": "Year,Month,Day,X//" + rows("2020,1,{d},{c}", [13, 14, 15]),
    "tickers below": "Date,Close,Open//,X,X//" + rows("{d},{c},1201"),
    "fund": "Date,NAV,Change %,Shares//" + rows("{d},{c},0.1,900"),
    "currencies": ",X//,EUR//" + rows("{d},{c}"),
    "no header": rows("{d},{c}"),
    "excel days": "Date,X//" + rows("{d},{c}", [43843, 43844, 43845]),
    "short years": "Date,X//" + rows("{d},{c}", ["13/01/20", "14/01/20", "15/01/20"]),
    "closing time": "Date,X//" + rows("{d}T16:00:00-05:00,{c}"),
    "units row": "Date,X//,USD//" + rows("{d},{c}"),
    "dated title": "Start,2020-01-13//Rows,3////Date,X//"
    + rows("{d},{c}")
    + "//Average,1200.25//As of 2020-02-01",
    "remarks": "Weekday,When,X,Note//" + rows("Mon,{d},{c},fine"),
    "joined files": "Date,X//2020-01-13,1200.5//# next file//Date,X//,//2020-01-14,1210.25//2020-01-15,1190",
    "swiss": "Datum;X//" + rows("{d};CHF {c}", closes=["1'200.50", "1'210.25", "1'190.00"]),
}


@pytest.mark.parametrize("form", ONE_ASSET)
def test_a_vendors_form_gives_the_close(file, form):
    close = load_market(file(ONE_ASSET[form])).close
    assert close.to_dict() == {"X": dict(zip(pd.to_datetime(DAYS), CLOSES, strict=True))}


WIDE = "Date,A,B//2020-01-13,1.5,2.5//{}//2020-01-15,1.7,2.7"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WIDE.format("2020-01-14,1.6,oops"), "'oops' in column B on 2020-01-14 is not a number"),
        (
            WIDE.format('2020-01-14,1.6,"2,6"'),
            "'2,6' in column B on 2020-01-14 is not a number with a decimal point",
        ),
        (WIDE.format("2020-01-14,1.6,2,600.5"), "Line 3 has more cells than the header"),
        (WIDE.format("2020-01-14,2.6"), "Line 3 has 2 cells, and the header has 3"),
        (WIDE.format("2020-01-34,1.6,2.6"), "'2020-01-34' is not a date"),
        (WIDE.format(",1.6,2.6"), "has no date"),
        (WIDE.format("2020-01-14,1.6,2.6") + "//2020-01-1O,1.8,2.8", "'2020-01-1O' is not a date"),
        (",A,B//2O20-01-13,1.5,2.5//2020-01-14,1.6,2.6//2020-01-15,1.6,2.6", "'2O20-01-13' is not a date"),
        (
            'Date,A,Note//2020-01-13,1.5,x//2020-01-14,1.6,"y//2020-01-15,1.7,z',
            "quotation mark is never closed",
        ),
        ("Date,A,B//" + rows("{d},{c},{c} coins"), "'1200.5 coins' in column B"),
        (
            "Date,X//" + rows("{d},{c}", ["01/13/2020", "14/01/2020", "01/15/2020"]),
            "not a date in the same order",
        ),
        ("Date,X//" + rows("{d},{c}", ["2020-11-01", "2020-12-01", "13/01/2020"]), "swapped day and month"),
        ("Date,Bid,Ask//" + rows("{d},{c},1300"), "none is its close"),
        ("Close,Close,Open,Open//A,B,A,B//1.5,2.5,1.4,2.4//1.6,2.6,1.5,2.5", "has no dates"),
        ("Open,High,Low,Close//1.5,2.5,1.4,2.4//1.6,2.6,1.5,2.5", "has no dates"),
        ("date,tic,close//2020-01-13,SPY,1.5//2020-01-14,spy,1.6", "'SPY' and 'spy' look like one asset"),
        ("date,tic,close//2020-01-13,SPY,1.5//2020-01-14,,1.6", "2020-01-14 has no tic"),
        ("Ticker,2020-01-13,2020-01-14//A,1.5,1.6//B,2.5,2.6", "dates run across the top"),
        ("Date,X//" + rows("{d},{c}", ["Jan-13", "Jan-14", "Jan-15"]), "could be a day or a year"),
        ("Date,X//" + rows("{d},{c}", ["1871.01", "1871.02", "1871.03"]), "'1871.01' is not a date"),
        ("Jour,X//" + "//".join(f"{day}012020,1.5" for day in range(10, 22)), "'10012020' is not a date"),
        ("time,X//" + rows("{d},{c}", [1578873600000, 1578960000000, 1579046400000000]), "is not a date"),
        ("Date,A,B", "has no rows"),
        ("", "no table"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(file, text, message):
    with pytest.raises(DataError, match=f"X.csv: .*{message}"):
        load_market(file(text))


@pytest.mark.parametrize(
    ("text", "flag", "option", "first"),
    [
        (
            "Date,X//01/02/2020,1.5//02/02/2020,1.6",
            "`date_order='dmy'`",
            {"date_order": "dmy"},
            ("2020-02-01", 1.5),
        ),
        (
            "Date,X//01/02/2020,1.5//02/02/2020,1.6",
            "`date_order='mdy'`",
            {"date_order": "mdy"},
            ("2020-01-02", 1.5),
        ),
        (
            "Date;X//2020-01-13;1.234//2020-01-14;987",
            "`decimal='comma'`",
            {"decimal": "comma"},
            (DAYS[0], 1234),
        ),
        (
            'Date,X//2020-01-13,"1,234"//2020-01-14,987',
            "`decimal='point'`",
            {"decimal": "point"},
            (DAYS[0], 1234),
        ),
        (
            rows("{d} 00:00\t1201\t1300\t1100\t{c}\t9"),
            "`columns",
            {"columns": "date,open,_,_,close"},
            (DAYS[0], 1200.5),
        ),
        ("Date,Bid,Ask//" + rows("{d},{c},1300"), "`wide=True`", {"wide": True}, (DAYS[0], 1200.5)),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(file, text, flag, option, first):
    with pytest.raises(DataError, match=flag):
        load_market(file(text))
    market = load_market(file(text), **option)
    assert (market.day(0), market.close.iloc[0, 0]) == first
    assert market.reading.keys() == option.keys()


@pytest.mark.parametrize("names", [["Avaus", "Ylin", "Alin", "Päätös"], ["C1", "C2", "C3", "C4"]])
def test_bars_in_an_unknown_language_are_not_four_assets(names):
    bars = as_ohlcv(random_prices(40, 1)).set_index("date")[["open", "high", "low", "close", "volume"]]
    with pytest.raises(DataError, match=r"one asset's open, high, low and close.*`columns"):
        load_market(bars.set_axis([*names, "N5"], axis=1))


@pytest.mark.parametrize("names", ["OPEN LOW NAV DATA YEAR TIC ID", "O H L C V", "_ NA TRUE 0700"])
def test_tickers_that_are_words_are_still_assets(tmp_path, names):
    prices = random_prices(40, len(names.split())).set_axis(names.split(), axis=1)
    prices.to_csv(tmp_path / "wide.csv")
    assert load_market(tmp_path / "wide.csv").close.to_dict() == prices.to_dict()


def test_random_assets_are_never_taken_for_bars():
    for seed in range(150):
        assert len(load_market(random_prices(5 + seed % 50, 4 + seed % 5, seed)).assets) == 4 + seed % 5


def test_open_high_and_low_are_scaled_to_the_adjusted_close(file):
    market = load_market(
        file(
            "Date,Open,High,Low,Close,Adj Close,Volume//2020-01-13,98,104,96,100,50,7//2020-01-14,49,52,48,50,50,14"
        )
    )
    assert {name: list(frame["X"]) for name, frame in market.columns.items()} == {
        "open": [49, 49],
        "high": [52, 52],
        "low": [48, 48],
        "volume": [7, 14],
        "money_volume": [700, 700],
        "unadjusted_close": [100, 50],
    }


def test_series_side_by_side_keep_their_own_dates(tmp_path):
    day = pd.to_datetime(DAYS)
    cells = [
        ["Security", "A Index"],
        ["Start Date", day[0]],
        [],
        ["A Index", None, None, "B Index"],
        ["Date", "PX_LAST", None, "Date", "PX_LAST"],
        [day[2], 1.125, None, day[2], 22],
        [day[0], 1.375, None, day[1], 21],
        [None, None, None, day[0], 20],
    ]
    pd.DataFrame([dict(enumerate(row)) for row in cells], dtype=object).to_excel(
        tmp_path / "terminal.xlsx", header=False, index=False
    )
    close = load_market(tmp_path / "terminal.xlsx").close
    assert list(close) == ["A Index", "B Index"]
    np.testing.assert_array_equal(close, [[1.375, 20], [np.nan, 21], [1.125, 22]])


def test_series_side_by_side_may_have_dates_in_digits(file):
    close = load_market(file("Date A,A,Date B,B//20200113,1.5,20200114,2.5//20200114,1.6,20200115,2.6")).close
    np.testing.assert_array_equal(close, [[1.5, np.nan], [1.6, 2.5], [np.nan, 2.6]])


def test_a_workbook_with_two_tables_needs_a_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["Some prices"]}).to_excel(book, sheet_name="Notes", index=False)
        random_prices(5, 1).to_excel(book, sheet_name="One")
        random_prices(5, 2).to_excel(book, sheet_name="Two")
    with pytest.raises(DataError, match=r"several tables: One, Two\. Choose one with `sheet`"):
        load_market(tmp_path / "book.xlsx")
    assert load_market(tmp_path / "book.xlsx", sheet="Two").assets == ("A0", "A1")


def test_rows_that_always_leave_off_empty_cells(file):
    close = load_market(file("Date,A,B//2020-01-13,1.5//2020-01-14,1.6//2020-01-15,1.7,2.7")).close
    np.testing.assert_array_equal(close["B"], [np.nan, np.nan, 2.7])


def test_a_surprise_far_down_a_file_is_read_too(tmp_path):
    prices = (random_prices(400, 2) * 20).round(2)
    text = prices.astype(object)
    text.iloc[300, 1] = f"${prices.iloc[300, 1]:,.2f}"
    text.to_csv(tmp_path / "late.csv")
    np.testing.assert_array_equal(load_market(tmp_path / "late.csv").close, prices)


def test_folders_patterns_and_lists_name_the_same_files(file, tmp_path, monkeypatch):
    for name in ("BRK.B.csv", "0700.HK.tsv", "~$lock.xlsx", "notes.md"):
        file("Date,Close//" + rows("{d},{c}"), f"a, b/{name}")
    monkeypatch.chdir(tmp_path / "a, b")
    markets = [
        load_market(data) for data in (".", "*.?sv", "0700.HK.tsv, BRK.B.csv", ["0700.HK.tsv", "BRK.B.csv"])
    ]
    monkeypatch.chdir(tmp_path)
    for market in markets:
        assert market.assets == ("0700.HK", "BRK.B")
        assert load_market(market.source).digest == markets[0].digest
    with pytest.raises(DataError, match="no CSV, TSV, Excel or Parquet files"):
        load_market("*.parquet")
    with pytest.raises(DataError, match="There is no file"):
        load_market("absent.csv")


def test_files_of_one_asset_are_joined_unless_they_disagree(file):
    early = file("Date,X//2020-01-13,1.5//2020-01-14,1.6", "early.csv")
    assert list(load_market([early, file("Date,X//2020-01-14,1.6//2020-01-15,1.7")]).close["X"]) == [
        1.5,
        1.6,
        1.7,
    ]
    with pytest.raises(DataError, match=r"X has two prices for 2020-01-14: 0\.8 in X\.csv"):
        load_market([early, file("Date,X//2020-01-14,0.8//2020-01-15,0.9")])


@pytest.mark.parametrize(
    ("kind", "convert"),
    [
        ("returns", lambda ratios: ratios - 1),
        ("percent-returns", lambda ratios: 100 * (ratios - 1)),
        ("percent-returns", lambda ratios: (ratios - 1).map("{:.12%}".format, na_action="ignore")),
        ("log-returns", np.log),
        ("relatives", lambda ratios: ratios),
    ],
)
def test_returns_are_noticed_and_read_when_declared(tmp_path, kind, convert):
    prices = random_prices(60, 3)
    prices.iloc[:20, 1] = np.nan
    convert(prices / prices.shift()).iloc[1:].to_csv(tmp_path / "returns.csv")
    with pytest.raises(DataError, match="`values"):
        load_market(tmp_path / "returns.csv")
    close = load_market(tmp_path / "returns.csv", values=kind).close
    assert close.index.equals(prices.index)
    np.testing.assert_allclose(close, prices / prices.bfill().iloc[0])


def test_returns_in_the_wrong_unit_are_refused():
    prices = random_prices(60, 3)
    with pytest.raises(DataError, match="`values='percent-returns'`"):
        load_market(100 * prices.pct_change(), values="returns")
    with pytest.raises(DataError, match="leave out `values`"):
        load_market(prices, values="returns")
    with pytest.raises(SettingError, match="`values` is for reading a file"):
        load_market(load_market(prices), values="returns")


def test_monthly_factors_in_percent_with_a_yearly_table_below(file, caplog):
    text = "Made from a database, in 202003.////,Mkt-RF,RF//202001,  -2.00,  0.10//202002,  -5.00,  0.10////"
    text += " Annual Factors: January-December //,Mkt-RF,RF//  2019,  28.00,  2.10////Copyright 2020"
    with pytest.raises(DataError, match="`values='percent-returns'`"):
        load_market(file(text))
    market = load_market(file(text), values="percent-returns")
    assert list(map(market.day, range(3))) == ["2019-12-31", "2020-01-31", "2020-02-29"]
    np.testing.assert_allclose(market.close["Mkt-RF"], [1, 0.98, 0.98 * 0.95])
    assert "read its first table, and left out 1 row(s) below it" in caplog.text


def test_an_outside_series_can_come_from_bars_or_have_any_sign(file):
    for column in ("Adj Close", "Close", "X"):
        assert list(load_series(f"{file(ONE_ASSET['yahoo'])}:{column}")) == CLOSES
    assert list(load_series(f"{file('Date;r//2020-01-13;-0,5%//2020-01-14;0%')}:r")) == [-0.005, 0]
    with pytest.raises(SettingError, match="Did you mean 'volume'"):
        load_series(f"{file(ONE_ASSET['yahoo'])}:volum")


def test_tables_of_weights_go_through_the_same_reader(file):
    with side_table(file("Date;NA;B//13.01.2020;60%;0,4//14.01.2020;(10%);")) as table:
        dated = table.dated().numbers(["NA", "B"])
    np.testing.assert_allclose(dated, [[0.6, 0.4], [-0.1, np.nan]])
    assert list(dated) == ["NA", "B"]
    with side_table(file("date,A//7,0.5//8,0.25")) as table:
        assert table.dated().cells["A"].to_dict() == {7: 0.5, 8: 0.25}


def test_what_was_read_is_said_in_two_lines(tmp_path, capsys):
    prices = random_prices(60, 4)
    prices.iloc[:5, 1] = prices.iloc[20:23, 2] = prices.iloc[40:, 3] = np.nan
    as_ohlcv(prices).assign(sector="Tech").to_csv(tmp_path / "long.csv")
    describe_market(load_market(tmp_path / "long.csv"))
    first, second = capsys.readouterr().err.splitlines()
    assert "4 assets, 60 bars, 2015-01-01 to 2015-03-25, daily, 261 bars a year" in first
    assert second == (
        "Late starts: A1 (2015-01-08). Early ends: A3 (2015-02-25). Bars with no price: A2 (3). "
        "Other columns: open, high, low, volume. Unused columns: sector."
    )


def test_a_surprise_in_a_later_block_of_a_long_file_keeps_the_decimal_comma(tmp_path):
    prices = random_prices(6000, 200, drift=0, noise=0.001).round(3) + 1000
    text = prices.to_csv(sep=";", decimal=",", float_format="%.3f").removesuffix("\n").rpartition(";")[0]
    (tmp_path / "p.csv").write_text(f"{text};1.100,25 €\n", encoding="utf-8")
    prices.iloc[-1, -1] = 1100.25
    np.testing.assert_allclose(load_market(tmp_path / "p.csv").close, prices, rtol=1e-12)
