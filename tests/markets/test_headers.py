"""A table is taken at its word, and where it can be read in two ways the refusal names the option."""

import itertools
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from samples import as_ohlcv, random_prices

from foliogym.core.errors import DataError, SettingError
from foliogym.markets import load_market, load_series
from foliogym.markets.io import headers, side_table

WORDS = [word for names in headers._NAMES.values() for word in names.split()]
# No exchange has longer tickers, or ones in other scripts.
SHORT_WORDS = sorted(
    {word.upper() for word in WORDS if word.isascii() and len(word) <= 4} | {"ADJ", "O", "C"}
)
PRICES = random_prices(12, 5).round(4)


def test_any_two_short_header_words_are_tickers():
    assert {"PX", "VAR", "LOW", "NAV", "RET", "DATA", "TIC", "ID", "VOL"} < set(SHORT_WORDS)
    for pair in itertools.combinations(SHORT_WORDS, 2):
        names = ["AAPL", pair[0], "MSFT", pair[1], "XOM"]
        assert list(load_market(PRICES.set_axis(names, axis=1)).assets) == names


@pytest.mark.parametrize("spell", [str.upper, str.lower, "{} US Equity".format, "{}.L".format])
def test_no_two_header_words_make_an_asset_vanish(tmp_path, spell):
    """The surest and the least sure word of each role, in a file."""
    words = {word for names in headers._NAMES.values() for word in names.split()[:: len(names.split()) - 1]}
    for pair in itertools.combinations(sorted(words - {"date"} | {"px", "nav", "value", "adjclose"}), 2):
        names = ["AAPL", spell(pair[0]), "MSFT", spell(pair[1]), "XOM"]
        PRICES.set_axis(names, axis=1).to_csv(path := tmp_path / "wide.csv")
        try:
            close = load_market(path).close
        except DataError as error:
            assert "`wide=True`" in str(error) and spell in (str.upper, str.lower)
            close = load_market(path, wide=True).close
        assert list(close) == names
        np.testing.assert_array_equal(close, PRICES)


@pytest.mark.parametrize(
    "names", ["PX VAR", "NAV LOW", "PX.TO LOW.TO", "Growth Value", "LAST OPEN", "BID ASK"]
)
def test_two_tickers_alone_are_two_assets(names):
    assert len(load_market(random_prices(40, 2).set_axis(names.split(), axis=1)).assets) == 2


def test_a_price_beside_what_cannot_be_prices_is_one_asset(tmp_path):
    rng = np.random.default_rng(0)
    for name, close in PRICES[["A0", "A1"]].items():
        table = {"price": close, "size": 1e6 * close, "turnover": rng.lognormal(10, 1, len(close))}
        pd.DataFrame(table).rename_axis("seen_at").to_csv(tmp_path / f"{name}.csv")
    market = load_market(tmp_path)
    np.testing.assert_array_equal(market.close, PRICES[["A0", "A1"]])
    assert list(market.columns) == ["size", "turnover"]
    capitals = pd.DataFrame({"PRC": PRICES.A0, "VOL": rng.integers(900, 999, 12), "SHROUT": 50})
    assert len(load_market(capitals).assets) == 1


def option_in(error):
    return shlex.split(re.search(r"--columns ('.*?'|\S+?)[,.]( |$)", error.value.message)[1])[0]


@pytest.mark.parametrize(
    ("table", "printed", "close"),
    [
        (
            as_ohlcv(PRICES)[["date", "tic", "close"]].rename(columns={"close": "gvkey"}),
            "asset=tic,",
            "gvkey",
        ),
        (PRICES[["A0"]].assign(Volume=[100, 900] * 6), "", "A0"),
        (pd.DataFrame({"NAV per share": PRICES.A0, "Change": 0.0}), "", "NAV per share"),
    ],
)
def test_a_column_is_never_the_price_for_being_left_over(table, printed, close):
    with pytest.raises(DataError) as error:
        load_market(table)
    assert option_in(error) == f"date=date,{printed}close=COLUMN"
    market = load_market(table, columns=option_in(error).replace("COLUMN", close))
    np.testing.assert_array_equal(market.close.iloc[:, 0], PRICES.A0)


