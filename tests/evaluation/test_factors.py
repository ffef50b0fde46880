import numpy as np
import pandas as pd
import pytest
from luck import NOISES, false_alphas
from panel_samples import planted_panel
from scipy import stats

from foliogym.agents.hedge.hedge_net import HedgeNet
from foliogym.cli.output.factor_tables import print_factors
from foliogym.core import DataError
from foliogym.evaluation import backtest
from foliogym.evaluation.factor_models import factor_regressions, predictive_regression
from foliogym.evaluation.factor_sorts import tercile_factors
from foliogym.evaluation.statistics.factor_returns import monthly_returns, read_factors
from foliogym.evaluation.statistics.newey_west import newey_west
from foliogym.features.characteristics import characteristic_panel
from foliogym.features.panels import panel_prices
from foliogym.markets import load_market

BETAS = {"Mkt-RF": 1.2, "SMB": -0.4, "HML": 0.3, "RMW": 0.6, "CMA": -0.2}


@pytest.fixture(scope="module")
def factors():
    dates = pd.date_range("2000-01-31", periods=300, freq="ME", name="date")
    draws = np.random.default_rng(0).standard_normal((300, 6))
    return pd.DataFrame(0.004 + 0.03 * draws, dates, [*BETAS, "Mom"]).assign(RF=0.003)


def test_planted_alphas_and_betas_are_recovered(factors):
    noise = 0.002 * np.random.default_rng(1).standard_normal(300)
    returns = pd.DataFrame(
        {"five": 0.005 + factors[list(BETAS)] @ pd.Series(BETAS), "one": 0.5 * factors["Mkt-RF"]}
    )
    table = factor_regressions(returns.add(factors.RF + noise, axis=0), factors)
    five, one = table.loc["five", "FF5"], table.loc["one", "CAPM"]
    assert table.loc["five"].index.tolist() == ["CAPM", "FF3", "FF4", "Carhart", "FF5"]
    assert five.alpha == pytest.approx(0.06, abs=0.004)
    np.testing.assert_allclose(five[["market", "smb", "hml", "rmw", "cma"]], list(BETAS.values()), atol=0.012)
    assert five.alpha_t > 20 > 2.5 > abs(one.alpha_t)
    assert one.treynor == pytest.approx(12 * (returns.one + noise).mean() / one.market)


def test_t_values_are_newey_and_wests(factors):
    returns = pd.Series(np.random.default_rng(2).standard_normal(304)).rolling(5).mean().dropna() / 20
    found = factor_regressions(returns.set_axis(factors.index), factors, excess=True).iloc[0]
    x = np.column_stack([np.ones(300), factors["Mkt-RF"]])
    coefficients = np.linalg.lstsq(x, returns)[0]
    scores = x * (returns.to_numpy() - x @ coefficients)[:, None]
    bartlett = np.maximum(1 - np.abs(np.subtract.outer(range(300), range(300))) / 7, 0)
    bread = np.linalg.inv(x.T @ x)
    errors = (bread @ scores.T @ bartlett @ scores @ bread).diagonal() ** 0.5
    # Over 300 months, the correction for short samples takes off only a few hundredths.
    assert (found[["alpha_t", "market_t"]] / (coefficients / errors) > 0.94).all()
    assert (found[["alpha_t", "market_t"]] / (coefficients / errors) < 1).all()


def test_with_no_lags_and_no_factors_the_t_value_passes_1_96_when_students_passes_its_own_bound(monkeypatch):
    monkeypatch.setattr("foliogym.evaluation.statistics.newey_west._AUTOCORRELATION", 0)
    returns = pd.Series(np.random.default_rng(3).normal(0.5, 1, 12))
    found = newey_west(returns, pd.DataFrame(), lags=0).tvalues["alpha"]
    assert found / 1.95996 == pytest.approx(stats.ttest_1samp(returns, 0).statistic / 2.20099, rel=1e-5)


