"""Researchers' panels: wealth follows what holders earned. The layouts are vendors', and the numbers made up."""

import numpy as np
import pandas as pd
import pytest
from samples import as_ohlcv, random_prices

from foliogym.agents import train
from foliogym.core.errors import DataError
from foliogym.evaluation import allocate, backtest
from foliogym.markets import load_market

TRUE = random_prices(60, 3, noise=0.02)
GROWTH = TRUE / TRUE.iloc[0]


def quoted():
    """A0 splits 3 for 2, A1 pays two dividends, and A2 has a reverse split."""
    raw = TRUE.copy()
    raw.iloc[20:, 0] /= 1.5
    raw.iloc[10:, 1] *= 0.99
    raw.iloc[40:, 1] *= 0.98
    raw.iloc[30:, 2] *= 10
    return raw


def long(**tables):
    return (
        pd.DataFrame({name: table.stack() for name, table in tables.items()})
        .rename_axis(["date", "tic"])
        .reset_index()
    )


def growth_in(market):
    return market.close / market.close.bfill().iloc[0]


@pytest.mark.parametrize(
    "evidence",
    [
        {"RET": TRUE.pct_change()},
        {"Total Return": 100 * TRUE.pct_change()},
        {"log_return": np.log(TRUE).diff()},
        {"pre_close": quoted() / TRUE * TRUE.shift()},
        {"Adj Close": TRUE},
    ],
)
def test_wealth_follows_the_evidence_beside_raw_prices(evidence):
    table = long(close=quoted(), open=quoted() * 1.01, volume=TRUE * 0 + 7, **evidence)
    market = load_market(table)
    np.testing.assert_allclose(growth_in(market), GROWTH, rtol=1e-12)
    np.testing.assert_allclose(market.columns["open"], 1.01 * market.close)
    np.testing.assert_array_equal(market.columns["unadjusted_close"], quoted())
    np.testing.assert_allclose(market.columns["money_volume"], 7 * quoted())
    cut = load_market(table[table.date < TRUE.index[35]])
    np.testing.assert_array_equal(cut.close, market.close[:35])


def test_files_by_year_are_adjusted_as_one(tmp_path):
    table = long(PRC=quoted(), RET=TRUE.pct_change().round(6))
    for early, rows in table.groupby(table.date < TRUE.index[20]):
        rows.to_csv(tmp_path / f"{early}.csv", index=False)
    np.testing.assert_allclose(growth_in(load_market(tmp_path)), GROWTH, rtol=1e-5)


@pytest.mark.parametrize(
    "returns",
    [
        TRUE.pct_change(),
        (100 * TRUE.pct_change()).round(2),
        TRUE.pct_change().shift(-1),
        TRUE.pct_change(5),
        TRUE.pct_change() - 5e-5,
        TRUE.pct_change().clip(-0.03, 0.03),
        TRUE.pct_change().where(TRUE.index.to_series() > "2015-01-25", 0, axis=0),
        (100 * TRUE.pct_change()).mask(TRUE.max() == TRUE, -99.99),
    ],
)
def test_returns_that_say_nothing_new_leave_the_prices_as_they_are(returns):
    market = load_market(long(close=TRUE, **{"return": returns}))
    np.testing.assert_array_equal(market.close, TRUE)
    assert list(market.columns) == ["return"]


def test_returns_that_were_computed_from_raw_prices_explain_no_split():
    for digits in (4, 9, 17):
        with pytest.raises(DataError, match="`jumps"):
            load_market(long(close=quoted(), ret=quoted().pct_change().round(digits)))
    crashed = TRUE * np.where(np.arange(60) < 30, 1, 0.5)[:, None]
    np.testing.assert_array_equal(
        load_market(long(PRC=crashed, RET=crashed.pct_change().round(6))).close, crashed
    )


def test_a_fund_whose_price_stands_still_earns_its_returns():
    months = pd.date_range("2020-01-31", periods=24, freq="ME", name="date")
    prices = random_prices(24, 3, noise=0.05).set_axis(months).assign(A2=1.0)
    table = long(PRC=prices, RET=prices.pct_change().assign(A2=0.003))
    assert growth_in(load_market(table))["A2"].iloc[-1] == pytest.approx(1.003**23)
    with pytest.raises(DataError, match=r"well above.*values='returns'"):
        load_market(table[table.tic == "A2"])
    assert (load_market(table[table.tic == "A2"], columns="return=_").close == 1).all(axis=None)


