import numpy as np
import pandas as pd
import pytest
import torch
from panel_samples import planted_panel
from samples import as_ohlcv, ragged, random_prices

from foliogym.agents import load_run, make_policy, train
from foliogym.agents.hedge.hedge_net import HedgeNet
from foliogym.agents.hedge.losses import hedge, literal, mse
from foliogym.agents.hedge.portfolio import neutral_book
from foliogym.core import DataError, RunError, SettingError
from foliogym.evaluation import backtest
from foliogym.evaluation.factor_models import forecast_regressions
from foliogym.features.panels import panel_prices

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


@pytest.fixture(scope="module")
def panel():
    return planted_panel(160, 120)


@pytest.fixture(scope="module")
def small():
    return planted_panel(40, 30)


def held_out(panel, start="2010", device="cpu", **settings):
    policy = HedgeNet(panel=panel, **settings)
    return backtest(panel_prices(panel), {"it": policy}, start=start, cost_bps=0, device=device)


def t_value(returns):
    return returns.mean() / returns.sem()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("loss", ["hedge", "mse"])
def test_a_planted_signal_is_recovered_out_of_sample(panel, loss, device):
    result = held_out(panel, loss=loss, device=device)
    forecasts = result.policies["it"].forecasts(result.scenario)
    rows = panel.set_index(["date", "asset"]).reindex(forecasts.index)
    truth = 0.01 * rows.value + 0.01 * (rows.sector == "tech")
    assert forecasts.predicted.corr(truth) > 0.7
    assert t_value(result.returns.it) > 4
    assert forecast_regressions(result).slope_t["it"] > 4
    np.testing.assert_allclose(forecasts.realised[:-120], rows.ret_lead1m[:-120], atol=1e-12)


def test_nothing_is_found_in_shuffled_returns(panel):
    values = []
    for seed in range(4):
        returns = panel.groupby("date").ret_lead1m.sample(frac=1, random_state=seed).to_numpy()
        values.append(t_value(held_out(panel.assign(ret_lead1m=returns), epochs=10).returns.it))
    assert np.abs(values).max() < 3
    assert abs(np.mean(values)) < 1.25


def test_momentum_in_prices_is_learned_from_prices_alone():
    rng = np.random.default_rng(0)
    prices = random_prices(1500, 60, drift=0.001 * rng.standard_normal(60))
    assert t_value(backtest(prices, "hedge-net", start=prices.index[1100]).returns["hedge-net"]) > 4


@pytest.mark.parametrize("book", ["prediction", "terciles"])
@pytest.mark.parametrize("terms", [{}, {"rebalance": "weekly", "lag": 1}, {"max_weight": 0.3}])
@pytest.mark.parametrize("halts", [False, True])
def test_each_rebalance_is_dollar_neutral(book, terms, halts):
    prices = ragged(random_prices(800, 14)) if halts else random_prices(800, 14)
    terms = terms | {"cost_bps": 20}
    result = backtest(as_ohlcv(prices), {"it": f"hedge-net:book={book},epochs=2"}, start="2016-10", **terms)
    scenario = result.scenario
    trades = result.policies["it"].plan(scenario).trades
    days = scenario.market.dates[scenario.days[trades] + scenario.terms.lag]
    weights = result.weights["it"].loc[days]
    assert len(days) == 17
    assert weights.sum(axis=1).abs().max() < 1e-9
    if len(terms) == 1:
        np.testing.assert_allclose(result.decisions["it"].abs().sum(axis=1), 2)
        open_days = (
            scenario.market.tradable[scenario.days[trades]] == scenario.market.listed[scenario.days[trades]]
        )
        np.testing.assert_allclose(weights.abs().sum(axis=1)[open_days.all(axis=1)], 2)


