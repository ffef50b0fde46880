"""A user's table as features: its forms, when each value is known, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from samples import random_prices

from foliogym.core.errors import DataError, PluginError, SettingError
from foliogym.core.notes import collected_notes
from foliogym.envs import PortfolioEnv
from foliogym.evaluation import audit
from foliogym.features import resolve_features
from foliogym.markets import load_market

PRICES = random_prices(300, 4)
MARKET = load_market(PRICES)
WIDE = pd.DataFrame(np.random.default_rng(9).normal(size=PRICES.shape), PRICES.index, PRICES.columns)


def values(spec, market=MARKET):
    features = resolve_features([spec], market)
    return {one.name: pd.DataFrame(one.values(market), market.dates, market.assets) for one in features}


def as_long(**tables):
    columns = {name: table.stack() for name, table in tables.items()}
    return pd.DataFrame(columns).rename_axis(["date", "ticker"]).reset_index()


def dated(**by_name):
    [(name, by_date)] = by_name.items()
    return pd.Series(by_date.values(), pd.to_datetime(list(by_date)), name=name)


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet", ".xlsx"])
def test_a_wide_file_is_one_signal_with_its_name(tmp_path, suffix):
    path, shuffled = tmp_path / f"alpha{suffix}", WIDE.iloc[::-1, ::-1].rename(columns=str.lower)
    getattr(shuffled, {".parquet": "to_parquet", ".xlsx": "to_excel"}.get(suffix, "to_csv"))(path)
    for spec in (path, str(path)):
        np.testing.assert_allclose(values(spec)["alpha"], WIDE, atol=1e-12)


def test_a_long_table_has_a_feature_for_each_column_of_numbers(tmp_path):
    table = (
        as_long(value=WIDE, cheap=WIDE > 0).assign(sector="Energy", gvkey=7).sample(frac=1, random_state=0)
    )
    table.to_parquet(path := tmp_path / "panel.parquet")
    table.to_csv(text := tmp_path / "panel.csv")
    np.testing.assert_array_equal(values(text)["cheap"], WIDE > 0)
    with collected_notes() as notes:
        found = values(path)
    assert list(found) == ["value", "cheap"] and "sector, gvkey" in notes[0]
    np.testing.assert_array_equal(found["value"], WIDE)
    np.testing.assert_array_equal(found["cheap"], WIDE > 0)
    np.testing.assert_array_equal(values(WIDE.stack().rename("value"))["value"], WIDE)


def test_columns_that_are_no_assets_are_market_wide():
    with collected_notes() as notes:
        found = values(pd.DataFrame({"VIX": WIDE.A0, "term_spread": WIDE.A1}))
    np.testing.assert_array_equal(found["VIX"].A3, WIDE.A0)
    np.testing.assert_array_equal(found["term_spread"].A2, WIDE.A1)
    assert "market-wide series: VIX, term_spread" in notes[0]
    np.testing.assert_array_equal(values(WIDE.A0)["A0"].A3, WIDE.A0)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (WIDE.set_axis(["IBM", "GE", "F", "BRK.B"], axis=1), "look like tickers"),
        (WIDE.add_suffix(" US Equity"), "look like tickers"),
        (WIDE.rename(columns=lambda name: f"{name.lower()}.us"), "look like tickers"),
        (WIDE.set_axis(["A0", "vix", "oil", "gold"], axis=1), "only A0"),
        (as_long(value=WIDE.add_prefix("X")), "none of the assets"),
        (WIDE.reset_index(drop=True), "column of dates"),
        (pd.concat([WIDE, WIDE.iloc[:1]]), "two rows for 2015-01-01"),
        (WIDE.astype(str).replace(str(WIDE.iloc[3, 0]), "1.2x"), "'1.2x' in column A0"),
        (WIDE.shift(-20, "366D"), "has no value from"),
        (WIDE.shift(20, "366D"), "has no value from"),
        (WIDE * np.nan, "is empty"),
        ("missing.csv", "no file"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(table, message):
    with pytest.raises(DataError, match=message):
        PortfolioEnv(market=MARKET, features=table, lookback=20)


def test_a_signal_cannot_pass_for_a_field_of_the_env():
    with pytest.raises(SettingError, match="Rename it"):
        values(WIDE.A0.rename("holdings"))


def test_a_value_counts_from_the_first_close_at_which_it_is_known():
    signal = dated(
        x={"2014-12-30 00:00": 1, "2015-01-03 00:00": 2, "2015-01-04 00:00": 3, "2015-01-06 18:00": 4}
    )
    assert values(signal)["x"].A0[:"2015-01-07"].tolist() == [1, 1, 3, 3, 4]


def test_among_intraday_bars_a_date_is_known_once_it_is_over():
    market = load_market(PRICES.set_axis(pd.date_range("2021-01-04", periods=300, freq="h")))
    daily = values(dated(x={"2021-01-04": 1, "2021-01-05": 2}), market)["x"].A0
    assert daily["2021-01-04"].isna().all() and (daily["2021-01-05"] == 1).all()
    timed = values(dated(x={"2021-01-04 10:00": 1, "2021-01-04 11:30": 2}), market)["x"].A0
    assert timed.iloc[9:13].fillna(0).tolist() == [0, 1, 1, 2]


def test_months_that_are_dated_on_the_first_are_known_at_their_end():
    known = values(dated(x={"2015-02-01": 1, "2015-03-01": 2}))["x"].A0
    assert known.first_valid_index() == pd.Timestamp("2015-03-02")
    assert known["2015-03-30":"2015-03-31"].tolist() == [1, 2]


@pytest.mark.parametrize("step", [1, 21])
def test_it_expires_as_a_column_of_the_data_does(step):
    sparse = WIDE.iloc[1:130:step]
    market = load_market(as_long(close=PRICES, own=sparse.reindex(PRICES.index)))
    pd.testing.assert_frame_equal(known := values(sparse, market)["signal"], values("own", market)["own"])
    assert known.iloc[130].notna().all() and known.iloc[-1].isna().all()


def test_the_env_observes_it_and_says_what_is_missing():
    with collected_notes() as notes:
        env = PortfolioEnv(market=MARKET, features=["holdings", WIDE.iloc[:200, :3], -WIDE], lookback=20)
    fields, (mean, deviation) = env.batch.interface.unpack(env.reset()[0]), env.scaling["signal_2"]
    np.testing.assert_allclose(fields["signal_2"], (-WIDE.iloc[20] - mean) / deviation, atol=1e-6)
    assert fields["signal"][3] == 0
    assert any("no values for A3" in text for text in notes) and any("out of date" in text for text in notes)


@pytest.fixture(scope="module")
def months():
    prices = random_prices(1300, 30, seed=5)
    return load_market(prices), prices.resample("ME").last()


def test_a_column_that_is_named_as_a_future_return_is_left_out(months):
    market, closes = months
    panel = as_long(reversal=closes.pct_change(), ret_lead1m=closes.pct_change().shift(-1))
    with collected_notes() as notes:
        assert list(values(panel, market)) == ["reversal"]
    assert "ret_lead1m" in notes[0]
    with pytest.raises(PluginError, match="'ret_lead1m' looks ahead"):
        audit(market, feature=panel)
    assert audit(market, feature=panel.drop(columns="ret_lead1m")) is None


@pytest.mark.parametrize(
    "leak",
    [
        lambda closes: closes.pct_change().shift(-1),
        lambda closes: closes.pct_change().shift(-1).iloc[:4],
        lambda closes: closes.pct_change().shift(-1).resample("B").ffill(),
        lambda closes: closes.pct_change(3).shift(-3),
        lambda closes: closes.shift(-1),
        lambda closes: closes.A0.pct_change().shift(-1).rename("index"),
    ],
)
def test_a_monthly_signal_that_holds_the_future_is_refused_whatever_its_name(months, leak):
    market, closes = months
    with pytest.raises(PluginError, match="looks ahead"):
        values(leak(closes), market)


def test_honest_slow_signals_pass(months):
    market, closes = months
    above = (market.close > market.close.rolling(50).mean()).astype(float)
    noise = np.random.default_rng(0).normal(0, 0.45, closes.shape)
    skilled = closes.pct_change().shift(-1) + noise  # An information coefficient of 0.1.
    for signal in (closes, closes.pct_change(12), closes.iloc[::3], closes.iloc[::12], above, skilled):
        assert values(signal, market)["signal"].iloc[-30].notna().all()