@pytest.mark.parametrize("evidence", [{"RET": TRUE.pct_change()}, {"pre_close": TRUE.shift()}])
def test_the_move_across_rows_that_were_filtered_out_is_kept(evidence):
    table = long(close=TRUE, **evidence).query("tic != 'A0' or not '2015-01-20' < date < '2015-02-20'")
    for rows in (table, table[table.tic == "A0"]):
        assert growth_in(load_market(rows))["A0"].iloc[-1] == pytest.approx(GROWTH["A0"].iloc[-1])


def test_a_previous_close_that_spans_suspensions_shows_a_split_during_one():
    true = TRUE.copy()
    true.iloc[5:8, 1] = true.iloc[18:22, 0] = true.iloc[45:50, 2] = np.nan
    table = long(close=quoted() + 0 * true, pre_close=quoted() / TRUE * true.ffill().shift()).dropna(
        subset="close"
    )
    np.testing.assert_allclose(growth_in(load_market(table)).iloc[-1], GROWTH.iloc[-1])


def test_an_id_holds_its_rows_together_across_files(tmp_path):
    header, *rows = CRSP.splitlines()
    (tmp_path / "whole.txt").write_text(CRSP)
    for name, early in (("b", True), ("a", False)):
        (tmp_path / f"{name}.csv").write_text(
            "\n".join([header, *(row for row in rows if (row[6:14] < "202203") == early)])
        )
    whole = load_market(tmp_path / "whole.txt").close
    pd.testing.assert_frame_equal(load_market(tmp_path / "*.csv").close[whole.columns], whole)


def test_a_delisting_return_has_the_unit_of_the_returns_beside_it():
    delisting = (TRUE * np.nan).assign(A0=[np.nan] * 59 + [-55])
    market = load_market(long(close=TRUE, ret=100 * TRUE.pct_change(), dlret=delisting))
    assert market.close.A0.iloc[-1] == pytest.approx(0.45 * TRUE.A0.iloc[-1])


CRSP = """PERMNO,date,TICKER,PRC,RET,DLRET,VOL
10001,20220131,OLD,-8,C,,5
10001,20220228,OLD,-10,0.25,,5
10001,20220331,NEW,0,-99,,5
10001,20220429,NEW,6,0.2,,5
10001,20220531,NEW,6,0,,5
10002,20220131,DUP,20,0.5,,5
10002,20220228,DUP,22,0.1,,5
10002,20220331,,,B,-0.75,5
10003,20220331,DUP,50,C,,5
10003,20220429,DUP,40,-0.2,,5
10003,20220531,DUP,44,0.1,S,5
"""


@pytest.mark.parametrize(("values", "first"), [(None, 1), ("returns", 1.5)])
def test_crsps_ids_codes_and_delistings(tmp_path, values, first):
    (tmp_path / "msf.csv").write_text(CRSP)
    market = load_market(tmp_path / "msf.csv", values=values)
    growth = growth_in(market).ffill().iloc[-1].to_dict()
    assert growth == pytest.approx(
        {"DUP-10002": first * 1.1 * 0.25, "DUP-10003": 0.8 * 1.1, "NEW": 1.25 * 1.2}
    )
    assert market.columns["money_volume"]["NEW"].dropna().tolist() == [40, 50, 30, 30]
    assert load_market(tmp_path / "msf.csv", values=values, columns="asset=PERMNO").assets == (
        "10001",
        "10002",
        "10003",
    )


@pytest.mark.parametrize(("last", "delisting", "left"), [(0.1, -0.5, 0.55), (-0.5, -0.5, 0.5), (0, -1, 0)])
def test_a_delisting_return_is_booked_once(last, delisting, left):
    returns = TRUE.iloc[:20, :2] * 0
    returns.iloc[5, 0], returns.iloc[6:, 0] = last, np.nan
    table = long(RET=returns, DLRET=returns.where(returns.shift(-1).isna()).assign(A1=np.nan) * 0 + delisting)
    wealth = backtest(table, "hold", values="returns", cost_bps=0).metrics.final_wealth["hold"]
    assert wealth == pytest.approx((1 + left) / 2)


