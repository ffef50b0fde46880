"""A mandate's terms and tables as people write them, and what is refused."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from mandate_samples import GROUPS

from foliogym import backtest, load_market
from foliogym.core import FoliogymError


def test_every_form_of_a_table_gives_the_same_result(funds, tmp_path):
    def returns(**terms):
        return backtest(funds, "random", **terms).returns

    table = pd.DataFrame(
        {"Ticker": ["A0", "A1", "a2", "A3", "XYZ"], "kind": ["equity", "equity", "bonds", "bonds", "fx"]}
    )
    table.assign(region="US").to_csv(tmp_path / "groups.csv", sep=";", index=False, encoding="utf-8-sig")
    table.to_excel(tmp_path / "groups.xlsx", index=False)
    forms = [
        table,
        table.set_index("Ticker"),
        tmp_path / "groups.csv",
        str(tmp_path / "groups.xlsx"),
        "A0=equity,A1=equity,*=bonds",
    ]
    expected = returns(groups=GROUPS, group_limits="equity=..0.4")
    for groups in forms:
        pd.testing.assert_frame_equal(returns(groups=groups, group_limits="equity=..0.4"), expected)

    wide = pd.DataFrame(
        {"A0": [50, 20], "*": [10, None]}, pd.to_datetime(["2014-01-01", "2016-01-02"]).rename("date")
    )
    (tmp_path / "long.csv").write_text(
        "date,ticker,cost\n2014-01-01,A0,0.5%\n2016-01-02,A0,20\n2014-01-01,*,10\n"
    )
    expected = returns(cost_bps=wide)
    pd.testing.assert_frame_equal(returns(cost_bps=tmp_path / "long.csv"), expected)
    np.testing.assert_allclose(
        expected[:"2016-01-01"], returns(cost_bps="A0=50,*=10")[:"2016-01-01"], atol=1e-13
    )
    np.testing.assert_allclose(
        expected["2016-01-05":], returns(cost_bps="A0=20,*=10")["2016-01-05":], atol=1e-13
    )

    (tmp_path / "dates.csv").write_text("2015-03-02\n2016-02-01\n")
    pd.testing.assert_frame_equal(
        returns(rebalance=tmp_path / "dates.csv"), returns(rebalance=["2015-03-02", "2016-02-01"])
    )
    (tmp_path / "members.csv").write_text(
        "Symbol,Start,End\nA0,1/31/2010,12/31/9999\nA1,1/31/2010,6/15/2015\nA2,3/16/2015,\n"
    )
    spells = (
        "ticker,start_date,end_date\nA0,2010-01-31,\nA1,2010-01-31,2015-06-15\nA2,2015-03-16,9999-12-31\n"
    )
    pd.testing.assert_frame_equal(returns(universe=tmp_path / "members.csv"), returns(universe=spells))


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"impact": 1}, "`impact` needs `capital`"),
        ({"fee_per_trade": 1}, "needs `capital`"),
        ({"max_participation": 5, "capital": 1}, "write 0.05 or 5%"),
        ({"max_tracking_error": 3}, "write 0.05 or 5%"),
        ({"delisting_return": -30}, "write 0.05 or 5%"),
        ({"group_limits": "equity=..0.7"}, "needs `groups`"),
        ({"groups": GROUPS, "group_limits": "equity=0.7"}, "Write a range"),
        ({"groups": GROUPS, "group_limits": "equity=0..70"}, "fractions"),
        ({"groups": GROUPS, "group_limits": "equity=0.7..0.2"}, "ends below"),
        ({"groups": GROUPS, "group_limits": "equty=..0.7"}, "Did you mean 'equity'"),
        (
            {"groups": "asset,kind\nA0,equity\nA1,Equity\n", "group_limits": "equity=..0.7"},
            "spell them alike",
        ),
        ({"groups": "A0=x,A9=y", "group_limits": "x=..0.7"}, "Unknown asset"),
        ({"groups": "A0=x,A1=y", "group_limits": "*=..0.7"}, "A2, A3 have none"),
        (
            {"groups": GROUPS, "group_limits": "equity=0.7..,bonds=0.4.."},
            "equity at least 0.7; bonds at least 0.4; a book of at most 100%",
        ),
        (
            {"groups": GROUPS, "group_limits": "bonds=0.7..", "max_weight": 0.3},
            "bonds at least 0.7; `max_weight`",
        ),
        (
            {"groups": GROUPS, "group_limits": "bonds=..0.1", "min_weight": 0.1},
            "bonds at most 0.1; `min_weight`",
        ),
        ({"groups": GROUPS, "group_limits": "bonds=..-0.1"}, "need a negative `min_weight`"),
        ({"groups": GROUPS, "group_limits": "*=..0.4"}, "room for only 80%"),
        (
            {"groups": GROUPS, "group_limits": "bonds=..0.1", "max_tracking_error": 0.01},
            "bonds at most 0.1; .*The least tracking error is",
        ),
        ({"cost_bps": "date,A0\n2010-01-01,5\n"}, "no rate for A1, A2, A3"),
        ({"cost_bps": "date,*\n2010-01-01,0.0005\n"}, "basis points"),
        ({"cost_bps": "date,ticker,Cost (%)\n2010-01-01,*,0.1\n"}, "seems to be in percent"),
        ({"groups": "A0,x\nA1,x\n", "group_limits": "x=..0.1"}, "needs a header"),
        ({"groups": "asset,kind\nA0,x\nA1,#N/A\n*,\n", "group_limits": "*=..0.7"}, "A1, A2, A3 have none"),
        ({"rebalance": "2015-03-16,2015-06-22,2015-09-21\n"}, "one column of dates"),
        ({"rebalance": "Date\nMar 16, 2015\nJun 22, 2015\n"}, "parts its dates from their years"),
        ({"capital": "1,000"}, "valid number"),
        ({"cost_bps": "missing.csv"}, "There is no file"),
        ({"universe": "ticker,start_date,end_date\nZ,2010-01-01,\n"}, "none of the assets"),
        (
            {"universe": "ticker,start_date,end_date\nA0,2010-01-01,2016-01-01\n"},
            "No asset is in the `universe` on 2016-01-01",
        ),
        ({"universe": "ticker,start_date,end_date\nA0,2016-01-01,2010-01-01\n"}, "its end before its start"),
        ({"universe": "ticker,sector\nA0,x\n"}, "needs the columns"),
        ({"benchmark": "ppo"}, "must be trained first"),
        ({"benchmark": "bcrp"}, "reads the future"),
        ({"benchmark": "min-varience"}, "Did you mean 'min-variance'"),
        ({"rebalance": "monthend"}, "month-end"),
    ],
    ids=str,
)
def test_what_cannot_be_meant_is_refused(funds, terms, message):
    with pytest.raises(FoliogymError, match=message):
        backtest(funds, "equal", **terms)


def test_missing_or_unadjusted_opens_and_volumes_are_refused(funds):
    closes, size = load_market(funds.close), {"capital": 1e6, "impact": 1}
    raw = replace(
        funds,
        columns={
            "open": funds.columns["open"] * [1, 1.2, 1, 1],
            "volume": funds.columns["volume"] * [1, 1, 0, 1],
        },
    )
    for market, terms, message in (
        (closes, size, "needs volumes, and the data has none"),
        (closes, {"trade_at": "open"}, "needs opens"),
        (raw, size, "A2 has none"),
        (raw, {"trade_at": "open"}, "The opens of A1 lie far"),
    ):
        with pytest.raises(FoliogymError, match=message):
            backtest(market, "equal", **terms)


def test_tables_that_miss_the_data_are_noted_or_refused(funds):
    assert (
        "name AX, which the data lacks"
        in backtest(funds, "equal", cost_bps="date,AX,*\n2010-01-01,500,5\n").notes[0]
    )
    assert "only the entry" in backtest(funds, "equal", rebalance=["2015-03-02"], start="2016").notes[0]
    with pytest.raises(FoliogymError, match="None of the dates"):
        backtest(funds, "equal", rebalance=["1999-01-04"])


@pytest.mark.parametrize(
    "text",
    [
        "Date\n3/16/2015 16:00\n6/22/2015 16:00\n",
        "42079\n42177\n",
        "Date\n2015-03-16\n2015-06-22,after the vote\n",
        "Rebalancing days\n\nDate\n2015-03-16\n2015-06-22\n",
        "Quarter;Effective\nQ1;16.03.2015\nQ2;22.06.2015\n",
    ],
)
def test_a_file_of_dates_loses_none(funds, text):
    decided = backtest(funds, "equal", rebalance=text, end="2015-08").decisions["equal"]
    assert decided.index.strftime("%m-%d").tolist() == ["01-01", "03-16", "06-22"]


def test_money_and_weights_are_read_as_people_type_them(funds):
    for capital in ("50M", "$50m", "50,000,000", "50e6", "0.05B"):
        terms = backtest(funds, "equal", capital=capital, benchmark={"A0": "60%", "A1": 0.4}).scenario.terms
        assert terms.capital == 5e7 and terms.benchmark == {"A0": 0.6, "A1": 0.4}