@pytest.mark.parametrize("kind", NOISES)
def test_two_years_of_noise_seldom_show_an_alpha(kind):
    assert np.mean([false_alphas(seed, 24, kind, funds=5) for seed in range(50)]) <= 0.07


@pytest.mark.parametrize("cash_rate", [0, 0.05])
def test_neither_a_long_nor_a_neutral_book_has_a_false_alpha(factors, cash_rate):
    returns = pd.DataFrame({"HIGH": 1.5 * factors["Mkt-RF"], "LOW": 0.5 * factors["Mkt-RF"]})
    prices = (1 + returns.add(factors.RF, axis=0)).cumprod()
    policies = {"long": "fixed:HIGH=1", "half": "fixed:LOW=0.5", "neutral": "fixed:HIGH=1,LOW=-1"}
    table = factor_regressions(backtest(prices, policies, cost_bps=0, cash_rate=cash_rate), factors)
    capm = table.xs("CAPM", level="model")
    np.testing.assert_allclose(capm.alpha, 0, atol=1e-10)
    np.testing.assert_allclose(capm.market, [1.5, 0.25, 1, 1])


def test_daily_returns_are_compounded_into_whole_months():
    daily = pd.DataFrame({"it": 0.01}, pd.bdate_range("2021-01-04", "2021-04-30"))
    np.testing.assert_allclose(monthly_returns(daily).it, 1.01 ** np.array([20, 20, 23, 22]) - 1)
    assert monthly_returns(daily.iloc[3:-3]).index.astype(str).tolist() == ["2021-02", "2021-03"]


def test_percent_and_fractions_read_alike(factors):
    pd.testing.assert_frame_equal(read_factors(100 * factors), read_factors(factors))


def test_frenchs_own_export_reads_like_the_tidy_file(data_folder):
    export = read_factors(data_folder / "exports" / "ken_french_5_factors.csv")
    tidy = read_factors(data_folder / "ff5_mom_monthly.csv.gz")
    assert (len(export), export.market.iloc[0]) == (120, pytest.approx(-0.0215))
    np.testing.assert_allclose(export, tidy.loc[export.index, export.columns], atol=3e-4)


def test_bad_factors_are_explained(factors):
    returns = factors[["SMB"]]
    with pytest.raises(DataError, match="Mkt-RF"):
        factor_regressions(returns, factors.drop(columns="Mkt-RF"))
    with pytest.raises(DataError, match="not prices"):
        factor_regressions(returns, (1 + factors).cumprod())
    with pytest.raises(DataError, match="no RF column"):
        factor_regressions(returns, factors.drop(columns="RF"))
    with pytest.raises(DataError, match="12 whole months"):
        factor_regressions(returns.iloc[:100], factors.iloc[95:])
    with pytest.raises(DataError, match="further apart"):
        factor_regressions(returns.iloc[::3], factors)


def test_realised_on_predicted_finds_the_planted_slope():
    panel = planted_panel(100, 200).set_index(["date", "asset"])
    forecasts = pd.DataFrame({"predicted": 0.02 * panel.value, "realised": panel.ret_lead1m})
    found = predictive_regression(forecasts)
    assert found.slope == pytest.approx(0.5, abs=0.07)
    spearman = forecasts.groupby("date").apply(lambda month: month.corr("spearman").iloc[0, 1]).mean()
    assert found.rank_correlation == pytest.approx(spearman)
    assert abs(predictive_regression(forecasts.assign(predicted=panel.noise)).slope_t) < 2.5


