"""The examples run as they stand."""

import re
import runpy
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import torch

from foliogym import allocate, backtest, train
from foliogym.cli import main

ROOT = Path(__file__).parents[1]
SCRIPTS = [path for path in sorted((ROOT / "examples").glob("*.py")) if path.stem != "signal_study"]


@pytest.mark.parametrize("example", SCRIPTS, ids=lambda path: path.stem)
def test_an_example_prints_its_table(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(example), run_name="__main__")
    assert re.search(r"^benchmark +-?\d", capsys.readouterr().out, re.MULTILINE)


def test_an_agent_keeps_to_the_example_mandate(tmp_path, capsys):
    config, seen = ROOT / "examples" / "mandate.toml", []

    def watched(step):
        seen.append(step.weights.detach())
        return step.portfolio_return - step.benchmark_return

    terms = {key.replace("-", "_"): value for key, value in tomllib.loads(config.read_text()).items()}
    train(terms.pop("data"), steps=20_000, reward=watched, **terms)
    main(["train", "--config", str(config), "--steps", "100000", "--out", str(tmp_path / "run")])
    result = backtest(policies=tmp_path / "run")
    traded = result.weights["run"].loc[result.decisions["run"].index].to_numpy()
    for weights in (torch.cat(seen).numpy(), traded):
        assert weights[:, :4].sum(axis=1).max() == pytest.approx(0.7, abs=1e-9)
        assert weights[:, 4:7].sum(axis=1).min() >= 0.2 - 1e-9
    assert not result.limits.trades_outside.any() and result.limits.bound["run", "max-tracking-error"] > 0.2
    assert 0.02 < result.metrics.tracking_error["run"] < 0.033 and result.verdict.winners == ["run"]

    today = allocate(policy=tmp_path / "run", holdings=ROOT / "examples" / "mandate-holdings.csv", cash=1e6)
    after = today.orders.after
    active = after - pd.Series(terms["benchmark"]).reindex(after.index, fill_value=0)
    covariance = result.scenario.market.close.pct_change().iloc[-252:].cov() * 252
    assert (
        today.due
        and today.next_rebalance == "2024-12-31"
        and today.cash_left >= 0
        and today.off_target < 1e-4
    )
    assert (
        after.iloc[:4].sum() <= 0.7
        and after.iloc[4:7].sum() >= 0.2
        and active @ covariance @ active <= 0.03**2
    )


def test_the_signal_study_is_sector_neutral_and_has_a_capacity(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(ROOT / "examples" / "signal_study.py"))
    result, sectors = names["result"], names["sectors"]
    traded = result.weights["agent"].loc[result.decisions["agent"].index]
    assert traded.T.groupby(sectors).sum().abs().max(axis=None) < 1e-9
    assert traded.abs().sum(axis=1).mean() > 1.5 and traded.abs().sum(axis=1).max() < 2 + 1e-9
    assert result.scenario.benchmark.name == "cash" and 10e6 < result.verdict.table.capacity["agent"] < 10e9
    assert "market impact ends the lead of agent at a capital of" in capsys.readouterr().out
