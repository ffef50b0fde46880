import json

import numpy as np
import pandas as pd
import pytest
from samples import random_prices

from foliogym.agents import load_run, train
from foliogym.core import RunError, SettingError
from foliogym.evaluation import backtest

QUICK = {
    "steps": 512,
    "lanes": 16,
    "rollout_steps": 8,
    "batch_size": 64,
    "lookback": 40,
    "learning_rate": 0.01,
    "validation": 0,
}
PRICES = random_prices(240, 4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    PRICES.to_csv(folder / "prices.csv")
    train(folder / "prices.csv", out=folder / "shared", cost_bps=20, lag=1, assets="A2,A0,A1", **QUICK)
    train(folder / "prices.csv", out=folder / "flat", network="flat", **QUICK)
    return folder


@pytest.mark.parametrize(
    "options",
    [
        {"with_cash": True, "features": "default,boll_ub", "lag": 2},
        {"preset": "published", "long_short": True},
    ],
)
def test_a_reloaded_run_acts_as_it_did(options, tmp_path):
    run = train(PRICES, out=tmp_path / "run", **QUICK, **options)
    weights = backtest(PRICES, {"kept": run, "loaded": tmp_path / "run"}).weights
    pd.testing.assert_frame_equal(weights["kept"], weights["loaded"], check_exact=True)
    assert sorted(file.suffix for file in (tmp_path / "run").iterdir() if file.is_file()) == [
        ".json",
        ".safetensors",
    ]


def test_a_backtest_keeps_the_runs_data_and_terms_and_starts_after_its_training(folder):
    result = backtest(policies=[folder / "shared"])
    assert (result.scenario.terms.cost_bps, result.scenario.terms.lag) == (20, 1)
    assert result.scenario.market.assets == ("A2", "A0", "A1")
    assert list(result.returns.index) == list(PRICES.index[-40:])
    assert backtest(policies=[folder / "shared"], lag=3).scenario.terms.lag == 3


def test_runs_that_disagree_need_an_option(folder):
    runs = [folder / "shared", folder / "flat"]
    with pytest.raises(SettingError, match=r"disagree.*`assets"):
        backtest(PRICES, runs)
    with pytest.raises(SettingError, match=r"disagree.*`cost_bps`"):
        backtest(PRICES, runs, assets=list(PRICES), lag=0)
    assert len(backtest(PRICES, runs, assets=list(PRICES), lag=0, cost_bps=1).metrics) == 3


def test_an_overlap_with_training_is_refused_or_labelled(folder):
    with pytest.raises(SettingError, match="`in_sample=True`"):
        backtest(policies=[folder / "flat"], start=PRICES.index[-41])
    metrics = backtest(policies=[folder / "flat", "eg"], in_sample=True).metrics
    assert list(metrics.in_sample) == [True, False, False]


def test_the_test_period_changes_nothing_in_training():
    corrupt = PRICES.copy()
    corrupt.iloc[200:] *= 3
    runs = {
        name: train(prices, features="default,atr_14", jumps="real", **QUICK)
        for name, prices in (("a", PRICES), ("b", corrupt))
    }
    weights = backtest(PRICES, runs).weights
    pd.testing.assert_frame_equal(weights["a"], weights["b"], check_exact=True)


def test_the_shared_network_takes_any_assets_and_the_flat_one_only_its_own(folder):
    for name in ("shared", "flat"):
        forwards, backwards = (
            backtest(p, [folder / name]).weights[name] for p in (PRICES, PRICES.iloc[:, ::-1])
        )
        np.testing.assert_allclose(forwards, backwards[forwards.columns], atol=1e-5)
        assert forwards.std().min() > 1e-4
    others = random_prices(240, 7, seed=1).add_prefix("new ")
    np.testing.assert_allclose(backtest(others, [folder / "shared"]).weights["shared"].sum(axis=1)[1:], 1)
    with pytest.raises(SettingError, match="flat network"):
        backtest(others, [folder / "flat"])


def test_another_benchmark_does_not_change_what_an_agent_does(folder):
    usual, other = (
        backtest(policies=[folder / "shared"], benchmark=name).weights["shared"] for name in ("equal", "A3")
    )
    pd.testing.assert_frame_equal(usual, other)


def test_a_run_never_imports_its_plug_ins(tmp_path):
    plugin, marker = tmp_path / "mine.py", tmp_path / "imported"
    plugin.write_text(
        f"open({str(marker)!r}, 'w').close()\n"
        "def swing(market):\n    return market.close.pct_change(3)\n"
        "def calm(step):\n    return -step.turnover\n"
    )
    train(PRICES, out=tmp_path / "run", features=f"default,{plugin}:swing", reward=f"{plugin}:calm", **QUICK)
    marker.unlink()
    with pytest.raises(RunError, match=r"`features='.*mine.py:swing'`"):
        load_run(tmp_path / "run")
    assert not marker.exists()
    assert len(json.loads((tmp_path / "run" / "run.json").read_text())["settings"]["reward"]["digest"]) == 64
    assert "run" in backtest(PRICES, [tmp_path / "run"], features=f"{plugin}:swing").metrics.index


def test_a_run_is_not_overwritten_unasked(folder):
    with pytest.raises(RunError, match="`overwrite=True`"):
        train(PRICES, out=folder / "flat", **QUICK)


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("run.json", lambda data: data[:200], "damaged"),
        ("run.json", lambda data: b"[]", "damaged"),
        ("run.json", lambda data: data.replace(b'"format": 2', b'"format": 3'), "newer"),
        ("run.json", lambda data: data.replace(b"NetworkAgent", b"Popen"), "damaged"),
        ("*.safetensors", lambda data: data[:-9], "damaged"),
        ("*.safetensors", lambda data: data[:-9] + bytes(9 * [7]), "damaged"),
    ],
)
def test_a_damaged_or_newer_run_gets_a_clear_error(folder, tmp_path, file, damage, message):
    load_run(folder / "flat").save(tmp_path)
    (path,) = tmp_path.glob(file)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(RunError, match=message):
        load_run(tmp_path)