def test_an_id_is_never_the_price():
    table = long(RET=TRUE.pct_change()[1:]).assign(PERMNO=lambda rows: 10000 + rows.tic.str[1].astype(int))
    with pytest.raises(DataError, match="`values='returns'`"):
        load_market(table)
    np.testing.assert_allclose(load_market(table, values="returns").close, GROWTH)


def test_mixed_currencies_are_refused_unless_left_out(tmp_path):
    as_ohlcv(TRUE).assign(Currency=lambda rows: np.where(rows.tic == "A2", "JPY", "USD")).to_csv(
        tmp_path / "a.csv"
    )
    signed = TRUE.map("${:.2f}".format).assign(A2=TRUE.A2.map("{:.2f} €".format))
    signed.to_csv(tmp_path / "b.csv")
    (tmp_path / "c.csv").write_text(TRUE.to_csv().replace("\n", "\n,USD,USD,CHF\n", 1))
    (tmp_path / "d.csv").write_text(TRUE.to_csv().replace("\n", "\nCurrency,USD,usd,THB\n", 1))
    (tmp_path / "e").mkdir()
    for asset, unit in zip(TRUE, ("USD", "USD", "JPY"), strict=True):
        TRUE[asset].rename(f"Close ({unit})").to_csv(tmp_path / "e" / f"{asset}.csv")
    for path in tmp_path.iterdir():
        with pytest.raises(DataError, match=r"several currencies.*A0 in USD, and A2 in"):
            load_market(path)
        assert len(load_market(path, assets="A0,A1").assets) == 2
        with pytest.raises(DataError, match="several currencies"):
            backtest(path, "hold", assets="A0,A1", benchmark="A2")


@pytest.mark.parametrize(
    ("bad", "message"), [(-1.0, "the price -1"), ("oops", "'oops' in column A2"), (5000.0, "jump of A2")]
)
def test_a_bad_asset_refuses_only_what_uses_it(tmp_path, bad, message):
    prices = TRUE.astype(object)
    prices.iloc[7, 2] = bad
    prices.to_csv(path := tmp_path / "p.csv")
    with pytest.raises(DataError, match=message):
        load_market(path)
    market = load_market(path, assets="A0,A1")
    np.testing.assert_array_equal(market.close, TRUE[["A0", "A1"]])
    for use in ({"benchmark": "A2"}, {"cash_rate": "A2"}, {"assets": "A1,A2"}):
        with pytest.raises(DataError, match=message):
            backtest(market, "hold", **use)
    train(market, steps=1, lanes=4, lookback=8, out=tmp_path / "run")
    assert backtest(None, tmp_path / "run").scenario.market.assets == ("A0", "A1")


def test_a_column_of_regimes_beside_returns_can_be_left_out():
    table = TRUE.pct_change()[1:].assign(regime=[1, -1, -1] * 19 + [1, 1])
    with pytest.raises(DataError, match="regime"):
        load_market(table, values="returns")
    np.testing.assert_allclose(load_market(table, values="returns", assets=list(TRUE)).close, GROWTH)


def test_prices_that_were_adjusted_below_zero_are_not_taken_for_returns():
    sunk = TRUE[["A0"]] - TRUE.A0.quantile(0.3)
    for table in (as_ohlcv(sunk), random_prices(300, 1, drift=0.004) - 130):
        with pytest.raises(DataError, match="subtracting dividends") as error:
            load_market(table)
        assert "`values" not in str(error.value)


def test_orders_take_their_quotes_from_the_unadjusted_close():
    table, held = (
        long(close=quoted(), RET=TRUE.pct_change()),
        pd.DataFrame({"asset": ["a2"], "shares": [100]}),
    )
    allocation = allocate(table, "equal", holdings=held)
    assert allocation.wealth == pytest.approx(100 * quoted().A2.iloc[-1])
    assert allocation.orders.price.tolist() == quoted().iloc[-1].tolist()
