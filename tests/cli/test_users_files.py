"""No command loses a file: not the user's, and not its own to a second command, a kill or a closed pipe."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from samples import random_prices

from foliogym.agents import load_run, train
from foliogym.cli import main
from foliogym.core import FoliogymError
from foliogym.core.storage.files import locked_file, locked_folder
from foliogym.evaluation import backtest

PRICES = random_prices(120, 3)
COMMANDS = {
    "train": ["train", "--steps=1", "--lanes=4", "--lookback=24"],
    "evaluate": ["evaluate", "eg"],
    "tune": ["tune", "eg", "eta=0.01..1", "--trials=1"],
    "allocate": ["allocate", "eg"],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PRICES.to_csv("prices.csv")


def run(command, *flags, out="out"):
    main([*COMMANDS[command], "--data=prices.csv", f"--out={out}", *flags])


def put(name, text="asset,weight\nmine,1\n"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def contents(folder="."):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def test_training_deletes_nothing_of_the_users():
    for name in (
        "logs/seed-3.csv",
        "checkpoints/best-seed-1.safetensors",
        "checkpoints/0123abcd-seed-3.safetensors",
    ):
        put(f"out/{name}")
    put("out/logs/seed-0/events.out.tfevents.1.mine")
    put("out/weights-0123456789abcdef.safetensors")
    mine = contents("out")
    run("train")
    run("train", "--overwrite", "--seed=1")
    load_run("out").save("out", overwrite=True)
    assert mine.items() <= contents("out").items()
    assert sorted(file.name for file in Path("out/logs").glob("*.csv")) == ["seed-1.csv", "seed-3.csv"]


@pytest.mark.parametrize(
    ("command", "name", "flags"),
    [
        ("train", "out/logs/seed-0.csv", ["--overwrite"]),
        ("train", "out/run.json", ["--overwrite"]),
        ("tune", "out/trials.csv", []),
        ("tune", "out/best.toml", []),
        ("tune", "out/study.json", []),
        ("allocate", "out", []),
        ("evaluate", "out/decisions/eg.csv", []),
    ],
)
def test_a_file_of_the_users_is_never_replaced(command, name, flags):
    put(name, '{"mine": 1}' if name.endswith("json") else "asset,weight\nmine,1\n")
    before = contents()
    with pytest.raises(SystemExit):
        run(command, *flags)
    assert contents() == before


@pytest.mark.parametrize(
    ("command", "name"), [("tune", "out/best.toml"), ("allocate", "out"), ("evaluate", "out/report.html")]
)
def test_our_own_file_is_replaced_until_the_user_edits_it(command, name, capsys):
    run(command)
    run(command)
    put(name, Path(name).read_text() + "# mine\n")
    with pytest.raises(SystemExit):
        run(command)
    assert "would be lost" in capsys.readouterr().err and "# mine" in Path(name).read_text()


def test_a_result_does_not_replace_the_cash_series_that_it_read(capsys):
    run("evaluate")
    with pytest.raises(SystemExit):
        run("evaluate", "--cash-rate=out/returns.csv:eg", "--cash-unit=percent-returns")
    assert "which its result would replace" in capsys.readouterr().err


def test_a_report_replaces_only_a_report():
    result = backtest(PRICES, "eg")
    result.report(result.report())
    with pytest.raises(FoliogymError, match="would be lost"):
        result.report("prices.csv")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_second_command_is_refused_and_no_lock_is_left(command, capsys):
    lock = locked_file if command == "allocate" else locked_folder
    with lock(Path("out")), ThreadPoolExecutor(1) as other, pytest.raises(SystemExit):
        other.submit(run, command).result()
    assert "Another command is writing" in capsys.readouterr().err
    run(command)
    assert not list(Path().rglob("*.lock"))


def test_a_failed_command_leaves_no_folder():
    with pytest.raises(FoliogymError):
        train(PRICES, out="runs/new", benchmark="nobody")
    assert not Path("runs").exists()


def test_results_are_saved_whatever_becomes_of_the_output():
    PRICES.set_axis(["トヨタ", "B", "C"], axis=1).to_csv("prices.csv")
    line = [sys.executable, "-m", "foliogym.cli", "allocate", "eg", "--data=prices.csv", "--out=today.csv"]
    shown = subprocess.run(
        line, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True
    )
    assert rb"\u30c8" in shown.stdout and "トヨタ" in Path("today.csv").read_text(encoding="utf-8")
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run(
        [*line[:3], "evaluate", "eg", "--data=prices.csv", "--out=out"], stdout=writer, stderr=writer
    )
    os.close(writer)
    assert Path("out/metrics.csv").is_file()


def test_a_kill_or_an_open_file_at_any_rename_never_mixes_two_results(monkeypatch, tmp_path):
    old, new = backtest(PRICES, "eg"), backtest(PRICES, "ons", start="2015-03")
    monkeypatch.setattr(
        "foliogym.evaluation.report.page.render",
        lambda result, *_: f'<meta name="generator" content="foliogym">{id(result)}',
    )

    def visible(folder):
        return {
            (file.relative_to(folder), data)
            for file, data in contents(folder).items()
            if "/." not in f"/{file.relative_to(folder)}"
        }

    old.save("old"), new.save("new")
    either, replace = (visible("old"), visible("new")), Path.replace
    for stop in range(1, 15):
        old.save(folder := f"out{stop}")
        calls = iter(range(1, 99))

        def failing(source, destination, calls=calls, stop=stop, folder=folder):
            if next(calls) == stop:
                shutil.copytree(folder, f"killed{stop}")
                raise PermissionError
            return replace(source, destination)

        with monkeypatch.context() as patch, pytest.raises(PermissionError):
            patch.setattr(Path, "replace", failing)
            new.save(folder)
        assert visible(folder) in either
        assert any(visible(f"killed{stop}") <= whole for whole in either)
        for left in (folder, f"killed{stop}"):
            new.save(left)
            assert contents(left).keys() == {Path(left, file.relative_to("new")) for file in contents("new")}
