"""What commit 11bcc0b stored must open, whole, for good."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foliogym.agents import load_run, train
from foliogym.core import FoliogymError, RunError
from foliogym.evaluation import backtest, tune

RUNS = ["ppo", "seeds", "qd", "hedge-net", "unfinished"]


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "copy"))
    for record in Path("runs").glob("*/*.json"):
        record.write_text(
            record.read_text().replace('"prices.csv"', json.dumps(str(Path.cwd() / "prices.csv")))
        )


def assert_same_weights(run, name):
    result = backtest(policies={"it": run})
    np.testing.assert_allclose(
        result.weights["it"], pd.read_csv(f"weights/{name}.csv", index_col=0), atol=1e-5
    )
    assert not any("changed since" in note for note in result.notes)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_opens_with_the_same_weights_and_can_be_saved_again(name):
    run = load_run(f"runs/{name}")
    assert run.record.format == 1
    assert_same_weights(run, name)
    run.save("again")
    assert_same_weights("again", name)


def test_a_checkpoint_resumes_to_the_run_that_was_never_stopped():
    assert_same_weights(train(out="runs/unfinished", resume=True), "ppo")


def test_a_run_can_be_extended_refitted_and_overwritten():
    assert train(out="runs/seeds", resume=True, steps=512).terms.cash_rate == 0.5
    assert len(backtest(policies="runs/seeds", walk_forward=True, folds=1).seeds) == 2
    train("prices.csv", steps=1, lanes=4, out="runs/ppo", overwrite=True)
    assert len(list(Path("runs/ppo").rglob("*.safetensors"))) == 2


def test_a_cash_series_that_was_read_as_fractions_is_not_resumed_in_percent():
    pd.read_csv("prices.csv", index_col=0).assign(X=0.02).X.to_csv("cash.csv")
    file = Path("runs/unfinished/unfinished.json")
    record = json.loads(file.read_text())
    record["terms"]["cash_rate"] = f"{Path.cwd() / 'cash.csv'}:X"
    file.write_text(json.dumps(record))
    with pytest.raises(RunError, match="`cash_unit` differs"):
        train(out=file.parent, resume=True, cash_unit="percent")
    assert train(out=file.parent, resume=True, cash_unit="fraction").terms.cash_unit == "fraction"


def test_a_study_goes_on_and_its_summaries_are_kept():
    best, before = Path("study/best.toml").read_text(), pd.read_csv("study/trials.csv", index_col=0)
    assert backtest("prices.csv", "eg", trials=2, tuned_until="2016-06-21").returns.index[0].day == 22
    tuning = tune("prices.csv", "eg", {"eta": "0.01..1"}, trials=4, batch=2, start="2016-06", out="study")
    pd.testing.assert_frame_equal(tuning.trials.iloc[:2], before)
    assert len(pd.read_csv("study/trials.csv")) == 4
    assert Path("study/format-1/best.toml").read_text() == best


def test_a_result_folder_has_the_same_figures_and_can_be_replaced():
    result = backtest("prices.csv", ["eg"], start="2016-10-17")
    np.testing.assert_allclose(result.returns, pd.read_csv("result/returns.csv", index_col=0), atol=1e-12)
    backtest("prices.csv", ["hold"]).save("result")
    assert sorted(file.stem for file in Path("result/weights").iterdir()) == ["benchmark", "hold"]


def places(tree, place=()):
    """The path to each value, taking only the first item of a list."""
    yield place
    items = tree.items() if isinstance(tree, dict) else enumerate(tree[:1]) if isinstance(tree, list) else ()
    for key, item in items:
        yield from places(item, (*place, key))


@pytest.mark.parametrize("wrong", [None, "x", [1]], ids=str)
@pytest.mark.parametrize("name", ["ppo", "qd", "hedge-net"])
def test_a_wrong_type_anywhere_in_a_record_is_harmless_or_gets_a_clear_error(name, wrong):
    file, refused = Path(f"runs/{name}/run.json"), 0
    text = file.read_text()
    for *parents, key in list(places(json.loads(text)))[1:]:
        record = node = json.loads(text)
        for parent in parents:
            node = node[parent]
        node[key] = wrong
        file.write_text(json.dumps(record))
        try:
            returns = backtest(policies={"it": file.parent}).returns
        except FoliogymError as error:
            refused += isinstance(error, RunError)
        else:
            assert np.isfinite(returns.to_numpy()).all(), (*parents, key)
    assert refused > 15
