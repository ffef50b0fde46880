import numpy as np
import pandas as pd
import pytest
from samples import random_prices
from skfolio.optimization import MeanRisk

from foliogym.agents import Plan, Policy
from foliogym.core import FoliogymError, SettingError
from foliogym.evaluation import backtest


def test_dates_are_those_asked_for(market):
    result = backtest(market, ["equal"], start="2015-03-02", end="2015-03-31")
    assert [str(day.date()) for day in result.returns.index[[0, -1]]] == ["2015-03-02", "2015-03-31"]
    assert [str(day.date()) for day in result.weights["equal"].index[[0, -1]]] == ["2015-02-27", "2015-03-30"]


def test_the_window_starts_once_all_have_their_history(market):
    assert backtest(market, ["eg"]).returns.index[0] == market.dates[1]
    assert backtest(market, ["eg", "min-variance:lookback=50"]).returns.index[0] == market.dates[51]


def test_labels_are_unique_and_safe_as_file_names(market):
    assert list(backtest(market, ["eg", "eg:eta=0.1"]).metrics.index) == ["eg", "eg-2", "benchmark"]
    labels = backtest(market, {"../a b": "eg", "Benchmark": "eg", "=1+1": "eg", "con": "eg"}).metrics.index
    assert list(labels) == ["a_b", "Benchmark-2", "1_1", "_con", "benchmark"]


def test_min_variance_agrees_with_skfolio():
    prices = random_prices(130, 8, noise=np.linspace(0.005, 0.02, 8))
    prices["A7"] *= prices["A0"] ** 2 / 1e4
    weights = backtest(prices, ["min-variance:lookback=60"]).weights["min-variance"]
    for row in (60, 100, 128):
        expected = MeanRisk(scale_objective=1e4).fit(prices.pct_change().iloc[row - 59 : row + 1]).weights_
        np.testing.assert_allclose(weights.loc[prices.index[row]], expected, atol=1e-4)
    assert (weights == 0).any().any()


def test_written_weights_replay_to_the_same_returns(ragged_market, tmp_path):
    result = backtest(ragged_market, ["ons"], cost_bps=0, start="2015-03")
    result.save(tmp_path)
    written = pd.read_csv(tmp_path / "returns.csv", index_col="date", float_precision="round_trip")
    assert (written.to_numpy() == result.returns.to_numpy()).all()
    again = backtest(ragged_market, [tmp_path / "weights" / "ons.csv"], cost_bps=0)
    pd.testing.assert_frame_equal(again.returns, result.returns, atol=1e-12, rtol=0)


def test_saving_replaces_an_earlier_result_and_keeps_other_files(tmp_path):
    prices = random_prices(20, 2).set_axis(["=1+1", "B"], axis=1)
    backtest(prices, ["eg", "hold"]).save(tmp_path)
    (tmp_path / "weights" / "mine.csv").write_text("kept")
    backtest(prices, ["eg"]).save(tmp_path)
    assert sorted(file.stem for file in (tmp_path / "weights").iterdir()) == ["benchmark", "eg", "mine"]
    assert (tmp_path / "weights" / "eg.csv").read_text().startswith("date,'=1+1,B")
    assert backtest(prices, [tmp_path / "weights" / "eg.csv"]).weights["eg"].iloc[0, 0] == 0.5


@pytest.mark.parametrize("name", ["returns.csv", "metrics.csv", "weights/eg.csv", "report.html"])
def test_saving_never_replaces_a_file_of_the_users(market, tmp_path, name):
    (tmp_path / "weights").mkdir()
    (tmp_path / name).write_text("date,mine\n")
    with pytest.raises(SettingError, match="would be lost"):
        backtest(market, ["eg"]).save(tmp_path)
    assert [file.read_text() for file in tmp_path.rglob("*.*")] == ["date,mine\n"]


def test_saving_again_keeps_what_the_user_changed_added_or_read(market, tmp_path):
    backtest(market, ["eg", "hold"]).save(tmp_path)
    with pytest.raises(SettingError, match="The backtest reads"):
        backtest(market, {"mine": tmp_path / "weights" / "eg.csv"}).save(tmp_path)
    own = [tmp_path / "forecasts.csv", tmp_path / "weights" / "hold.csv"]
    for file in own:
        file.write_text("policy,note\nhold,mine\n")
    (tmp_path / "metrics.csv").unlink()
    backtest(market, ["eg"]).save(tmp_path)
    assert [file.read_text() for file in own] == ["policy,note\nhold,mine\n"] * 2
    with pytest.raises(SettingError, match=r"hold\.csv would be lost"):
        backtest(market, ["hold"]).save(tmp_path)


