import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from samples import random_prices

from foliogym.agents import POLICIES
from foliogym.cli import main
from foliogym.envs import REWARDS

ROOT = Path(__file__).parents[2]
QUICK = "--steps 256 --lanes 16 --rollout-steps 8 --lookback 30"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_prices(200, 3).to_csv("prices.csv")


def run(line):
    main(line.split())


def record(folder):
    return json.loads(Path(folder, "run.json").read_text())


def test_train_then_evaluate(capsys):
    run(f"train --data prices.csv --cost-bps 12 --reward {ROOT}/examples/custom_reward.py:cautious {QUICK}")
    run(f"train --data prices.csv --cost-bps 12 --agent direct {QUICK}")
    run("evaluate runs/ppo runs/direct eg fixed:A0=0.5,A1=-0.5 --out results")
    assert "costs 12 bp" in capsys.readouterr().out
    metrics, returns = (
        pd.read_csv("results/metrics.csv", index_col="policy"),
        pd.read_csv("results/returns.csv", index_col="date"),
    )
    assert list(metrics.index) == list(returns) == ["ppo", "direct", "eg", "fixed", "benchmark"]
    assert list(metrics.final_wealth) == pytest.approx(list((1 + returns).prod()))
    assert returns.index[0] > record("runs/ppo")["data"]["end"]
    assert list(pd.read_csv("results/weights/ppo.csv")) == ["date", "A0", "A1", "A2"]


def test_a_second_run_gets_a_new_folder_and_resume_needs_only_that_folder():
    for _ in range(2):
        run(f"train --data prices.csv --assets A2,A0 --lag 1 {QUICK}")
    run("train --resume --out runs/ppo-2 --steps 512")
    assert [record(f"runs/{name}")["policy"]["log"][-1]["steps"] for name in ("ppo", "ppo-2")] == [256, 512]


def test_a_flag_beats_the_config_file_which_beats_the_preset_and_the_run(capsys):
    Path("my.toml").write_text(
        'data = "prices.csv"\nlag = 2\ncost-bps = 7\nepochs = 3\nend = 2015-08-03\n[train]\nhidden = 4\n'
    )
    run(f"train --config my.toml --preset published --lag 1 --out run {QUICK}")
    saved = record("run")
    assert (saved["terms"]["lag"], saved["terms"]["cost_bps"], saved["data"]["end"]) == (1, 7, "2015-08-03")
    assert [saved["settings"][name] for name in ("epochs", "hidden", "clip_range")] == [3, 4, 0.3]
    run("evaluate run --config my.toml --end 2015-09")
    assert "lag 2" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate egg --data prices.csv", "Did you mean 'eg'"),
        ("evaluate eg --data prices.csv --cost-bp 1", "--cost-bps"),
        ("evaluate eg --data prices.csv --lag soon", "'soon' for --lag"),
        ("evaluate eg --data absent.csv", "absent.csv"),
        ("evaluate eg --data prices.csv --assets A0,A7", "Unknown asset 'A7'"),
        ("evaluate eg --data prices.csv --out prices.csv", "prices.csv"),
        ("evaluate eg --config absent.toml", "absent.toml"),
        ("evalute eg", "evaluate"),
        ("train --data prices.csv --preset publish", "Did you mean 'published'"),
        ("train --data prices.csv --agent eg", "nothing to train"),
        ("train --data prices.csv", "252 bars are needed"),
        ("train --data prices.csv --out prices.csv", "not a folder"),
        (f"train --data prices.csv --reward mine.py:f {QUICK}", "no file mine.py"),
        (f"train --data prices.csv --features close_1_s {QUICK}", "looks ahead"),
        (f"train --data prices.csv --max-weight 0.2 {QUICK}", "room for only 60%"),
        ("train --resume", "needs --out"),
    ],
)
def test_a_mistake_gets_one_line_and_a_failing_exit(line, message, capsys):
    with pytest.raises(SystemExit) as stop:
        run(line)
    errors = capsys.readouterr().err
    assert stop.value.code and "Traceback" not in errors
    assert errors.splitlines()[-1].startswith("error: ") and message in errors.splitlines()[-1]
    assert not Path("runs").exists()


def test_list_shows_every_name(capsys):
    run("list")
    assert {*POLICIES.built_in, *REWARDS.built_in, "dragon", "rsi_30"} <= set(capsys.readouterr().out.split())


def test_help_imports_nothing_heavy():
    code = "import sys; from foliogym.cli import main; main(['train', '--help']); assert not {'torch', 'pandas'} & set(sys.modules)"
    assert (
        "--cost-bps"
        in subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    )


def test_fresh_processes_with_one_seed_write_identical_weights():
    for name in "12":
        command = [
            sys.executable,
            ROOT / "train.py",
            *f"--data prices.csv --device cpu --out {name} {QUICK}".split(),
        ]
        subprocess.run(command, check=True, env=os.environ | {"PYTHONHASHSEED": name})
    assert record("1")["weights"] == record("2")["weights"]
    subprocess.run([sys.executable, ROOT / "evaluate.py", "1", "--out", "fresh"], check=True)
    run("evaluate 1 --out here")
    assert Path("fresh/returns.csv").read_bytes() == Path("here/returns.csv").read_bytes()


@pytest.mark.parametrize(
    ("file", "options"), [("dragon8_etf_ohlcv", "--benchmark dragon"), ("dow30_ohlcv", ""), ("etf_ohlcv", "")]
)
def test_real_prices(data_folder, file, options):
    main(
        [
            "train",
            "--data",
            str(data_folder / f"{file}.csv.gz"),
            *f"{options} --end 2019-12-31 --steps 8192".split(),
        ]
    )
    run("evaluate runs/ppo eg ons min-variance random --out results")
    returns = pd.read_csv("results/returns.csv", index_col="date")
    assert returns.index[0] == "2020-01-02" and returns.abs().max().between(1e-4, 0.5).all()