def test_costs_and_borrow_fees_are_paid(small):
    prices = panel_prices(small)
    run = train(prices, HedgeNet(panel=small, epochs=1), cost_bps=0)
    free, borrowed, costly = (
        backtest(prices, {"it": run}, **terms).returns.it
        for terms in ({}, {"borrow_fee": 0.12}, {"cost_bps": 10})
    )
    np.testing.assert_allclose(free - borrowed, 0.01)
    assert (costly < free).all()


def test_books_from_predictions():
    predictions = np.array([5.0, 1, 3, 0, 9, 6])
    np.testing.assert_allclose(neutral_book(predictions, "prediction"), np.array([1, -3, -1, -4, 5, 2]) / 8)
    np.testing.assert_allclose(neutral_book(predictions, "terciles"), [0, -0.5, 0, -0.5, 0.5, 0.5])
    for book in ("prediction", "terciles"):
        assert not neutral_book(np.full(7, 0.1), book).any()
        assert not neutral_book(np.array([0.3]), book).any()


def test_the_losses_follow_their_formulas_and_ignore_padding():
    predictions, returns = torch.tensor([[3.0, 1, 2, 99]]), torch.tensor([[0.1, -0.2, 0.5, 99]])
    present = torch.tensor([[1.0, 1, 1, 0]])
    for moved in (predictions, 5 * predictions + 7):
        assert hedge(moved, returns, present, diversify=False) == pytest.approx(-0.3)
        assert hedge(moved, returns, present, diversify=True) == pytest.approx(-0.3 / 1.5**0.5)
    assert mse(predictions, returns, present) == pytest.approx((2.9**2 + 1.2**2 + 1.5**2) / 3)
    assert literal(predictions, returns, present) == pytest.approx(-14 / 6)
    assert literal(predictions, -returns, present) == pytest.approx(-14 / 6)


def test_columns_that_leak_the_target_are_never_inputs(panel, caplog):
    coming, noise = panel.ret_lead1m, np.random.default_rng(9).standard_normal(len(panel))
    by_asset = coming.groupby(panel.asset)
    leaks = {
        "copy": coming,
        "blurred": -coming + 0.2 * noise,
        "patchy": coming.where(noise > 1),
        "size": coming.abs(),
        "year_ahead": sum(by_asset.shift(-month) for month in range(12)),
        "price": (1 + coming).groupby(panel.asset).cumprod(),
        "verdict": pd.qcut(coming, 20).astype(str),
        "retFwd2m": by_asset.shift(-1),
    }
    honest = {
        "last_month": by_asset.shift(),
        "lagged_price": leaks["price"] / (1 + coming),
        "forward_pe": noise,
    }
    encoding = held_out(panel.assign(**leaks, **honest, permno=noise), epochs=1).policies["it"].encoding
    assert set(encoding.numbers) == {"value", "noise", *honest}
    assert list(encoding.categories) == ["sector"]
    assert all(name in caplog.text for name in [*leaks, "ret_lead1m"])
    with pytest.raises(DataError, match="No characteristic is left"):
        held_out(panel, inputs="ret_lead1m")


def test_the_panels_future_changes_no_decision(small):
    changed = small.copy()
    later = changed.date > "2002-09-30"
    changed.loc[later, ["value", "noise", "ret_lead1m"]] *= -3
    first, second = (held_out(table, "2002-06", epochs=2).weights["it"] for table in (small, changed))
    pd.testing.assert_frame_equal(first[:"2002-09"], second[:"2002-09"])
    assert not np.allclose(first["2002-10":], second["2002-10":])


def test_training_stops_early_and_keeps_the_best_epoch(small):
    stopped = held_out(small, "2002-06", epochs=200, patience=3).policies["it"]
    best = int(stopped.curve.validation.idxmin())
    assert len(stopped.curve) == best + 3
    assert torch.equal(
        stopped.network[0].weight, held_out(small, "2002-06", epochs=best).policies["it"].network[0].weight
    )