def test_the_verdict_keeps_the_outside_prices_that_the_backtest_read(market, tmp_path):
    market.close.to_csv(file := tmp_path / "index.csv")
    kept, lost = (backtest(market, ["eg"], benchmark=f"{file}:A0") for _ in range(2))
    expected = kept.verdict.table
    file.unlink()
    pd.testing.assert_frame_equal(lost.verdict.table, expected)


def test_a_sparse_table_trades_once_a_row_at_the_next_decision(market):
    rows = pd.DataFrame({"A0": [0.5, 0.2], "A1": [0.5, None]}, pd.to_datetime(["2015-01-31", "2015-02-27"]))
    weights = backtest(market, [rows], start="2015-01-10", rebalance="monthly").weights["weights"]
    assert not weights.loc[:"2015-01-30"].any().any()
    assert list(weights.loc["2015-02-02"][:2]) == [0.5, 0.5]
    assert list(weights.loc["2015-03-02"][:2]) == [0.2, 0]
    assert weights.loc["2015-04-01", "A0"] != 0.2


def best_today(observation):
    return {observation.prices.iloc[-2:].pct_change().iloc[-1].fillna(0).idxmax(): 1}


class BestToday(Policy):
    def plan(self, scenario):
        return np.eye(5)[scenario.market.relatives[scenario.days].argmax(axis=1)]


def test_a_function_that_acts_equals_a_class_that_plans(market):
    returns = backtest(market, [best_today, BestToday], lag=1, start="2016-03").returns
    np.testing.assert_array_equal(returns["best_today"], returns["BestToday"])


def test_a_function_sees_its_holdings_and_the_features(market):
    def buy_and_hold(observation):
        assert observation["rsi_30"].shape == (5,) and observation.prices.index[-1] == observation.date
        return observation.holdings if observation.holdings.any() else np.full(5, 0.2)

    returns = backtest(market, [buy_and_hold, "hold"], start="2016-03").returns
    np.testing.assert_allclose(returns["buy_and_hold"], returns["hold"], atol=1e-14)


def test_a_policy_is_fitted_only_on_what_precedes_the_window(market):
    class Winner:
        def fit(self, scenario):
            self.seen_until = scenario.market.dates[-1]

        def plan(self, scenario):
            return Plan(np.full((len(scenario.days), 5), 0.2))

    result = backtest(market, [Winner()])
    assert len(result.returns) == 80
    assert result.policies["Winner"].policy.code.seen_until == market.dates[-81]


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("egg", "Did you mean 'eg'"),
        ("eg:etta=1", "Did you mean 'eta'"),
        ("eg:eta=-1", "Bad value -1 for eta"),
        ("fixed", "Give the weights"),
        ("fixed:A0=60,A1=40", "add up to 100"),
        ("fixed:a0=1", "Did you mean 'A0'"),
        ("runs/absent", "no saved run"),
        ("model.zip", "would run code"),
        (lambda observation: [1], "not 5 weights"),
        (lambda observation: [np.nan, 0, 0, 0, 0], "not numbers, for A0"),
        (lambda observation: 1 / 0, "'lambda' failed at test_backtest.py"),
        (pd.DataFrame({"ZZ": [1.0]}, pd.to_datetime(["2015-02-02"])), "Unknown asset"),
        (3, "not a policy"),
    ],
)
def test_a_bad_policy_is_refused(market, policy, message):
    with pytest.raises(FoliogymError, match=message):
        backtest(market, [policy], start="2016-07")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": 1}, "Did you mean 'cost_bps'"),
        ({"start": "2030"}, "runs from 2015-01-01"),
        ({"start": "01/02/2015"}, "such as 2019-12-31"),
        ({"rebalance": "montly"}, "'monthly'"),
        ({"lag": 500}, "nothing is traded"),
        ({"device": "mps"}, "Unknown device"),
        ({"cost_bps": -1}, "from 0"),
    ],
)
def test_a_bad_option_is_refused(market, options, message):
    with pytest.raises(SettingError, match=message):
        backtest(market, ["eg"], **options)


def test_weights_stamped_with_the_close_are_traded_on_that_day(market):
    rows = pd.DataFrame({"A0": [1.0]}, pd.to_datetime(["2015-02-02 16:00"]))
    assert backtest(market, [rows]).weights["weights"].loc["2015-02-02", "A0"] == 1