def test_an_unknown_vendor_is_read_by_roles(tmp_path):
    table = as_ohlcv(PRICES).replace({f"A{n}": f"00000{n}" for n in range(5)})
    table.set_axis(["Trddt", "Stkcd", "Clsprc", "Opnprc", "Hiprc", "Loprc", "Dnshrtrd"], axis=1).to_csv(
        path := tmp_path / "daily.csv", index=False
    )
    with pytest.raises(DataError) as error:
        load_market(path)
    assert option_in(error) == "date=Trddt,asset=Stkcd,close=COLUMN"
    for columns in (
        "asset=Stkcd,date=Trddt,close=Clsprc,volume=Dnshrtrd",
        {"close": "Clsprc", "volume": "Dnshrtrd"},
    ):
        market = load_market(path, columns=columns)
        assert market.assets[:2] == ("000000", "000001") and next(iter(market.columns)) == "volume"
        np.testing.assert_array_equal(market.close, PRICES)
        assert load_market(path, **market.reading).digest == market.digest
    with pytest.raises(SettingError, match="Did you mean 'Clsprc'"):
        load_market(path, columns="close=Clsprice")
    for columns in ("price=Clsprc", "date,close=Clsprc", "close=a,close=b"):
        with pytest.raises(SettingError, match="ROLE=NAME"):
            load_market(path, columns=columns)


def test_two_columns_that_could_name_the_assets_are_refused():
    table = as_ohlcv(PRICES).rename(columns={"tic": "Firm"})
    assert len(load_market(table).assets) == 5
    with pytest.raises(DataError, match=r"Any of Firm, Town could name the assets.*asset=Firm"):
        load_market(table.assign(Town="of " + table.Firm))
    numbered = table.assign(Firm=table.Firm.str[1].astype(int))
    with pytest.raises(DataError, match=r"two rows.*asset=COLUMN"):
        load_market(numbered)
    assert load_market(numbered, columns="asset=Firm").assets == tuple("01234")


def test_joined_headers_keep_every_field_and_drop_no_asset():
    table = pd.DataFrame({"A_Close": PRICES.A0, "A_RSI": 50.5, "B_Close": PRICES.A1, "B_RSI": 30.5})
    market = load_market(table)
    assert market.assets == ("A", "B") and market.columns["RSI"].iloc[0].tolist() == [50.5, 30.5]
    with pytest.raises(DataError, match="'C' names no field"):
        load_market(table.assign(C=PRICES.A2))
    assert load_market(table.assign(C=PRICES.A2), assets="A,B").digest == market.digest


def test_another_encoding_is_named(tmp_path):
    table = as_ohlcv(PRICES).replace({f"A{n}": f"60000{n}" for n in range(5)})
    table = table.set_axis(["日期", "股票代码", "收盘", "开盘", "最高", "最低", "成交量"], axis=1)
    for encoding in ("utf-8", "gbk"):
        table.to_csv(tmp_path / f"{encoding}.csv", index=False, encoding=encoding)
        market = load_market(tmp_path / f"{encoding}.csv", encoding=encoding.upper())
        np.testing.assert_array_equal(market.close, PRICES)
    assert load_market(tmp_path / "utf-8.csv").digest == market.digest
    with pytest.raises(DataError, match="`encoding`"):
        load_market(tmp_path / "gbk.csv")
    with pytest.raises(SettingError, match="names for an encoding"):
        load_market(tmp_path / "gbk.csv", encoding="chinese-ish")


@pytest.mark.parametrize(
    "encoding", ["latin-1", "cp1251", "shift_jis", "utf-8-sig", "utf-16-le", "mac_roman"]
)
def test_an_encoding_is_passed_on(tmp_path, encoding):
    name = {"cp1251": "Лукойл", "shift_jis": "トヨタ"}.get(encoding, "Nestlé")
    PRICES.rename(columns={"A0": name}).to_csv(tmp_path / "p.csv", encoding=encoding)
    assert load_market(tmp_path / "p.csv", encoding=encoding).assets[0] == name


