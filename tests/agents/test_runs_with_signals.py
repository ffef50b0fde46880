"""A run reads its signals again, from their files or from those given."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import random_prices

from foliogym import allocate, backtest, load_run, train, tune
from foliogym.agents import make_policy
from foliogym.cli import main
from foliogym.core.errors import RunError, SettingError

PRICES = random_prices(160, 4)
ALPHA = pd.DataFrame(np.random.default_rng(9).normal(size=PRICES.shape), PRICES.index, PRICES.columns)
QUICK = {"agent": "direct", "steps": 64, "lanes": 8, "lookback": 20, "validation": 0}
SPEC = "direct:features=month,alpha.csv,steps=64,lanes=8,lookback=20,validation=0"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PRICES.to_csv("prices.csv")
    ALPHA.to_csv("alpha.csv")


def weights(policy, **options):
    return allocate("prices.csv", policy, **options).weights


def test_a_saved_run_sees_new_rows_from_any_folder(tmp_path, monkeypatch):
    ALPHA.iloc[:-1].to_csv("alpha.csv")
    trained = train("prices.csv", features="month,alpha.csv", out="run", **QUICK)
    before = weights("./run")
    pd.testing.assert_series_equal(before, weights(trained))
    ALPHA.to_csv("alpha.csv")
    monkeypatch.chdir(tmp_path / "run")
    run = load_run(".")
    assert not run.notes and run.input_files() == [str((tmp_path / "alpha.csv").resolve())]
    assert not np.allclose(allocate(policy=run).weights, before, atol=1e-7)


def test_another_table_can_stand_in_for_a_file():
    run = train("prices.csv", features=Path("alpha.csv"), out="run", **QUICK)
    own, newer = weights(run), ALPHA.copy()
    newer.iloc[-1] *= -1
    newer.to_parquet("newer.parquet")
    Path("alpha.csv").unlink()
    with pytest.raises(RunError, match=r"alpha\.csv, which is gone"):
        load_run("run")
    replaced = weights("./run", features="newer.parquet")
    assert not np.allclose(replaced, own, atol=1e-7)
    pd.testing.assert_series_equal(weights(run, features=newer), replaced)
    pd.testing.assert_series_equal(weights(run), own)
    assert not any("differs" in text for text in load_run("run", features=newer).notes)
    assert any("differs" in text for text in load_run("run", features=-ALPHA).notes)


def test_a_dataframe_must_be_given_again():
    vix = ALPHA.A0.rename("vix")
    run = train("prices.csv", features=["month", ALPHA, vix], out="run", **QUICK)
    with pytest.raises(RunError, match="'vix' from a DataFrame"):
        load_run("run", features=ALPHA)
    with pytest.raises(RunError, match="from a DataFrame"):
        train(out="run", resume=True, steps=1000)
    pd.testing.assert_series_equal(weights("./run", features=[vix, ALPHA]), weights(run))
    again = train(out="run", resume=True, steps=1000, features=["month", ALPHA, vix])
    assert again.record.training_id == run.record.training_id


def test_a_table_that_fits_no_signal_or_several_is_refused():
    (-ALPHA).to_csv("beta.csv")
    both, alpha, beta, neither = (
        train("prices.csv", features=names, **QUICK)
        for names in ("alpha.csv,beta.csv", "alpha.csv", "beta.csv", "month")
    )
    for runs in (both, [alpha, beta]):
        with pytest.raises(RunError, match=r"not clear which signal \(alpha, beta\)"):
            backtest(policies=runs, features=ALPHA)
    with pytest.raises(SettingError, match="No run was trained with"):
        backtest(policies=neither, features="alpha.csv")


def test_resuming_takes_new_rows_and_refuses_changed_ones():
    ALPHA.iloc[:-5].to_csv("alpha.csv")
    train("prices.csv", features="alpha.csv", out="run", **QUICK)
    ALPHA.to_csv("alpha.csv")
    assert train(out="run", resume=True, steps=1000).record.settings["steps"] == 1000
    (-ALPHA).to_csv("alpha.csv")
    with pytest.raises(RunError, match="`features` differs"):
        train(out="run", resume=True, steps=2000)


def test_walk_forward_refits_a_run_as_it_does_its_spec():
    train("prices.csv", SPEC, out="run")
    on_a_frame = train("prices.csv", features=["month", ALPHA], **QUICK)
    returns = backtest("prices.csv", [SPEC, "./run", on_a_frame], walk_forward=True, folds=1).returns
    for refitted in returns.columns[1:3]:
        np.testing.assert_allclose(returns[refitted], returns.iloc[:, 0], atol=1e-9)


def test_a_worker_needs_no_file():
    agent = make_policy(SPEC)[1].portable()
    expected = backtest("prices.csv", SPEC).returns
    Path("alpha.csv").unlink()
    np.testing.assert_array_equal(backtest("prices.csv", agent).returns, expected)


def test_a_study_names_the_file_in_full():
    tune("prices.csv", SPEC, {"hidden": "2..4"}, trials=1, batch=1, folds=1, out="study")
    best = tomllib.loads(Path("study/best.toml").read_text())["train"]["agent"]
    assert f"features=month,{Path('alpha.csv').absolute()}," in best


def test_a_result_does_not_replace_the_file_of_a_signal():
    backtest("prices.csv", "random").save("out")
    with pytest.raises(SettingError, match="which its result would replace"):
        backtest("prices.csv", SPEC.replace("alpha.csv", "out/weights/random.csv")).save("out")


def test_a_config_names_the_file_for_every_command(capsys):
    text = 'data = "prices.csv"\nfeatures = ["month", "alpha.csv"]\n[train]\nsteps = 64\nlookback = 20\n'
    Path("my.toml").write_text(text)
    main(["train", "--config", "my.toml", "--agent", "direct", "--out", "runs/a"])
    assert "--features" not in capsys.readouterr().err
    main(["allocate", "runs/a", "--config", "my.toml"])
    assert "A3" in capsys.readouterr().out