def test_every_setting_changes_the_book(small):
    small = small.assign(code=np.arange(len(small)) % 3)
    changes = [
        *({}, {"loss": "mse"}, {"loss": "literal"}, {"layers": "8"}, {"dropout": 0}, {"optimiser": "sgd"}),
        *({"scaling": "standard"}, {"clean_target": False}, {"book": "terciles"}, {"leg": 0.5}),
        *({"batch_months": 1}, {"loss": "mse", "batch_rows": 64}, {"validation": 0.5}),
        *({"inputs": "value+sector"}, {"categorical": "code"}, {"learning_rate": 0.01}, {"diversify": False}),
    ]
    policies = [HedgeNet(panel=small, epochs=1, **change) for change in changes]
    assert not backtest(panel_prices(small), policies).returns.T.duplicated().any()


@pytest.mark.parametrize("device", DEVICES)
def test_a_saved_run_gives_the_same_book(small, tmp_path, device):
    prices, file = panel_prices(small), tmp_path / "panel.csv"
    small.to_csv(file, index=False)
    run = train(
        prices, f"hedge-net:panel={file},epochs=2", preset="published", out=tmp_path / "run", device=device
    )
    loaded = load_run(tmp_path / "run")
    returns = backtest(prices, {"kept": run, "loaded": loaded}, device=device).returns
    np.testing.assert_array_equal(returns.kept, returns.loaded)
    np.testing.assert_allclose(backtest(prices.iloc[:, ::-1], loaded).returns.run, returns.kept, atol=1e-12)
    pd.testing.assert_frame_equal(loaded.policy.curve, run.policy.curve)

    small.drop(columns="value").to_csv(file, index=False)
    with pytest.raises(DataError, match="trained with value"):
        backtest(prices, loaded)
    with pytest.raises(RunError, match="from a file"):
        train(prices, HedgeNet(panel=small, epochs=1), out=tmp_path / "other")


def test_months_that_the_panel_lacks_are_spent_in_cash(small, caplog):
    policy = HedgeNet(panel=small[small.date < "2002-10"], epochs=1)
    weights = backtest(panel_prices(small), {"it": policy}, start="2002-06").weights["it"]
    assert weights[:"2002-10"].any(axis=1).all()
    assert not weights["2002-11":].to_numpy().any()
    assert "holds cash, on 2002-11-30" in caplog.text


def test_an_asset_that_leaves_the_panel_is_sold(small):
    panel = small[(small.asset != "A3") | (small.date < "2002-10")]
    weights = backtest(panel_prices(panel), {"it": HedgeNet(panel=panel, epochs=1)}, start="2002-06").weights[
        "it"
    ]
    assert weights.A3[:"2002-09"].all()
    assert not weights.A3["2002-10":].any()
    assert weights.sum(axis=1).abs().max() < 1e-9


def test_mistakes_are_explained(small):
    with pytest.raises(SettingError, match="whole months"):
        make_policy("hedge-net:batch_rows=256")
    with pytest.raises(SettingError, match="Did you mean 'value'"):
        held_out(small, "2002", inputs="valeu")
    with pytest.raises(SettingError, match="needs 6 months"):
        held_out(small, "2000-05")
    with pytest.raises(DataError, match="text among its numbers: 'n/m'"):
        held_out(small.assign(value=small.value.astype(str).mask(small.index == 5, "n/m")), "2002")
    with pytest.raises(DataError, match="has 0 of the data's 30 assets"):
        backtest(panel_prices(small).add_prefix("X"), HedgeNet(panel=small))


def test_a_month_that_begins_on_a_closed_day_keeps_its_stocks():
    prices = random_prices(900, 6).set_axis(pd.date_range(end="2021-08-20", periods=900))
    prices.loc[prices.index.day_of_week > 4, ["A0", "A1", "A2", "A3"]] = np.nan
    result = backtest(prices, {"it": "hedge-net:epochs=1"}, start="2021-07")
    sunday = result.decisions["it"].loc["2021-08-01"]
    assert sunday.all()
    np.testing.assert_allclose(result.weights["it"].loc["2021-08-02"][:4], sunday[:4])