def test_a_series_is_its_column_whatever_stands_beside_it(tmp_path):
    pd.DataFrame({"Bid": PRICES.A0, "Ask": PRICES.A1, "note": "x"}).to_csv(tmp_path / "quotes.csv")
    assert load_series(f"{tmp_path / 'quotes.csv'}:Ask").tolist() == PRICES.A1.tolist()


def test_a_table_of_groups_stays_text(tmp_path):
    (tmp_path / "g.csv").write_text("Sectors\n\nticker;sector\nDAY;Industrials\n0700;Tech\nNA;Banks\n")
    with side_table(tmp_path / "g.csv", dated=False) as table:
        groups = dict(zip(table.labels(table.roles["asset"]), table.labels("sector"), strict=True))
    assert groups == {"DAY": "Industrials", "0700": "Tech", "NA": "Banks"}


@pytest.mark.parametrize(
    "names",
    [
        "Russell 1000 Value,Russell 1000 Growth",
        "World,World Value,World Growth",
        "Gold Price,Gold Miners",
        "NAV (Fund A),NAV (Fund B)",
        "Close (SPY),Close (AGG)",
        "0.25,0.5",
    ],
)
def test_names_with_a_header_word_in_them_are_whole(tmp_path, names):
    table = random_prices(30, names.count(",") + 1).set_axis(names.split(","), axis=1)
    table.to_csv(tmp_path / "p.csv")
    assert load_market(tmp_path / "p.csv").close.to_dict() == table.to_dict()


@pytest.mark.parametrize("dead", [50.0, np.nan, [50.5] + [0] * 11])
@pytest.mark.parametrize("names", ["AAPL PX VAR", "NAV PX VOL", "AAPL NAV RET"])
def test_a_dead_stock_makes_no_field_of_its_ticker(names, dead):
    table = PRICES[["A0", "A1"]].assign(A2=dead).set_axis(names.split(), axis=1)
    assert load_market(table).assets == tuple(names.split())


def test_two_closes_or_a_volume_under_any_name_are_refused():
    with pytest.raises(DataError, match=r"Any of Close \(A\), Close \(B\) could be the close"):
        load_market(pd.DataFrame({"Close (A)": PRICES.A0, "Close (B)": PRICES.A1, "Volume": [5, 70] * 6}))
    with pytest.raises(DataError, match="none is its close"):
        load_market(pd.DataFrame({"prccd": PRICES.A0, "cshtrd": [5000, 7100] * 6}))
    both = load_market(pd.DataFrame({"Close (non-adjusted)": PRICES.A0, "Close (adjusted)": PRICES.A1}))
    assert both.close.iloc[:, 0].tolist() == PRICES.A1.tolist()


@pytest.mark.parametrize(
    ("other", "name"), [("Close", "NAV"), ("Price (A)", "Price (B)"), ("Growth", "Price")]
)
def test_a_series_is_the_column_that_is_named(tmp_path, other, name):
    pd.DataFrame({other: PRICES.A0, name: PRICES.A1}).to_csv(tmp_path / "f.csv")
    assert load_series(f"{tmp_path / 'f.csv'}:{name}").tolist() == PRICES.A1.tolist()


def test_a_file_for_each_day_and_names_that_look_like_comments(tmp_path):
    for day, rows in as_ohlcv(PRICES).groupby("date"):
        rows = rows.assign(code=rows.tic.replace({"A1": "#N/A", "A2": "#2"}))[["code", "date", "close"]]
        (tmp_path / f"{day.date()}.csv").write_text(
            "# made, up\n" * 70 + "Title\n" * 70 + rows.to_csv(index=False)
        )
    np.testing.assert_array_equal(load_market(tmp_path).close[["A0", "#N/A", "#2", "A3", "A4"]], PRICES)