def test_factors_are_printed_and_written(factors, tmp_path, capsys):
    panel = planted_panel(60, 20)
    policies = {"net": HedgeNet(panel=panel, epochs=1), "idle": "fixed:A0=0"}
    result = backtest(panel_prices(panel), policies, start="2003")
    result.save(tmp_path, factors)
    print_factors(result.regressions(factors))
    printed, table = capsys.readouterr().out, pd.read_csv(tmp_path / "factors.csv", index_col=[0, 1])
    assert f"{table.alpha['net', 'FF5']:+.1%}" in printed
    assert table.alpha["idle"].isna().all()
    assert pd.read_csv(tmp_path / "forecasts.csv").policy.tolist() == ["net"]
    result.save(tmp_path)
    assert {file.stem for file in tmp_path.glob("*.csv")} == {"metrics", "returns"}


def test_tercile_factors_cut_on_large_stocks_and_cap_their_weights():
    # The 20th and 80th percentiles of size are 10 and 30. The micro stock would move the cuts if it set them.
    stocks = pd.DataFrame(
        {
            "asset": list("ABCDEFG"),
            "me": [10, 10, 20, 20, 30, 900, 1],
            "nyse": [1, 1, 1, 1, 1, 1, 0],
            "quality": [1, 2, 3, 4, 5, 6, 7],
            "ret_lead1m": [0.01, 0.03, 0.2, -0.2, 0.02, 0.04, 0.1],
        }
    )
    abroad = stocks.assign(asset=stocks.asset + "2", nyse=0, quality=-stocks.quality, country="JP")
    month = pd.concat([stocks.assign(country="US"), abroad])
    panel = pd.concat(month.assign(date=day) for day in pd.date_range("2020-01-31", periods=3, freq="ME"))
    found = tercile_factors(panel, fewest_stocks=2, fewest_months=3).returns
    high, low = (30 * 0.02 + 30 * 0.04 + 0.1) / 61, 0.02
    assert found.loc["2020-02-29", ("US", "quality")] == pytest.approx(high - low)
    assert found.loc["2020-04-30", ("JP", "quality")] == pytest.approx(low - high)
    flipped = tercile_factors(panel, signs={"quality": -1}, fewest_stocks=2, fewest_months=3).returns
    np.testing.assert_allclose(flipped["US", "quality"], low - high)
    with pytest.raises(DataError, match="5 stocks in each leg"):
        tercile_factors(panel, fewest_months=3)


def test_tercile_factors_have_their_planted_alphas_and_themes():
    panel = planted_panel(120, 150)
    blur = 0.3 * np.random.default_rng(3).standard_normal(len(panel))
    found = tercile_factors(
        panel.assign(cheap=panel.value + blur, hum=panel.noise + blur, copy=panel.ret_lead1m)
    )
    alphas, themes = found.alphas.loc["all"], found.clusters(2)
    # The outer thirds of a normal variable have means 2.18 apart.
    assert alphas.alpha["value"] == pytest.approx(12 * 0.0218, abs=0.05)
    assert abs(alphas.alpha_t["noise"]) < 2.5
    assert themes["value"] == themes["cheap"] != themes["noise"] == themes["hum"]
    assert "copy" not in themes
    pair = found.returns["all"][["value", "cheap"]].mean(axis=1)
    np.testing.assert_allclose(found.cluster_returns(2)["all", themes["value"]], pair)


def test_the_momentum_factor_follows_frenchs(data_folder):
    french = read_factors(data_folder / "ff5_mom_monthly.csv.gz").mom
    panel = pd.read_parquet(data_folder / "panel_price_chars_monthly.parquet")
    prices = load_market(data_folder / "sp500_members_close_2005_2023.parquet")
    for table in (
        panel[["date", "tic", "ret_12_1", "ret_exc_lead1m"]],
        characteristic_panel(prices)[["ret_12_1", "ret_lead1m"]],
    ):
        ours = tercile_factors(table).returns["all", "ret_12_1"].to_period("M")
        assert ours.corr(french) > 0.9


def test_weekly_bars_are_refused(factors):
    weekly = pd.Series(0.001, pd.date_range(factors.index[0], periods=200, freq="W-FRI"))
    with pytest.raises(DataError, match="daily or monthly bars"):
        factor_regressions(weekly, factors)
