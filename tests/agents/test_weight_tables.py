import numpy as np
import pandas as pd
import pytest
from samples import awkward_prices, random_prices

from foliogym.core import DataError, SettingError
from foliogym.evaluation import backtest

PRICES = random_prices(80, 3)


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize(
    "terms", [{"lag": 2}, {"rebalance": 7}, {"lag": 1, "rebalance": 5, "max_weight": 0.3}]
)
def test_exported_decisions_replay_exactly_and_positions_are_refused(tmp_path, dated, terms):
    prices = awkward_prices(90, 5, seed=3)
    prices, start = (prices, prices.index[30]) if dated else (prices.reset_index(drop=True), 30)
    result = backtest(prices, ["pamr", "hold"], start=start, **terms)
    result.save(tmp_path)
    for label in ("pamr", "hold"):
        for table in (tmp_path / "decisions" / f"{label}.csv", result.decisions[label]):
            replayed = backtest(prices, {"it": table}, **terms).returns["it"]
            np.testing.assert_allclose(replayed, result.returns[label], atol=1e-14)
    for table in (tmp_path / "weights" / "pamr.csv", result.weights["pamr"]):
        with pytest.raises(SettingError, match="decisions"):
            backtest(prices, [table], **terms)


def test_row_numbers_are_kept_on_data_without_dates(tmp_path):
    prices = PRICES.reset_index(drop=True)
    result = backtest(prices, "olmar", start=40)
    result.save(tmp_path)
    for table in (result.weights["olmar"], tmp_path / "weights" / "olmar.csv"):
        np.testing.assert_allclose(
            backtest(prices, {"it": table}).returns["it"], result.returns["olmar"], atol=1e-14
        )
    with pytest.raises(DataError, match="rows end with 79"):
        backtest(prices, [result.weights["olmar"].rename(index=lambda row: row + 30)])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2015-02-02,#N/A,0.5", "'#N/A' in column A0"),
        ("2015-02-02,0.5,NaN", "'NaN' in column A1"),
        ("2015-02-02,0.1,0.9\n2015-03-02,#N/A,#N/A", "'#N/A' in"),
        ("2051-02-02,0.5,0.5", "2051-02-02"),
    ],
)
def test_a_row_that_cannot_have_been_meant_is_refused(tmp_path, row, message):
    (tmp_path / "w.csv").write_text(f"date,A0,A1\n2015-01-05,0.4,0.6\n{row}\n")
    with pytest.raises(DataError, match=message):
        backtest(PRICES, [tmp_path / "w.csv"])


def test_an_empty_cell_is_no_weight_and_rows_after_the_prices_are_noted(tmp_path):
    (tmp_path / "w.csv").write_text("date,A0,A1\n2015-01-05,,0.6\n2015-06-01,1,0\n")
    result = backtest(PRICES, [tmp_path / "w.csv"])
    assert result.weights["w"].iloc[0].tolist() == [0, 0.6, 0]
    assert "from 2015-06-01 on" in result.notes[0]
    with pytest.raises(DataError, match="#N/A"):
        backtest(PRICES, [pd.DataFrame({"A0": ["0.5", "#N/A"]}, PRICES.index[:2])])


@pytest.mark.parametrize("start", [2000, 3000])
def test_large_row_numbers_are_not_taken_for_dates(tmp_path, start):
    prices = random_prices(start + 40, 3).reset_index(drop=True)
    result = backtest(prices, "pamr", start=start)
    result.save(tmp_path)
    # In `weights`, whose header is `date`, 2000 is a year, and refused.
    for folder in ("decisions", "weights") if start > 2100 else ("decisions",):
        replayed = backtest(prices, [tmp_path / folder / "pamr.csv"]).returns["pamr"]
        np.testing.assert_allclose(replayed, result.returns["pamr"], atol=1e-14)


def test_a_table_that_was_computed_from_positions_is_targets():
    positions = backtest(PRICES, "eg", lag=1).weights["eg"]
    assert backtest(PRICES, {"it": positions * 0 + 0.2}, lag=1).weights["it"].iloc[-1].tolist() == [0.2] * 3


@pytest.mark.parametrize(
    "text",
    [
        "date,ticker,weight\n2015-01-05,A0,0.7\n2015-01-05,A1,0.3\n2015-02-02,A2,1\n",
        "Weight;Symbol;Date;Why\n100%;A2;02.02.2015;z\n30%;A1;05.01.2015;y\n70%;A0;05.01.2015;x\n;A0;02.02.2015;\n;A0;13.02.2015;",
        "date,a0,a1,a2,remark\n2015-01-05,0.7,0.3,,entry\n2015-02-02,0,0,1,switch\n",
    ],
)
def test_weights_in_long_form_or_with_remarks_are_the_same_weights(tmp_path, text):
    (tmp_path / "w.csv").write_text(text)
    growth = (PRICES.loc["2015-02-02"] / PRICES.loc["2015-01-05"]) @ [0.7, 0.3, 0]
    growth *= PRICES.A2.iloc[-1] / PRICES.A2["2015-02-02"]
    assert backtest(PRICES, [tmp_path / "w.csv"], cost_bps=0).metrics.final_wealth["w"] == pytest.approx(
        growth
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,ticker,score\n2015-01-05,A0,0.7\n", "one column named weight"),
        ("date,ticker,weight\n2015-01-05,A0,0.7\n2015-01-05,A0,0.3\n", "A0 has two rows"),
        ("date,A0,A1\n2015-01-05,long,0.5\n", "weights of A0 are words"),
        ("date,A0\n05/01/2015,0.5\n", "ambiguous.*with dates as 2019-12-31"),
    ],
)
def test_weights_that_could_be_misread_are_refused(tmp_path, text, message):
    (tmp_path / "w.csv").write_text(text)
    with pytest.raises(DataError, match=message) as error:
        backtest(PRICES, [tmp_path / "w.csv"])
    assert "--" not in str(error.value)
