"""The policy, the days and the settings are those that the user meant, or the command is refused."""

import shlex
from pathlib import Path

import pandas as pd
import pytest
from samples import random_prices

from foliogym.agents import train
from foliogym.cli import main
from foliogym.core import SettingError
from foliogym.evaluation import allocate, backtest
from foliogym.markets import load_market

PRICES = random_prices(400, 3)
QUICK = {"steps": 1, "lanes": 4, "lookback": 24}
FLAGS = ["--data", "prices.csv", *(f"--{name}={value}" for name, value in QUICK.items())]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PRICES.to_csv("prices.csv")


def printed_command(capsys):
    return shlex.split(capsys.readouterr().err.rpartition(": foliogym ")[2])


def refusal(capsys, *words):
    with pytest.raises(SystemExit):
        main(words)
    return capsys.readouterr().err


@pytest.mark.parametrize("out", ["ppo", "eg", "my run", "a:b=c"])
def test_the_command_that_train_prints_tests_that_run(out, capsys):
    Path("my code.py").write_text("def swing(market, bars=3):\n    return market.close.pct_change(bars)\n")
    main(["train", *FLAGS, "--out", out, "--features", "default,my code.py:swing:bars=5"])
    main([*printed_command(capsys), "--out", "result"])
    assert "Fitting" not in capsys.readouterr().err
    assert "A saved run of ppo" in Path("result/report.html").read_text(encoding="utf-8")


def test_the_command_that_tune_prints_works(capsys):
    main(["tune", "eg", "eta=0.01..1", "--data", "prices.csv", "--trials", "1", "--out", "my study"])
    main(printed_command(capsys))
    assert "Verdict" in capsys.readouterr().out


def test_a_name_that_is_also_a_runs_folder_is_refused():
    train(PRICES, out="ppo", **QUICK)
    with pytest.raises(SettingError, match=r"Write \./ppo for the run, or ppo: for"):
        backtest(PRICES, ["ppo"])
    assert backtest(PRICES, ["./ppo"]).policies["ppo"].record.settings["lanes"] == 4


@pytest.mark.parametrize("trained_with_dates", [True, False])
def test_dates_cannot_be_held_against_row_numbers(trained_with_dates):
    one, other = [PRICES, PRICES.reset_index(drop=True)][:: 1 if trained_with_dates else -1]
    run = train(one, **QUICK)
    with pytest.raises(SettingError, match="cannot be told from a test"):
        backtest(other, run)
    assert backtest(other, run, in_sample=True).metrics.in_sample["ppo"]


@pytest.mark.parametrize("day", ["2015", 2015, "20151231", "2015-12", "2015-12-31"])
def test_a_test_starts_after_the_days_of_tuning_however_they_are_written(day):
    run = train(PRICES, end="2015-06", tuned_until=day, **QUICK)
    for result in (backtest(PRICES, "eg", tuned_until=day), backtest(PRICES, run)):
        assert result.returns.index[0] == pd.Timestamp("2016-01-01")


def test_a_row_number_is_no_year():
    with pytest.raises(SettingError, match="`tuned_until` must be a date"):
        train(PRICES, tuned_until="1200", **QUICK)


@pytest.mark.parametrize("use", [backtest, allocate])
def test_a_run_refuses_bars_of_another_length(use):
    with pytest.raises(SettingError, match="261 bars a year, and this data has 52"):
        use(random_prices(900, 3).iloc[::5], train(PRICES, **QUICK))


@pytest.mark.parametrize(
    ("text", "message"), [("steps = 64", "Write ppo:steps="), ("[evaluate]\nsteps = 64", "does not take")]
)
def test_a_configs_setting_is_not_dropped(text, message, capsys):
    Path("my.toml").write_text(f'data = "prices.csv"\n{text}')
    assert message in refusal(capsys, "evaluate", "ppo", "--config", "my.toml")


def test_one_config_serves_training_and_its_test(capsys):
    Path("my.toml").write_text(
        'data = "prices.csv"\nsteps = 1\nlookback = 24\nreward = "return"\nfeatures = "default,atr_14"'
    )
    main(["train", "--config", "my.toml", "--out", "run"])
    main(["evaluate", "run", "min-variance", "--config", "my.toml"])
    assert "Verdict" in capsys.readouterr().out
    for flag in ("--reward=log-return", "--features=boll"):
        assert "No run was trained with" in refusal(capsys, "evaluate", "run", flag)


def test_the_same_prices_on_other_dates_have_another_digest():
    assert load_market(PRICES).digest == load_market("prices.csv").digest
    assert load_market(PRICES).digest != load_market(PRICES.shift(freq="7D")).digest


def test_every_note_reaches_the_report_and_the_folder(capsys):
    prices = PRICES.copy()
    prices.iloc[200:, 0] /= 3
    prices.iloc[380:, 1] = None
    prices.assign(remark="text").to_csv("prices.csv")
    train(PRICES[["A0", "A1"]], out="run", **QUICK)
    main(["evaluate", "run", "hold", "--data", "prices.csv", "--jumps", "splits", "--out", "result"])
    notes = [
        line.removeprefix("note: ")
        for line in capsys.readouterr().err.splitlines()
        if line.startswith("note: ")
    ]
    assert len(notes) == 4 and set(notes) <= set(Path("result/backtest-notes.txt").read_text().splitlines())
    assert all(note in Path("result/report.html").read_text(encoding="utf-8") for note in notes)
    assert any(
        "as splits" in note for note in backtest(load_market("prices.csv", jumps="splits"), "hold").notes
    )


@pytest.mark.parametrize(
    ("command", "setting"),
    [
        ("evaluate eg", "cluster=mocked"),
        ("evaluate eg", "features=boll"),
        ("evaluate eg", "reward=return"),
        ("allocate eg", "cluster=mocked"),
        ("allocate eg", "features=boll"),
        ("audit --feature rsi_30 --cuts 2", "lag=1"),
    ],
)
def test_a_setting_with_no_use_is_refused_unless_a_config_shares_it_between_commands(
    command, setting, capsys, monkeypatch
):
    monkeypatch.setattr("distributed.Client", lambda *_, **__: pytest.fail("No cluster is needed."))
    words, (name, value) = [*command.split(), "--data=prices.csv"], setting.split("=")
    main(words)
    plain = capsys.readouterr()
    Path("shared.toml").write_text(f'{name} = "{value}"')
    Path("own.toml").write_text(f'[{words[0]}]\n{name} = "{value}"')
    main([*words, "--config=shared.toml"])
    assert capsys.readouterr() == plain
    for given in ([f"--{setting}"], ["--config=own.toml"], ["--config=shared.toml", f"--{setting}"]):
        assert f"--{name} has no use here" in refusal(capsys, *words, *given)


def test_leverage_that_was_asked_for_can_be_tuned_and_tested(capsys):
    Path("my.py").write_text("def pair(observation, size=3.0):\n    return [size, -size, 0]\n")
    words = ["tune", "my.py:pair", "size=3.0..4.0", "--data=prices.csv", "--trials=1"]
    assert "--max-gross" in refusal(capsys, *words)
    main([*words, "--max-gross=8"])
    main(printed_command(capsys))
    assert "Verdict" in capsys.readouterr().out
