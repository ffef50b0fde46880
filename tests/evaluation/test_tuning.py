import itertools
import json
import tomllib

import numpy as np
import pandas as pd
import pytest
from samples import random_prices

from foliogym.agents import load_run
from foliogym.cli import main
from foliogym.core.errors import RunError, SettingError
from foliogym.evaluation import backtest, tune
from foliogym.evaluation.statistics.overfitting import overfitting_probability

PRICES = random_prices(300, 3)
ETA = {"eta": "0.01..10:log"}


def tilted(observation, share=0.5):
    return [share, 1 - share]


def test_the_search_finds_the_tangency_portfolio():
    prices = random_prices(100, 2, seed=1, drift=0.004)
    tuning = tune(prices, tilted, ["share=0.0..1"], trials=20, cost_bps=0)
    returns = prices.pct_change().loc[tuning.first_day : tuning.last_day]
    best = np.linalg.solve(returns.cov(), returns.mean())
    assert tuning.best["share"] == pytest.approx(best[0] / best.sum(), abs=0.04)


def test_the_test_period_changes_nothing_that_is_chosen():
    clean = tune(PRICES, "eg", ETA, trials=4)
    corrupt = PRICES.copy()
    corrupt[corrupt.index > clean.last_day] *= [9, 1, 0.1]
    pd.testing.assert_frame_equal(tune(corrupt, "eg", ETA, trials=4, jumps="real").trials, clean.trials)
    assert clean.last_day == str(PRICES.index[239].date())


def test_a_resumed_study_equals_an_unbroken_one(tmp_path):
    tune(PRICES, "eg", ETA, trials=13, out=tmp_path)
    written = (tmp_path / "trials" / "00012.json").stat().st_mtime_ns
    resumed = tune(PRICES, "eg", ETA, trials=18, out=tmp_path)
    pd.testing.assert_frame_equal(resumed.trials, tune(PRICES, "eg", ETA, trials=18).trials)
    assert (tmp_path / "trials" / "00012.json").stat().st_mtime_ns == written
    with pytest.raises(RunError, match="differs in its cost_bps"):
        tune(PRICES, "eg", ETA, out=tmp_path, cost_bps=1)
    (tmp_path / "study.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(RunError, match="newer foliogym"):
        tune(PRICES, "eg", ETA, out=tmp_path)


def test_the_best_settings_carry_their_trials_and_days_to_the_test(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PRICES.to_csv("prices.csv")
    agent = "ppo:steps=128,lanes=16,rollout_steps=8,lookback=24,validation=0"
    main(
        ["tune", agent, "hidden=4..8", "--data=prices.csv", "--trials=2", "--folds=2", "--cost-bps=A0=1,*=2"]
    )
    config = "--config=studies/ppo/best.toml"
    written = tomllib.loads((tmp_path / "studies/ppo/best.toml").read_text())
    main(["train", config, "--out=run", "--end=2015-08-31"])
    run, trials = load_run("run"), pd.read_csv("studies/ppo/trials.csv")
    assert run.record.settings["hidden"] == trials.hidden[trials.score.idxmax()]
    assert run.terms.cost_bps == {"A0": 1, "*": 2}
    result = backtest(None, run)
    assert result.trials == run.record.trials == 2
    assert result.scenario.market.day(result.scenario.first) == written["tuned_until"]
    with pytest.raises(SettingError, match="was tuned on days up to"):
        backtest(None, run, start="2015-10-01")
    main(["evaluate", config, "--out=tested"])
    assert pd.read_csv("tested/returns.csv").date.min() > written["tuned_until"]


@pytest.mark.parametrize(
    "space", [[], ["eta=1..0"], ["eta=0..1:log"], ["eta=3"], ["etta=1,2"], ["eta=-2..-1"]]
)
def test_a_bad_space_is_refused(space):
    with pytest.raises(SettingError):
        tune(PRICES, "eg", space)


def test_overfitting_agrees_with_a_plain_loop_and_sees_a_real_edge():
    returns = np.random.default_rng(0).standard_normal((600, 10))
    blocks, below = np.split(np.arange(600), 6), []
    for half in itertools.combinations(blocks, 3):
        inside, outside = returns[np.concatenate(half)], np.delete(returns, np.concatenate(half), axis=0)
        later = outside.mean(axis=0) / outside.std(axis=0)
        below.append(later[(inside.mean(axis=0) / inside.std(axis=0)).argmax()] < np.median(later))
    assert overfitting_probability(returns, 6) == pytest.approx(np.mean(below))
    assert overfitting_probability(returns + np.eye(10)[0]) == 0


def test_a_study_takes_a_year_for_its_window(tmp_path):
    tuning = tune(
        random_prices(700, 3), "eg", {"eta": "0.01..1"}, trials=1, start="2016", end="2016", out=tmp_path
    )
    assert (tuning.first_day, tuning.last_day) == ("2016-01-01", "2016-12-30")
