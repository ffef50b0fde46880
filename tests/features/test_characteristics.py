import numpy as np
import pandas as pd
import pytest
from panel_samples import planted_panel
from samples import as_ohlcv, ragged, random_prices
from scipy import stats

from foliogym.core import DataError
from foliogym.features.characteristics import characteristic_panel, characteristics
from foliogym.features.panels import as_known, panel_prices, read_panel
from foliogym.markets import load_market


def test_characteristics_match_their_definitions():
    market = load_market(as_ohlcv(random_prices(1400, 5)))
    found, month = characteristics(market, np.array([1399])).iloc[2], 22  # Weekdays make 261 bars a year.
    price, returns = market.close.A2, market.close.pct_change()
    own, mean, year = returns.A2, returns.mean(axis=1), 12 * month
    monthly = market.close.iloc[::-month][::-1].pct_change().tail(60)
    dollars = (price * market.columns["volume"].A2).tail(6 * month)

    def line(y, x):
        fit = stats.linregress(x, y)
        return fit.slope, y - fit.intercept - fit.slope * x

    def ago(months):
        return price.iloc[-1 - months * month]

    down, last, last_mean = mean.tail(year)[lambda x: x < 0].index, own.tail(month), mean.tail(month)
    around = pd.concat([mean.shift(1), mean, mean.shift(-1)], axis=1).assign(one=1).iloc[-month - 1 : -1]
    centred = last_mean - last_mean.mean()
    expected = {
        "ret_1_0": ago(0) / ago(1) - 1,
        "ret_12_1": ago(1) / ago(12) - 1,
        "ret_12_7": ago(7) / ago(12) - 1,
        "ret_60_12": ago(12) / ago(60) - 1,
        "seas_1_1an": ago(11) / ago(12) - 1,
        "seas_2_5an": np.mean([ago(12 * years - 1) / ago(12 * years) - 1 for years in (2, 3, 4, 5)]),
        "prc_highprc_252d": ago(0) / price.tail(year).max(),
        "beta_60m": line(monthly.A2, monthly.mean(axis=1))[0],
        "beta_252d": line(own.tail(year), mean.tail(year))[0],
        "betadown_252d": line(own[down], mean[down])[0],
        "beta_dimson_21d": np.linalg.lstsq(around, own[around.index])[0][:3].sum(),
        "ivol_capm_252d": line(own.tail(year), mean.tail(year))[1].std(ddof=0),
        "ivol_capm_21d": line(last, last_mean)[1].std(ddof=0),
        "corr_1260d": own.tail(60 * month).corr(mean),
        "rvol_21d": last.std(ddof=0),
        "rmax1_21d": last.max(),
        "rmax5_21d": last.nlargest(5).mean(),
        "rskew_21d": stats.skew(last),
        "iskew_capm_21d": stats.skew(line(last, last_mean)[1]),
        "coskew_21d": (stats.zscore(last) * centred**2).mean() / (centred**2).mean(),
        "dolvol_126d": dollars.mean(),
        "dolvol_var_126d": stats.variation(dollars),
        "ami_126d": 1e6 * (own.abs() / dollars).mean(),
        "zero_trades_252d": 0,
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected, rel=1e-7)


def test_a_pure_spread_and_idle_days_are_measured():
    closes = random_prices(300, 2, drift=0, noise=0)
    closes.iloc[::2] += 0.5
    bars = as_ohlcv(closes)
    idle = bars.date.isin(bars.date.unique()[-11:])
    market = load_market(bars.assign(high=100.5, low=99.5, open=100.0, volume=bars.volume.mask(idle, 0)))
    found = characteristics(market, np.array([299])).iloc[0]
    assert (found.bidaskhl_21d, found.zero_trades_21d) == pytest.approx((0.01, 0.5))


def test_characteristics_do_not_look_ahead_and_wait_for_a_year_of_prices():
    market, rows = load_market(as_ohlcv(ragged(random_prices(700, 6)))), np.array([100, 300, 351, 600])
    whole = characteristics(market, rows)
    for row in rows[1:]:
        cut = characteristics(market.until(row), np.array([row]))
        pd.testing.assert_frame_equal(cut, whole.loc[[market.dates[row]]])
    assert [" ".join(whole.loc[day].index) for day in whole.index.unique("date")] == [
        "A0 A2 A3 A4 A5",
        "A0 A2 A3 A4 A5",  # A2 is halted, and still listed.
        "A0 A1 A2 A4 A5",
    ]


def test_monthly_prices_give_the_monthly_characteristics():
    prices = panel_prices(planted_panel(30, 4))
    panel = characteristic_panel(load_market(prices))
    assert "rvol_21d" not in panel
    row = panel.loc[(prices.index[20], "A1")]
    assert row.ret_12_1 == pytest.approx(prices.A1.iloc[19] / prices.A1.iloc[8] - 1)
    assert row.ret_lead1m == pytest.approx(prices.A1.iloc[21] / prices.A1.iloc[20] - 1)


def test_a_panels_prices_earn_its_returns_through_gaps():
    panel = planted_panel(12, 3).drop([0, 3, 16, 35])
    coming = panel_prices(panel).pct_change().shift(-1).stack()
    np.testing.assert_allclose(coming.reindex(read_panel(panel).index), panel.ret_lead1m, atol=1e-12)
    assert np.isnan(panel_prices(panel).A0.iloc[1])


@pytest.mark.parametrize("first_day", [False, True])
def test_a_row_is_known_from_its_months_end_until_it_is_stale(first_day):
    market = load_market(random_prices(100, 2))
    dates = ["2015-01-01", "2015-02-01"] if first_day else ["2015-01-31", "2015-02-28"]
    panel = read_panel(pd.DataFrame({"date": dates, "tic": "A1", "month": [1, 2]}))
    rows = market.dates.get_indexer(["2015-01-30", "2015-02-02", "2015-02-27", "2015-03-02", "2015-05-01"])
    known = as_known(panel, market, rows).month.xs("A1", level="asset")
    assert known.reindex(market.dates[rows]).fillna(0).tolist() == [0, 1, 1, 2, 0]


def test_bad_panels_are_explained():
    panel = planted_panel(5, 3)
    with pytest.raises(DataError, match="one of assets"):
        read_panel(panel.drop(columns="asset"))
    with pytest.raises(DataError, match="A0 has two rows for 2000-01-31"):
        read_panel(pd.concat([panel, panel]))
    with pytest.raises(DataError, match="as fractions"):
        panel_prices(panel.assign(ret_lead1m=100 * panel.ret_lead1m))
    with pytest.raises(DataError, match="must be monthly"):
        panel_prices(pd.concat([panel, panel.assign(date=panel.date - pd.Timedelta(days=7))]))
