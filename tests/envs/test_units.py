"""Cash series and rates: each is read in its unit, or refused."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from samples import random_prices

from foliogym.agents import train
from foliogym.core import DataError, FoliogymError, SettingError
from foliogym.evaluation import backtest
from foliogym.evaluation.report.provenance import config_text

PRICES = random_prices(262, 2)  # A year of 261 weekdays.
DAYS = np.arange(262)
FUND = 91.5 * 1.03 ** (DAYS / 261)


def cash_earns(folder, values, dates=PRICES.index, **options):
    pd.DataFrame({"X": values}, dates).to_csv(folder / "cash.csv")
    return backtest(
        PRICES, "fixed:A0=0", cash_rate=f"{folder / 'cash.csv'}:X", **options
    ).metrics.final_wealth["fixed"]


@pytest.mark.parametrize(
    ("values", "unit", "expected"),
    [
        (0.15, "percent", 1.0015),
        (0.15, "fraction", 1.15),
        (4.75, "percent", 1.0475),
        (0.0001, "returns", 1.0001**261),
        (0.01, "percent-returns", 1.0001**261),
        (4.75, "prices", 1),
        (np.linspace(1.5, 0.05, 262), "percent", 1.00777),
    ],
)
def test_a_series_whose_unit_could_be_mistaken_needs_one(tmp_path, values, unit, expected):
    with pytest.raises(DataError, match="`cash_unit"):
        cash_earns(tmp_path, values)
    assert cash_earns(tmp_path, values, cash_unit=unit) == pytest.approx(expected, abs=3e-5)


@pytest.mark.parametrize(
    ("values", "unit"),
    [(FUND, None), (FUND.round(2), None), (FUND / 91.5, None), ("3%", None), ("3%", "percent")],
)
def test_a_funds_price_or_a_percent_sign_needs_no_unit(tmp_path, values, unit):
    assert cash_earns(tmp_path, values, cash_unit=unit) == pytest.approx(1.03, abs=1e-4)


def test_monthly_returns_and_rates_that_list_only_their_changes(tmp_path):
    months = pd.date_range("2015-01-31", periods=12, freq="ME")
    assert cash_earns(tmp_path, 0.5, months, cash_unit="percent-returns") == pytest.approx(1.005**12)
    changes = pd.to_datetime(["2014-12-01", "2014-12-15", "2014-12-22", "2015-12-31", "2016-01-01"])
    assert cash_earns(tmp_path, 2, changes, cash_unit="percent") == pytest.approx(1.02)


@pytest.mark.parametrize(
    ("values", "unit"), [(4.75, "fraction"), (FUND + 20, "percent"), (0.02, "returns"), (0, "prices")]
)
def test_a_unit_that_cannot_be_right_is_refused(tmp_path, values, unit):
    with pytest.raises(DataError, match="another `cash_unit`"):
        cash_earns(tmp_path, values, cash_unit=unit)


def test_monthly_returns_with_percent_signs_are_not_taken_for_annual_rates(tmp_path):
    with pytest.raises(DataError, match="`cash_unit"):
        cash_earns(tmp_path, "1.1%", pd.date_range("2014-12-31", periods=13, freq="ME"))


@pytest.mark.parametrize("swing", [0, 0.1])
def test_an_index_of_yields_among_the_prices_is_not_taken_for_a_fund(swing):
    prices = PRICES.assign(IRX=2 + np.where(DAYS % 2, -swing, swing))
    with pytest.raises(DataError, match="`cash_unit"):
        backtest(prices, "hold", assets="A0", cash_rate="IRX")
    result = backtest(prices, "fixed:A0=0", assets="A0", cash_rate="IRX", cash_unit="percent")
    assert result.metrics.final_wealth["fixed"] == pytest.approx(1.02, abs=1e-4)


def test_a_run_keeps_its_unit_for_its_own_series_only(tmp_path):
    cash_earns(tmp_path, 4.75, cash_unit="percent")
    run = train(
        PRICES, steps=1, lanes=4, lookback=20, cash_rate=f"{tmp_path / 'cash.csv'}:X", cash_unit="percent"
    )
    assert backtest(PRICES, run).cash_returns[0] == pytest.approx(1.0475 ** (1 / 261) - 1)
    assert backtest(PRICES, run, cash_rate=0.01).scenario.terms.cash_unit is None


def test_percent_signs_are_read():
    plain = {
        "cash_rate": 0.02,
        "borrow_fee": 0.01,
        "cost_bps": "A0=10,*=5",
        "max_weight": 0.7,
        "benchmark": "A0=0.5",
    }
    signed = {
        "cash_rate": "2%",
        "borrow_fee": "1 %",
        "cost_bps": "A0=0.1%,*=5",
        "max_weight": "70%",
        "benchmark": "A0=50%",
    }
    expected = backtest(PRICES, "fixed:A0=0.8,A1=-0.3", **plain).returns
    pd.testing.assert_frame_equal(backtest(PRICES, "fixed:A0=80%,A1=-30%", **signed).returns, expected)


def test_an_unusual_rate_that_was_stated_survives_a_run_a_verdict_and_a_config(tmp_path):
    stated = {"cash_rate": "45%", "borrow_fee": "60%", "cost_bps": "0.0002%"}
    train(PRICES, steps=1, lanes=4, lookback=20, out=tmp_path, **stated)
    result = backtest(PRICES, [tmp_path, "eg"])
    assert np.isfinite(result.verdict.table.delayed_lead["eg"])
    repeated = backtest(PRICES, "eg", **tomllib.loads(config_text(result))).scenario.terms
    assert (repeated.cash_rate, repeated.borrow_fee, repeated.cost_bps) == pytest.approx((0.45, 0.6, 0.02))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cash_rate": 0.75}, "0.02 for 2%"),
        ({"cash_rate": "-0.4"}, "0.02 for 2%"),
        ({"borrow_fee": 0.5}, "0.02 for 2%"),
        ({"borrow_fee": "200%"}, "less than or equal to 1"),
        ({"cost_bps": 0.0025}, "basis points"),
        ({"cost_bps": "A0=0.002,*=0.001"}, "basis points"),
        ({"cash_rate": 0.02, "cash_unit": "percent"}, "none is named"),
        ({"benchmark": "A0=30,A1=-30"}, "fractions"),
    ],
)
def test_a_slip_of_unit_is_refused(options, message):
    with pytest.raises(SettingError, match=message):
        backtest(PRICES, "hold", **options)


@pytest.mark.parametrize(
    ("policy", "message"), [("fixed:A0=3,A1=-0.0001", "the most is 1"), ("fixed:A0=6,A1=-6", "`max_gross`")]
)
def test_leverage_that_was_not_asked_for_is_refused(policy, message):
    with pytest.raises(FoliogymError, match=message):
        backtest(PRICES, policy)


def test_leverage_that_was_asked_for_is_held():
    assert backtest(PRICES, "fixed:A0=6,A1=-6", max_gross=12).weights["fixed"].iloc[0].tolist() == [6, -6]


def test_an_outside_benchmark_may_be_slow_but_may_have_no_hole(tmp_path):
    spec = f"{tmp_path / 'index.csv'}:A0"
    PRICES.drop(PRICES.index[100:130]).to_csv(tmp_path / "index.csv")
    with pytest.raises(DataError, match="no value for 10 bars or more after 2015-05-20"):
        backtest(PRICES, "hold", benchmark=spec)
    assert len(backtest(PRICES, "hold", benchmark=spec, start="2015-08").returns) == 110
    PRICES.resample("BME").last().iloc[:-1].to_csv(tmp_path / "index.csv")
    assert np.count_nonzero(backtest(PRICES, "hold", benchmark=spec).returns["benchmark"]) == 11
